"""The checkpoint file, and what can be loaded from it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import jax
from flax import serialization
from pydantic import BaseModel, PositiveInt, SerializeAsAny, ValidationInfo, field_validator

from jaxenvs.core.protocols import ObservesPictures, offers
from jaxenvs.core.registry import without_module
from jaxenvs.core.spaces import FlatSpace, Leaf
from jaxenvs.storage.checksums import check_seal, seal
from jaxenvs.storage.files import atomic_writer, decoding
from jaxenvs.storage.sources import advising_import, check_sources, without_modules
from jaxenvs.train.agent import Network, Policy
from jaxenvs.train.algorithm import Algorithm
from jaxenvs.train.clone import Clone
from jaxenvs.train.config import CONFIGS, Config
from jaxenvs.train.environment import check_no_stored_program, closing_simulators, make_env
from jaxenvs.train.ppo import PPO
from jaxenvs.train.sac import SAC

CHECKPOINT = "checkpoint.msgpack"
FORMAT_VERSION = 4
_KIND = "a jaxenvs checkpoint"

T = TypeVar("T")
PathLike = str | os.PathLike[str]


ALGORITHMS: dict[str, type[Algorithm[Any]]] = {"ppo": PPO, "sac": SAC, "clone": Clone}


class Run(BaseModel, ser_json_inf_nan="constants"):
    """Everything about a run but its arrays.

    Attributes:
        seeds: How many seeds are trained, from `config.seed` on. With several, every array has
            a first axis for them, and each point of the curve names its `seed`.
        sources: What the environment read from the user's files, by their names.
        is_copy: Whether this is one seed as its parent run wrote it, and has not trained since.
            None in versions 1 to 3, which do not say.
    """

    env_id: str
    env_options: dict[str, Any]
    algorithm: str = "ppo"  # as in versions 1 and 2, which name none
    config: SerializeAsAny[Config]
    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    seeds: PositiveInt = 1
    tensorboard: bool = False
    sources: dict[str, Any] = {}
    is_copy: bool | None = None
    updates: int = 0
    seconds: float = 0.0
    curve: list[dict[str, Any]] = []

    @field_validator("config", mode="before")
    @classmethod
    def _for_the_algorithm(cls, config: Any, known: ValidationInfo) -> Config:
        return CONFIGS[known.data["algorithm"]].model_validate(config)

    @property
    def steps(self) -> int:
        return self.updates * self.config.batch_size

    @property
    def network(self) -> Network:
        sizes = self.config.model_dump(include={"hidden_sizes", "initial_std"})
        return ALGORITHMS[self.algorithm].network_type(self.observations, self.actions, **sizes)

    def make_env(self, options: dict[str, Any], env_id: str | None = None) -> tuple[Any, Any]:
        """The `(env, params)` that it trained on, or that of another id, with `options` changed.

        Nothing that the run names is imported or started, unless the arguments name it too.
        """
        if env_id is not None and not self._is_on(env_id):
            return make_env(env_id, options, self.config.num_envs)
        stored_id, stored = without_modules(self.env_id, self.options_on(self.env_id, options))
        check_no_stored_program(stored_id, stored, given=options)
        with advising_import(self.env_id, self.env_options):
            env, params = make_env(env_id or stored_id, stored | options, self.config.num_envs)
        chosen = {name: x for name, x in options.items() if x != self.env_options.get(name)}
        with ExitStack() as on_error:
            on_error.enter_context(closing_simulators(env))
            check_sources("The run", self.sources, env, chosen)
            on_error.pop_all()
        return env, params

    def options_on(self, env_id: str, given: dict[str, Any]) -> dict[str, Any]:
        """The options that its policy brings to `env_id`: those it trained with, on its own id."""
        # `fused` belongs to the engine that the run had, and another would refuse it.
        dropped = given.keys() | ({"fused"} if given.keys() & {"backend", "tuned"} else set())
        kept = {name: x for name, x in self.env_options.items() if name not in dropped}
        return kept if self._is_on(env_id) else {}

    def _is_on(self, env_id: str) -> bool:
        return without_module(env_id) == without_module(self.env_id)

    def of_seed(self, index: int) -> "Run":
        """One of the run's seeds, as a run of its own."""
        seed = self.config.seed + index
        points = [dict(point) for point in self.curve]
        curve = [point for point in points if point.pop("seed", seed) == seed]
        config = self.config.model_copy(update={"seed": seed})
        own = {"seeds": 1, "config": config, "curve": curve, "is_copy": True}
        return self.model_copy(update=own)


def seed_folder(folder: PathLike, seed: int) -> Path:
    return Path(folder) / f"seed-{seed}"


def spaces_of(env: Any, params: Any) -> dict[str, Any]:
    """The `observations` and `actions` of a `Run` on this environment."""
    observations = FlatSpace.of_space(env.observation_space(params)).leaves
    actions = FlatSpace.of_space(env.action_space(params), bounds=True).leaves
    if not all(isinstance(key, str) for leaf in observations + actions for key in leaf.path):
        raise ValueError("Training takes Discrete, Box and Dict spaces with text keys, not Tuple.")
    kinds = env.picture_kinds if offers(env, ObservesPictures) else {}
    uncoloured = {(key,): kind for key, kind in kinds.items() if kind in ("depth", "segmentation")}
    marked = (
        leaf.model_copy(update={"picture": uncoloured.get(leaf.path)}) for leaf in observations
    )
    return {"observations": tuple(marked), "actions": actions}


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


def with_new_fields(saved: Any, fresh: Any) -> Any:
    """Saved worlds, with any field that their state has gained since taken from fresh ones."""
    if not (isinstance(saved, dict) and isinstance(fresh, dict)):
        return saved
    return fresh | {name: with_new_fields(x, fresh.get(name)) for name, x in saved.items()}


@contextmanager
def open_run(folder: PathLike, options: dict[str, Any]) -> Iterator[tuple[Run, Any, Any]]:
    """A run with its `env` and `params`, provided that its network still fits them."""
    run, _ = load(folder)
    env, params = run.make_env(options)
    with closing_simulators(env):
        check_fits(run, env, params)
        yield run, env, params


def load_policy(folder: PathLike, *, deterministic: bool = True) -> Policy:
    """The policy trained in `folder`. This builds no environment."""
    run, arrays = load(folder)
    if run.seeds > 1:
        raise ValueError(
            f"{folder} holds {run.seeds} seeds. Once the run has finished, name one of them, such"
            f" as {seed_folder(folder, run.config.seed)}."
        )
    with decoding(Path(folder) / CHECKPOINT, _KIND):
        template = jax.eval_shape(run.network.initial, jax.random.key(0))
        saved = arrays["learner"]["policy"]
    policy = jax.device_put(restore(template, saved, folder))
    return policy.replace(deterministic=deterministic)


def load_env(folder: PathLike, **options: Any) -> tuple[Any, Any]:
    """The `(env, params)` that the run in `folder` trained on, with any options changed."""
    return load(folder)[0].make_env(options)
