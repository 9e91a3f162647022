"""From joint positions to the frames of all nodes and the motion that each dof causes.

MuJoCo: `mj_kinematics` and `mj_comPos`.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.xla import stored, stored_everywhere
from jaxenvs.physics.engine.algebra import (
    Array,
    constant,
    cross,
    dot,
    indices,
    matmul,
    normalize,
    take,
)
from jaxenvs.physics.engine.model import Tree
from jaxenvs.physics.rotations import quat_multiply, quat_to_matrix


class Pose(NamedTuple):
    """`qpos`, split so that all dofs can be treated alike."""

    position: Array  # (dofs,); unused for a free joint's spins
    quat: Array  # (4, free joints)


class Kinematics(NamedTuple):
    """Where each node is, and how each dof would move it, in the global frame."""

    frames: Array  # (3, 4, nodes): three axes and the origin, in columns
    pivot: Array  # (3, dofs): the point about which each dof's tree is computed
    twist: Array  # (6, dofs): angular, then linear velocity at the pivot, for unit joint speed


def split_qpos(tree: Tree, qpos: Array) -> Pose:
    """The pose that `qpos` describes."""
    extended = jnp.concatenate([qpos, jnp.broadcast_to(constant([0, 1], 2), (2, qpos.shape[1]))])
    return Pose(take(extended, tree.position_source), normalize(take(extended, tree.quat_source)))


def join_qpos(tree: Tree, pose: Pose) -> Array:
    """The inverse of `split_qpos`."""
    quats = pose.quat.reshape(4 * pose.quat.shape[1], pose.quat.shape[2])
    entries = jnp.concatenate([pose.position, quats, jnp.zeros_like(pose.position[:1])])
    return take(entries, tree.qpos_source)


def root_frames(mocap_pos: Array, mocap_quat: Array) -> Array:
    """The frames of the mocap bodies and then of the root."""
    mocap = jnp.concatenate([quat_to_matrix(normalize(mocap_quat)), mocap_pos[:, None]], 1)
    root = jnp.broadcast_to(constant(np.eye(3, 4), 4), (3, 4, 1, mocap.shape[-1]))
    return jnp.concatenate([mocap, root], 2)


def kinematics(tree: Tree, pose: Pose, roots: Array) -> Kinematics:
    """Find each node's frame in its parent's, then in its grandparent's, and so on to the root.

    Each round doubles the number of links that a frame spans, for all nodes at once.
    """
    travel = pose.position - tree.reference
    terms = stored(jnp.stack([jnp.ones_like(travel), jnp.sin(travel), 1 - jnp.cos(travel), travel]))
    local = dot(tree.motion, terms[:, None, None])
    if pose.quat.size:
        spin = dot(stored(quat_to_matrix(pose.quat))[:, :, :, None], tree.quat_owner[None, None], 2)
        local += jnp.pad(spin, [(0, 0), (0, 1), (0, 0), (0, 0)])
    frames = stored(jnp.concatenate([local, roots], 2))
    for ancestor in tree.ancestors:
        outer = take(frames, ancestor)
        frames = stored(matmul(outer[:, :3], frames) + jnp.where(indices(4, 3) == 3, outer, 0))

    moving = frames[:, :, : len(travel)]
    pivot = stored_everywhere(take(frames[:, 3], tree.pivot))
    angular, linear = stored(dot(moving[None, :, :3], tree.axis[:, None], 2))
    twist = jnp.concatenate([angular, linear + cross(moving[:, 3] - pivot, angular)])
    return Kinematics(frames, pivot, stored_everywhere(twist))


def advance(tree: Tree, pose: Pose, velocity: Array) -> Pose:
    """Move at a constant velocity for one timestep (MuJoCo: `mj_integratePos`)."""
    position = pose.position + tree.timestep * velocity
    if not pose.quat.size:
        return Pose(position, pose.quat)
    half_turn = take(velocity, tree.spin_dofs) * (tree.timestep / 2)
    angle = lax.sqrt(dot(half_turn, half_turn) + 1e-20)
    turn = jnp.concatenate([jnp.cos(angle)[None], half_turn * (jnp.sin(angle) / angle)])
    return Pose(position, normalize(quat_multiply(pose.quat, stored(turn))))
