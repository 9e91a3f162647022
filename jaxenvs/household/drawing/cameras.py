"""The agent's camera and the plan's. The ray caster's axes are Unity's with y and z swapped."""

import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.physics.rotations import matrix_to_quat
from jaxenvs.render import Renderer, Snapshot

SWAP = np.array([0, 2, 1])
_PLAN_FOVY = 20.0


def camera_rig(fovy: float) -> Renderer:
    """The cameras alone. A renderer's shapes have fixed sizes, so `paint` draws the room."""
    spec = mujoco.MjSpec()
    for body, camera, angle in (("head", "first_person", fovy), ("ceiling", "plan", _PLAN_FOVY)):
        mount = spec.worldbody.add_body(name=body, mass=1, inertia=[1, 1, 1], explicitinertial=True)
        mount.add_freejoint()
        mount.add_camera(name=camera, fovy=angle)
    return Renderer([spec.compile()])


def rig_snapshot(world: RoomState) -> Snapshot:
    right, up, ahead = (jnp.stack(axis)[SWAP] for axis in world.pose.axes())
    head = jnp.stack(world.pose.eye())[SWAP], matrix_to_quat(jnp.stack([right, up, -ahead], 1))
    low, high = world.walls[:2], world.walls[2:]
    height = 1 + 0.53 * (high - low).max() / np.tan(np.radians(_PLAN_FOVY / 2))
    ceiling = jnp.append((low + high) / 2, height), np.array([1, 0, 0, 0], np.float32)
    return Snapshot(jnp.concatenate([*head, *ceiling]), np.zeros((0, 3), np.float32))
