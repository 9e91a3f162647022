"""The cameras of a dataset, by the names that its pictures are stored under."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxenvs.render.view import View, view_of

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_FIELDS = [field.name for field in dataclasses.fields(View)]


def checked_cameras(cameras: str | Sequence[str] | Mapping[str, Any]) -> dict[str, Any]:
    """For each name, one of the environment's cameras or a `View`, which may come as a dict."""
    names = [cameras] if isinstance(cameras, str) else list(cameras)
    for name in names:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ValueError(
                f"A camera's name is made of letters, digits, _ and -, unlike {name!r}. Give a"
                " View a name, as in {'side': view}, or side={...} on the command line."
            )
        if names.count(name) > 1:
            raise ValueError(f"The camera {name!r} is given twice.")
    chosen = cameras if isinstance(cameras, Mapping) else {name: name for name in names}
    checked = {name: view_of(camera) for name, camera in chosen.items()}
    for name, camera in checked.items():
        if not isinstance(camera, str | View):
            raise TypeError(f"The camera {name!r} must be a name or a View, not {camera!r}.")
    return checked


def describe_cameras(cameras: Mapping[str, Any]) -> dict[str, Any]:
    """What `checked_cameras` takes to give `cameras` again, in a form that JSON can hold."""

    def fields_of(view: Any) -> dict[str, Any]:
        return {field: np.asarray(getattr(view, field)).tolist() for field in _FIELDS}

    return {name: x if isinstance(x, str) else fields_of(x) for name, x in cameras.items()}
