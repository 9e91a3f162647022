"""The colliders, and which of them takes a pair."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics.engine.algebra import Array, indices
from jaxenvs.physics.engine.collision.boxes import box_box, row_at
from jaxenvs.physics.engine.collision.capsules import capsule_box, capsule_capsule
from jaxenvs.physics.engine.collision.cylinders import CYLINDER_POINTS, LEAST_TILT, cylinder_box
from jaxenvs.physics.engine.collision.round_cylinders import (
    PATCH_POINTS,
    capsule_cylinder,
    cylinder_cylinder,
)
from jaxenvs.physics.engine.collision.shapes import Manifold, Shape

Collider = Callable[[Shape, Shape, Array], Manifold]
_TIE = 1e-8  # metres; of points as deep as each other, the first is taken
_GEOM = mujoco.mjtGeom
_CAPSULE, _CYLINDER, _BOX = range(3)  # kinds of shape, in the order that a collider takes them


def _deepest(collider: Collider, first: Shape, second: Shape, margin: Array) -> Manifold:
    """One point for the pair, as MuJoCo's `mjc_Convex` gives without `multiccd`."""
    distance, point, normal = collider(first, second, margin)
    deepest = jnp.argmin(distance + _TIE * indices(len(distance), 3), 0)
    point, normal = (
        x if x.shape[1] == 1 else row_at(x.swapaxes(0, 1), deepest)[:, None]
        for x in (point, normal)
    )
    return Manifold(row_at(distance, deepest)[None], point, normal)


# By the two kinds of shape and whether they get one point: the collider, and its candidates.
_TABLE: dict[tuple[int, int, bool], tuple[Collider, int]] = {
    (_BOX, _BOX, False): (box_box, 12),
    (_CAPSULE, _BOX, False): (capsule_box, 2),
    (_CAPSULE, _CAPSULE, False): (capsule_capsule, 2),
    (_CYLINDER, _BOX, False): (cylinder_box, CYLINDER_POINTS),
    (_CAPSULE, _CYLINDER, False): (capsule_cylinder, 2),
    (_CYLINDER, _CYLINDER, False): (cylinder_cylinder, PATCH_POINTS),
    (_CYLINDER, _BOX, True): (partial(_deepest, partial(cylinder_box, level=LEAST_TILT)), 1),
    (_CAPSULE, _CYLINDER, True): (partial(_deepest, capsule_cylinder), 1),
    (_CYLINDER, _CYLINDER, True): (partial(_deepest, cylinder_cylinder), 1),
}
# Jitted, so that all scenes share one trace of each.
COLLIDERS = [jax.jit(collider, inline=True) for collider, _ in _TABLE.values()]
POINTS = tuple(points for _, points in _TABLE.values())


def kind_of(geom_type: np.ndarray) -> np.ndarray:
    """A sphere is a capsule of no length, and a plane is the top of a box."""
    is_round = np.isin(geom_type, [int(_GEOM.mjGEOM_SPHERE), int(_GEOM.mjGEOM_CAPSULE)])
    return np.where(
        is_round, _CAPSULE, np.where(geom_type == _GEOM.mjGEOM_CYLINDER, _CYLINDER, _BOX)
    )


def collider_for(model: mujoco.MjModel, geom_types: np.ndarray) -> int:
    """The index in `COLLIDERS` of the one for two types of geom in this model."""
    first, second = sorted(kind_of(geom_types).tolist())
    is_convex_pair = _CYLINDER in (first, second) and int(_GEOM.mjGEOM_PLANE) not in geom_types
    has_one_point = bool(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_MULTICCD)
    return list(_TABLE).index((first, second, is_convex_pair and has_one_point))
