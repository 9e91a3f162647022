"""What a name such as "puck.mass" multiplies in a scene."""

from typing import Any

import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics.interface import WELD, Scaling, Scene
from jaxenvs.physics.rotations import quat_to_matrix
from jaxenvs.physics.scene.kinematics import Frames, subtrees

_GEOM, _FREE = mujoco.mjtGeom, mujoco.mjtJoint.mjJNT_FREE


def scalings_in(scene: Scene, arm_joints: int) -> dict[str, Scaling]:
    """Every property that a factor would change, by name.

    A body stands for its descendants too. The arm is the scene's first `arm_joints` joints.
    """
    model, found = scene.model, {}
    pair_bodies = model.geom_bodyid[np.stack([model.pair_geom1, model.pair_geom2])]
    for body, is_own in enumerate(subtrees(model)[1:], 1):
        name, own = model.body(body).name, np.flatnonzero(is_own)
        moving = own[np.isin(own, scene.object_bodies)]
        if model.body_mass[moving].any():
            found[f"{name}.mass"] = Scaling.of("mass", moving)
        pairs = np.isin(pair_bodies, own).any(0) & (model.pair_dim > 1)
        found[f"{name}.friction"] = Scaling.of("friction", np.flatnonzero(pairs))
        if _can_grow(model, body, own):
            found[f"{name}.size"] = Scaling.of("size", own)
    for joint in map(model.joint, range(model.njnt)):
        name = joint.name or model.body(joint.bodyid[0]).name
        dofs = (model.dof_jntid == joint.id) & (model.dof_damping > 0)
        found[f"{name}.damping"] = Scaling.of("damping", np.flatnonzero(dofs))
    servos = np.flatnonzero(model.actuator_trnid[:, 0] < arm_joints)
    found["arm.gain"] = Scaling.of("gain", servos if len(servos) else [WELD])
    return {name: scaling for name, scaling in found.items() if scaling.members}


def _can_grow(model: mujoco.MjModel, body: int, own: np.ndarray) -> bool:
    """Whether it is a free or movable body that is rigid, and is made of primitives."""
    joints = model.jnt_type[np.isin(model.jnt_bodyid, own)]
    is_loose = model.body_mocapid[body] >= 0 or model.body_dofnum[body] == 6
    shapes = model.geom_type[np.isin(model.geom_bodyid, own)]
    is_plain = len(shapes) and not np.isin(shapes, [_GEOM.mjGEOM_MESH, _GEOM.mjGEOM_PLANE]).any()
    return bool(is_loose and (joints == _FREE).all() and is_plain)


def depth_below(model: mujoco.MjModel, name: str, quat: Any) -> Any:
    """How far a free body's shapes reach below its origin, when it is turned by `quat`."""
    root = model.body(name).id
    frames = Frames(model, model.qpos0, np.zeros((0, 3)), {name: jnp.append(np.zeros(3), quat)})
    depths = []
    for geom in map(model.geom, np.flatnonzero(model.body_rootid[model.geom_bodyid] == root)):
        pos, rotation = frames.body_pose(int(geom.bodyid[0]))
        up = (rotation[2][:, None] * quat_to_matrix(geom.quat)).sum(0)  # in the geom's frame
        (radius, length, _), along = geom.size, jnp.abs(up[2])
        reach = {
            _GEOM.mjGEOM_BOX: (jnp.abs(up) * geom.size).sum(),
            _GEOM.mjGEOM_SPHERE: radius,
            _GEOM.mjGEOM_CAPSULE: radius + length * along,
            _GEOM.mjGEOM_CYLINDER: radius * jnp.hypot(up[0], up[1]) + length * along,
            _GEOM.mjGEOM_ELLIPSOID: jnp.linalg.norm(up * geom.size),
        }[_GEOM(geom.type[0])]
        depths.append(reach - pos[2] - (rotation[2] * geom.pos).sum())
    return jnp.stack(depths).max()
