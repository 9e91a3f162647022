"""A camera that the user places."""

import dataclasses
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenvs.core.checks import check_choice, check_flag, check_text
from jaxenvs.physics.rotations import quat_to_matrix

_SHAPES = {"pos": (3,), "look_at": (3,), "fovy": (), "quat": (4,), "up": (3,)}
_PARALLEL = 1e-6  # the sine of an angle


@struct.dataclass
class View:
    """A camera at any pose, to pass as `camera`. Give either `look_at` or `quat`.

    The numbers are a pytree's leaves, so they may be traced, and differ between worlds.

    Attributes:
        pos: Where the camera is, in metres.
        look_at: The point at the centre of the picture.
        fovy: The vertical field of view, in degrees.
        quat: The orientation as MuJoCo gives it: scalar first, looking along -z with y up.
        up: With `look_at`, the direction that is up in the picture. By default it is z, or y for
            a camera that looks along z.
        body: The body that the camera rides on, in whose frame the other fields then are.
        tracking: Follow the body's position but keep the global axes.
    """

    pos: Any
    look_at: Any = None
    fovy: Any = 45.0
    _: KW_ONLY
    quat: Any = None
    up: Any = None
    body: str | None = struct.field(pytree_node=False, default=None)
    tracking: bool = struct.field(pytree_node=False, default=False)

    def __post_init__(self) -> None:
        # Nothing is checked here, since JAX also makes Views of batches, axes and shapes.
        for name in _SHAPES:
            if isinstance(value := getattr(self, name), list | tuple):
                module = jnp if is_traced(value) else np
                object.__setattr__(self, name, module.asarray(value, np.float32))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _values(self) -> tuple[Any, ...]:
        arrays = (getattr(self, name) for name in _SHAPES)
        numbers = (x if x is None else np.asarray(x, np.float32).tobytes() for x in arrays)
        return (*numbers, self.body, self.tracking)


def checked_view(view: View) -> View:
    """`view` in float32. Raises for a wrong shape, or for an untraced value that is no camera."""
    if (view.look_at is None) == (view.quat is None):
        raise ValueError("A View needs either look_at or quat. Set the other to None.")
    if view.quat is not None and view.up is not None:
        raise ValueError("A View's up goes with look_at. Its quat already says which way is up.")
    check_flag("tracking", view.tracking)
    if view.body is not None:
        check_text("A View's body", view.body)
    elif view.tracking:
        raise ValueError("A tracking View needs a body to follow.")
    given = [name for name in _SHAPES if name in ("pos", "fovy") or getattr(view, name) is not None]
    fields = {name: _checked_field(name, getattr(view, name)) for name in given}
    known = {name: x for name, x in fields.items() if not is_traced(x)}
    if not 0 < known.get("fovy", 1) < 180:
        raise ValueError(f"A View's fovy must be between 0 and 180 degrees, not {view.fovy}.")
    if "quat" in known and not known["quat"].any():
        raise ValueError("A View's quat cannot be all zeros.")
    if {"pos", "look_at"} <= known.keys():
        if not (ahead := known["look_at"] - known["pos"]).any():
            raise ValueError("A View cannot look at its own position.")
        if "up" in known and not np.cross(ahead, known["up"]).any():
            raise ValueError("A View's up cannot be zero, or along its line of sight.")
    return dataclasses.replace(view, **fields)


def view_pose(view: View) -> jax.Array:
    """The 4 x 4 pose of a checked view on its body, with MuJoCo's axes."""
    if view.quat is not None:
        rotation = quat_to_matrix(_unit(view.quat))
    else:
        back = _unit(view.pos - view.look_at)
        is_vertical = jnp.hypot(back[0], back[1]) < _PARALLEL
        usual_up = jnp.where(
            is_vertical, np.array([0, 1, 0], np.float32), np.array([0, 0, 1], np.float32)
        )
        right = _unit(jnp.cross(usual_up if view.up is None else view.up, back))
        rotation = jnp.column_stack([right, jnp.cross(back, right), back])
    return jnp.vstack([jnp.column_stack([rotation, view.pos]), np.array([0, 0, 0, 1], np.float32)])


def _checked_field(name: str, value: Any) -> Any:
    module = jnp if is_traced(value) else np
    if (array := module.asarray(value)).dtype.kind not in "fiu":
        raise TypeError(f"A View's {name} must be made of numbers, not {value!r}.")
    if array.shape != _SHAPES[name]:
        hint = " Use jax.vmap for a batch." if array.ndim > len(_SHAPES[name]) else ""
        raise ValueError(
            f"A View's {name} must have shape {_SHAPES[name]}, not {array.shape}.{hint}"
        )
    if module is np and not np.isfinite(array).all():
        raise ValueError(f"A View's {name} must be finite, not {value}.")
    return array.astype(np.float32)


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def _unit(vector: jax.Array) -> jax.Array:
    return vector / jnp.sqrt((vector * vector).sum())


def view_of(camera: Any) -> Any:
    """A `View` for a dict of its fields, as a command line gives it. Others stay as they are."""
    if not isinstance(camera, Mapping):
        return camera
    for name in camera:
        check_choice("field of a View", name, [field.name for field in dataclasses.fields(View)])
    return View(**camera)
