"""What `gymnasium.make` and `gymnasium.make_vec` call for the original Meta-World's ids."""

import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

from gymnasium.vector import AutoresetMode

from jaxenvs.adapters.gymnasium.entry_points import respell_reward_version, with_render_modes
from jaxenvs.adapters.gymnasium.single import add_members, take_rendering
from jaxenvs.adapters.gymnasium.vector import GymnasiumVectorEnv
from jaxenvs.compat.metaworld.batch import MetaWorldBatch, Protocol, task_source
from jaxenvs.compat.metaworld.goals import Goal
from jaxenvs.compat.metaworld.sawyer_xyz_env import SawyerXYZEnv
from jaxenvs.compat.metaworld.settings import OPTIONS
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.core.registry import WRAPPER_OPTIONS
from jaxenvs.metaworld.names import BENCHMARKS
from jaxenvs.metaworld.variations import GOALS_PER_TASK, goal_sets

_META_BATCH_SIZE = 20
_MOST_GOALS = 10_000
# The original has a `terminate_on_success` of its own, which scripts switch on and off.
_MAKE_OPTIONS = [name for name in (*OPTIONS, *WRAPPER_OPTIONS) if name != "terminate_on_success"]


@with_render_modes
def make_env(benchmark: str, **options: Any) -> SawyerXYZEnv:
    return single_env(benchmark, is_upright=True, **options)


def make_vector_env(benchmark: str, num_envs: int = 1, **options: Any) -> GymnasiumVectorEnv:
    return vector_env(GymnasiumVectorEnv, benchmark, num_envs, is_upright=True, **options)


def single_env(benchmark: str, *, is_upright: bool, **options: Any) -> SawyerXYZEnv:
    """One world, which draws among all the benchmark's tasks and goals."""
    options.pop("num_envs", None)
    options.pop("autoreset_mode", None)
    request = _Request(benchmark, options)
    if len(request.tasks) > 1:
        options.setdefault("task_select", "random")
    goals = [goal for own in request.goals for goal in own]
    return request.build(is_upright, [goals], [0]).members[0]


def vector_env(
    vector_kind: type[GymnasiumVectorEnv],
    benchmark: str,
    num_envs: int = 1,
    autoreset_mode: AutoresetMode | str | None = None,
    *,
    is_upright: bool,
    **options: Any,
) -> GymnasiumVectorEnv:
    """Worlds that each keep to one task, in the original's order."""
    request = _Request(benchmark, options)
    count = len(request.tasks)
    if request.is_meta:
        usual = _META_BATCH_SIZE if _META_BATCH_SIZE % count == 0 else count
        size = options.pop("meta_batch_size", usual if num_envs == 1 else num_envs)
        share = _worlds_per_task("meta_batch_size", size, count)
        if share > len(request.goals[0]):
            raise ValueError(f"{share} worlds cannot share a task's {len(request.goals[0])} goals.")
        goals = [own[start::share] for own in request.goals for start in range(share)]
        seed_offsets = [0] * size
    else:
        copies = 1 if num_envs == 1 else _worlds_per_task("num_envs", num_envs, count)
        goals = request.goals * copies
        together = 1 if benchmark == "custom-mt-envs" else count
        seed_offsets = [index // together for index in range(len(goals))]
    if autoreset_mode is None:
        # For these ids the original has no vector entry point, so Gymnasium's default applies.
        is_single = benchmark == "MT1" or benchmark.startswith("goal_")
        autoreset_mode = AutoresetMode.NEXT_STEP if is_single else AutoresetMode.SAME_STEP
    batch = request.build(is_upright, goals, seed_offsets)
    return vector_kind(batch, autoreset_mode=autoreset_mode)


def is_meta(benchmark: str) -> bool:
    return benchmark.startswith(("ML", "custom-ml"))


def _worlds_per_task(what: str, worlds: int, tasks: int) -> int:
    check_count(what, worlds)
    if worlds % tasks:
        raise ValueError(f"{what} must be a multiple of the {tasks} tasks, not {worlds}.")
    return worlds // tasks


class _Request:
    """The tasks and goals that an id and the original's keywords ask for."""

    def __init__(self, benchmark: str, options: dict[str, Any]) -> None:
        self._benchmark, self._options = benchmark, options
        self.is_meta = is_meta(benchmark)
        respell_reward_version(options)
        check_choice("vector_strategy", options.pop("vector_strategy", "sync"), ("sync", "async"))
        self._seed = options.pop("seed", None)
        if self._seed is not None:
            check_count("seed", self._seed, least=0)
        self._rendering = take_rendering(options)
        self.tasks = self._task_names()
        engine = {name: options.pop(name) for name in _MAKE_OPTIONS if name in options}
        shows_goal = not (self.is_meta or benchmark == "goal_hidden")
        self._source = partial(task_source, self.tasks, options=engine, goal_observable=shows_goal)
        self.goals = self._draw_goals()

    def build(
        self, is_upright: bool, goals: Sequence[list[Goal]], seed_offsets: Sequence[int]
    ) -> MetaWorldBatch:
        """A batch with a world for each list of `goals`, seeded with `seed` plus its offset."""
        options = dict(self._options)
        limit = options.pop("max_episode_steps", None)
        valid = [*Protocol.__dataclass_fields__, *_MAKE_OPTIONS]
        for option in options:
            check_choice(f"{self._benchmark} option", option, valid)
        if self._benchmark.startswith("ML"):
            options.setdefault("task_select", "pseudorandom")
            options.setdefault("terminate_on_success", self._benchmark.endswith("-test"))
        batch = MetaWorldBatch(self._source(len(goals)), len(goals), limit, Protocol(**options))
        seeds = [None if self._seed is None else self._seed + offset for offset in seed_offsets]
        add_members(batch, SawyerXYZEnv, seeds, self._rendering)
        for member, own in zip(batch.members, goals, strict=True):
            member.assign_goals(own)
            member._is_upright = is_upright
            if self._benchmark.startswith("goal_"):  # The original has no list of goals here.
                member.sample_tasks_on_reset = False
        return batch

    def _required(self, name: str) -> Any:
        if name not in self._options:
            raise ValueError(f"{self._benchmark} needs the keyword `{name}`.")
        return self._options.pop(name)

    def _task_list(self, name: str) -> tuple[str, ...]:
        tasks = self._required(name)
        if isinstance(tasks, str) or not len(tasks):
            raise ValueError(f"`{name}` must be a list of one or more task names, not {tasks!r}.")
        return tuple(tasks)

    def _task_names(self) -> tuple[str, ...]:
        benchmark = self._benchmark
        if benchmark in BENCHMARKS:
            return BENCHMARKS[benchmark]
        if benchmark == "custom-mt-envs":
            return self._task_list("envs_list")
        if benchmark == "custom-ml-envs":
            splits = {split: self._task_list(f"{split}_envs") for split in ("train", "test")}
            if shared := sorted(set(splits["train"]) & set(splits["test"])):
                raise ValueError(f"train_envs and test_envs must share no task, but have {shared}.")
            split = self._options.pop("split", "train")
            check_choice("split", split, splits)
            return splits[split]
        return (self._required("env_name").removesuffix(f"-{benchmark.replace('_', '-')}"),)

    def _draw_goals(self) -> list[list[Goal]]:
        """Each task's goals. They are passed to `reset_to`, so a new seed compiles nothing."""
        is_fixed = self._benchmark.startswith("goal_")
        count = 1 if is_fixed else self._options.pop("num_goals", GOALS_PER_TASK)
        check_count("num_goals", count)
        if count > _MOST_GOALS:
            raise ValueError(f"num_goals can be at most {_MOST_GOALS:,}, not {count:,}.")
        kept = self._options.pop("total_tasks_per_cls", None)
        if kept is not None:
            check_count("total_tasks_per_cls", kept)
        seed = secrets.randbits(31) if self._seed is None else self._seed
        seed += self._benchmark == "ML1-test"
        env, sets_per_task = self._source(worlds=1).env.unwrapped, -(-count // GOALS_PER_TASK)
        draws = [[stage.task.variations] * sets_per_task for stage in env._stages]
        if self._benchmark == "custom-mt-envs":
            tables = [goal_sets(own, seed + task) for task, own in enumerate(draws)]
        else:
            table = goal_sets([each for own in draws for each in own], seed)
            tables = list(table.reshape(len(draws), sets_per_task, *table.shape[1:]))
        rows = (own.reshape(-1, own.shape[-1])[:count, : env.variation_size] for own in tables)
        return [[(task, goal) for goal in own[:kept].tolist()] for task, own in enumerate(rows)]
