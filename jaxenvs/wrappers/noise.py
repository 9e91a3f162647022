"""The faults of a real robot: noisy sensors, noisy motors, and commands that arrive late."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_count, check_shape
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.wrappers.base import Wrapper
from jaxenvs.wrappers.transform import Entries, SameForm, box_at, by_key, checked_keys

_LONGEST_DELAY = 10_000


@dataclass(frozen=True)
class _NoisySensing(SameForm):
    """The transform of `ObservationNoise`. Its memory is the noise on the latest observation."""

    is_random = True
    std: np.ndarray
    keys: tuple[str, ...]

    def space(self, inner: Entries) -> Any:
        def unbounded(box: spaces.Box) -> spaces.Box:
            return spaces.Box(-np.inf, np.inf, box.shape, box.dtype)

        return super().space(inner | {key: unbounded(inner[key]) for key in self.keys})

    def start(self, obs: Entries, simulation: Any) -> Entries:
        return {key: jnp.zeros_like(obs[key]) for key in self.keys}

    def redraw(self, memory: Entries, key: jax.Array) -> Entries:
        keys = dict(zip(self.keys, jax.random.split(key, len(self.keys)), strict=True))
        return {name: _noise(keys[name], self.std, like) for name, like in memory.items()}

    def observe(self, memory: Entries, obs: Entries, simulation: Any) -> Any:
        return super().observe(None, obs | {key: obs[key] + memory[key] for key in memory}, None)


class ObservationNoise(Wrapper):
    """Adds new Gaussian noise to each observation. The state and the rewards do not change.

    Args:
        std: The standard deviation: one number, or one for each number in an entry.
        keys: The entries to disturb. By default, all that hold floats.
    """

    def __init__(self, env: Environment, std: Any, keys: Sequence[str] | None = None) -> None:
        super().__init__(env)
        inner = by_key(self._inner_space())
        floats = [key for key, space in inner.items() if _holds_floats(space)]
        if not floats:
            raise ValueError(f"Observation noise needs floats, and {list(inner)} hold none.")
        self.noisy_keys = checked_keys("keys", floats if keys is None else keys)
        for key in self.noisy_keys:
            shape = box_at(inner, key).shape
            if key not in floats:
                raise ValueError(f"Noise can be added to the floats in {floats}, not to {key!r}.")
            self.observation_std = _checked_std("observation_noise", std, shape)

    @property
    def _transform(self) -> _NoisySensing:
        return _NoisySensing(self._has_dict, self.observation_std, self.noisy_keys)


@dataclass(frozen=True)
class _NoisyActing(SameForm):
    """The transform of `ActionNoise`."""

    is_random = True
    std: np.ndarray
    box: spaces.Box

    def act(self, memory: None, action: Any, key: jax.Array) -> tuple[None, jax.Array]:
        check_shape("action", action, self.box.shape)
        action, bounds = jnp.asarray(action, self.box.dtype), (self.box.low, self.box.high)
        # Clipped first, or a policy could escape the noise by asking for more than the bounds.
        noisy = (action.clip(*bounds) + _noise(key, self.std, action)).clip(*bounds)
        return None, jnp.where(jnp.isfinite(action), noisy, action).astype(action.dtype)


class ActionNoise(Wrapper):
    """Adds new Gaussian noise to each action, and clips the sum to the action space.

    Args:
        std: The standard deviation: one number, or one for each number in an action.
    """

    def __init__(self, env: Environment, std: Any) -> None:
        super().__init__(env)
        if not _holds_floats(space := self.action_space()):
            raise ValueError(f"Action noise needs continuous actions, which {env.name} lacks.")
        self.action_std = _checked_std("action_noise", std, space.shape)

    @property
    def _transform(self) -> _NoisyActing:
        return _NoisyActing(self._has_dict, self.action_std, self.action_space())


@dataclass(frozen=True)
class _Delaying(SameForm):
    """The transform of `ActionDelay`. Its memory is the waiting actions, oldest first."""

    delay: int
    first_action: Any

    def start(self, obs: Entries, simulation: Any) -> Any:
        return jax.tree.map(lambda x: jnp.repeat(x[None], self.delay, 0), self.first_action)

    def act(self, memory: Any, action: Any, key: None) -> tuple[Any, Any]:
        def push(queue: jax.Array, newest: Any) -> jax.Array:
            check_shape("action", newest, queue.shape[1:])
            return jnp.concatenate([queue[1:], jnp.asarray(newest, queue.dtype)[None]])

        return jax.tree.map(push, memory, action), jax.tree.map(lambda x: x[0], memory)


class ActionDelay(Wrapper):
    """Carries out each action `steps` steps after it is given.

    Actions that still wait when an episode ends are dropped. They are in `state.memory`, and
    not in the observation.

    Args:
        first_action: What is done until an episode's first action arrives. By default, zeros.
    """

    def __init__(self, env: Environment, steps: int, first_action: Any = None) -> None:
        super().__init__(env)
        check_count("action_delay", steps, most=_LONGEST_DELAY)
        space = self.action_space()
        layout = FlatSpace.of_space(space)
        if first_action is None:
            first_action = layout.join(np.zeros(leaf.shape) for leaf in layout.leaves)
        parts = []
        for leaf, part in zip(layout.leaves, layout.split(first_action), strict=True):
            check_shape("first_action", part, leaf.shape)
            parts.append(np.asarray(part, leaf.dtype))
        self.delay, self.first_action = int(steps), layout.join(parts)
        if not space.contains(self.first_action):
            raise ValueError(f"first_action must be in the action space, not {first_action!r}.")

    @property
    def _transform(self) -> _Delaying:
        return _Delaying(self._has_dict, self.delay, self.first_action)


def _holds_floats(space: Any) -> bool:
    return isinstance(space, spaces.Box) and jnp.issubdtype(space.dtype, jnp.floating)


def _noise(key: jax.Array, std: np.ndarray, like: jax.Array) -> jax.Array:
    return (std * jax.random.normal(key, like.shape, like.dtype)).astype(like.dtype)


def _checked_std(what: str, std: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(std)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{what} must be a standard deviation, finite and 0 or more, not {std!r}.")
    if values.shape not in ((), shape):
        raise ValueError(f"{what} must be one number or have shape {shape}, not {values.shape}.")
    return values
