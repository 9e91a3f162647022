"""A line plot of a figure, and of a rate from 0 to 1 beside it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import viser

_BLUE, _GREEN = "#1c7ed6", "#2f9e44"
_SMALL_LABEL = {"labelSize": 16, "labelFont": "12px sans-serif"}
_SHORTEST_AXIS = 50


class Plot:
    def __init__(self, gui: viser.GuiApi, along: str, figure: str, rate: str) -> None:
        on_right = {"stroke": _GREEN, "scale": "rate"}
        style: Any = {
            "series": (
                {"label": along},
                {"label": figure, "width": 2, "stroke": _BLUE},
                {"label": rate, "width": 2, **on_right},
            ),
            "axes": (
                {"size": 28, "space": 70, "label": along, **_SMALL_LABEL},
                {"size": 48, "stroke": _BLUE},
                {"size": 40, "side": 1, "grid": {"show": False}, **on_right},
            ),
            "legend": {"live": False},
        }
        self._handle: Any = gui.add_uplot(
            tuple(np.zeros((3, 0))), height=135, padding=(10, 0, 0, 0), **style
        )
        self._end = 0.0

    def show(self, rows: Sequence[Sequence[Any]], most: int) -> None:
        """`rows` have a step of up to `most`, the figure and the rate, which may be None or NaN."""
        table = np.array(rows, float).reshape(-1, 3)
        table = table[np.isfinite(table[:, 1])]
        self._handle.data = tuple(np.ascontiguousarray(table.T))
        # viser's automatic axis does not recover from having had one point, or none.
        doublings = np.ceil(np.log2(table[:, 0].max(initial=_SHORTEST_AXIS) / _SHORTEST_AXIS))
        if (end := min(_SHORTEST_AXIS * 2 ** float(doublings), most)) != self._end:
            self._end = end
            x = {"time": False, "range": (0, end)}
            self._handle.scales = {"x": x, "rate": {"range": (-0.05, 1.05)}}
