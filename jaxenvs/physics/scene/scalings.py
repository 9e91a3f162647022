"""What a name such as "puck.mass" multiplies in a scene."""

from typing import Any

import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics.interface import WELD, Scaling, Scene
from jaxenvs.physics.scene.kinematics import Frames

_GEOM, _FREE = mujoco.mjtGeom, mujoco.mjtJoint.mjJNT_FREE


def scalings_in(scene: Scene, arm_joints: int) -> dict[str, Scaling]:
    """Every property that a factor would change, by name.

    A body stands for its descendants too. The arm is the scene's first `arm_joints` joints.
    """
    model, found = scene.model, {}
    pair_bodies = model.geom_bodyid[np.stack([model.pair_geom1, model.pair_geom2])]
    for body in range(1, model.nbody):
        name, own = model.body(body).name, _with_descendants(model, body)
        if np.isin(own, scene.object_bodies).any():
            # With the massless ones, whose contacts are as soft as the mass that they are on says.
            found[f"{name}.mass"] = Scaling.of("mass", own)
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


def _with_descendants(model: mujoco.MjModel, body: int) -> np.ndarray:
    own = [body]
    for other in range(body + 1, model.nbody):  # A parent comes before its children.
        own += [other] * (model.body_parentid[other] in own)
    return np.array(own)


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
        turned = np.empty(9)
        mujoco.mju_quat2Mat(turned, geom.quat)
        up = (rotation[2][:, None] * turned.reshape(3, 3)).sum(0)  # in the geom's frame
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
