"""Pictures of scenes in which every question has one clear answer."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.fetch import questions, robot
from jaxenvs.fetch.fetch_env import FetchEnv, FetchState
from jaxenvs.fetch.grid import planar_distance
from jaxenvs.fetch.observation import object_poses
from jaxenvs.fetch.scene import object_name
from jaxenvs.fetch.view import middle_of_table, project

_CANDIDATES = 32
_SCATTER = 0.03  # objects are nudged this far, or neighbours on the grid would tie for nearest
_ARM_ASIDE = (0.55, 0.9)  # radians at the shoulder
_MARGIN_RADII, _MARGIN_PIXELS = 0.25, 1.5  # a smaller difference is a close call
_LEAST_VISIBLE = 0.85  # of the area of a disc as wide as the object


def draw_sample(
    env: FetchEnv, camera: str, size: int, key: jax.Array
) -> tuple[dict[str, jax.Array], jax.Array]:
    """One sample of the dataset, and whether its objects are visible and its answers clear."""
    states = jax.vmap(partial(_scattered, env))(jax.random.split(key, _CANDIDATES))
    usable = jax.vmap(partial(_is_unambiguous, env, camera, size))(states)
    state = jax.tree.map(lambda x: x[usable.argmax()], states)

    segments = env.render_segmentation(state, None, camera, size, size)
    ids = np.array([env.segment_names.index(object_name(i)) for i in range(len(env.objects))])
    masks = segments[..., None] == ids
    _, radii = project(env, state, camera)
    visible = masks.sum((0, 1)) >= _LEAST_VISIBLE * np.pi * (radii * size / 2) ** 2
    sample = {
        "image": env.render(state, None, camera, size, size),
        "question": jnp.asarray(questions.ask(env)),
        "answer": questions.answer(env, state, camera),
        "segmentation": (masks * np.arange(1, len(ids) + 1)).sum(-1).astype(jnp.uint8),
        "position": object_poses(state.physics.qpos)[:, :3],
    }
    return sample, usable.any() & visible.all()


def _scattered(env: FetchEnv, key: jax.Array) -> FetchState:
    """A start with the objects nudged and turned, the arm swung aside, and no goal markers."""
    reset_key, nudge_key, arm_key = jax.random.split(key, 3)
    _, state = env.reset_env(reset_key, env.default_params)
    qpos = state.physics.qpos
    x, y, yaw = jax.random.uniform(nudge_key, (3, len(env.objects)), minval=-1)
    zero = jnp.zeros_like(x)
    pos = object_poses(qpos)[:, :3] + _SCATTER * jnp.stack([x, y, zero], axis=1)
    quat = jnp.stack([jnp.cos(yaw * np.pi / 2), zero, zero, jnp.sin(yaw * np.pi / 2)], axis=1)
    side = jax.random.uniform(arm_key, minval=-1)
    pan = jnp.copysign(_ARM_ASIDE[0], side) + side * (_ARM_ASIDE[1] - _ARM_ASIDE[0])
    qpos = qpos.at[0].set(pan).at[robot.DOFS :].set(jnp.hstack([pos, quat]).ravel())
    return state.replace(
        physics=replace(state.physics, qpos=qpos), variation=state.variation * np.nan
    )


def _is_unambiguous(env: FetchEnv, camera: str, size: int, state: FetchState) -> jax.Array:
    """Whether no answer is a close call, and the picture ranks distances as the table does."""
    centres, radii = project(env, state, camera)
    margin = jnp.maximum(_MARGIN_RADII * radii.max(), _MARGIN_PIXELS * 2 / size)
    is_clear = jnp.abs(centres - middle_of_table(env, state, camera)) > margin
    usable = (is_clear & (jnp.abs(centres) < 1 - 1.5 * radii[:, None])).all()
    if len(centres) < 3:
        return usable
    pos = object_poses(state.physics.qpos)[:, :3]
    in_picture, on_table = (planar_distance(x[:, None], x) for x in (centres, pos))
    ranked = jnp.sort(in_picture, axis=1)  # an object's distance from itself comes first
    gaps = jnp.stack([ranked[:, 2] - ranked[:, 1], ranked[:, -1] - ranked[:, -2]])
    picture_picks, table_picks = (
        jnp.argsort(x, axis=1)[:, [1, -1]] for x in (in_picture, on_table)
    )
    return usable & (gaps > margin).all() & (picture_picks == table_picks).all()
