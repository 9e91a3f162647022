"""The Fetch robot: a seven-joint arm with a parallel gripper, on a body that stays still."""

from math import pi
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.fetch import looks
from jaxenvs.physics import (
    Body,
    Box,
    Camera,
    Hinge,
    Inertia,
    Part,
    Servo,
    Site,
    Slide,
    Surface,
    Weld,
    turn,
)
from jaxenvs.robot import Arm

HAND_TARGET = "hand_target"
WELD = Weld(HAND_TARGET, "hand")
SERVOS = (Servo("right_finger", 30000.0, (0.0, 0.2)), Servo("left_finger", 30000.0, (0.0, 0.2)))
ARM_JOINTS = 7
DOFS = ARM_JOINTS + len(SERVOS)
FINGERS = slice(ARM_JOINTS, DOFS)
# The original's fingers touch from this far away. MJX has no margins, so our shapes are larger.
FINGER_MARGIN = 0.001

_X, _Y, _Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
_METAL = Surface(solref=(0.01, 1.0), solimp=(0.99, 0.99, 0.01))
_FINGER_STOPS = Surface(solref=(0.01, 1.0), solimp=(0.99, 0.999, 0.01))
_FORWARD = (0.5, 0.5, -0.5, -0.5)  # a camera that looks along x, with z up
# The original's base and torso have heavily damped joints, which soften the constraints on its
# hand. Ours are fixed, so the hand and fingers take the original's inverse weights instead.
_TURN_INVWEIGHT = 0.75853992
_BASE_Y = 0.7441
_TORSO, _WRIST_TO_HAND, _HAND_TO_GRIP = (-0.0869, 0, 0.378656), 0.1664, 0.02
ARM = Arm(
    fingers=("left_finger", "right_finger"),
    down=turn("y", pi / 2),
    observed=(_HAND_TO_GRIP, 0, 0),
    metres_per_action=0.05,
    turn_per_action=0.15,
    radians_per_action=0.08,
    gains=(24000, 24000, 15000, 15000, 6000, 6000, 3000),
    servo_seconds=0.02,
    armature=1.0,
    closing=-1.0,
)


class Joints(NamedTuple):
    """The positions and velocities of the robot's joints, from shoulder to fingers."""

    qpos: Any
    qvel: Any = (0.0,) * DOFS


def _hinge(name: str, axis: tuple[int, int, int], limits: tuple[float, float] | None) -> Hinge:
    return Hinge(name, axis, limits, damping=50, armature=1)


# Shoulder to wrist: the joint, its position on the last link, and the inertia of what it turns.
# The shoulder pans only as far as the original's does before it meets the torso.
_LINKS = (
    (_hinge("shoulder_pan", _Z, (-1.385, 0.965)), (0.1195, 0, 0.3486),
     Inertia(2.5587, (0.009, 0.0086, 0.0041), (0.0927, -0.0056, 0.0564),
             (-0.1364, 0.7624, -0.1562, 0.613))),
    (_hinge("shoulder_lift", _Y, (-1.221, 1.518)), (0.117, 0, 0.06),
     Inertia(2.6615, (0.0116, 0.0112, 0.0023), (0.1432, 0.0072, -0.0001),
             (0.4382, 0.4382, 0.555, 0.555))),
    (_hinge("upperarm_roll", _X, None), (0.219, 0, 0),
     Inertia(2.3311, (0.0047, 0.0045, 0.0019), (0.1165, 0.0014, 0),
             (-0.0136, 0.707, 0.0136, 0.707))),
    (_hinge("elbow_flex", _Y, (-2.251, 2.251)), (0.133, 0, 0),
     Inertia(2.1299, (0.0086, 0.0084, 0.002), (0.1279, 0.0073, 0),
             (0.4332, 0.4332, 0.5589, 0.5589))),
    (Hinge("forearm_roll", _X, damping=3.5247, armature=2.7538, stiffness=10), (0.197, 0, 0),
     Inertia(1.6563, (0.0035, 0.0031, 0.0015), (0.1097, -0.0266, 0),
             (-0.0715, 0.7035, 0.0715, 0.7035))),
    (_hinge("wrist_flex", _Y, (-2.16, 2.16)), (0.1245, 0, 0),
     Inertia(1.725, (0.0042, 0.0042, 0.0018), (0.0882, 0.0009, -0.0001),
             (0.4895, 0.4895, 0.5103, 0.5103))),
    (_hinge("wrist_roll", _X, None), (0.1385, 0, 0),
     Inertia(0.1354, (0.0001, 0.0001, 0.0001), (0.0095, 0.0004, -0.0002))),
)  # fmt: skip


def _finger(side: str, outward: int, invweight: float, friction: float) -> Body:
    name, centre = f"{side}_finger", (0, -0.008 * outward, 0)
    x, y, z = half_size = 0.0385, 0.007, 0.0135
    return Body(
        name,
        [
            Slide(
                name, (0, outward, 0), (0, 0.05), damping=1000, armature=100, stops=_FINGER_STOPS
            ),
            Box((x + FINGER_MARGIN, y + FINGER_MARGIN, z + FINGER_MARGIN), centre),
            Box(half_size, centre, layer="bare_finger", rgba=looks.UNSEEN),
        ],
        pos=(0, 0.0159 * outward, 0),
        inertia=Inertia(4.0, (0.1, 0.1, 0.1), (-0.01, 0, 0)),
        invweight=(invweight, _TURN_INVWEIGHT),
        surface=Surface((friction, 0.05, 0.01), 4, _METAL.solref, _METAL.solimp),
        layer="finger",
        rgba=looks.DARK,
    )


def _hand(finger_friction: float) -> Body:
    return Body(
        "hand",
        [
            Box((0.062, 0.064, 0.041), (-0.093, 0, 0), layer="palm", rgba=looks.UNSEEN),
            *looks.HAND,
            _finger("right", 1, 0.05674991, finger_friction),
            _finger("left", -1, 0.05672457, finger_friction),
            Site("grip", (_HAND_TO_GRIP, 0, 0)),
            Camera("gripper_camera_rgb", (0.055, 0.02, 0.0225), _FORWARD, fovy=50),
        ],
        pos=(_WRIST_TO_HAND, 0, 0),
        inertia=Inertia(1.5175, (0.0013, 0.0019, 0.0024), (-0.09, -0.0001, -0.0017)),
        invweight=(0.04587898, _TURN_INVWEIGHT),
    )


def robot(base_x: float, finger_friction: float) -> list[Part]:
    """The robot, with its cameras, and the target that its hand follows."""
    carried = _hand(finger_friction)
    for joint, pos, inertia in reversed(_LINKS):
        parts = [joint, *looks.LINKS[joint.name], carried]
        carried = Body(joint.name, parts, pos=pos, inertia=inertia)
    head_camera = Camera("head_camera_rgb", (0.2506, 0.02, 0.6835), _FORWARD, fovy=50)
    torso = Body("torso", [*looks.TORSO, head_camera, carried], pos=_TORSO)
    lidar = Camera("lidar", (0.235, 0, 0.2678), (0.499494, 0.490009, -0.510007, -0.50029), fovy=25)
    hull = Box((0.25, 0.25, 0.18), (0, 0, 0.18), name="hull", rgba=looks.UNSEEN)
    parts = [*looks.BASE, hull, lidar, torso]
    base = Body("base", parts, pos=(base_x, _BASE_Y, 0), surface=_METAL)
    return [base, Body(HAND_TARGET, [], movable=True)]


def pose_with_grip_at(grip: jax.Array, base_x: float) -> jax.Array:
    """Joint positions with the gripper pointing down at `grip`, or stretched out towards it."""
    pan, lift, *links = (pos for _, pos, _ in _LINKS)
    upper, fore = links[0][0] + links[1][0], links[2][0] + links[3][0]
    hanging = links[4][0] + _WRIST_TO_HAND + _HAND_TO_GRIP
    x, y = grip[0] - base_x - _TORSO[0] - pan[0], grip[1] - _BASE_Y
    # From the shoulder to the wrist, in the upright plane that the arm bends in.
    out, down = jnp.hypot(x, y) - lift[0], _TORSO[2] + pan[2] + lift[2] - grip[2] - hanging
    cosine = (out**2 + down**2 - upper**2 - fore**2) / (2 * upper * fore)
    elbow = jnp.arccos(cosine.clip(-1, 1))
    shoulder = jnp.arctan2(down, out) - jnp.arctan2(jnp.sin(elbow), upper / fore + jnp.cos(elbow))
    heading, wrist = jnp.arctan2(y, x), jnp.pi / 2 - shoulder - elbow
    return jnp.array([heading, shoulder, 0, elbow, 0, wrist, heading, 0, 0])
