"""The checkpoint file, and what can be loaded from it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import jax
from flax import serialization
from pydantic import BaseModel

from jaxenvs.core.files import atomic_writer, decoding
from jaxenvs.core.sealed import check_seal, seal
from jaxenvs.core.spaces import Layout, Leaf
from jaxenvs.train.agent import ActorCritic, Policy
from jaxenvs.train.config import PPOConfig
from jaxenvs.train.environment import make_env, open_env

CHECKPOINT = "checkpoint.msgpack"
FORMAT_VERSION = 2
_KIND = "a jaxenvs checkpoint"

T = TypeVar("T")
PathLike = str | os.PathLike[str]


class Run(BaseModel, ser_json_inf_nan="constants"):
    """Everything about a run but its arrays."""

    env_id: str
    env_options: dict[str, Any]
    config: PPOConfig
    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    updates: int = 0
    seconds: float = 0.0
    curve: list[dict[str, Any]] = []

    @property
    def steps(self) -> int:
        return self.updates * self.config.batch_size

    @property
    def network(self) -> ActorCritic:
        config = self.config
        return ActorCritic(self.observations, self.actions, config.hidden_sizes, config.initial_std)


def spaces_of(env: Any, params: Any) -> dict[str, Any]:
    """The `observations` and `actions` of a `Run` on this environment."""
    observations = Layout.of_space(env.observation_space(params)).leaves
    actions = Layout.of_space(env.action_space(params), bounds=True).leaves
    if not all(isinstance(key, str) for leaf in observations + actions for key in leaf.path):
        raise ValueError("PPO takes Discrete, Box and Dict spaces with string keys, not Tuple.")
    return {"observations": observations, "actions": actions}


def check_fits(run: Run, env: Any, params: Any) -> None:
    for name, space in spaces_of(env, params).items():
        if space != getattr(run, name):
            raise ValueError(
                f"This {env.name} has other {name} than the {run.env_id} that the run trained on."
            )


def save(folder: Path, run: Run, arrays: dict[str, Any]) -> None:
    content = {"format_version": FORMAT_VERSION, "run": run.model_dump_json(), "arrays": arrays}
    with atomic_writer(folder / CHECKPOINT) as file:
        file.write(seal(serialization.to_state_dict(content)))


def load(folder: PathLike) -> tuple[Run, dict[str, Any]]:
    """The run, and its arrays as nested dicts for `restore`."""
    path = Path(folder) / CHECKPOINT
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not the folder of a run: it has no {CHECKPOINT}.")
    with decoding(path, _KIND):
        packed = path.read_bytes()
        content = serialization.msgpack_restore(packed)
        version = content["format_version"]
        if version in range(1, FORMAT_VERSION + 1):
            check_seal(content, packed, version)
            arrays = {name: content["arrays"][name] for name in ("learner", "worlds")}
            return Run.model_validate_json(content["run"]), arrays
    raise ValueError(
        f"{path} has format version {version}; this jaxenvs reads up to {FORMAT_VERSION}."
    )


def holds_progress(folder: Path) -> bool:
    """Whether replacing the folder's checkpoint could lose any training."""
    try:
        return load(folder)[0].updates > 0
    except FileNotFoundError:
        return False
    except ValueError:
        return True


def restore(template: T, saved: dict[str, Any], folder: PathLike) -> T:
    """Fill a tree of shapes with arrays from the checkpoint in `folder`."""
    with decoding(Path(folder) / CHECKPOINT, "from this environment and network"):
        shapes, saved_shapes = (
            jax.tree.map(lambda x: x.shape, tree)
            for tree in (serialization.to_state_dict(template), saved)
        )
        if shapes != saved_shapes:
            raise ValueError("The arrays have other shapes.")
        return serialization.from_state_dict(template, saved)


@contextmanager
def open_run(folder: PathLike, options: dict[str, Any]) -> Iterator[tuple[Run, Any, Any]]:
    """A run with its `env` and `params`, provided that its network still fits them."""
    run, _ = load(folder)
    with open_env(run.env_id, run.env_options | options, run.config.num_envs) as (env, params):
        check_fits(run, env, params)
        yield run, env, params


def load_policy(folder: PathLike, *, deterministic: bool = True) -> Policy:
    """The policy trained in `folder`. This builds no environment."""
    run, arrays = load(folder)
    with decoding(Path(folder) / CHECKPOINT, _KIND):
        template = jax.eval_shape(run.network.initial, jax.random.key(0))
        saved = arrays["learner"]["policy"]
    policy = jax.device_put(restore(template, saved, folder))
    return policy.replace(deterministic=deterministic)


def load_env(folder: PathLike, **options: Any) -> tuple[Any, Any]:
    """The `(env, params)` that the run in `folder` trained on, with any options changed."""
    run, _ = load(folder)
    return make_env(run.env_id, run.env_options | options, run.config.num_envs)
