"""What an environment may offer beyond gymnax's interface. Ask with `offers(env, Protocol)`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Protocol, TypeGuard, TypeVar

import jax
from typing_extensions import get_protocol_members

P = TypeVar("P")
_members: Callable[[Any], frozenset[str]] = cache(get_protocol_members)


def offers(env: Any, protocol: type[P]) -> TypeGuard[P]:
    """Whether `env` has everything that `protocol` lists.

    From Python 3.12, `isinstance` would miss what a wrapper forwards through `__getattr__`.
    """
    return all(hasattr(env, name) for name in _members(protocol))


class HasExpert(Protocol):
    """Has a scripted policy."""

    def expert(self, obs: Any, *args: Any, **kwargs: Any) -> jax.Array: ...


class ExpertReadsState(HasExpert, Protocol):
    """Its expert is called as `expert(obs, state)`."""

    expert_reads_state: bool


class HasTasks(Protocol):
    """Each world runs one of several named tasks."""

    task_names: Sequence[str]


class DescribesTasks(HasTasks, Protocol):
    """Has one instruction in English for each of its tasks."""

    task_descriptions: Sequence[str]


class HasFrameRate(Protocol):
    """Has no clock of its own, and names a rate for its datasets."""

    steps_per_second: int


class RepeatsActions(Protocol):
    """Takes several of the steps that its time limit counts for each action."""

    steps_per_action: int


class ChoosesTask(Protocol):
    """Params that set every episode's task, or with -1 leave it to each reset."""

    task_id: Any

    def replace(self, **changes: Any) -> Any: ...


class HasGoalSets(Protocol):
    """Has seeded goals for each task, which `params.goal_id` picks and `goals="set"` draws."""

    goals: str
    goal_sets: Any


class SpansEpisodes(Protocol):
    """Goes through a sequence that outlasts its episodes, and that a plain reset starts again."""

    def continued(self, state: Any, params: Any) -> Any: ...


class Robot(Protocol):
    """Runs on a physics backend, starts where it is told to, and can be drawn by cameras."""

    scenes: Sequence[Any]
    backend: str
    variation_size: int
    default_camera: str
    look: Any

    def checked_params(self, params: Any) -> Any: ...

    def last_obs(self, state: Any) -> Any: ...


class ChoosesStart(Protocol):
    """Can start an episode where it is told to."""

    def reset_to(self, variation: Any, params: Any = None) -> tuple[Any, Any]: ...


class HasVariations(ChoosesStart, Protocol):
    """Its starts are variations: vectors of one length."""

    variation_size: int


class ScoresGoals(Protocol):
    """Can give the reward for any pair of goals, as hindsight replay needs."""

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any: ...


class JudgesGoals(Protocol):
    """Can say of any pair of goals whether they count as a success."""

    def compute_success(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any: ...


class EndsAtGoals(Protocol):
    """Can say of any pair of goals whether they terminate the episode."""

    def compute_terminated(
        self, achieved_goal: Any, desired_goal: Any, info: Any = None
    ) -> Any: ...


class HasGoalSettings(Protocol):
    """Its params hold settings of `compute_reward`, which reads them from `info`."""

    def goal_settings(self, params: Any) -> dict[str, Any]: ...


class JudgesSuccess(Protocol):
    """Says whether the success flag solves an episode at "any step", or only at the "last step"."""

    success_at: str


class HasLowestReturn(Protocol):
    """Knows the least that so many steps can pay, which is what a diverged episode gets."""

    def lowest_return(self, steps: Any) -> Any: ...


class DescribesStart(Protocol):
    """Gives those entries of a step's `info` that are known when an episode starts."""

    def start_info(self, state: Any, params: Any) -> dict[str, Any]: ...


class ReadsFiles(Protocol):
    """Its task comes from the user's files. For each one's name, its content or a digest of it."""

    sources: Mapping[str, Any]


class HasClock(Protocol):
    """A state that counts its episode's steps. Those of gymnax's wrappers do not."""

    time: Any


class Draws(Protocol):
    """Has a `render`, which in gymnax's own environments gives a Matplotlib figure."""

    def render(self, *args: Any, **kwargs: Any) -> Any: ...


class HasCameras(Protocol):
    """Can be drawn from named cameras."""

    cameras: Sequence[str]


class ObservesPictures(Protocol):
    """Says of each picture in its observation whether it is colour, depth or segmentation."""

    picture_kinds: Mapping[str, str]


class DrawsDepth(Protocol):
    """Can give each pixel's distance from a camera."""

    def render_depth(self, state: Any, params: Any = None) -> jax.Array: ...


class DrawsSegments(Protocol):
    """Can say which body each pixel shows."""

    def render_segmentation(self, state: Any, params: Any = None) -> jax.Array: ...


class DrawsGoal(Protocol):
    """Can pose a state as if its task were solved, for a picture of the goal."""

    def at_goal(self, state: Any) -> Any: ...


class DrawsText(Protocol):
    """Can show a state as text."""

    def render_text(self, state: Any) -> str: ...


class Wrapping(Protocol):
    """Is one of `jaxenvs.wrappers`, or passes attributes on to one."""

    unwrapped: Any

    def unwrap(self, state: Any) -> Any: ...


class OnHost(Protocol):
    """Its worlds live in a simulator outside JAX, so they cannot be copied, split or sharded."""

    on_host: bool
    num_envs: int

    @property
    def name(self) -> str: ...

    def close(self) -> None: ...
