"""What the recorder gives a writer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Episode(NamedTuple):
    """One episode, with no padding.

    `observations`, `proprioception`, `states` and `pictures` start at the reset, and so have one
    row more than the rest. Action `t` was chosen at their row `t` and led to their row `t + 1`.
    """

    task_id: int
    observations: Any
    states: dict[str, np.ndarray]
    pictures: dict[str, np.ndarray]
    actions: np.ndarray
    rewards: np.ndarray
    success: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    proprioception: np.ndarray | None


AddEpisode = Callable[[Episode], None]
