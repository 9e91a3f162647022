"""Moving a robot's hand, its objects or its goal in a state, by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.core.checks import check_shape
from jaxenvs.core.params import POSITIVE, check_value
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.robot.arm import JOINTS, turn_between
from jaxenvs.robot.control import PositionControl
from jaxenvs.robot.options import RobotOptions

OWN_NAMES = ("goal", "hand", "joints")  # which every robot environment can place
_REACHED = 1e-3  # metres or radians from the pose that the hand was placed in


class Placing(ABC):
    """The part of `RobotEnv` that edits states. A family says where its own things are kept."""

    control_mode: str
    _control: PositionControl
    _options: RobotOptions

    @abstractmethod
    def compute_observation(self, state: Any) -> jax.Array:
        """What `state.observation` should be, from the rest of `state`."""

    @abstractmethod
    def with_placed(self, state: Any, name: str, value: jax.Array) -> Any:
        """`place` for the goal, a body or a joint. For "hand", the arm is already there."""

    @abstractmethod
    def place_of(self, state: Any, name: str) -> jax.Array:
        """`locate` for the goal, a body or a joint."""

    def place(self, state: Any, poses: Mapping[str, Any]) -> Any:
        """`state` with these things moved and at rest. `get_obs` then gives its observation.

        Args:
            poses: By name, as `locate` gives them. The quaternion of the hand or of a free body
                may be left out, and a free body's height too.
        """
        if not isinstance(poses, Mapping):
            raise TypeError(f'`poses` is a dict such as {{"goal": (x, y, z)}}, not {poses!r}.')
        if poses.keys() >= {"hand", "joints"}:
            raise ValueError("The joints decide where the hand is, so place one or the other.")
        for name in poses.keys() & self._options.randomised:
            check_value(f"The factor {name}", poses[name], POSITIVE)
        return self._placed_state(state, {k: jnp.asarray(x, jnp.float32) for k, x in poses.items()})

    def locate(self, state: Any, name: str) -> jax.Array:
        """Where something is, as `place` takes it.

        Args:
            name: "goal"; "hand", for its observed position and its quaternion; "joints", for the
                arm's seven angles; the name of a free body, a movable body or a joint; or a name
                in the option `randomise`, for its factor.
        """
        return self._located(state, name)

    def action_towards(self, state: Any, pose: Any, grips: Any, share: Any = 1.0) -> jax.Array:
        """The action, under any control, that moves the hand towards a pose.

        Args:
            pose: As `locate` gives the hand's. With control="position" its turn has no effect.
            grips: Whether the fingers close. Otherwise they open.
            share: How much of the way to ask for, since the hand lags behind its target.
        """
        check_shape("pose", pose := jnp.asarray(pose, jnp.float32), (7,))
        arm, hand = self._control.arm, self.locate(state, "hand")
        parts = [share * (pose[:3] - hand[:3]) / arm.metres_per_action]
        if self.control_mode != "position":
            # The hand turns slowly, so under "pose" it is its target that is steered.
            turned = state.target if self.control_mode == "pose" else hand[3:]
            parts.append(share * turn_between(turned, pose[3:]) / arm.turn_per_action)
        parts = [
            x / jnp.maximum(jnp.abs(x).max(), 1) for x in parts
        ]  # Clipping would bend its way.
        action = jnp.hstack([*parts, jnp.where(grips, arm.closing, -arm.closing)])
        return self._control.translated(action, self._control.readings(state.physics))

    @owned_jit(2)
    def _located(self, state: Any, name: str) -> jax.Array:
        angles = state.physics.qpos[:JOINTS]
        if name == "hand":
            return jnp.concatenate(self._control.arm.hand_pose(self._control.model, angles))
        if name in self._options.randomised:
            owner, kind = name.rsplit(".", 1)
            return state.factors[owner][kind]
        return angles if name == "joints" else self.place_of(state, name)

    @owned_jit()
    def _placed_state(self, state: Any, poses: dict[str, jax.Array]) -> Any:
        # The goal comes last, as it may be attached to one of the others.
        for name in sorted(poses, key=lambda name: name == "goal"):
            move = self._with_arm if name in ("hand", "joints") else self.with_placed
            move = _with_factor if name in self._options.randomised else move
            state = move(state, name, poses[name])
        return state.replace(observation=self.compute_observation(state))

    def _with_arm(self, state: Any, name: str, value: jax.Array) -> Any:
        arm, model, physics = self._control.arm, self._control.model, state.physics
        if name == "joints" or value.shape != (3,):
            check_shape(f"value for {name!r}", value, (JOINTS,))
            if self.control_mode == "position":
                raise ValueError(
                    'With control="position" the fingers stay down, so give only the hand\'s'
                    ' position, or make the environment with control="pose" or "joints".'
                )
        if name == "joints":
            angles, (pos, quat) = value, arm.hand_pose(model, value)
        else:
            pos, quat = value[:3], value[3:] / jnp.linalg.norm(value[3:])
            if not quat.size:
                _, quat = arm.hand_pose(model, physics.qpos[:JOINTS])
            angles = arm.reaching(model, physics.qpos[:JOINTS], pos, quat)
        reached, turned = arm.hand_pose(model, angles)
        miss = jnp.abs(jnp.append(reached - pos, turn_between(turned, quat))).max()
        # Nothing can be raised under `jit`, so a pose out of reach diverges at the next step.
        speeds = jnp.where(miss < _REACHED, 0.0, jnp.nan)
        physics = physics.replace(
            qpos=physics.qpos.at[:JOINTS].set(angles), qvel=physics.qvel.at[:JOINTS].set(speeds)
        )
        state = state.replace(physics=physics, target=self._control.target_at(angles, turned))
        return self.with_placed(state, "hand", pos)


def _with_factor(state: Any, name: str, value: jax.Array) -> Any:
    owner, kind = name.rsplit(".", 1)
    return state.replace(factors=state.factors | {owner: state.factors[owner] | {kind: value}})
