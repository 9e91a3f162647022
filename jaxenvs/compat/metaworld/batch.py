"""What the original Meta-World's wrappers do to observations and rewards, for a whole batch."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np

from jaxenvs.adapters.batch import Batch
from jaxenvs.adapters.rows import Outcome, row
from jaxenvs.adapters.source import Source
from jaxenvs.compat.metaworld.settings import OPTIONS
from jaxenvs.core.checks import check_choice, check_count, check_flag
from jaxenvs.core.machine.devices import device_for
from jaxenvs.metaworld.layout import GOAL
from jaxenvs.wrappers.transform import by_key

_LARGEST_REWARD = 10.0
_HISTORY_SIZE = 6  # `recurrent_info_in_obs` appends the last action, reward and done flag
_DISCOUNT, _FIRST_COUNT, _EPSILON = 0.99, 1e-4, 1e-8  # as in Gymnasium's normalisers


def task_source(
    tasks: Sequence[str], worlds: int, options: Mapping[str, Any], goal_observable: bool = True
) -> Source:
    """Defaults are left out, so that requests for the same environment share its programs."""
    given = {name: x for name, x in options.items() if name not in OPTIONS or x != OPTIONS[name]}
    given |= {"tasks": tuple(tasks), "goal_observable": goal_observable}
    return Source("MetaWorld/custom", given, worlds)


@dataclass(frozen=True)
class Protocol:
    """The original's keywords that choose its wrappers and set them up."""

    terminate_on_success: bool = False
    task_select: str = "random"
    use_one_hot: bool = False
    num_tasks: int | None = None
    env_id: int | None = None
    recurrent_info_in_obs: bool = False
    normalize_reward_in_recurrent_info: bool = True
    reward_normalization_method: str | None = None
    reward_alpha: float = 0.001
    normalize_observations: bool = False

    def __post_init__(self) -> None:
        check_choice("task_select", self.task_select, ("random", "pseudorandom"))
        methods = (None, "gymnasium", "exponential")
        check_choice("reward_normalization_method", self.reward_normalization_method, methods)
        for name, field in self.__dataclass_fields__.items():
            if field.type is bool:
                check_flag(name, getattr(self, name))
        if not 0 <= self.reward_alpha <= 1:
            raise ValueError(f"reward_alpha must be from 0 to 1, not {self.reward_alpha}.")


class MetaWorldBatch(Batch):
    """Each world keeps its own statistics, as each of the original's environments does."""

    _is_mix = False  # Each world's list of goals decides its task.

    def __init__(
        self, source: Source, size: int, max_episode_steps: int | None, protocol: Protocol
    ) -> None:
        super().__init__(source, size, max_episode_steps)
        self.protocol = protocol
        first, tasks = protocol.env_id or 0, len(self.env.task_names)
        check_count("env_id", first, least=0)
        slots = first + tasks if protocol.num_tasks is None else protocol.num_tasks
        check_count("num_tasks", slots, least=first + tasks)
        self._one_hots = np.eye(slots)[first:]
        vector = self._vector_of(self.observation_space)
        if vector is not None:
            vector = self._observed_space(vector)
            self.observation_space = self._with_vector(self.observation_space, vector)
        elif (
            protocol.use_one_hot
            or protocol.recurrent_info_in_obs
            or protocol.normalize_observations
        ):
            raise ValueError(
                "use_one_hot, recurrent_info_in_obs and normalize_observations act on the vector"
                " observation, which cameras replace. Pass keep_observation=True too."
            )
        width = 0 if vector is None else vector.shape[0]
        self.records |= {
            "terminate_on_success": np.full(size, protocol.terminate_on_success),
            "return": np.zeros(size),
            "length": np.zeros(size, np.int64),
            "discounted_return": np.zeros(size),
            "reward_moments": _first_moments(size, 1),
            "observation_moments": _first_moments(size, width),
        }
        self._began_at = np.zeros(size)
        self.seed_keys(slice(None), None)

    def __reduce__(self) -> tuple[Any, ...]:
        restore, (*names, fields), members = super().__reduce__()
        return restore, (*names, fields | {"protocol": asdict(self.protocol)}), members

    @classmethod
    def _restored(cls, fields: dict[str, Any]) -> Self:
        return super()._restored(fields | {"protocol": Protocol(**fields["protocol"])})

    def reset(self, mask: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        self.members[0]._check_not_replaced(is_reset=True)
        return super().reset(mask, *args, **kwargs)

    def step_checked(self, actions: Any, mask: np.ndarray | None) -> Outcome:
        self.members[0]._check_not_replaced()  # The others are of the same class.
        return super().step_checked(actions, mask)

    def stepped(self, world: int, action: np.ndarray) -> Any:
        """The state that `action` would lead one world to. Nothing is kept or recorded."""
        actions = np.tile(action.astype(np.float32), (self.size, 1))
        with device_for(self.size):
            keys, params = self._uploads.of((self.records["keys"], self.params))
            return row(self._step_program(self.env, keys, self.states, actions, params)[0], world)

    def without_additions(self, observation: Any) -> Any:
        """One world's observation, without the one-hot and the history."""
        if (vector := self._vector_of(observation)) is None:
            return observation
        (size,) = by_key(self.env.observation_space(self.source.params))["observation"].shape
        return self._with_vector(observation, np.asarray(vector)[:size])

    @staticmethod
    def _vector_of(observation: Any) -> Any:
        """The part of an observation or of its space that the original's wrappers act on."""
        return observation.get("observation") if isinstance(observation, Mapping) else observation

    @staticmethod
    def _with_vector(observation: Any, vector: Any) -> Any:
        if not isinstance(observation, Mapping):
            return vector
        return type(observation)({**observation, "observation": vector})  # type: ignore[call-arg]

    def seed_keys(self, worlds: int | slice, seed: Any) -> None:
        """Keys decide a randomised look. Drawn from `np_random`, they would change the goals."""
        keys = self.records["keys"]
        keys[worlds] = np.random.default_rng(seed).integers(1 << 32, size=keys[worlds].shape)

    @cached_property
    def hides_goal(self) -> np.ndarray:
        """For each world, whether its observations have zeros in place of the goal."""
        return np.full(self.size, not self.env.goal_observable)

    def set_hides_goal(self, world: int, hidden: bool) -> None:
        if self.env is not self.env.unwrapped:
            if hidden != self.hides_goal[world]:
                raise ValueError("Under options such as `cameras`, the id decides if goals show.")
            return
        self.hides_goal[world] = hidden
        space: Any = self.observation_space
        if not hidden and space.bounded_above[GOAL].any():
            low, high = space.low.copy(), space.high.copy()
            low[GOAL], high[GOAL] = -np.inf, np.inf
            self.observation_space = gymnasium.spaces.Box(low, high, dtype=space.dtype)
            for member in self.members:
                member.observation_space = self.observation_space

    def set_params(self, world: int, params: Any) -> None:
        self._check_params(params)
        task = self.params.task_id[world]
        if params.goal_id != -1 or params.task_id not in (-1, task):
            raise ValueError(
                "Here each world's list of goals decides task_id and goal_id. Make the environment"
                ' with the tasks that you want, or call reset(options={"variation": ...}).'
            )
        super().set_params(world, params.replace(task_id=task))

    def _observed_space(self, space: gymnasium.spaces.Box) -> gymnasium.spaces.Box:
        protocol, low, high = self.protocol, space.low, space.high
        if protocol.use_one_hot:
            slots = self._one_hots.shape[1]
            low, high = np.r_[low, np.zeros(slots)], np.r_[high, np.ones(slots)]
        if protocol.recurrent_info_in_obs or protocol.normalize_observations:
            high = np.full(len(high) + _HISTORY_SIZE * protocol.recurrent_info_in_obs, np.inf)
            low = -high
        # The original's spaces are float64 for a bare task, and float32 under these wrappers.
        dtype: Any = np.float64 if low is space.low else np.float32
        return gymnasium.spaces.Box(low.astype(dtype), high.astype(dtype), dtype=dtype)

    def _prepare_episode(self, index: int, variation: Any) -> Any:
        task, own_variation = self.members[index].next_goal()
        self.params.task_id[index] = task
        self.seed_keys(index, self.records["keys"][index].ravel())
        return own_variation if variation is None else self._checked_variation(variation)

    def _after_reset(self, mask: np.ndarray, observation: Any) -> Any:
        self.records["return"][mask] = self.records["length"][mask] = 0
        self._began_at[mask] = time.perf_counter()
        return self._observed(mask, observation, np.zeros((self.size, _HISTORY_SIZE)))

    def _after_step(self, mask: np.ndarray, actions: Any, outcome: Outcome) -> Outcome:
        protocol, records, info = self.protocol, self.records, outcome.info
        terminated = records["terminate_on_success"] & (info["success"] == 1)
        done, history = terminated | outcome.truncated, None
        if protocol.recurrent_info_in_obs:
            scale = _LARGEST_REWARD if protocol.normalize_reward_in_recurrent_info else 1
            history = np.c_[np.nan_to_num(actions), outcome.reward / scale, done]
        reward = self._normalized_reward(mask, outcome.reward, terminated)
        records["return"] += reward * mask
        records["length"] += mask
        if done.any():
            seconds = (time.perf_counter() - self._began_at).round(6)
            totals = {"r": records["return"].copy(), "l": records["length"].copy(), "t": seconds}
            info = info | {"episode": totals}
        observation = self._observed(mask, outcome.observation, history)
        return Outcome(observation, reward, terminated, outcome.truncated, info)

    def _observed(self, mask: np.ndarray, whole: Any, history: Any) -> Any:
        if (observation := self._vector_of(whole)) is None:
            return whole
        if (self.hides_goal == self.env.goal_observable).any():
            goals = np.asarray(self.states.observation)[:, GOAL]
            observation = observation.copy()
            observation[:, GOAL] = np.where(self.hides_goal[:, None], 0, goals)
        if self.protocol.use_one_hot:
            observation = np.hstack([observation, self._one_hots[self.params.task_id]])
        if self.protocol.recurrent_info_in_obs:
            observation = np.hstack([observation, history])
        if self.protocol.normalize_observations:
            mean, variance = _update_moments(self.records["observation_moments"], mask, observation)
            observation = (observation - mean) / np.sqrt(variance + _EPSILON)
        dtype = self._vector_of(self.observation_space).dtype
        return self._with_vector(whole, observation.astype(dtype))

    def _normalized_reward(
        self, mask: np.ndarray, reward: np.ndarray, terminated: np.ndarray
    ) -> np.ndarray:
        method, moments = self.protocol.reward_normalization_method, self.records["reward_moments"]
        if method == "gymnasium":
            returns = self.records["discounted_return"]
            returns[mask] = (returns * _DISCOUNT * ~terminated + reward)[mask]
            _, variance = _update_moments(moments, mask, returns[:, None])
            return reward / np.sqrt(variance[:, 0] + _EPSILON)
        if method == "exponential":
            rate = self.protocol.reward_alpha * mask
            mean, variance = moments[:, 0, 0], moments[:, 1, 0]
            for _ in range(2):  # the original counts each reward twice
                mean += rate * (reward - mean)
                variance += rate * ((reward - mean) ** 2 - variance)
            return reward / (np.sqrt(variance) + _EPSILON)
        return reward


def _first_moments(size: int, width: int) -> np.ndarray:
    """Means, variances and counts, of shape (size, 3, width)."""
    return np.tile([[0.0], [1.0], [_FIRST_COUNT]], (size, 1, width))


def _update_moments(moments: np.ndarray, mask: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
    """Add one value to the moments of each world of `mask`, and return means and variances."""
    mean, variance, count = moments.swapaxes(0, 1)
    count += mask[:, None]
    share, change = mask[:, None] / count, values - mean
    mean += share * change
    variance[:] = (1 - share) * (variance + share * change**2)
    return mean, variance
