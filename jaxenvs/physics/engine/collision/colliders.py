"""The colliders, and which of them takes a pair."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics.engine.algebra import Array, indices, take
from jaxenvs.physics.engine.collision.boxes import box_box, row_at
from jaxenvs.physics.engine.collision.capsules import capsule_box, capsule_capsule
from jaxenvs.physics.engine.collision.cylinders import (
    CYLINDER_POINTS,
    LEAST_TILT,
    cylinder_box,
    cylinder_box_patches,
)
from jaxenvs.physics.engine.collision.hulls import box_hull, capsule_hull, cylinder_hull, hull_hull
from jaxenvs.physics.engine.collision.patches import OVERLAP_POINTS
from jaxenvs.physics.engine.collision.round_cylinders import (
    PATCH_POINTS,
    capsule_cylinder,
    cylinder_cylinder,
)
from jaxenvs.physics.engine.collision.shapes import Hull, Manifold, Shape
from jaxenvs.physics.engine.model import Hulls
from jaxenvs.physics.interface import SPREAD_CAPS

Collider = Callable[[Shape, Shape, Array], Manifold]
_TIE = 1e-8  # metres; of points as deep as each other, the first is taken
_GEOM = mujoco.mjtGeom
# The kinds of shape, in the order that a collider takes them.
_CAPSULE, _CYLINDER, _BOX, _HULL = range(4)
# The points that a pair gets. `_SPREAD` ones are evenly spaced round a cylinder's cap.
_SEVERAL, _ONE, _SPREAD = range(3)
_HULL_COLLIDERS = {
    _CAPSULE: capsule_hull,
    _CYLINDER: cylinder_hull,
    _BOX: box_hull,
    _HULL: hull_hull,
}


def _deepest(collider: Collider, first: Shape, second: Shape, margin: Array) -> Manifold:
    """One point for the pair, as MuJoCo's `mjc_Convex` gives without `multiccd`."""
    distance, point, normal = collider(first, second, margin)
    deepest = jnp.argmin(distance + _TIE * indices(len(distance), 3), 0)
    point, normal = (
        x if x.shape[1] == 1 else row_at(x.swapaxes(0, 1), deepest)[:, None]
        for x in (point, normal)
    )
    return Manifold(row_at(distance, deepest)[None], point, normal)


# By the two kinds of shape and the choice of points: the collider, and its candidates.
_TABLE: dict[tuple[int, int, int], tuple[Collider, int]] = {
    (_BOX, _BOX, _SEVERAL): (box_box, 12),
    (_CAPSULE, _BOX, _SEVERAL): (capsule_box, 2),
    (_CAPSULE, _CAPSULE, _SEVERAL): (capsule_capsule, 2),
    (_CYLINDER, _BOX, _SPREAD): (cylinder_box, CYLINDER_POINTS),
    (_CAPSULE, _CYLINDER, _SEVERAL): (capsule_cylinder, 2),
    (_CYLINDER, _CYLINDER, _SEVERAL): (cylinder_cylinder, PATCH_POINTS),
    (_CYLINDER, _BOX, _ONE): (partial(_deepest, partial(cylinder_box, level=LEAST_TILT)), 1),
    (_CAPSULE, _CYLINDER, _ONE): (partial(_deepest, capsule_cylinder), 1),
    (_CYLINDER, _CYLINDER, _ONE): (partial(_deepest, cylinder_cylinder), 1),
    **{(kind, _HULL, _SEVERAL): (x, OVERLAP_POINTS) for kind, x in _HULL_COLLIDERS.items()},
    **{(kind, _HULL, _ONE): (partial(_deepest, x), 1) for kind, x in _HULL_COLLIDERS.items()},
    (_CYLINDER, _BOX, _SEVERAL): (cylinder_box_patches, OVERLAP_POINTS),
}
# Jitted, so that all scenes share one trace of each.
COLLIDERS = [jax.jit(collider, inline=True) for collider, _ in _TABLE.values()]
POINTS = tuple(points for _, points in _TABLE.values())


def with_hulls(
    collider: int, shapes: Sequence[Shape], pair: Array, hull_of: Array | None, hulls: Hulls | None
) -> Sequence[Shape]:
    """The `pair_shapes` as this collider needs them. `hull_of` is `Geoms.hull`."""
    return [
        shape._replace(hull=Hull(hulls, take(hull_of, geom))) if hulls and kind == _HULL else shape
        for kind, shape, geom in zip(list(_TABLE)[collider][:2], shapes, pair, strict=True)
    ]


def kind_of(geom_type: np.ndarray) -> np.ndarray:
    """A sphere is a capsule of no length, and a plane is the top of a box."""
    is_round = np.isin(geom_type, [int(_GEOM.mjGEOM_SPHERE), int(_GEOM.mjGEOM_CAPSULE)])
    tests = [is_round, geom_type == _GEOM.mjGEOM_CYLINDER, geom_type == _GEOM.mjGEOM_MESH]
    return np.select(tests, [_CAPSULE, _CYLINDER, _HULL], _BOX)


def collider_for(model: mujoco.MjModel, geom_types: np.ndarray) -> int:
    """The index in `COLLIDERS` of the one for two types of geom in this model."""
    first, second = sorted(kind_of(geom_types).tolist())
    has_plane = int(_GEOM.mjGEOM_PLANE) in geom_types
    is_convex_pair = bool({_CYLINDER, _HULL} & {first, second}) and not has_plane
    points = _SEVERAL
    if is_convex_pair and model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_MULTICCD:
        points = _ONE
    elif (first, second) == (_CYLINDER, _BOX):
        is_asked = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, SPREAD_CAPS) >= 0
        points = _SPREAD if has_plane or is_asked else _SEVERAL
    return list(_TABLE).index((first, second, points))
