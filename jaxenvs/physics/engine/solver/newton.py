"""Newton's method on MuJoCo's convex cost over accelerations (MuJoCo: `mj_solNewton`).

A world stops changing once it has converged, so no world's result depends on another's. A world
that holds a NaN counts as converged.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxenvs.core.transforms.xla import Platform, in_kernel, platform, stored
from jaxenvs.physics.engine.algebra import Array, dot, indices, matvec, take_worlds, total
from jaxenvs.physics.engine.blocks import Block
from jaxenvs.physics.engine.solver import line_search, linear
from jaxenvs.physics.engine.solver.constraints import Friction, Limits, Quadratic
from jaxenvs.physics.engine.solver.contact_rows import ContactTerms, Rows

MAX_ITERATIONS = 20
# A world has converged when no unbalanced force would accelerate its dof by more than `TOLERANCE`.
# As float32 cannot always get there, it also stops once no acceleration changes by `STALL`.
TOLERANCE, STALL = 1e-2, 1e-4
# Most worlds need one iteration. XLA gathers the rest into batches of
# `worlds // QUEUE_SHARE`, but of at least `NARROWEST_QUEUE`, below which a launch is no faster.
# A TPU would gather them one number at a time.
QUEUE_SHARE, NARROWEST_QUEUE = 8, 512


class Solution(NamedTuple):
    """The accelerations that minimise the cost."""

    qacc: Array  # (dofs,)
    touch: Array  # (touches,): whether a contact that it watches carries a force
    residual: Array  # (rows, slots)


class Balance(NamedTuple):
    """The cost at its minimum, as its derivative needs it."""

    matrix: Array  # (dofs, dofs): the Hessian, less the limits' part
    limits: Array  # (dofs,): that part, which is diagonal
    residual: Array  # (rows, slots)
    wrenches: Array  # (6, couplings): minus what the contacts apply


class _Cost(NamedTuple):
    """What stays the same through the iterations."""

    matrix: Array  # (dofs, dofs), of the quadratic part
    limits: Limits
    friction: Friction | None
    rows: Rows
    inertia: Array  # (dofs,): the mass matrix's diagonal


class _Point(NamedTuple):
    """The quantities that are linear in the acceleration, or their changes along a line."""

    qacc: Array  # (dofs,)
    smooth: Array  # (dofs,): the gradient of the quadratic part
    residual: Array  # (rows, slots)


class _Progress(NamedTuple):
    point: _Point
    gradient: Array  # (dofs,)
    iterations: Array
    is_open: Array  # whether the world has yet to converge


@jax.named_scope("solver")
def solve(
    quadratic: Quadratic,
    limits: Limits,
    friction: Friction | None,
    contacts: ContactTerms,
    inertia: Array,
    warmstart: Array,
) -> Solution:
    """Minimise the sum of the four costs. `inertia` is the diagonal of the mass matrix."""
    cost = _Cost(quadratic.matrix, limits, friction, contacts.rows, inertia)
    worlds = warmstart.shape[-1]
    rows, at_warmstart = cost.rows, cost.rows.project(warmstart)
    residual = rows.map(lambda block: at_warmstart(block) - block.read(contacts.target))
    point = _Point(warmstart, matvec(cost.matrix, warmstart) - quadratic.force, residual)
    progress = _Progress(
        point, _gradient(cost, point), jnp.zeros(worlds, jnp.int32), jnp.ones(worlds, bool)
    )
    width = max(worlds // QUEUE_SHARE, NARROWEST_QUEUE)

    def iterate(progress: _Progress) -> _Progress:
        if width >= worlds or platform() is Platform.TPU:
            return _iterate(cost, progress)
        return _iterate_first_open(cost, progress, width)

    if not in_kernel():
        progress = _iterate(cost, progress, line_search.search_roughly)
    progress = lax.while_loop(lambda progress: progress.is_open.any(), iterate, progress)
    qacc, _, residual = progress.point

    def watch(block: Block, touch: Array) -> Array:
        is_loaded = rows.cone.is_loaded(block.read(residual), block.read(rows.friction))
        return touch | (block.read(contacts.watched) & is_loaded).any(1)

    touch = rows.fold(watch, jnp.zeros((len(contacts.watched), worlds), bool))
    return Solution(qacc, touch, residual)


def balance(
    quadratic: Quadratic,
    limits: Limits,
    friction: Friction | None,
    rows: Rows,
    qacc: Array,
    residual: Array,
) -> Balance:
    """What holds at the `qacc` and `residual` of a `Solution`."""
    hessian = _hessian(quadratic.matrix, limits, friction, rows, qacc, residual)
    return Balance(*hessian, residual, contact_wrenches(rows, residual))


def contact_wrenches(rows: Rows, residual: Array) -> Array:
    """`Balance.wrenches`, at the `residual` of a `Solution`."""
    return rows.wrenches(_row_forces(rows, residual))


def _iterate_first_open(cost: _Cost, progress: _Progress, width: int) -> _Progress:
    """One more iteration for the first `width` open worlds, gathered into a narrow batch."""
    place = stored(jnp.cumsum(progress.is_open, dtype=jnp.int32) - 1)
    is_taken = progress.is_open & (place < width)
    # Places that no world takes repeat the first world, and their results are not read.
    taken = jnp.zeros(width, jnp.int32)
    taken = taken.at[jnp.where(is_taken, place, width)].set(
        jnp.arange(len(place), dtype=jnp.int32), mode="drop"
    )
    narrow = stored(jax.tree.map(lambda x: take_worlds(x, taken), (cost, progress)))
    return jax.tree.map(
        lambda new, old: jnp.where(is_taken, take_worlds(new, place), old),
        stored(_iterate(*narrow)),
        progress,
    )


def _iterate(
    cost: _Cost, progress: _Progress, search: line_search.Search = line_search.search
) -> _Progress:
    point, gradient, iterations, is_open = progress
    line = stored(_line(cost, _newton_step(cost, point, gradient)))
    length = search(
        functools.partial(_derivatives, cost, point, line), dot(gradient, line.qacc), is_open
    )

    def move(here: Array, change: Array) -> Array:
        return jnp.where(is_open, here + length * change, here)

    def move_rows(block: Block, residual: Array) -> Array:
        return block.write(residual, move(block.read(residual), block.read(line.residual)))

    residual = cost.rows.fold(move_rows, point.residual)
    point = _Point(move(point.qacc, line.qacc), move(point.smooth, line.smooth), residual)
    gradient, iterations = _gradient(cost, point), iterations + is_open
    is_unbalanced = (jnp.abs(gradient) > TOLERANCE * cost.inertia).any(0)
    is_moving = (jnp.abs(line.qacc) > STALL * (1 + jnp.abs(point.qacc))).any(0)
    # Where rounding hides the way down, the search stays put, and would do so again.
    is_open &= is_unbalanced & is_moving & (length > 0) & (iterations < MAX_ITERATIONS)
    return _Progress(point, gradient, iterations, is_open)


def _line(cost: _Cost, qacc: Array) -> _Point:
    return _Point(qacc, matvec(cost.matrix, qacc), cost.rows.map(cost.rows.project(qacc)))


def _row_forces(rows: Rows, residual: Array) -> Callable[[Block], Array]:
    return lambda block: rows.cone.gradient(block.read(residual), block.read(rows.friction))


def _gradient(cost: _Cost, point: _Point) -> Array:
    row_forces = _row_forces(cost.rows, point.residual)
    limits = cost.limits.scale * jnp.minimum(cost.limits.residual(point.qacc), 0)
    if cost.friction is not None:
        limits += cost.friction.derivatives(point.qacc)[0]
    return point.smooth + limits + cost.rows.joint_forces(row_forces)


def _hessian(
    matrix: Array,
    limits: Limits,
    friction: Friction | None,
    rows: Rows,
    qacc: Array,
    residual: Array,
) -> tuple[Array, Array]:
    """A matrix, and a diagonal to be added to it."""

    def stiff_wrenches(block: Block) -> Array:
        own, friction = block.read(residual), block.read(rows.friction)
        return rows.cone.stiff_wrenches(own, friction, block.read(rows.wrench))

    if friction is not None:
        is_diagonal = indices(len(qacc), 3) == indices(len(qacc), 2)
        matrix += jnp.where(is_diagonal, friction.derivatives(qacc)[1], 0)
    diagonal = jnp.where(limits.residual(qacc) < 0, limits.scale**2, 0)
    return rows.add_stiffness(matrix, stiff_wrenches), diagonal


def _newton_step(cost: _Cost, point: _Point, gradient: Array) -> Array:
    hessian = _hessian(
        cost.matrix, cost.limits, cost.friction, cost.rows, point.qacc, point.residual
    )
    return linear.solve(*hessian, -gradient)


def _derivatives(cost: _Cost, point: _Point, line: _Point, lengths: Array) -> tuple[Array, Array]:
    """The cost's slopes and curvatures at these lengths along the line: (probes, worlds)."""

    def add_contacts(block: Block, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        rate = block.read(line.residual)[:, :, None]
        start = block.read(point.residual)[:, :, None]
        # XLA:GPU would write the rows out for every probe if they were one array.
        residual = [start[row] + lengths * rate[row] for row in range(len(rate))]
        terms = cost.rows.cone.along_line(residual, rate, block.read(cost.rows.friction)[:, None])
        return jax.tree.map(lambda earlier, own: earlier + total(own), sums, terms)

    step, smooth_rate = line.qacc[:, None], line.smooth[:, None]
    limit_rate = cost.limits.scale[:, None] * step
    limit = cost.limits.residual(point.qacc)[:, None] + lengths * limit_rate
    slope = (point.smooth[:, None] + lengths * smooth_rate) * step
    slope += jnp.minimum(limit, 0) * limit_rate
    curvature = smooth_rate * step + jnp.where(limit < 0, limit_rate**2, 0)
    if cost.friction is not None:
        friction = Friction(*(x[:, None] for x in cost.friction))
        force, weight = friction.derivatives(point.qacc[:, None] + lengths * step)
        slope, curvature = slope + force * step, curvature + weight * step**2
    return cost.rows.fold(add_contacts, (total(slope), total(curvature)))
