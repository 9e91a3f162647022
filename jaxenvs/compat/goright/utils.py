"""The state of the original's environment, which scripts read and edit."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class State:
    """The true state. `offset` has an entry for each of `get_state`'s, or is None."""

    position: Any
    previous_status_indicator: Any
    current_status_indicator: Any
    prize_indicators: np.ndarray
    offset: np.ndarray | None = None
    show_status_ind: bool = True
    show_prev_status_ind: bool = False

    def get_state(self) -> np.ndarray:
        """The position, the previous and the current status, and then the lights."""
        statuses = self.previous_status_indicator, self.current_status_indicator
        return np.array([self.position, *statuses, *self.prize_indicators])

    def set_state(
        self,
        position: Any,
        current_status_indicator: Any,
        prize_indicators: np.ndarray,
        previous_status_indicator: Any = 0,
    ) -> None:
        self.position, self.prize_indicators = position, prize_indicators
        self.previous_status_indicator = previous_status_indicator
        self.current_status_indicator = current_status_indicator

    def get_observation(self) -> dict[str, np.ndarray]:
        seen = (self.get_state() + (0 if self.offset is None else self.offset)).astype(np.float32)
        entries = shown_entries(self.show_status_ind, self.show_prev_status_ind)
        return {key: seen[part] for key, part in entries.items()}


def shown_entries(status: bool, previous_status: bool) -> dict[str, slice]:
    """The keys of an observation, and where each is in `State.get_state`."""
    return {
        "position": slice(0, 1),
        **({"prev_status_indicator": slice(1, 2)} if previous_status else {}),
        **({"status_indicator": slice(2, 3)} if status else {}),
        "prize_indicators": slice(3, None),
    }
