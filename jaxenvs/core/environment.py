"""`Env`, the base of every environment and wrapper, and the base of their params."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments.environment import Environment, EnvParams

from jaxenvs.core.params import LARGEST_INT, Rule, check_params
from jaxenvs.core.transforms.batching import any_world, select
from jaxenvs.core.transforms.derivatives import map_traced
from jaxenvs.core.transforms.programs import owned_jit

Info = dict[str, Any]
GoalFunction = Callable[..., jax.Array]  # of (achieved_goal, desired_goal, info=None)
_NOTHING: Mapping[str, Any] = MappingProxyType({})


@struct.dataclass
class Params(EnvParams):
    """Refuses a whole number of over 32 bits, which `jit` would cut before any rule saw it."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_array = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu"
            if isinstance(value, int) or is_array:
                size = np.abs(value).max(initial=0) if is_array else abs(value)
                if size > LARGEST_INT:
                    raise ValueError(f"params.{name} can be at most {LARGEST_INT}, not {size}.")


class Env(Environment):
    """A gymnax environment that describes itself, and whose `step` restarts diverged worlds.

    A subclass writes gymnax's `reset_env`, `step_env`, `get_obs` and spaces. `step_env` reports a
    diverged world with the boolean `info["diverged"]`. Any other gymnax environment is taken
    wherever this one is, with the defaults below for whatever it does not say.

    Attributes:
        task_descriptions: An instruction in English for each of `task_names`, or none.
        success_at: Whether the success flag solves an episode at "any step" or only at the
            "last step". With None, `success` counts at any step and `is_success` at the last.
        param_rules: The values that each field of the params may have.
        steps_per_action: How many of the steps that the time limit counts an action takes.
        seconds_per_step: The simulated time that one such step takes, if it has a clock.
        steps_per_second: The rate that its datasets name, if it has no clock.
        sources: For each of the user's files that its tasks come from, the content or a digest.
        picture_kinds: For the key of each picture in an observation, what that shows.
        backend: The physics backend, if it has one.
        variation_size: The length of the vectors that `reset_to` takes, if it takes vectors.
        goals: "set" if its episodes take the seeded goals that `params.goal_id` picks.
        on_host: Whether its `num_envs` worlds are in a simulator outside JAX. They cannot then be
            copied, split or sharded.

    The following are optional, so ask with `hasattr`.

    Attributes:
        expert: `expert(obs, state=None)` gives a scripted action. The household's needs the
            state, and so does that of a mix whose observations do not name the task.
        reset_to: `reset_to(variation, params)` starts an episode where it is told to.
        at_goal: `at_goal(state)` poses a state as if its task were solved.
        place, locate: `place(state, poses)` moves a robot's objects, hand or goal, and
            `locate(state, name)` says where one is.
        continued: `continued(state, params)` gives the params for a reset that takes up a
            sequence of tasks where `state` is.
        compute_reward: The reward for any pair of goals, as hindsight replay needs.
        compute_success: Whether a pair of goals counts as a success.
        compute_terminated: Whether a pair of goals ends the episode.
        goal_settings: `goal_settings(params)` gives the entries of `info` that those three read.
    """

    task_descriptions: Sequence[str] = ()
    success_at: Literal["any step", "last step"] | None = None
    param_rules: Mapping[str, Rule] = _NOTHING
    steps_per_action: int = 1
    seconds_per_step: float | None = None
    steps_per_second: float | None = None
    sources: Mapping[str, Any] = _NOTHING
    picture_kinds: Mapping[str, str] = _NOTHING
    backend: str | None = None
    variation_size: int | None = None
    goals: str | None = None
    on_host: bool = False

    expert: Callable[..., Any]
    reset_to: Callable[..., tuple[Any, Any]]
    at_goal: Callable[[Any], Any]
    place: Callable[..., Any]
    locate: Callable[[Any, str], jax.Array]
    continued: Callable[[Any, Any], Any]
    compute_reward: GoalFunction
    compute_success: GoalFunction
    compute_terminated: GoalFunction
    goal_settings: Callable[[Any], Info]

    # Whether to skip the reset, at the cost of a branch, on steps where no world has ended.
    _reset_is_costly = False
    # What `pickle` keeps of it, if an id and options alone decide it. `make` notes this.
    _recipe: tuple[Any, ...] | None = None

    @cached_property
    def task_names(self) -> Sequence[str]:
        """The tasks that `info["task_id"]` indexes. By default, one with the environment's name."""
        return (self.name,)

    @cached_property
    def cameras(self) -> Sequence[str]:
        """The names of its cameras, if it is a `jaxenvs.render.Renderable`."""
        return ()

    @property
    def unwrapped(self) -> Environment:
        """The environment inside all the wrappers, gymnax's included."""
        return self

    def unwrap(self, state: Any) -> Any:
        """The state of `unwrapped`."""
        while not hasattr(state, "time") and hasattr(state, "env_state"):  # a gymnax wrapper's
            state = state.env_state
        return state

    def lowest_return(self, steps: Any) -> Any:
        """The least that so many steps can pay, which is what a diverged episode gets."""
        return -np.inf

    def start_info(self, state: Any, params: Any = None) -> Info:
        """The entries of a step's `info` that are known at a reset."""
        return {}

    @property
    def _is_reusable(self) -> bool:
        """Whether making it again gives the same tasks, provided that `sources` are the same."""
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._recipe or super().__reduce_ex__(protocol)

    def __copy__(self) -> "Env":
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self), _recipe=None)  # since a copy is made to be changed
        return twin

    def reset(self, key: jax.Array, params: Any = None) -> tuple[Any, Any]:
        """Start an episode, and give its first observation and state."""
        check_params(self, params)  # before `jit` hides the values
        return self._compiled_reset(key, params)

    def step(
        self, key: jax.Array, state: Any, action: Any, params: Any = None
    ) -> tuple[Any, Any, jax.Array, jax.Array, jax.Array, Info]:
        """Advance one step, and start a new episode if this one ended.

        A diverged world counts as truncated. `info["final_observation"]` is the observation
        from before any reset.
        """
        check_params(self, params)
        return self._compiled_step(key, state, action, params)

    def step_without_reset(
        self, key: jax.Array, state: Any, action: Any, params: Any
    ) -> tuple[Any, Any, jax.Array, jax.Array, jax.Array, Info]:
        """`step_env`, with the six results of `step`."""
        obs, state, reward, terminated, info = self.step_env(key, state, action, params)
        truncated = self.is_truncated(state, params) | info.get("diverged", False)
        return obs, state, reward, terminated, truncated, info

    @owned_jit()
    def _compiled_reset(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        return self.reset_env(key, self.default_params if params is None else params)

    @owned_jit()
    def _compiled_step(self, key: jax.Array, state: Any, action: Any, params: Any) -> Any:
        params = self.default_params if params is None else params
        step_key, reset_key = jax.random.split(key)
        obs, state, reward, terminated, truncated, info = self.step_without_reset(
            step_key, state, action, params
        )
        done = terminated | truncated
        info = {**info, "terminated": terminated, "truncated": truncated, "final_observation": obs}
        carried = self._restart_if(done, reset_key, obs, state, params)
        return *carried, reward, terminated, truncated, info

    def _restart_if(
        self, done: jax.Array, key: jax.Array, obs: Any, state: Any, params: Any
    ) -> tuple[Any, Any]:
        """The first observation and state of the next episode if `done`, else those given."""

        def restart_ended() -> tuple[Any, Any]:
            # No gradient crosses from one episode to the next.
            old, settings = map_traced(jax.lax.stop_gradient, (state, params))
            return select(done, self._restart(key, old, settings, done), (obs, state))

        if self._reset_is_costly:
            return jax.lax.cond(any_world(done), restart_ended, lambda: (obs, state))
        return restart_ended()

    def _restart(self, key: jax.Array, state: Any, params: Any, ended: Any) -> tuple[Any, Any]:
        """Start the episode that follows the one in `state`: a reset, unless a start is pinned.

        The result is not used in a world that has not `ended`.
        """
        return self.reset_env(key, params)

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return jnp.zeros((), bool)
