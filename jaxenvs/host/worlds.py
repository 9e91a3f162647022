"""What a batch of host simulators has to provide to be driven from JAX."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import gymnasium
import numpy as np


class HostStep(NamedTuple):
    """One step of every world. Each array has a leading world axis."""

    observation: Any
    # The observation from before the reset. Only the rows of worlds that were reset are read.
    final_observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Mapping[str, np.ndarray]


class Worlds(ABC):
    """A batch of stateful simulators. Its methods get and give NumPy arrays, and run no JAX.

    Observations and actions are arrays, or dicts and tuples of them, as the spaces say. Returned
    arrays are copied before the next call, so their memory can be used again.
    """

    num_envs: int
    # The spaces of one world.
    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    # One world's example of each `info` entry, which fixes the entry's shape and dtype.
    info: Mapping[str, Any] = MappingProxyType({})
    max_episode_steps: int | None = None

    @abstractmethod
    def reset(self, seeds: np.ndarray) -> Any:
        """Start an episode in every world, and return the observations."""

    @abstractmethod
    def step(
        self, actions: Any, seeds: np.ndarray, time_is_up: np.ndarray, autoreset: bool
    ) -> HostStep:
        """Step every world, and count those with `time_is_up` as truncated.

        With `autoreset`, each world whose episode ended starts another from its seed.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the simulators. This can be called twice, and while a step is running."""
