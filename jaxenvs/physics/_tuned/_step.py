"""One environment step for a batch of worlds, with the world axis last."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics._tuned import _linear, _solver
from jaxenvs.physics._tuned._broad_phase import nearest_pairs
from jaxenvs.physics._tuned._constraints import (
    Cones,
    add_weld,
    contact_cones,
    joint_limits,
    look_up,
)
from jaxenvs.physics._tuned._contacts import find_contacts
from jaxenvs.physics._tuned._dynamics import dynamics
from jaxenvs.physics._tuned._kinematics import (
    Pose,
    advance,
    join_qpos,
    kinematics,
    root_frames,
    split_qpos,
)
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import Array, matvec, total
from jaxenvs.physics._tuned._model import Model
from jaxenvs.physics._tuned._shapes import place_geoms
from jaxenvs.physics._types import Inputs, PhysicsState, Report

BROAD_PHASE_INTERVAL = 5  # substeps


class _Carry(NamedTuple):
    pose: Pose
    velocity: Array
    qacc: Array
    near: list[Array]
    report: Report


def step(
    model: Model, scene_index: Array, state: PhysicsState, inputs: Inputs
) -> tuple[PhysicsState, Report]:
    """Advance every world. The arrays are those of the seam, transposed."""
    layout, tables, worlds = model.layout, model.tables_for(scene_index), len(scene_index)
    tree, is_quadratic = tables.tree, layout.quadratic_impedance
    slots = -(-max(layout.contacts, 1) // _solver.CONTACT_BLOCK) * _solver.CONTACT_BLOCK
    roots = root_frames(inputs.mocap_pos, inputs.mocap_quat)
    inertia = tree.inertia[0] + inputs.mass_scale * tree.inertia[1]
    scales = inputs.mass_scale, inputs.friction_scale

    def substep(index: Array, carry: _Carry) -> _Carry:
        pose, velocity = carry.pose, carry.velocity
        kin = kinematics(tree, pose, roots)
        dyn = dynamics(tables, kin, pose.position, velocity, inputs.ctrl, inertia)
        near, report = carry.near, carry.report
        if sum(layout.near_pairs):
            placed = place_geoms(tables.geoms, kin.frames)
            near, left_out = lax.cond(
                index % BROAD_PHASE_INTERVAL == 0,
                lambda: nearest_pairs(layout, tables.geoms, placed),
                lambda: (carry.near, carry.report.overflow),
            )
            contacts = find_contacts(tables.geoms, placed, near, slots)
            materials = look_up(model.materials, scene_index * sum(layout.pairs) + contacts.pair)
            cones = contact_cones(contacts, materials, kin, velocity, scales, is_quadratic)
        else:
            cones = _no_cones(slots, layout.dofs, worlds)
        solution = _solver.solve(
            add_weld(tables.weld, kin, dyn, velocity, is_quadratic),
            joint_limits(tables.joints, pose.position, velocity, inputs.mass_scale, is_quadratic),
            cones,
            total(dyn.mass * np.eye(layout.dofs, dtype=np.float32)[..., None]),
            carry.qacc,
        )
        if sum(layout.near_pairs):
            touch = ((materials.watched > 0) & solution.is_loaded).any(1)
            report = Report(touch, report.overflow | left_out | contacts.overflow)

        # Joint damping is implicit: it acts on the velocity at the end of the step.
        damping = tree.timestep * tables.joints.damping
        velocity += tree.timestep * _damped(dyn.mass, damping, solution.qacc, layout.damped)
        return _Carry(advance(tree, pose, velocity), velocity, solution.qacc, near, report)

    near = [
        jnp.zeros((wanted, 1 if wanted == listed else worlds), jnp.int32)
        for listed, wanted in zip(layout.pairs, layout.near_pairs, strict=True)
    ]
    report = Report(jnp.zeros((layout.touches, worlds), bool), jnp.zeros(worlds, bool))
    start = _Carry(split_qpos(tree, state.qpos), state.qvel, state.qacc_warmstart, near, report)
    end = lax.fori_loop(0, layout.substeps, substep, start)
    return PhysicsState(join_qpos(tree, end.pose), end.velocity, end.qacc), end.report


def _damped(mass: Array, damping: Array, qacc: Array, trees: Sequence[tuple[int, int]]) -> Array:
    """Solve `(mass + diag(damping)) @ x = mass @ qacc`, for all trees of one size at once."""
    damping = jnp.broadcast_to(damping, qacc.shape)
    for size in {size for _, size in trees}:
        spans = [slice(start, start + size) for start, length in trees if length == size]
        blocks = jnp.stack([mass[span, span] for span in spans], 2)
        diagonal, free = (jnp.stack([x[span] for span in spans], 1) for x in (damping, qacc))
        solved = _linear.solve(blocks, diagonal, matvec(blocks, free))
        for index, span in enumerate(spans):
            qacc = jnp.concatenate([qacc[: span.start], solved[:, index], qacc[span.stop :]])
    return stored(qacc)


def _no_cones(slots: int, dofs: int, worlds: int) -> Cones:
    shapes = (4, slots, dofs, worlds), (4, slots, worlds), (slots, worlds)
    jacobian, target, friction = (jnp.zeros(shape, jnp.float32) for shape in shapes)
    return Cones(jacobian, target, friction, jnp.zeros(worlds, jnp.int32))
