"""One environment step for a batch of worlds, with the world axis last (MuJoCo: `mj_step`).

Shapes in this package's comments leave that axis out.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.xla import in_one_kernel, stored
from jaxenvs.physics.engine.algebra import Array, dot, matvec
from jaxenvs.physics.engine.collision.broad_phase import Ranking, rank_pairs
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
from jaxenvs.physics.engine.model import Layout, Model, Tables, Tree
from jaxenvs.physics.engine.solver import linear, newton
from jaxenvs.physics.engine.solver.constraints import Limits, Quadratic, add_weld, joint_limits
from jaxenvs.physics.engine.solver.contact_rows import ContactTerms, contact_terms, no_contacts
from jaxenvs.physics.interface import Inputs, PhysicsState, Report

T = TypeVar("T")

BROAD_PHASE_INTERVAL = 5  # substeps


class Effort(NamedTuple):
    """How much work each substep of a world was."""

    contacts: Array  # (substeps,)
    iterations: Array  # (substeps,), of the solver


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
    effort: Effort
    tables: Tables
    records: Record | None  # with a first axis of substeps


class _Carry(NamedTuple):
    pose: Pose
    velocity: Array  # (dofs,)
    qacc: Array  # (dofs,)
    ranking: Ranking
    report: Report


def stage(function: Callable[..., T], *operands: Any) -> T:
    """Call a function as one kernel, under its own name in a profile."""
    with jax.named_scope(function.__name__):
        return in_one_kernel(function, *operands)


def held_still(tree: Tree, inputs: Inputs) -> tuple[Array, Array]:
    """The scaled inertia and the `root_frames`, which no substep changes."""
    inertia = tree.inertia[0] + inputs.mass_scale * tree.inertia[1]
    return inertia, root_frames(inputs.mocap_pos, inputs.mocap_quat)


def without_contacts(
    layout: Layout,
    tables: Tables,
    inputs: Inputs,
    held: tuple[Array, Array],
    pose: Pose,
    velocity: Array,
) -> tuple[Kinematics, Array, Quadratic, Limits]:
    """The kinematics, the mass matrix, and the solver's cost but for the contacts."""
    (inertia, roots), is_quadratic = held, layout.quadratic_impedance
    kin = kinematics(tables.tree, pose, roots)
    dyn = dynamics(tables, kin, pose.position, velocity, inputs.ctrl, inertia)
    quadratic = add_weld(tables.weld, kin, dyn, velocity, is_quadratic)
    limits = joint_limits(tables.joints, pose.position, velocity, inputs.mass_scale, is_quadratic)
    return kin, dyn.mass, quadratic, limits


def integrate(
    layout: Layout, tables: Tables, pose: Pose, velocity: Array, mass: Array, qacc: Array
) -> tuple[Pose, Array]:
    """The next pose and velocity. As in `mj_Euler`, joint damping acts on that velocity."""
    damping = tables.tree.timestep * tables.joints.damping
    velocity += tables.tree.timestep * _damped(mass, damping, qacc, layout.damped)
    return advance(tables.tree, pose, velocity), velocity


def step(
    model: Model, scene_index: Array, state: PhysicsState, inputs: Inputs
) -> tuple[PhysicsState, Report, Effort]:
    """Advance every world. The arrays are a `Stepper`'s, with their axes reversed."""
    return run(model, scene_index, state, inputs, is_recorded=False)[:3]


def run(
    model: Model, scene_index: Array, state: PhysicsState, inputs: Inputs, is_recorded: bool
) -> Run:
    """`step`, with a `Record` of each substep if that is wanted."""
    layout, worlds = model.layout, len(scene_index)

    def setup() -> tuple[Tables, tuple[Array, Array], Pose]:
        tables = model.tables_for(scene_index)
        own = jax.tree.map(lambda x: x if isinstance(x, jax.Array) else None, tables)
        return own, held_still(tables.tree, inputs), split_qpos(tables.tree, state.qpos)

    own, held, pose = stage(setup)
    tables = jax.tree.map(lambda shared, x: shared if x is None else x, model.tables, own)

    def smooth(pose: Pose, velocity: Array) -> tuple[Kinematics, Array, Quadratic, Limits]:
        return without_contacts(layout, tables, inputs, held, pose, velocity)

    def broad_phase(index: Array, frames: Array, ranking: Ranking) -> tuple[Array, Ranking]:
        placed = place_geoms(tables.geoms, frames)
        is_due = index % BROAD_PHASE_INTERVAL == 0
        return placed, lax.cond(
            is_due, lambda: rank_pairs(layout, tables.geoms, placed), lambda: ranking
        )

    def narrow_phase(ranking: Ranking, placed: Array) -> Contacts:
        return find_contacts(layout, ranking, placed)

    def contact_rows(contacts: Contacts, kin: Kinematics, velocity: Array) -> ContactTerms:
        return contact_terms(model, tables.couplings, scene_index, contacts, kin, velocity, inputs)

    def solver(
        quadratic: Quadratic, limits: Limits, terms: ContactTerms, mass: Array, warmstart: Array
    ) -> tuple[Array, Array, Array, Any]:
        diagonal = dot(mass, np.eye(layout.dofs, dtype=np.float32)[..., None])
        qacc, is_loaded, iterations, residual = newton.solve(
            quadratic, limits, terms, diagonal, warmstart
        )
        balance = None
        if is_recorded:
            balance = newton.balance(quadratic, limits, terms.rows, qacc, residual)
        return qacc, (terms.watched & is_loaded).any(1), iterations, balance

    def integration(pose: Pose, velocity: Array, mass: Array, qacc: Array) -> tuple[Pose, Array]:
        return integrate(layout, tables, pose, velocity, mass, qacc)

    def substep(carry: _Carry, index: Any) -> tuple[_Carry, tuple[Effort, Record | None]]:
        pose, velocity, qacc, ranking, report = carry
        terms, used, touching = no_contacts(model, worlds), jnp.zeros(worlds, jnp.int32), None
        kin, mass, quadratic, limits = stage(smooth, pose, velocity)
        if sum(layout.near_pairs):
            placed, ranking = stage(broad_phase, index, kin.frames, ranking)
            contacts = stage(narrow_phase, ranking, placed)
            terms, used = stage(contact_rows, contacts, kin, velocity), contacts.used
            touching = Touching(ranking.pair, ranking.geoms, ranking.margin, contacts.selection)
        qacc, touch, iterations, balance = stage(solver, quadratic, limits, terms, mass, qacc)
        record = Record(pose, velocity, qacc, balance, touching) if is_recorded else None
        pose, velocity = stage(integration, pose, velocity, mass, qacc)
        report = Report(touch, report.overflow | ranking.overflow | (used > layout.slots))
        return _Carry(pose, velocity, qacc, ranking, report), (Effort(used, iterations), record)

    start = _Carry(
        pose=pose,
        velocity=state.qvel,
        qacc=state.qacc_warmstart,
        ranking=_no_ranking(layout, worlds),
        report=Report(jnp.zeros((layout.touches, worlds), bool), jnp.zeros(worlds, bool)),
    )
    end, found = lax.scan(substep, start, np.arange(layout.substeps, dtype=np.int32))
    effort, records = found
    stepped = PhysicsState(join_qpos(tables.tree, end.pose), end.velocity, end.qacc)
    return Run(stepped, end.report, effort, tables, records)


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
        solved = linear.solve(blocks, diagonal, matvec(blocks, free))
        for index, span in enumerate(spans):
            qacc = jnp.concatenate([qacc[: span.start], solved[:, index], qacc[span.stop :]])
    return stored(qacc)
