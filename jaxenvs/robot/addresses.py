"""Setting and reading a scene's bodies and joints by name."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.physics import PhysicsState
from jaxenvs.robot.arm import JOINTS


class Places:
    """Where in a state each movable body, free body and joint is.

    Attributes:
        movable: Each movable body's row of `mocap_pos`.
        addresses: The first entries in `qpos` and `qvel` of each joint, by its own name, and of
            each free body.
        names: All of those but the arm's joints and the hand's target.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        bodies = np.flatnonzero(model.body_mocapid >= 0)
        self.movable = {model.body(b).name: int(model.body_mocapid[b]) for b in bodies}
        self.addresses = {}
        for joint in map(model.joint, range(model.njnt)):
            name = joint.name or model.body(joint.bodyid[0]).name
            self.addresses[name] = (int(joint.qposadr[0]), int(joint.dofadr[0]))
        self.names = [*list(self.movable)[1:], *list(self.addresses)[JOINTS:]]

    def check(self, who: str, name: str, value: Any) -> None:
        """Refuse an unknown name, or a value of the wrong shape."""
        check_choice("body or joint to place", name, [*self.movable, *self.addresses])
        shapes: list[tuple[int, ...]]
        if name in self.movable:
            shapes, takes = [(3,)], "a position. To turn it, put its parts on a hinge"
        elif self._is_joint(name):
            shapes, takes = [()], "one number"
        else:
            shapes, takes = [(2,), (3,), (7,)], "x and y, a position, or that and a quaternion"
        if (shape := np.shape(value)) not in shapes:
            raise ValueError(f"{who} places {name!r} with the shape {shape}, but it takes {takes}.")

    def put(
        self, physics: Any, mocap_pos: Any, name: str, value: jax.Array, stops: bool = True
    ) -> tuple[PhysicsState, Any]:
        """The state with a checked `value` in place, and if it `stops`, that thing at rest."""
        if name in self.movable:
            return physics, mocap_pos.at[self.movable[name]].set(value)
        position, dof = self.addresses[name]
        physics = physics.replace(qpos=physics.qpos.at[position : position + value.size].set(value))
        if stops:
            dofs = slice(dof, dof + (6 if value.ndim else 1))
            physics = physics.replace(qvel=physics.qvel.at[dofs].set(0))
        return physics, mocap_pos

    def get(self, qpos: jax.Array, mocap_pos: Any, name: str) -> jax.Array:
        """A movable body's position, a joint's value, or a free body's position and quaternion."""
        if name in self.movable:
            return jnp.asarray(mocap_pos[self.movable[name]])
        position, _ = self.addresses[name]
        return qpos[position] if self._is_joint(name) else qpos[position : position + 7]

    def _is_joint(self, name: str) -> bool:
        return mujoco.mj_name2id(self._model, mujoco.mjtObj.mjOBJ_JOINT, name) >= 0
