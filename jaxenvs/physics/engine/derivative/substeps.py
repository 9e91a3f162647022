"""The derivative of a step: it is run again with a record, and each substep is linearised.

The solver's accelerations make the cost's gradient zero. So they change as one Newton step from
the solution does: by minus the inverse Hessian times the change in that gradient.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxenvs.core.transforms.derivatives import Vector, floats, with_floats
from jaxenvs.physics.engine.algebra import Array, matvec
from jaxenvs.physics.engine.derivative.autodiff import pull, push
from jaxenvs.physics.engine.derivative.contacts import contact_wrenches
from jaxenvs.physics.engine.kinematics import Pose, join_qpos, root_frames, split_qpos
from jaxenvs.physics.engine.model import Model, Tables
from jaxenvs.physics.engine.scaling import scaled_tables
from jaxenvs.physics.engine.solver import linear
from jaxenvs.physics.engine.solver.constraints import joint_friction
from jaxenvs.physics.engine.solver.contact_rows import felt_forces, to_joints
from jaxenvs.physics.engine.solver.newton import Balance
from jaxenvs.physics.engine.step import (
    Record,
    Run,
    integrate,
    run,
    smooth_terms,
)
from jaxenvs.physics.interface import Inputs, PhysicsState


class _Split(NamedTuple):
    """A `PhysicsState` as the substeps carry it."""

    pose: Pose
    velocity: Array
    qacc: Array
    forces: Array | None


def push_step(
    model: Model,
    scene_index: Array,
    state: PhysicsState,
    inputs: Inputs,
    d_state: PhysicsState,
    d_inputs: Inputs,
) -> PhysicsState:
    """The tangent of the next state."""
    ran = run(model, scene_index, state, inputs, is_recorded=True)
    substep = functools.partial(_substep, model, ran.tables, scene_index)

    def tangents(d_split: Vector, record: Record) -> tuple[Vector, None]:
        args = _Split(*record[:3], state.forces), inputs
        return push(functools.partial(substep, record), args, d_split + floats(d_inputs)), None

    d_split = push(functools.partial(_split, ran), [state], floats(d_state))
    d_split, _ = lax.scan(tangents, d_split, ran.records)
    return _join(ran, with_floats(_first(ran), d_split))


def pull_step(
    model: Model, scene_index: Array, state: PhysicsState, inputs: Inputs, d_next: PhysicsState
) -> tuple[PhysicsState, Inputs]:
    """The cotangents of the state and the inputs."""
    ran = run(model, scene_index, state, inputs, is_recorded=True)
    substep = functools.partial(_substep, model, ran.tables, scene_index)

    def cotangents(carry: tuple[Vector, Vector], record: Record) -> tuple[Any, None]:
        (d_split, d_inputs), args = carry, (_Split(*record[:3], state.forces), inputs)
        pulled, count = pull(functools.partial(substep, record), args, d_split), len(d_split)
        return (pulled[:count], jax.tree.map(jnp.add, d_inputs, pulled[count:])), None

    # Joining is linear, so any point will do.
    d_split = pull(functools.partial(_join, ran), [_first(ran)], floats(d_next))
    carry = d_split, [jnp.zeros_like(x) for x in floats(inputs)]
    carry, _ = lax.scan(cotangents, carry, ran.records, reverse=True)
    d_state = pull(functools.partial(_split, ran), [state], carry[0])
    return PhysicsState(*d_state), Inputs(*carry[1])


def _split(ran: Run, state: PhysicsState) -> _Split:
    pose = split_qpos(ran.tables.tree, state.qpos)
    return _Split(pose, state.qvel, state.qacc_warmstart, state.forces)


def _join(ran: Run, split: _Split) -> PhysicsState:
    return PhysicsState(join_qpos(ran.tables.tree, split.pose), *split[1:])


def _first(ran: Run) -> _Split:
    pose, velocity, qacc, *_ = jax.tree.map(lambda x: x[0], ran.records)
    return _Split(pose, velocity, qacc, ran.state.forces)


def _substep(
    model: Model, tables: Tables, scene_index: Array, record: Record, split: _Split, inputs: Inputs
) -> _Split:
    """A recorded substep, with no loop. The warm start has no bearing on it."""
    (pose, velocity, *_), tables = split, scaled_tables(model.layout, tables, inputs)
    roots = root_frames(inputs.mocap_pos, inputs.mocap_quat)
    kin, mass, quadratic, limits = smooth_terms(model.layout, tables, inputs, roots, pose, velocity)
    gradient = matvec(quadratic.matrix, record.qacc) - quadratic.force
    gradient += jnp.where(record.balance.limits > 0, limits.scale * limits.residual(record.qacc), 0)
    if (friction := joint_friction(tables.joints, velocity)) is not None:
        gradient += friction.derivatives(record.qacc)[0]
    wrenches_at = functools.partial(
        contact_wrenches, model, tables, scene_index, record, kin, velocity, inputs
    )
    if record.touching is not None:
        gradient += to_joints(*wrenches_at(record.qacc))
    qacc, forces = _solution(record.qacc, record.balance, gradient), split.forces
    if forces is not None and record.touching is not None:
        forces = felt_forces(tables.couplings, wrenches_at(qacc)[1])
    return _Split(*integrate(model.layout, tables, pose, velocity, mass, qacc), qacc, forces)


@jax.custom_jvp
def _solution(qacc: Array, balance: Balance, gradient: Array) -> Array:
    """`qacc`, as it would change to keep `gradient` at zero."""
    return qacc


@_solution.defjvp
def _solution_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (qacc, balance, _), (*_, d_gradient) = primals, tangents
    return qacc, -linear.solve_linearly(balance.matrix, balance.limits, d_gradient)
