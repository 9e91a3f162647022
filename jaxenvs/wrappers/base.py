"""What the wrappers share: their order, their state, and the episode boundary."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
from flax import struct
from gymnax.environments import environment, spaces

from jaxenvs.core.autoreset import AutoresetEnv
from jaxenvs.core.checks import check_choice
from jaxenvs.wrappers.ended import replace_ended

ORDER = ("ImageObservation", "QuestionObservation", "FrameStack", "FlattenObservation")
_SOURCES = {
    **dict.fromkeys(("img_obs", "img_achieved_goal", "img_desired_goal"), "ImageObservation"),
    **dict.fromkeys(("question", "answer"), "QuestionObservation"),
}


def wrong_order(problem: str) -> ValueError:
    return ValueError(f"{problem} From the innermost out, the order is {', '.join(ORDER)}.")


@struct.dataclass
class WrapperState(environment.EnvState):
    """The wrapped environment's state, and what the wrapper keeps through an episode."""

    env_state: Any
    memory: Any


class Wrapper(AutoresetEnv):
    """Changes an environment's observations, and forwards whatever else is asked of it.

    With the same keys and actions, the worlds run as they would without the wrapper.
    """

    _kind: ClassVar[str]

    def __init__(self, env: Any) -> None:
        if not isinstance(env, AutoresetEnv):
            raise TypeError(
                f"{self._kind} wraps an environment from jaxenvs.make (the first of its two"
                f" results), not a {type(env).__name__}. Put gymnax's wrappers outside these."
            )
        if isinstance(env, Wrapper) and ORDER.index(env._kind) >= ORDER.index(self._kind):
            raise wrong_order(f"{self._kind} cannot wrap {env._kind}.")
        self.env: Any = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def unwrapped(self) -> Any:
        """The environment inside all the wrappers."""
        return self.env.unwrapped if isinstance(self.env, Wrapper) else self.env

    def unwrap(self, state: WrapperState) -> Any:
        """The state of `unwrapped`."""
        inner = self._inner_state(state)
        return self.env.unwrap(inner) if isinstance(self.env, Wrapper) else inner

    @property
    def name(self) -> str:
        return self.env.name

    @property
    def default_params(self) -> Any:
        return self.env.default_params

    @property
    def num_actions(self) -> int:
        return self.env.num_actions

    def action_space(self, params: Any = None) -> Any:
        return self.env.action_space(params)

    def reset_env(self, key: jax.Array, params: Any) -> tuple[Any, WrapperState]:
        return self._begin(self.env.reset_env(key, params), params)

    def reset_to(self, variation: Any, params: Any = None) -> tuple[Any, WrapperState]:
        return self._begin(self.env.reset_to(variation, params), params)

    def step_env(
        self, key: jax.Array, state: WrapperState, action: Any, params: Any
    ) -> tuple[Any, WrapperState, jax.Array, jax.Array, dict[str, Any]]:
        inner = self._inner_state(state)
        obs, inner, reward, terminated, info = self.env.step_env(key, inner, action, params)
        state = WrapperState(inner.time, inner, self._next_memory(obs, state.memory))
        return self._present(obs, state, params), state, reward, terminated, info

    def get_obs(self, state: WrapperState, params: Any = None, key: Any = None) -> Any:
        return self._present(self.env.get_obs(state.env_state, params), state, params)

    def is_terminated(self, state: WrapperState, params: Any) -> jax.Array:
        return self.env.is_terminated(state.env_state, params)

    def expert(self, obs: Any, *args: Any, **kwargs: Any) -> jax.Array:
        """The wrapped environment's scripted action, for one of this wrapper's observations."""
        obs = self._inner_obs(obs)
        if not isinstance(self.env.observation_space(self.default_params), spaces.Dict):
            obs = obs["observation"]
        return self.env.expert(obs, *args, **kwargs)

    def render(
        self, state: WrapperState, params: Any = None, camera: str | None = None, **size: int
    ) -> jax.Array:
        return self.env.render(state.env_state, params, camera=camera, **size)

    def render_depth(self, state: WrapperState, *args: Any, **kwargs: Any) -> jax.Array:
        return self.env.render_depth(state.env_state, *args, **kwargs)

    def render_segmentation(self, state: WrapperState, *args: Any, **kwargs: Any) -> jax.Array:
        return self.env.render_segmentation(state.env_state, *args, **kwargs)

    def _first_memory(self, obs: Any, env_state: Any, params: Any) -> Any:
        return None

    def _next_memory(self, obs: Any, memory: Any) -> Any:
        return memory

    def _present(self, obs: Any, state: WrapperState, params: Any) -> Any:
        """This wrapper's observation, given the wrapped environment's."""
        raise NotImplementedError

    def _inner_obs(self, obs: Any) -> Any:
        """What can be recovered of the wrapped environment's observation."""
        return obs

    def _inner_state(self, state: WrapperState) -> Any:
        # Callers may set the outer clock, to stagger episodes.
        return state.env_state.replace(time=state.time)

    def _inner_spaces(self) -> dict[str, spaces.Box]:
        """The wrapped environment's spaces by key. A lone vector is called "observation"."""
        space = self.env.observation_space(self.default_params)
        return dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}

    def _checked_keys(self, what: str, keys: str | Sequence[str]) -> tuple[str, ...]:
        keys = (keys,) if isinstance(keys, str) else tuple(keys)
        if not keys or len(set(keys)) < len(keys):
            raise ValueError(f"{what} must name one or more keys, each once, not {keys!r}.")
        present = self._inner_spaces()
        for key in keys:
            if key not in present and (source := _SOURCES.get(key)):
                raise wrong_order(f"{self._kind} needs {source} inside it for the key {key!r}.")
            check_choice("observation key", key, present)
        return keys

    def _begin(self, start: tuple[Any, Any], params: Any) -> tuple[Any, WrapperState]:
        obs, env_state = start
        state = WrapperState(env_state.time, env_state, self._first_memory(obs, env_state, params))
        return self._present(obs, state, params), state

    def _restart(
        self, key: jax.Array, state: WrapperState, params: Any, ended: Any
    ) -> tuple[Any, WrapperState]:
        return self._begin(self.env._restart(key, state.env_state, params, ended), params)

    def _restart_if(
        self, done: jax.Array, key: jax.Array, obs: Any, state: Any, params: Any
    ) -> tuple[Any, Any]:
        if not hasattr(self, "img_size"):
            return super()._restart_if(done, key, obs, state, params)
        # A restart draws two pictures, and in a large batch some world ends at every step.
        return replace_ended(done, (obs, state), self._restart, key, state, params, done)


def by_key(obs: Any) -> dict[str, jax.Array]:
    return obs if isinstance(obs, dict) else {"observation": obs}
