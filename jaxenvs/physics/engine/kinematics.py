"""From joint positions to the frames of all nodes and the motion that each dof causes.

MuJoCo: `mj_kinematics` and `mj_comPos`.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.transforms.xla import in_kernel, stored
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
    """The frames and twists at a pose, given the `root_frames`."""
    travel = pose.position - tree.reference
    terms = jnp.stack([jnp.ones_like(travel), jnp.sin(travel), 1 - jnp.cos(travel), travel])
    local = dot(tree.motion, terms[:, None, None])
    if pose.quat.size:
        spin = dot(quat_to_matrix(pose.quat)[:, :, :, None], tree.quat_owner[None, None], 2)
        local += jnp.pad(spin, [(0, 0), (0, 1), (0, 0), (0, 0)])
    frames = _in_global_frame(tree, jnp.concatenate([local, roots], 2))

    moving = frames[:, :, : len(travel)]
    pivot = stored(take(frames[:, 3], tree.pivot))
    angular, linear = dot(moving[None, :, :3], tree.axis[:, None], 2)
    twist = jnp.concatenate([angular, linear + cross(moving[:, 3] - pivot, angular)])
    return Kinematics(frames, pivot, stored(twist))


def _in_global_frame(tree: Tree, frames: Array) -> Array:
    """From each node's frame in its parent's."""

    def compose(outer: Array, inner: Array) -> Array:
        return matmul(outer[:, :3], inner) + jnp.where(indices(4, outer.ndim - 1) == 3, outer, 0)

    if in_kernel():
        nodes = list(jnp.unstack(frames, axis=2))
        for dof, parent in enumerate(tree.ancestors[0, : len(tree.reference), 0]):
            nodes[dof] = compose(nodes[parent], nodes[dof])
        return jnp.stack(nodes, 2)
    # Each round doubles the number of links that a frame spans, for all nodes at once.
    for ancestor in tree.ancestors:
        frames = compose(take(frames, ancestor), frames)
    return frames


def advance(tree: Tree, pose: Pose, velocity: Array) -> Pose:
    """Move at a constant velocity for one timestep (MuJoCo: `mj_integratePos`)."""
    position = pose.position + tree.timestep * velocity
    if not pose.quat.size:
        return Pose(position, pose.quat)
    half_turn = take(velocity, tree.spin_dofs) * (tree.timestep / 2)
    angle = lax.sqrt(dot(half_turn, half_turn) + 1e-20)
    turn = jnp.concatenate([jnp.cos(angle)[None], half_turn * (jnp.sin(angle) / angle)])
    return Pose(position, normalize(quat_multiply(pose.quat, turn)))
