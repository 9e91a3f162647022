"""The pictures on the page: a camera's, and those that the policy observes."""

import numpy as np

from jaxenvs.render.captions import caption_of, with_marks
from jaxenvs.render.look import film_look
from jaxenvs.viewer.world import World

_SIDE = 276  # the width of the panel
_GOLDEN = np.array([0.618, 0.382, 0.236])  # spreads neighbouring ids over the colours


def camera_picture(world: World, camera: str) -> np.ndarray:
    """In the world's own look, but for a room, which is in the readable one, with its marks."""
    env, state = world.inner, world.inner_state
    view = {"camera": camera, "width": _SIDE, "height": _SIDE}
    caption = caption_of(env, state, **view)
    if caption is None:
        return np.asarray(env.render(state, world.params, **view))
    picture = env.render(state, world.params, **view, **film_look(env))
    return with_marks(np.asarray(picture), caption.marks)


def observed_pictures(world: World) -> dict[str, np.ndarray]:
    """Each picture of the observation as colours, by its key. Of a stack, the newest."""
    obs, pictures = world.now.obs, {}
    for key, kind in world.env.picture_kinds.items():
        if not isinstance(obs, dict) or np.ndim(obs.get(key, 0)) < 3:
            continue  # It was flattened.
        is_stacked = key in (getattr(world.env, "keys", None) or ())
        frames = getattr(world.env, "n_frames", 1) if is_stacked else 1
        values = np.split(np.asarray(obs[key]), frames, -1)[-1]
        if kind == "depth":
            values = 255 / (1 + values)
        elif kind == "segmentation":
            values = 255 * (values * _GOLDEN % 1)
        colours = np.broadcast_to(values, (*values.shape[:2], 3)).clip(0, 255).astype(np.uint8)
        times = max(_SIDE // max(values.shape[:2]), 1)
        pictures[key] = colours.repeat(times, 0).repeat(times, 1)
    return pictures


def backdrop(picture: np.ndarray, aspect: float) -> np.ndarray:
    """A picture in the middle of a white one of this shape, which a browser stretches evenly."""
    height, width, _ = (picture := picture.repeat(2, 0).repeat(2, 1)).shape
    outer = 1.1 * max(width, height * aspect)
    sides, above = int(outer - width) // 2, int(outer / aspect - height) // 2
    return np.pad(picture, ((above, above), (sides, sides), (0, 0)), constant_values=255)
