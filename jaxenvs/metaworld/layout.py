"""Where things are in an observation.

It starts with the original's 39 numbers: a frame of the hand, the gripper's opening and two
objects, the frame of one step earlier, and the goal. Any further objects follow, as they are and
then as they were, so that the first 39 mean the same in every task and in every mix.
"""

import jax
import jax.numpy as jnp

POSE_SIZE = 7  # an object's position and quaternion
GRIPPER_SIZE = 4  # the hand's position and the opening
LEAST_OBJECTS = 2
FRAME_SIZE = GRIPPER_SIZE + LEAST_OBJECTS * POSE_SIZE
OBSERVATION_SIZE = 2 * FRAME_SIZE + 3
GOAL = slice(2 * FRAME_SIZE, OBSERVATION_SIZE)


def frame_size(objects: int) -> int:
    return GRIPPER_SIZE + objects * POSE_SIZE


def observation_size(objects: int) -> int:
    """Without any one-hot."""
    return 2 * frame_size(objects) + 3


def assemble(now: jax.Array, before: jax.Array, goal: jax.Array) -> jax.Array:
    """An observation from two frames of the same size."""
    further = [now[FRAME_SIZE:], before[FRAME_SIZE:]] if len(now) > FRAME_SIZE else []
    return jnp.hstack([now[:FRAME_SIZE], before[:FRAME_SIZE], goal, *further])


def frame_in(obs: jax.Array, objects: int, steps_ago: int = 0) -> jax.Array:
    """The frame of this step or of the last one."""
    first = obs[steps_ago * FRAME_SIZE : (steps_ago + 1) * FRAME_SIZE]
    further = frame_size(objects) - FRAME_SIZE
    start = OBSERVATION_SIZE + steps_ago * further
    return jnp.append(first, obs[start : start + further]) if further else first
