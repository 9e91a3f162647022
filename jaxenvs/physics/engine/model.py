"""Scenes as data: tables padded to a common layout, so that one program steps them all.

The tree is a list of nodes: one per dof, then one per mocap body, then the root. A node's frame
sits on its joint's anchor. A free joint is three slides and three spins that share one frame.
Every table ends in a scene axis, of length one where all the scenes agree.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs.physics.engine.algebra import take

Table = Any  # a NumPy constant, or a traced array once each world has picked its scene's


class Classes(NamedTuple):
    """For each kind of factor, the sets of them that act together. `scaling.py` applies them."""

    mass: tuple[tuple[int, ...], ...]
    friction: tuple[tuple[int, ...], ...]
    size: tuple[tuple[int, ...], ...]
    damping: tuple[tuple[int, ...], ...]
    gain: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Dimensions:
    """The array sizes that the engine is compiled for: the largest among its scenes."""

    qpos: int
    dofs: int
    free_joints: int
    mocaps: int
    actuators: int
    geoms: int
    couplings: int
    touches: int
    forces: int
    factors: int  # beyond the objects' mass and friction
    classes: Classes
    depth: int
    damped: tuple[tuple[int, int], ...]  # the start and size of the mass matrix's damped blocks
    pairs: tuple[int, ...]  # how many each of the `COLLIDERS` takes
    near_pairs: tuple[int, ...]  # how many of each kind go on to the narrow phase
    contacts: int
    substeps: int
    quadratic_impedance: bool
    pyramidal: bool  # whether friction cones are pyramids
    has_frictionloss: bool

    @property
    def slots(self) -> int:
        """The length of the contact list: `contacts`, rounded up to a box's four at rest."""
        return self.contacts + -self.contacts % 4


class Tree(NamedTuple):
    """Kinematics and inertia, for each dof."""

    position_source: Table  # into qpos followed by a zero and a one
    quat_source: Table  # (4, free joints), likewise
    qpos_source: Table  # into positions, then flattened quaternions, then a zero
    spin_dofs: Table  # (3, free joints)
    quat_owner: Table  # (free joints, dofs), one-hot
    reference: Table  # qpos0
    motion: Table  # (4, 3, 4, dofs): the frame in its parent's is linear in 1, sin, 1 - cos and q
    ancestors: Table  # (rounds, nodes): the parent, the grandparent, the fourth ancestor, ...
    axis: Table  # (2, 3, dofs): angular and linear, in the node's frame
    moves: Table  # (dofs, dofs): whether the first moves the second's node
    pivot: Table  # the node about whose origin this dof's tree is computed
    inertia: Table  # (classes, 4, 4, dofs): the second moments of mass in each class
    gravity: Table
    timestep: Table


class Joints(NamedTuple):
    """Passive forces and limits, for each dof."""

    armature: Table
    damping: Table
    stiffness: Table
    spring_reference: Table
    range: Table  # (2, dofs), narrowed by the margin
    softness: Table  # (7, dofs)
    inverse_weight: Table  # (classes, dofs): its part in each class of mass
    friction: Table | None  # (3, dofs): the loss, its damping and its weight, if any dof has one


class Actuators(NamedTuple):
    """Affine actuators on single dofs."""

    moment: Table  # (actuators, dofs)
    coefficients: Table  # (4, actuators): of ctrl, one, length and speed
    ctrl_range: Table
    force_range: Table


class Weld(NamedTuple):
    """The weld; index 0 is its mocap end and index 1 its moving end."""

    node: Table
    frame: Table  # (4, 4, 2)
    moved_by: Table  # (dofs,)
    torque_scale: Table
    weight: Table  # (6,), zero in a scene without a weld
    softness: Table


class Geoms(NamedTuple):
    """The paired geoms as rounded boxes, or the boxes round them, and the pairs by collider."""

    node: Table
    frame: Table  # (4, 4, geoms)
    extent: Table  # (4, geoms): half-sizes and radius
    pair: Table  # (2, pairs)
    margin: Table  # (pairs,)
    hull: Table | None  # (geoms,): a mesh's index in `Hulls`, in scenes that have any


class Couplings(NamedTuple):
    """The pairs of rigid bodies that can touch. All that no dof moves is one body, unless felt."""

    anchor: Table  # (couplings,): the node about whose origin twists and wrenches are taken
    direction: Table  # (couplings, dofs): +1 if the dof moves the second only, -1 the first only
    felt: Table  # (forces, couplings), or None: +1 for a force on the first, -1 on the second


class Members(NamedTuple):
    """The class of each dof, geom and actuator, and of the weld, for a kind of factor."""

    dof_size: Table
    geom_size: Table
    damping: Table
    actuator_gain: Table
    weld_gain: Table


class Tables(NamedTuple):
    """The tables of which a world reads every entry at every substep."""

    tree: Tree
    joints: Joints
    actuators: Actuators
    weld: Weld
    geoms: Geoms
    couplings: Couplings
    members: Members


class Materials(NamedTuple):
    """Each pair's contact settings, read only while it touches. All scenes' pairs form one list."""

    softness: Table  # (7, pairs)
    friction: Table  # (3, pairs): sliding, twisting over sliding, and its class
    inverse_weight: Table  # (classes, pairs)
    coupling: Table  # (2, pairs): its index, and -1 if its bodies are in the other order, else 1
    watched: Table  # (touches, pairs)


class Lists(NamedTuple):
    """Lists of rows. Each is padded to the longest with copies of its last row."""

    rows: Table  # (components, lists, length)
    lengths: Table  # (lists,)


class Hulls(NamedTuple):
    """The convex hulls of all scenes' meshes, each about the middle of the box round it."""

    vertices: Lists  # for each hull
    faces: Lists  # for each hull: the outward normal, and a point
    edges: Lists  # for each hull: both ends, then the normals of the faces to the left and right
    spokes: Lists  # for each vertex: an edge's far end, and the normal and index of its left face
    outlines: Table  # (3, corners, faces): each face's corners, anticlockwise from outside


class Model(NamedTuple):
    """The tables of the scenes that one compiled program steps."""

    layout: Dimensions
    tables: Tables
    materials: Materials
    hulls: Hulls | None

    def tables_for(self, scene_index: jax.Array) -> Tables:
        """The tables with a world axis in place of the scene axis."""
        leaves, structure = jax.tree.flatten(self.tables)
        for dtype in (np.float32, np.int32):
            # Most rows repeat, so each world looks up the distinct ones only.
            own = [i for i, x in enumerate(leaves) if x.shape[-1] > 1 and x.dtype == dtype]
            if not own:
                continue
            rows = np.concatenate([leaves[i].reshape(-1, leaves[i].shape[-1]) for i in own])
            distinct, source = np.unique(rows, axis=0, return_inverse=True)
            found = take(distinct[..., None], scene_index)
            ends = np.cumsum([leaves[i][..., 0].size for i in own])
            for i, part in zip(
                own, np.split(source.ravel().astype(np.int32), ends[:-1]), strict=True
            ):
                leaves[i] = take(found, part.reshape(*leaves[i].shape[:-1], 1))
        return jax.tree.unflatten(structure, leaves)
