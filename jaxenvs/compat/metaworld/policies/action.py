"""An action that is filled in by name."""

from typing import Any

import numpy as np


class Action:
    """`array`, whose entries can be read and set by the names in `structure`.

    Args:
        structure: For each name, an index or an array of them.
    """

    def __init__(self, structure: dict[str, Any]) -> None:
        self._places = structure
        self.array = np.zeros(sum(map(np.size, structure.values())), np.float32)

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, name: str) -> Any:
        return self.array[self._places[name]]

    def __setitem__(self, name: str, value: Any) -> None:
        self.array[self._places[name]] = value
