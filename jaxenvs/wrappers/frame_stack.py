"""The last few observations, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_count
from jaxenvs.storage.pickles import PickledByName
from jaxenvs.wrappers.base import Wrapper
from jaxenvs.wrappers.transform import Entries, Transform, array_module, box_at, checked_keys

MOST_FRAMES = 10_000


@dataclass(frozen=True)
class Stacking(PickledByName, Transform):
    """The transform of `FrameStack`. Its memory is the stacked entries."""

    n_frames: int
    keys: tuple[str, ...]

    def space(self, inner: Entries) -> spaces.Dict:
        check_count("n_frames", self.n_frames, most=MOST_FRAMES)
        return spaces.Dict(inner | {key: self._stacked(box_at(inner, key)) for key in self.keys})

    def _stacked(self, box: spaces.Box) -> spaces.Box:
        xp = array_module([box.low, box.high])
        low, high = (
            xp.tile(xp.broadcast_to(bound, box.shape), self.n_frames) if np.ndim(bound) else bound
            for bound in (box.low, box.high)
        )
        *leading, last = box.shape or (1,)
        return spaces.Box(low, high, (*leading, last * self.n_frames), box.dtype)

    def start(self, obs: Entries, simulation: None) -> Entries:
        return {key: jnp.tile(obs[key], self.n_frames) for key in self.keys}

    def advance(self, memory: Entries, obs: Entries) -> Entries:
        def push(frames: jax.Array, frame: jax.Array) -> jax.Array:
            return jnp.concatenate([frames[..., frame.shape[-1] :], frame], axis=-1)

        return {key: push(memory[key], jnp.atleast_1d(obs[key])) for key in self.keys}

    def observe(self, memory: Entries, obs: Entries, simulation: None) -> Entries:
        def ending_with(frames: jax.Array, frame: jax.Array) -> jax.Array:
            return jnp.concatenate([frames[..., : -frame.shape[-1]], frame], axis=-1)

        # The newest frame is not taken from the memory, as the state may have been edited since.
        return obs | {key: ending_with(memory[key], jnp.atleast_1d(obs[key])) for key in self.keys}

    def undo(self, new_obs: Entries, inner: Entries) -> Entries:
        stacked = [key for key in self.keys if key in new_obs]
        return new_obs | {key: jnp.split(new_obs[key], self.n_frames, -1)[-1] for key in stacked}


class FrameStack(Wrapper):
    """Joins the last `n_frames` values of each of `keys` along its last axis, oldest first.

    At the start of an episode, every frame is its first one. An observation that is a single
    array moves to the key `observation`.
    """

    def __init__(
        self, env: Environment, n_frames: int = 4, keys: Sequence[str] = ("img_obs",)
    ) -> None:
        super().__init__(env)
        self.n_frames, self.keys = n_frames, checked_keys("keys", keys)
        self.observation_space()  # raises if a key is missing

    @property
    def _transform(self) -> Stacking:
        return Stacking(self.n_frames, self.keys)
