"""The unit of an MJCF file's angles, where the file does not state it.

MuJoCo then takes degrees, but a fragment is often written for a scene that states radians.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from jaxenvs.metaworld.mjcf_files import attribute_values, read

UNITS = ("degree", "radian")
_FULL_TURN = 6.3  # in radians, rounded up
_MOST_TURNS = 4
_ROUNDING = 0.005


def stated_unit(files: Sequence[Path]) -> str | None:
    units = [unit for file in files for unit in attribute_values(read(file), "angle", "compiler")]
    return units[-1] if units else None


def with_unit(text: str, unit: str) -> str:
    """The model's text with the unit stated. Every element stays on its line."""

    def state(found: re.Match[str]) -> str:
        return found[0] + (f'<compiler angle="{unit}"/>' if found[1] else "")

    return re.sub(r"<!--.*?-->|(<mujoco\b[^>]*(?<!/)>)", state, text, flags=re.DOTALL)


def doubtful_angles(files: Sequence[Path], in_degrees: Any, in_radians: Any) -> list[float]:
    """The numbers that may well be radians, given the files' model as compiled in each unit."""
    written: list[float] = []
    for text in map(read, files):
        written += [float(x) for each in attribute_values(text, "euler") for x in each.split()]
        written += [float(each.split()[-1]) for each in attribute_values(text, "axisangle")]
    converted, as_written = _hinge_angles(in_degrees), _hinge_angles(in_radians)
    written += as_written[as_written != converted].tolist()
    angles = [angle for angle in dict.fromkeys(written) if angle]
    if all(abs(angle) <= _FULL_TURN for angle in angles):
        return angles
    return [angle for angle in angles if _is_fraction_of_pi(angle)]


def _hinge_angles(model: Any) -> np.ndarray:
    angles = np.c_[model.jnt_range, model.qpos_spring[model.jnt_qposadr]]
    return angles[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]


def _is_fraction_of_pi(angle: float) -> bool:
    """As 0.7854 and 1.57 are, which betray radians even beside a range of 100."""
    nearest = [step * round(angle / step) for step in (np.pi / 4, np.pi / 6)]
    is_near = any(each and abs(angle - each) < _ROUNDING for each in nearest)
    return is_near and abs(angle) < _MOST_TURNS * _FULL_TURN and angle % 0.5 != 0
