"""One environment step for a batch of worlds, with the world axis last (MuJoCo: `mj_step`).

Shapes in this package's comments leave that axis out. A kernel is traced with one world on it.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics.engine.algebra import Array, dot, matvec
from jaxenvs.physics.engine.collision.broad_phase import (
    Ranking,
    no_ranking,
    rank_pairs,
    travel_since,
)
from jaxenvs.physics.engine.collision.contacts import Contacts, Selection, find_contacts
from jaxenvs.physics.engine.collision.shapes import place_geoms
from jaxenvs.physics.engine.dynamics import dynamics
from jaxenvs.physics.engine.kinematics import (
    Kinematics,
    Pose,
    advance,
    join_qpos,
    kinematics,
    root_frames,
    split_qpos,
)
from jaxenvs.physics.engine.model import Dimensions, Geoms, Model, Tables
from jaxenvs.physics.engine.scaling import scaled_tables
from jaxenvs.physics.engine.solver import linear, newton
from jaxenvs.physics.engine.solver.constraints import (
    Limits,
    Quadratic,
    add_weld,
    joint_friction,
    joint_limits,
)
from jaxenvs.physics.engine.solver.contact_rows import contact_terms, felt_forces, no_contacts
from jaxenvs.physics.interface import Inputs, PhysicsState, Report

BROAD_PHASE_INTERVAL = 5  # substeps


class Touching(NamedTuple):
    """Which contacts a substep had."""

    pair: Array  # (pairs,), as in `Ranking`
    geoms: Array  # (2, pairs)
    margin: Array  # (pairs,)
    selection: Selection


class Record(NamedTuple):
    """What a substep began with and what it found, from which its derivative follows."""

    pose: Pose
    velocity: Array
    qacc: Array
    balance: newton.Balance
    touching: Touching | None


class Run(NamedTuple):
    """The results of `run`."""

    state: PhysicsState
    report: Report
    tables: Tables
    records: Record | None  # with a first axis of substeps


class _Carry(NamedTuple):
    pose: Pose
    velocity: Array  # (dofs,)
    qacc: Array  # (dofs,)
    ranking: Ranking
    report: Report
    forces: Array | None


@jax.named_scope("smooth")
def smooth_terms(
    layout: Dimensions,
    tables: Tables,
    inputs: Inputs,
    roots: Array,
    pose: Pose,
    velocity: Array,
) -> tuple[Kinematics, Array, Quadratic, Limits]:
    """The kinematics, the mass matrix, and the solver's cost but for friction and the contacts.

    `tables` are the `scaled_tables`, and `roots` the `root_frames`, which no substep changes.
    """
    is_quadratic = layout.quadratic_impedance
    kin = kinematics(tables.tree, pose, roots)
    dyn = dynamics(tables, kin, pose.position, velocity, inputs.ctrl, tables.tree.inertia)
    quadratic = add_weld(tables.weld, kin, dyn, velocity, is_quadratic)
    limits = joint_limits(tables.joints, pose.position, velocity, is_quadratic)
    return kin, dyn.mass, quadratic, limits


@jax.named_scope("integration")
def integrate(
    layout: Dimensions, tables: Tables, pose: Pose, velocity: Array, mass: Array, qacc: Array
) -> tuple[Pose, Array]:
    """The next pose and velocity. As in `mj_Euler`, joint damping acts on that velocity."""
    damping = tables.tree.timestep * tables.joints.damping
    velocity += tables.tree.timestep * _damped(mass, damping, qacc, layout.damped)
    return advance(tables.tree, pose, velocity), velocity


def step(
    model: Model, scene_index: Array, state: PhysicsState, inputs: Inputs
) -> tuple[PhysicsState, Report]:
    """Advance every world. The arrays are a `Stepper`'s, with their axes reversed."""
    return run(model, scene_index, state, inputs, is_recorded=False)[:2]


def run(
    model: Model, scene_index: Array, state: PhysicsState, inputs: Inputs, is_recorded: bool
) -> Run:
    """`step`, with a `Record` of each substep if that is wanted."""
    layout, unscaled, worlds = model.layout, model.tables_for(scene_index), len(scene_index)
    tables = scaled_tables(layout, unscaled, inputs)
    roots = root_frames(inputs.mocap_pos, inputs.mocap_quat)

    def substep(carry: _Carry, index: Any) -> tuple[_Carry, Record | None]:
        pose, velocity, warmstart, ranking, report, forces = carry
        kin, mass, quadratic, limits = smooth_terms(layout, tables, inputs, roots, pose, velocity)
        friction = joint_friction(tables.joints, velocity)
        terms, touching = no_contacts(model, worlds), None
        if sum(layout.near_pairs):
            ranking, contacts = _collide(model, tables.geoms, kin.frames, ranking, index)
            terms = contact_terms(
                model, tables.couplings, scene_index, contacts, kin, velocity, inputs
            )
            touching = Touching(ranking.pair, ranking.geoms, ranking.margin, contacts.selection)
        inertia = dot(mass, np.eye(layout.dofs, dtype=np.float32)[..., None])
        qacc, touch, residual = newton.solve(quadratic, limits, friction, terms, inertia, warmstart)
        if layout.forces:
            forces = felt_forces(tables.couplings, newton.contact_wrenches(terms.rows, residual))
        record = None
        if is_recorded:
            balance = newton.balance(quadratic, limits, friction, terms.rows, qacc, residual)
            record = Record(pose, velocity, qacc, balance, touching)
        pose, velocity = integrate(layout, tables, pose, velocity, mass, qacc)
        overflow = report.overflow | ranking.overflow | (terms.rows.used > layout.slots)
        return _Carry(pose, velocity, qacc, ranking, Report(touch, overflow), forces), record

    start = _Carry(
        pose=split_qpos(tables.tree, state.qpos),
        velocity=state.qvel,
        qacc=state.qacc_warmstart,
        ranking=no_ranking(layout, worlds),
        report=Report(jnp.zeros((layout.touches, worlds), bool), jnp.zeros(worlds, bool)),
        forces=state.forces,
    )
    end, records = lax.scan(substep, start, np.arange(layout.substeps, dtype=np.int32))
    stepped = PhysicsState(join_qpos(tables.tree, end.pose), end.velocity, end.qacc, end.forces)
    return Run(stepped, end.report, unscaled, records)


def _collide(
    model: Model, geoms: Geoms, frames: Array, ranking: Ranking, substep: Array
) -> tuple[Ranking, Contacts]:
    """The ranking, made anew if that is due, and the contacts among its pairs."""
    layout = model.layout
    with jax.named_scope("broad_phase"):
        placed = place_geoms(geoms, frames)
        travel = travel_since(ranking, layout, geoms, placed)
        # It is due early if a pair that was left out may have closed its gap.
        is_due = (substep % BROAD_PHASE_INTERVAL == 0) | (ranking.left_out < 2 * travel.max(0))

        def ranked() -> Ranking:
            renewed = functools.partial(jnp.where, is_due)
            return jax.tree.map(renewed, rank_pairs(layout, geoms, placed), ranking)

        ranking = lax.cond(is_due.any(), ranked, lambda: ranking)
    with jax.named_scope("narrow_phase"):
        return ranking, find_contacts(model, geoms, ranking, placed, jnp.where(is_due, 0, travel))


def _damped(mass: Array, damping: Array, qacc: Array, trees: Sequence[tuple[int, int]]) -> Array:
    """Solve `(mass + diag(damping)) @ x = mass @ qacc`, for all trees of one size at once."""
    damping = jnp.broadcast_to(damping, qacc.shape)
    for size in {size for _, size in trees}:
        spans = [slice(start, start + size) for start, length in trees if length == size]
        blocks = jnp.stack([mass[span, span] for span in spans], 2)
        diagonal, free = (jnp.stack([x[span] for span in spans], 1) for x in (damping, qacc))
        solved = linear.solve(blocks, diagonal, matvec(blocks, free))
        for index, span in enumerate(spans):
            qacc = jnp.concatenate([qacc[: span.start], solved[:, index], qacc[span.stop :]])
    return qacc
