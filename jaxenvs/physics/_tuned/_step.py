"""One environment step for a batch of worlds, with the world axis last."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics._tuned import _linear, _solver
from jaxenvs.physics._tuned._blocks import Blocking
from jaxenvs.physics._tuned._broad_phase import Ranking, rank_pairs
from jaxenvs.physics._tuned._constraints import (
    Cones,
    add_weld,
    contact_cones,
    joint_limits,
    no_cones,
)
from jaxenvs.physics._tuned._contacts import find_contacts, no_candidates
from jaxenvs.physics._tuned._dynamics import dynamics
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._kinematics import (
    Pose,
    advance,
    join_qpos,
    kinematics,
    root_frames,
    split_qpos,
)
from jaxenvs.physics._tuned._math import Array, dot, matvec
from jaxenvs.physics._tuned._model import Layout, Model
from jaxenvs.physics._tuned._shapes import place_geoms
from jaxenvs.physics._types import Inputs, PhysicsState, Report

BROAD_PHASE_INTERVAL = 5  # substeps


class _Carry(NamedTuple):
    pose: Pose
    velocity: Array
    qacc: Array
    ranking: Ranking
    candidates: Array
    cones: Cones
    residual: Array
    overflow: Array


def step(
    model: Model, blocking: Blocking, scene_index: Array, state: PhysicsState, inputs: Inputs
) -> tuple[PhysicsState, Report]:
    """Advance every world. The arrays are those of the seam, transposed."""
    layout, worlds = model.layout, len(scene_index)
    tables = model.tables_for(scene_index)
    tree, is_quadratic = tables.tree, layout.quadratic_impedance
    roots = root_frames(inputs.mocap_pos, inputs.mocap_quat)
    inertia = tree.inertia[0] + inputs.mass_scale * tree.inertia[1]

    def substep(index: Array, carry: _Carry) -> _Carry:
        pose, velocity, qacc, ranking, candidates, cones, _, overflow = carry
        with jax.named_scope("kinematics"):
            kin = kinematics(tree, pose, roots)
        with jax.named_scope("dynamics"):
            dyn = dynamics(tables, kin, pose.position, velocity, inputs.ctrl, inertia)
        if sum(layout.near_pairs):
            with jax.named_scope("broad_phase"):
                placed = place_geoms(tables.geoms, kin.frames)
                ranking = lax.cond(
                    index % BROAD_PHASE_INTERVAL == 0,
                    lambda: rank_pairs(layout, tables.geoms, placed),
                    lambda: carry.ranking,
                )
            with jax.named_scope("narrow_phase"):
                contacts = find_contacts(layout, ranking, placed, candidates, blocking.pairs)
            with jax.named_scope("constraints"):
                cones = contact_cones(
                    model, scene_index, contacts, kin, velocity, inputs, cones, blocking.contacts
                )
            candidates = contacts.candidates
            overflow |= ranking.overflow | contacts.selection.overflow
        with jax.named_scope("constraints"):
            quadratic = add_weld(tables.weld, kin, dyn, velocity, is_quadratic)
            limits = joint_limits(
                tables.joints, pose.position, velocity, inputs.mass_scale, is_quadratic
            )
        with jax.named_scope("solver"):
            diagonal = dot(dyn.mass, np.eye(layout.dofs, dtype=np.float32)[..., None])
            qacc, residual = _solver.solve(
                quadratic, limits, cones, diagonal, qacc, blocking.contacts
            )
        with jax.named_scope("integration"):
            # Joint damping is implicit: it acts on the velocity at the end of the step.
            damping = tree.timestep * tables.joints.damping
            velocity += tree.timestep * _damped(dyn.mass, damping, qacc, layout.damped)
            pose = advance(tree, pose, velocity)
        return _Carry(pose, velocity, qacc, ranking, candidates, cones, residual, overflow)

    cones = no_cones(layout, worlds)
    start = _Carry(
        pose=split_qpos(tree, state.qpos),
        velocity=state.qvel,
        qacc=state.qacc_warmstart,
        ranking=_no_ranking(layout, worlds),
        candidates=no_candidates(layout, worlds),
        cones=cones,
        residual=cones.target,
        overflow=jnp.zeros(worlds, bool),
    )
    end = lax.fori_loop(0, layout.substeps, substep, start)
    touch = (end.cones.watched & _solver.is_loaded(end.cones, end.residual)).any(1)
    state = PhysicsState(join_qpos(tree, end.pose), end.velocity, end.qacc)
    return state, Report(touch, end.overflow)


def _no_ranking(layout: Layout, worlds: int) -> Ranking:
    pair = jnp.zeros((sum(layout.near_pairs), worlds), jnp.int32)
    gap, placed = pair.astype(jnp.float32), jnp.zeros((4, 4, layout.geoms, worlds), jnp.float32)
    return Ranking(pair, jnp.stack([pair, pair]), gap, gap, placed, jnp.zeros(worlds, bool))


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
