"""The checkpoint file, and what can be loaded from it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import jax
from flax import serialization
from gymnax.environments.environment import Environment
from pydantic import BaseModel, PositiveInt, SerializeAsAny, ValidationInfo, field_validator

from jaxenvs.core.checks import check_choice
from jaxenvs.core.environment import Env
from jaxenvs.core.foreign import as_given
from jaxenvs.core.registry import without_module
from jaxenvs.core.spaces import FlatSpace, Leaf
from jaxenvs.storage import checkpoint as stored
from jaxenvs.storage.files import decoding
from jaxenvs.storage.sources import advising_import, check_sources, without_modules
from jaxenvs.train.agent import Network, Policy
from jaxenvs.train.algorithm import Algorithm
from jaxenvs.train.clone import Clone
from jaxenvs.train.config import CONFIGS, Config
from jaxenvs.train.environment import check_no_stored_program, closing_simulators, make_env
from jaxenvs.train.layout import Layout
from jaxenvs.train.ppo import PPO
from jaxenvs.train.sac import SAC

CHECKPOINT = "checkpoint.msgpack"
SHIPPED = Path(__file__).with_name("shipped")

T = TypeVar("T")
PathLike = str | os.PathLike[str]


ALGORITHMS: dict[str, type[Algorithm[Any]]] = {"ppo": PPO, "sac": SAC, "clone": Clone}


class Run(BaseModel, ser_json_inf_nan="constants"):
    """Everything about a run but its arrays.

    Attributes:
        seeds: How many seeds are trained, from `config.seed` on. With several, every array has
            a first axis for them, and each point of the curve names its `seed`.
        sources: What the environment read from the user's files, by their names.
        versions: Those of the packages that trained it: an entry for each set that took a turn.
        is_copy: Whether this is one seed as its parent run wrote it, and has not trained since.
            None in versions 1 to 3, which do not say.
    """

    env_id: str
    env_options: dict[str, Any]
    algorithm: str = "ppo"  # as in versions 1 and 2, which name none
    config: SerializeAsAny[Config]
    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    layout: Layout = Layout()
    seeds: PositiveInt = 1
    tensorboard: bool = False
    sources: dict[str, Any] = {}
    versions: list[dict[str, str]] = []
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
        kind = ALGORITHMS[self.algorithm].network_type
        known = dict(self) | dict(self.config)
        return kind(**{x.name: known[x.name] for x in fields(kind) if x.name in known})

    def make_env(self, options: dict[str, Any], env_id: str | None = None) -> tuple[Env, Any]:
        """The `(env, params)` that it trained on, or that of another id, with `options` changed.

        Nothing that the run names is imported or started, unless the arguments name it too.
        """
        if env_id is not None and not self._is_on(env_id):
            return make_env(env_id, options, self.config.num_envs)
        own_id, own = without_modules(self.env_id, self.options_on(self.env_id, options))
        check_no_stored_program(own_id, own, given=options)
        with advising_import(self.env_id, self.env_options):
            env, params = make_env(env_id or own_id, own | options, self.config.num_envs)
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


def spaces_of(env: Env, params: Any) -> dict[str, Any]:
    """The `observations` and `actions` of a `Run` on this environment."""
    observations = FlatSpace.of_space(env.observation_space(params)).leaves
    actions = FlatSpace.of_space(env.action_space(params), bounds=True).leaves
    if not all(isinstance(key, str) for leaf in observations + actions for key in leaf.path):
        raise ValueError("Training takes Discrete, Box and Dict spaces with text keys, not Tuple.")
    kinds = env.picture_kinds
    uncoloured = {(key,): kind for key, kind in kinds.items() if kind in ("depth", "segmentation")}
    marked = (
        leaf.model_copy(update={"picture": uncoloured.get(leaf.path)}) for leaf in observations
    )
    return {"observations": tuple(marked), "actions": actions}


def check_fits(run: Run, env: Env, params: Any) -> None:
    for name, space in spaces_of(env, params).items():
        if space != getattr(run, name):
            raise ValueError(
                f"This {env.name} has other {name} than the {run.env_id} that the run trained on."
            )


def save(folder: Path, run: Run, arrays: dict[str, Any]) -> None:
    stored.write(folder / CHECKPOINT, run.model_dump_json(), arrays)


def run_folder(name: PathLike) -> Path:
    """The folder of that name, or where there is none, that of a shipped policy such as "mt50"."""
    folder, shipped = Path(name).expanduser(), {path.name: path for path in SHIPPED.glob("*")}
    return folder if folder.is_dir() else shipped.get(str(name).lower(), folder)


def load(folder: PathLike) -> tuple[Run, dict[str, Any]]:
    """The run, and its arrays as nested dicts for `restore`."""
    path = Path(folder) / CHECKPOINT
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not the folder of a run: it has no {CHECKPOINT}.")
    run_json, arrays = stored.read(path)
    with decoding(path, stored.KIND):
        return Run.model_validate_json(run_json), arrays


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
def open_policy(
    folder: PathLike, options: dict[str, Any], env_id: str | None = None, *, deterministic: bool
) -> Iterator[tuple[Run, Env, Any, Policy]]:
    """A run with its policy, and the `env` and `params` to play in. Every command loads it so."""
    run, arrays = load(run_folder(folder))
    policy = _policy_in(folder, run, arrays).replace(deterministic=deterministic)
    env, params = run.make_env(options, env_id)
    with closing_simulators(env):
        yield run, env, params, policy.replace(tasks=other_tasks(run, env, params))


def other_tasks(run: Run, env: Env, params: Any) -> tuple[str, ...]:
    """The `Policy.tasks` with which the run's policy plays in `env`. Raises if it cannot."""
    if not _is_part_of_mix(run, env, params):
        check_fits(run, env, params)
        return ()
    for task in env.task_names:
        check_choice("task for this policy", task, run.layout.tasks)
    return tuple(env.task_names)


def _is_part_of_mix(run: Run, env: Env, params: Any) -> bool:
    """Whether `env` differs from the run's only in which of its tasks it has, and their one-hot."""
    spaces, tasks = spaces_of(env, params), run.layout.tasks
    if not tasks or spaces["actions"] != run.actions or len(spaces["observations"]) > 1:
        return False
    plain, count = run.observations[0].size - len(tasks), len(env.task_names)
    has_one_hot = getattr(env.unwrapped, "use_one_hot", False)
    fits = spaces["observations"][0].shape == (plain + count * has_one_hot,)
    return fits and (has_one_hot or count == 1)


def load_policy(folder: PathLike, *, deterministic: bool = True) -> Policy:
    """The policy trained in `folder`, or the shipped "mt50". This builds no environment."""
    return _policy_in(folder, *load(run_folder(folder))).replace(deterministic=deterministic)


def load_seeds(folder: PathLike) -> list[tuple[Run, Policy]]:
    """Each seed of a run, which may still be training, with its policy's likeliest actions."""
    run, arrays = load(folder)
    seeds = []
    for index in range(run.seeds):
        own, learner = run.of_seed(index), arrays["learner"]
        if run.seeds > 1:
            learner = jax.tree.map(itemgetter(index), learner)
        policy = _policy_in(folder, own, {"learner": learner})
        seeds.append((own, policy.replace(deterministic=True)))
    return seeds


def _policy_in(folder: PathLike, run: Run, arrays: dict[str, Any]) -> Policy:
    if run.seeds > 1:
        raise ValueError(
            f"{folder} holds {run.seeds} seeds. Once the run has finished, name one of them, such"
            f" as {seed_folder(folder, run.config.seed)}."
        )
    with decoding(Path(folder) / CHECKPOINT, stored.KIND):
        template = jax.eval_shape(run.network.initial, jax.random.key(0))
        saved = arrays["learner"]["policy"]
    return jax.device_put(restore(template, saved, folder))


def load_env(folder: PathLike, **options: Any) -> tuple[Environment, Any]:
    """The `(env, params)` that the run in `folder` trained on, with any options changed."""
    env, params = load(run_folder(folder))[0].make_env(options)
    return as_given(env), params
