"""Reads MuJoCo models into the engine's tables."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import mujoco
import numpy as np

from jaxenvs.physics.engine.classes import class_of, classes_in
from jaxenvs.physics.engine.collision.colliders import COLLIDERS, collider_for, kind_of
from jaxenvs.physics.engine.collision.shapes import PLANE_HALF_SIZE
from jaxenvs.physics.engine.couplings import carriers_of, coupling_of, couplings_in
from jaxenvs.physics.engine.hull_tables import bounding_box, mesh_vertices, tabulate_hulls
from jaxenvs.physics.engine.model import (
    Actuators,
    Couplings,
    Dimensions,
    Geoms,
    Joints,
    Materials,
    Members,
    Model,
    Tables,
    Tree,
    Weld,
)
from jaxenvs.physics.interface import WELD, Scene
from jaxenvs.physics.rotations import cross_matrix, pose_matrix

_NEVER_TOUCHES = -1e3
_SOME_SOFTNESS = np.array([1, 1, 0.9, 0.9, 1, 0.5, 2])
_FREE, _HINGE = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_HINGE
_MESH = mujoco.mjtGeom.mjGEOM_MESH


def make_model(scenes: Sequence[Scene]) -> Model:
    """Pad scenes with the same cone and number of substeps to one layout."""
    layout = _layout(scenes)
    meshes = {x.tobytes(): x for scene in scenes for x in _meshes(scene.model).values()}
    readers = (_Reader(scene, layout, list(meshes)) for scene in scenes)
    tables, materials = zip(*(reader.read() for reader in readers), strict=True)

    def stack(*leaves: np.ndarray) -> np.ndarray:
        stacked = _narrow(np.stack(leaves, -1))
        return stacked[..., :1] if (stacked == stacked[..., :1]).all() else stacked

    def join(*leaves: np.ndarray) -> np.ndarray:
        return _narrow(np.concatenate(leaves, -1))[..., None]

    hulls = jax.tree.map(join, tabulate_hulls(list(meshes.values()))) if meshes else None
    return Model(layout, jax.tree.map(stack, *tables), jax.tree.map(join, *materials), hulls)


def _narrow(table: np.ndarray) -> np.ndarray:
    return table.astype(np.int32 if table.dtype.kind == "i" else np.float32)


def _snapped(table: np.ndarray, scale: Any = 1.0) -> np.ndarray:
    """The cosine of a right angle comes out as 6e-17, and a kernel drops only true zeros."""
    return np.where(np.abs(table) < 1e-15 * scale, 0, table)


def _layout(scenes: Sequence[Scene]) -> Dimensions:
    models = [scene.model for scene in scenes]
    pairs = np.array([np.bincount(_colliders(model), minlength=len(COLLIDERS)) for model in models])
    near_pairs = np.minimum(pairs, [[max(scene.max_pairs, 1)] for scene in scenes])
    powers = [solimp[:, 4] for m in models for solimp in (m.jnt_solimp, m.pair_solimp, m.eq_solimp)]
    return Dimensions(
        qpos=max(m.nq for m in models),
        dofs=max(m.nv for m in models),
        free_joints=max(int((m.jnt_type == _FREE).sum()) for m in models),
        mocaps=max(m.nmocap for m in models),
        actuators=max(m.nu for m in models),
        geoms=max(len(_paired_geoms(m)) for m in models),
        couplings=max(1, *(len(couplings_in(scene)) for scene in scenes)),
        touches=max(len(scene.touch_pairs) for scene in scenes),
        forces=max(len(scene.felt) for scene in scenes),
        factors=len(scenes[0].scalings),
        classes=classes_in(scenes),
        depth=max(_depth(m) for m in models),
        damped=_damped_blocks(models),
        pairs=tuple(pairs.max(0).tolist()),
        near_pairs=tuple(near_pairs.max(0).tolist()),
        contacts=max(1, *(scene.max_contacts for scene in scenes)),
        substeps=scenes[0].substeps,
        quadratic_impedance=bool((np.concatenate(powers) == 2).all()),
        pyramidal=models[0].opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL,
        has_frictionloss=any(_frictionloss(m).any() for m in models),
    )


def _frictionloss(model: mujoco.MjModel) -> np.ndarray:
    is_off = model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FRICTIONLOSS
    return model.dof_frictionloss * (not is_off)


def _damped_blocks(models: Sequence[mujoco.MjModel]) -> tuple[tuple[int, int], ...]:
    dofs = max(m.nv for m in models)
    continues = np.any([_pad(m.dof_parentid >= 0, dofs) for m in models], 0)
    is_damped = np.any([_pad(m.dof_damping > 0, dofs) for m in models], 0)
    edges = itertools.pairwise([*np.flatnonzero(~continues).tolist(), dofs])
    return tuple((start, end - start) for start, end in edges if is_damped[start:end].any())


def _paired_geoms(model: mujoco.MjModel) -> np.ndarray:
    return np.union1d(model.pair_geom1, model.pair_geom2)


def _meshes(model: mujoco.MjModel) -> dict[int, np.ndarray]:
    """The vertices of each paired geom that is a mesh."""
    geoms = _paired_geoms(model)
    return {g: mesh_vertices(model, g) for g in geoms[model.geom_type[geoms] == _MESH].tolist()}


def _colliders(model: mujoco.MjModel) -> np.ndarray:
    """Which collider takes each pair."""
    types = model.geom_type[np.stack([model.pair_geom1, model.pair_geom2], 1)]
    return np.array([collider_for(model, pair) for pair in types], int)


def _depth(model: mujoco.MjModel) -> int:
    depth = np.zeros(model.nbody, int)
    for body in range(1, model.nbody):
        own = model.body_dofnum[body] + (model.body_mocapid[body] >= 0)
        depth[body] = depth[model.body_parentid[body]] + own
    return int(depth.max())


def _pad(table: Any, length: int, fill: Any = 0) -> np.ndarray:
    """Lengthen the last axis; `fill` is one entry."""
    table = np.asarray(table)
    padded = np.empty((*table.shape[:-1], length), table.dtype)
    padded[...] = np.asarray(fill)[..., None]
    padded[..., : table.shape[-1]] = table
    return padded


def _bounds(is_limited: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.where(is_limited, bounds.T, [[-1e30], [1e30]])


class _Reader:
    """Reads one scene into the tables of a layout. `meshes` has the vertices of each of `Hulls`."""

    def __init__(self, scene: Scene, layout: Dimensions, meshes: list[bytes]) -> None:
        self.scene, self.model, self.layout, self.meshes = scene, scene.model, layout, meshes
        model, dofs = scene.model, layout.dofs
        self._class_of = partial(class_of, scene, layout.classes)
        self.mass_class = self._class_of("mass", range(model.nbody))
        root = dofs + layout.mocaps
        self.parent = np.full(root + 1, root)
        self.offset = np.tile(np.eye(4), (dofs, 1, 1))  # each node in its parent, at qpos0
        self.body_node = np.full(model.nbody, root)
        self.body_frame = np.tile(np.eye(4), (model.nbody, 1, 1))  # each body in its node
        for body in range(1, model.nbody):
            self._attach(body)
        self.moves = np.zeros((dofs, root + 1))
        for dof in range(model.nv):
            self.moves[:, dof] = self.moves[:, self.parent[dof]]
            self.moves[dof, dof] = 1
        self.free = np.flatnonzero(model.jnt_type == _FREE)
        for first in model.jnt_dofadr[self.free]:
            self.moves[first + 3 : first + 6, first + 3 : first + 6] = 1

    def _attach(self, body: int) -> None:
        model = self.model
        if model.body_mocapid[body] >= 0:
            self.body_node[body] = self.layout.dofs + model.body_mocapid[body]
            return
        parent = model.body_parentid[body]
        node = self.body_node[parent]
        frame = self.body_frame[parent] @ pose_matrix(model.body_pos[body], model.body_quat[body])
        for dof in model.body_dofadr[body] + np.arange(model.body_dofnum[body]):
            joint = model.dof_jntid[dof]
            self.parent[dof], node = node, dof
            if model.jnt_type[joint] == _FREE:
                frame = np.eye(4)
            else:
                self.offset[dof] = frame @ pose_matrix(model.jnt_pos[joint])
                frame = pose_matrix(-model.jnt_pos[joint])
        self.body_node[body], self.body_frame[body] = node, frame

    def read(self) -> tuple[Tables, Materials]:
        geoms, materials = self._contacts()
        smooth = self._tree(), self._joints(), self._actuators(), self._weld()
        return Tables(*smooth, geoms, self._couplings(), self._members()), materials

    def _members(self) -> Members:
        model, layout = self.model, self.layout
        geom_bodies = model.geom_bodyid[_paired_geoms(model)]
        return Members(
            dof_size=_pad(self._class_of("size", model.dof_bodyid), layout.dofs),
            geom_size=_pad(self._class_of("size", geom_bodies), layout.geoms),
            damping=_pad(self._class_of("damping", range(model.nv)), layout.dofs),
            actuator_gain=_pad(self._class_of("gain", range(model.nu)), layout.actuators),
            weld_gain=self._class_of("gain", [WELD])[0],
        )

    def _tree(self) -> Tree:
        model, layout = self.model, self.layout
        dofs, frees = layout.dofs, layout.free_joints
        zero, one = layout.qpos, layout.qpos + 1
        position_source, reference = np.full(dofs, zero), np.zeros(dofs)
        qpos_source = np.full(layout.qpos, dofs + 4 * frees)
        axis, motion = np.zeros((2, 3, dofs)), np.zeros((4, 4, 4, dofs))
        for dof in range(model.nv):
            joint = model.dof_jntid[dof]
            within = dof - model.jnt_dofadr[joint]
            address = model.jnt_qposadr[joint] + within
            if within < 3:
                position_source[dof], qpos_source[address] = address, dof
            if model.jnt_type[joint] == _FREE:
                axis[int(within < 3), within % 3, dof] = 1
            else:
                axis[int(model.jnt_type[joint] != _HINGE), :, dof] = model.jnt_axis[joint]
                reference[dof] = model.qpos0[address]
            turn, slide = np.zeros((2, 4, 4))
            turn[:3, :3], slide[:3, 3] = cross_matrix(axis[0, :, dof]), axis[1, :, dof]
            motion[..., dof] = self.offset[dof] @ np.stack([np.eye(4), turn, turn @ turn, slide])

        quat_source = model.jnt_qposadr[self.free] + np.arange(3, 7)[:, None]
        spin_dofs = model.jnt_dofadr[self.free] + np.arange(3, 6)[:, None]
        qpos_source[quat_source] = dofs + np.arange(4 * frees).reshape(4, -1)[:, : len(self.free)]
        motion[1:, :, :, spin_dofs] = 0
        motion[0, :3, :3, spin_dofs[0]] = 0  # the quaternion's rotation takes this place

        ancestors = [self.parent]
        while 2 ** len(ancestors) < layout.depth:
            ancestors.append(ancestors[-1][ancestors[-1]])
        # Moments are taken about a nearby point, or rounding would swamp a small body's inertia.
        tree = model.dof_treeid
        pivot = [np.flatnonzero(tree == tree[dof])[-1] for dof in range(model.nv)]
        return Tree(
            position_source=position_source,
            quat_source=_pad(quat_source, frees, [one, zero, zero, zero]),
            qpos_source=qpos_source,
            spin_dofs=_pad(spin_dofs, frees),
            quat_owner=_pad(np.eye(dofs)[:, spin_dofs[0]], frees).T,
            reference=reference,
            motion=_snapped(motion[:, :3]),
            ancestors=np.stack(ancestors),
            axis=axis,
            moves=self.moves[:, :dofs],
            pivot=_pad(pivot, dofs),
            inertia=self._inertia(),
            gravity=model.opt.gravity,
            timestep=np.array(model.opt.timestep),
        )

    def _inertia(self) -> np.ndarray:
        model = self.model
        inertia = np.zeros((len(self.layout.classes.mass), 4, 4, self.layout.dofs))
        for body in np.flatnonzero(self.body_node < self.layout.dofs):
            principal = model.body_inertia[body]
            moments = np.diag([*(principal.sum() / 2 - principal), model.body_mass[body]])
            center = pose_matrix(model.body_ipos[body], model.body_iquat[body])
            frame = self.body_frame[body] @ center
            inertia[self.mass_class[body], ..., self.body_node[body]] += frame @ moments @ frame.T
        return _snapped(inertia, scale=inertia[:, 3:, 3:])

    def _softness(self, solref: np.ndarray, solimp: np.ndarray) -> np.ndarray:
        """Stiffness, damping and the five impedance parameters, within MuJoCo's bounds."""
        low, high, midpoint = np.clip(solimp.T[[0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP)
        width, power = solimp[:, 2], np.maximum(solimp[:, 4], 1)
        is_flat = width <= mujoco.mjMINVAL
        time, ratio = solref.T
        is_direct = time <= 0
        safe_time = np.maximum(time, 2 * self.model.opt.timestep)
        stiffness = np.where(is_direct, -time, (safe_time * np.where(is_direct, 1, ratio)) ** -2)
        damping = np.where(is_direct, -ratio, 2 / safe_time)
        ends = np.where(is_flat, (low + high) / 2, [low, high])
        width = np.where(is_flat, 1, width)
        return np.stack([stiffness / high**2, damping / high, *ends, width, midpoint, power])

    def _split_weight(self, inverse_weight: np.ndarray, body: np.ndarray) -> np.ndarray:
        classes = range(len(self.layout.classes.mass))
        return inverse_weight * np.stack([self.mass_class[body] == each for each in classes])

    def _joints(self) -> Joints:
        model, dofs = self.model, self.layout.dofs
        joint = model.dof_jntid
        inner_range = model.jnt_range + model.jnt_margin[:, None] * [1, -1]
        softness = self._softness(model.jnt_solref, model.jnt_solimp)
        inverse_weight = self._split_weight(model.dof_invweight0, model.dof_bodyid)
        _, damping, impedance, *_ = self._softness(model.dof_solref, model.dof_solimp)
        friction = [_frictionloss(model), damping, impedance / (1 - impedance)]
        return Joints(
            armature=_pad(model.dof_armature, dofs, 1),
            damping=_pad(model.dof_damping, dofs),
            stiffness=_pad(model.jnt_stiffness[joint], dofs),
            spring_reference=_pad(model.qpos_spring[model.jnt_qposadr[joint]], dofs),
            range=_pad(_bounds(model.jnt_limited, inner_range)[:, joint], dofs, [-1e30, 1e30]),
            softness=_pad(softness[:, joint], dofs, _SOME_SOFTNESS),
            inverse_weight=_pad(inverse_weight, dofs, np.eye(len(inverse_weight))[0]),
            friction=_pad(friction, dofs) if self.layout.has_frictionloss else None,
        )

    def _actuators(self) -> Actuators:
        model, count = self.model, self.layout.actuators
        dof = model.jnt_dofadr[model.actuator_trnid[:, 0]]
        has_bias = model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE
        coefficients = [model.actuator_gainprm[:, 0], *model.actuator_biasprm.T[:3] * has_bias]
        return Actuators(
            moment=_pad(np.eye(self.layout.dofs)[:, dof] * model.actuator_gear[:, 0], count).T,
            coefficients=_pad(coefficients, count),
            ctrl_range=_pad(_bounds(model.actuator_ctrllimited, model.actuator_ctrlrange), count),
            force_range=_pad(
                _bounds(model.actuator_forcelimited, model.actuator_forcerange), count
            ),
        )

    def _weld(self) -> Weld:
        model = self.model
        if not model.neq:
            frames = np.stack([np.eye(4)] * 2, -1)
            still = np.zeros(self.layout.dofs)
            return Weld(np.zeros(2, int), frames, still, np.ones(()), np.zeros(6), _SOME_SOFTNESS)
        data, bodies = model.eq_data[0], np.array([model.eq_obj1id[0], model.eq_obj2id[0]])
        anchors = [pose_matrix(data[3:6], data[6:10]), pose_matrix(data[:3])]
        frames = self.body_frame[bodies] @ anchors
        # Swapping the ends only negates the residual, which leaves the force as it is.
        order = np.argsort(model.body_mocapid[bodies] < 0)
        nodes = self.body_node[bodies[order]]
        inverse_weight = np.maximum(model.body_invweight0[bodies].sum(0), mujoco.mjMINVAL)
        return Weld(
            node=nodes,
            frame=_snapped(np.moveaxis(frames[order], 0, -1)),
            moved_by=self.moves[:, nodes[1]],
            torque_scale=np.array(data[10]),
            weight=np.repeat(1 / inverse_weight, 3),
            softness=self._softness(model.eq_solref, model.eq_solimp)[:, 0],
        )

    def _couplings(self) -> Couplings:
        count = self.layout.couplings
        # As an index, the carrier -1 is the last node, which is the root.
        rows = np.array(couplings_in(self.scene), int).reshape(-1, 2 + len(self.scene.felt)).T
        (first, second), felt = rows[:2], _pad(rows[2:].T.astype(float), self.layout.forces).T
        # Anchor on the loose object: a long lever's rounding errors would swamp its small inertia.
        is_loose = (first >= 0) & np.isin(self.model.dof_jntid[first], self.free)
        return Couplings(
            anchor=_pad(np.where(is_loose, first, second.clip(0)), count),
            direction=_pad(self.moves[:, second] - self.moves[:, first], count).T,
            felt=_pad(felt, count) if self.layout.forces else None,
        )

    def _shape(self, geom: int) -> tuple[np.ndarray, np.ndarray]:
        model, kind = self.model, mujoco.mjtGeom(self.model.geom_type[geom])
        size, body = model.geom_size[geom], model.geom_bodyid[geom]
        frame = self.body_frame[body] @ pose_matrix(model.geom_pos[geom], model.geom_quat[geom])
        if kind == mujoco.mjtGeom.mjGEOM_PLANE:
            return frame @ pose_matrix([0, 0, -PLANE_HALF_SIZE[2]]), np.append(PLANE_HALF_SIZE, 0)
        if kind == mujoco.mjtGeom.mjGEOM_BOX:
            return frame, np.append(size, 0)
        if kind == _MESH:
            middle, half_size = bounding_box(mesh_vertices(model, geom))
            return frame @ pose_matrix(middle), np.append(half_size, 0)
        if kind == mujoco.mjtGeom.mjGEOM_CYLINDER:
            return frame, np.array([size[0], size[0], size[1], 0])
        half_length = size[1] if kind == mujoco.mjtGeom.mjGEOM_CAPSULE else 0
        return frame, np.array([0, 0, half_length, size[0]])

    def _contacts(self) -> tuple[Geoms, Materials]:
        scene, model, layout = self.scene, self.model, self.layout
        geoms, colliders = _paired_geoms(model), _colliders(model)
        frames, extents = np.zeros((4, 4, len(geoms))), np.zeros((4, len(geoms)))
        for index, geom in enumerate(geoms):
            frames[..., index], extents[:, index] = self._shape(geom)
        pair = np.stack([model.pair_geom1, model.pair_geom2])
        # Among boxes a plane comes first, as in MuJoCo.
        rank = 2 * kind_of(model.geom_type) - (model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)
        pair = np.where(rank[pair[0]] > rank[pair[1]], pair[::-1], pair)
        bodies = model.geom_bodyid[pair]

        def by_collider(table: Any, fill: Any = 0) -> np.ndarray:
            parts = [
                _pad(np.asarray(table)[..., colliders == collider], count, fill)
                for collider, count in enumerate(layout.pairs)
            ]
            return np.concatenate(parts, -1)

        sliding, _, twisting = model.pair_friction.T[:3]
        friction = [
            sliding * (model.pair_dim > 1),
            twisting / sliding * (model.pair_dim > 3),
            self._class_of("friction", range(model.npair)),
        ]
        watched = np.zeros((layout.touches, model.npair))
        for row, pairs in enumerate(scene.touch_pairs):
            watched[row, list(pairs)] = 1
        inverse_weight = self._split_weight(model.body_invweight0[bodies, 0], bodies).sum(1)
        carriers, couplings = carriers_of(model, pair), couplings_in(scene)
        coupling = [couplings.index(each) for each in coupling_of(scene, pair)]
        hulls = {geom: self.meshes.index(x.tobytes()) for geom, x in _meshes(model).items()}
        hull = np.array([hulls.get(geom, 0) for geom in geoms], int)
        return Geoms(
            node=_pad(self.body_node[model.geom_bodyid[geoms]], layout.geoms),
            frame=_pad(_snapped(frames), layout.geoms, np.eye(4)),
            extent=_pad(extents, layout.geoms),
            pair=by_collider(np.searchsorted(geoms, pair)),
            margin=by_collider(model.pair_margin, _NEVER_TOUCHES),
            hull=_pad(hull, layout.geoms) if self.meshes else None,
        ), Materials(
            softness=by_collider(
                self._softness(model.pair_solref, model.pair_solimp), _SOME_SOFTNESS
            ),
            friction=by_collider(friction),
            inverse_weight=by_collider(inverse_weight, np.eye(len(inverse_weight))[0]),
            coupling=by_collider([coupling, np.where(carriers[0] > carriers[1], -1.0, 1.0)]),
            watched=by_collider(watched),
        )
