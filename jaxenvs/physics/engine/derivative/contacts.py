"""The contacts' part of the cost's gradient, and how it changes as the bodies move.

The step finds all points first and then their forces, in loops of unknown length. Here one loop
visits each pair that touched, and goes from its shapes to its wrench.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.derivatives import Vector, floats, known, linear_map, with_tangents
from jaxenvs.physics.engine.algebra import Array, dot, indices, take, total
from jaxenvs.physics.engine.blocks import Block, fold, skip_unless
from jaxenvs.physics.engine.collision.colliders import COLLIDERS, POINTS, with_hulls
from jaxenvs.physics.engine.collision.contacts import Contact
from jaxenvs.physics.engine.collision.shapes import pair_shapes, place_geoms
from jaxenvs.physics.engine.derivative.autodiff import pull, push
from jaxenvs.physics.engine.kinematics import Kinematics
from jaxenvs.physics.engine.model import Model, Tables
from jaxenvs.physics.engine.solver import contact_rows
from jaxenvs.physics.engine.step import Record, Touching
from jaxenvs.physics.interface import Inputs


class _Fixed(NamedTuple):
    scene_index: Array
    hull_of: Array | None  # as `Geoms.hull`
    touching: Touching
    residual: Array  # (rows, slots)
    wrenches: Array  # (6, couplings)


class _Moving(NamedTuple):
    placed: Array  # (4, 4, geoms)
    motion: contact_rows.Motion
    accelerations: Array  # (6, couplings)
    inputs: Inputs


def contact_wrenches(
    model: Model,
    tables: Tables,
    scene_index: Array,
    record: Record,
    kin: Kinematics,
    velocity: Array,
    inputs: Inputs,
    qacc: Array,
) -> tuple[Array, Array]:
    """`Rows.jacobian` and `Balance.wrenches`. `qacc` is the recorded one, with any tangent."""
    assert record.touching is not None
    jacobian, motion = contact_rows.couple(tables.couplings, kin, velocity)
    accelerations = dot(jacobian, qacc[None, None], 2)
    balance = record.balance
    fixed = _Fixed(
        scene_index, tables.geoms.hull, record.touching, balance.residual, balance.wrenches
    )
    moving = _Moving(place_geoms(tables.geoms, kin.frames), motion, accelerations, inputs)

    def forward(point: Any, tangents: Vector) -> Vector:
        fixed, moving = point
        return _sum_over_pairs(model, push, fixed, moving, tangents, [fixed.wrenches])

    def backward(point: Any, cotangents: Vector) -> Vector:
        fixed, moving = point
        return _sum_over_pairs(model, pull, fixed, moving, cotangents, floats(moving))

    def rule(args: Any, tangents: Vector) -> tuple[Array, Vector]:
        wrenches, of_moving = args[0].wrenches, tangents[len(floats(args[0])) :]
        return wrenches, linear_map(forward, backward, args, of_moving, [wrenches])

    wrenches = with_tangents(lambda fixed, moving: fixed.wrenches, rule)(fixed, moving)
    return jacobian, wrenches


def _sum_over_pairs(
    model: Model,
    derivative: Callable[..., Vector],
    fixed: _Fixed,
    moving: _Moving,
    vector: Vector,
    like: Vector,
) -> Vector:
    """The sum of `push` or `pull` of `_wrenches`, over the pairs that touch."""
    layout = model.layout
    slots = fixed.touching.selection.slots()
    slots = jnp.where(slots < layout.slots, slots, -1)  # The step dropped those.
    *by_collider, _ = jnp.split(slots, np.cumsum(np.multiply(POINTS, layout.near_pairs)))

    def add(collider: int, slots: Array, block: Block, sums: Vector) -> Vector:
        pairs = Block(sum(layout.near_pairs[:collider]) + block.start, block.size)
        slots = block.read(slots)
        wrenches = functools.partial(_wrenches, model, collider, fixed, pairs, slots)

        def added() -> Vector:
            return jax.tree.map(jnp.add, sums, derivative(wrenches, [moving], vector))

        return skip_unless(slots >= 0, added, sums)

    sums = [jnp.zeros_like(x) for x in like]
    for collider, own in enumerate(by_collider):
        if len(own):
            own = own.reshape(-1, POINTS[collider], own.shape[-1]).swapaxes(0, 1)
            sums = fold(functools.partial(add, collider, own), sums, own.shape[1])
    return sums


def _wrenches(
    model: Model, collider: int, fixed: _Fixed, pairs: Block, slots: Array, moving: _Moving
) -> Array:
    """(6, couplings), from some ranked pairs whose points were in these slots: (points, pairs)."""
    layout, points = model.layout, POINTS[collider]

    def listed(array: Array) -> Array:
        """From (..., points or 1, pairs) to a list of contacts."""
        *components, _, count, worlds = array.shape
        full = jnp.broadcast_to(array, (*components, points, count, worlds))
        return full.reshape(*components, points * count, worlds)

    def of_pair(array: Array) -> Array:
        return array if pairs.size == 1 else listed(array[..., None, :, :])

    pair, margin = pairs.read(fixed.touching.pair), pairs.read(fixed.touching.margin)
    geoms = pairs.read(fixed.touching.geoms)
    shapes = pair_shapes(moving.placed, geoms)
    # A pair that touches in another world only may be padding here, with no size and no slope.
    touches = (slots >= 0).any(0)
    shapes = jax.tree.map(lambda x: known(x, jnp.where(touches, x, 0)), shapes)
    first, second = with_hulls(collider, shapes, geoms, fixed.hull_of, model.hulls)
    distance, point, normal = COLLIDERS[collider](first, second, margin)

    slots = listed(slots)
    is_used = slots >= 0
    found = (jnp.where(is_used, listed(x), 0) for x in (distance - margin, point, normal))
    materials = jax.tree.map(of_pair, contact_rows.look_up(model, fixed.scene_index, pair))
    coupling = materials.coupling[0].astype(jnp.int32)
    wrench, target, friction = contact_rows.scaled_rows(
        layout, materials, Contact(pair, *found), is_used, coupling, moving.motion, moving.inputs
    )
    # The solver's own residual, so that rounding cannot make a contact slide that stuck there.
    residual = known(
        jnp.where(is_used, take(fixed.residual, jnp.maximum(slots, 0)), 0),
        contact_rows.along_rows(wrench, moving.accelerations, coupling) - target,
    )
    forces = jnp.where(is_used, contact_rows.cone_of(layout).gradient(residual, friction), 0)
    wrenches = dot(wrench, forces[None], 1)
    if pairs.size == 1:
        wrenches = total(wrenches, 1)[:, None]
    return total(jnp.where(coupling == indices(layout.couplings, 3), wrenches[:, None], 0), 2)
