"""The original's pictures of a batch of worlds, in one call from compiled code to the host."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs.core.checks import check_host_callbacks
from jaxenvs.core.transforms.batching import per_world
from jaxenvs.core.transforms.derivatives import without_derivative
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.core.transforms.xla import call_host
from jaxenvs.metaworld.original_look.counterparts import COUNTERPARTS
from jaxenvs.metaworld.original_look.gallery import INSTALL, gallery_of, scenes_folder
from jaxenvs.metaworld.original_look.painter import Painter
from jaxenvs.metaworld.original_look.staging import Staging, Subject
from jaxenvs.metaworld.stage import Stage
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.physics.host_threads import pack
from jaxenvs.render.raycast.hits import FAR
from jaxenvs.render.renderer import NO_DERIVATIVE

_PIXELS = {"rgb": (np.uint8, 3), "depth": np.float32, "segmentation": np.int32}


@cache
def _painter_of(folder: Path) -> Painter:
    """One for all the environments of a process."""
    return Painter(gallery_of(folder).model)


def opengl_driver() -> str:
    """The value of `MUJOCO_GL` that this process's pictures are drawn with."""
    return _painter_of(scenes_folder()).driver


class OriginalPictures:
    """Draws the worlds of a mix of tasks. Making it raises if anything that it needs is missing."""

    def __init__(
        self, stages: Sequence[Stage], segment_names: Sequence[str], visual_targets: bool
    ) -> None:
        self._arguments = (stages, segment_names, visual_targets)
        for task in (stage.task for stage in stages):
            if type(task) is not built_in_tasks().get(task.name):
                raise ValueError(
                    f'look="original" draws the original\'s 50 tasks, and {task.name!r} is not one'
                    " of them. Choose another look."
                )
        check_host_callbacks('look="original"')
        folder = scenes_folder()
        gallery = gallery_of(folder)
        self._stagings = []
        for stage in stages:
            counterpart = COUNTERPARTS[stage.task.name]
            try:
                self._stagings.append(
                    Staging(stage, counterpart, gallery, segment_names, visual_targets)
                )
            except KeyError as error:
                raise ImportError(
                    f"{folder} has another scene for {stage.task.name} than the one that"
                    f" jaxenvs follows. Uninstall `metaworld` and run {INSTALL}."
                ) from error
        self._painter = _painter_of(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def middle(self, state: Any) -> np.ndarray:
        """What the original's free camera looks at, if its first picture is of `state`."""
        positions = np.asarray(state.physics.qpos), np.asarray(state.mocap_pos)
        return self._stagings[int(state.task_id)].middle(*positions)

    @owned_jit(1, 2, 3)
    def draw(
        self, kinds: tuple[str, ...], width: int, height: int, world: Subject
    ) -> dict[str, jax.Array]:
        """One world's pictures by kind."""
        pixel = np.dtype([(kind, _PIXELS[kind]) for kind in kinds])
        sizes = [np.size(field) for field in world]
        paint = partial(_paint, self._painter, self._stagings, sizes, pixel, width, height)

        def draw_batch(worlds: Subject) -> jax.Array:
            shape = (len(worlds.qpos), height, width, pixel.itemsize)
            return call_host(paint, jax.ShapeDtypeStruct(shape, np.uint8), pack(worlds))

        pixel_bytes = per_world(draw_batch)(without_derivative(world, NO_DERIVATIVE))
        return {kind: _field(pixel_bytes, *pixel.fields[kind]) for kind in kinds}  # type: ignore[index, misc]


def _field(pixel_bytes: jax.Array, dtype: np.dtype, offset: int) -> jax.Array:
    own = pixel_bytes[..., offset : offset + dtype.itemsize]
    return jax.lax.bitcast_convert_type(own, dtype.base)


def _paint(
    painter: Painter,
    stagings: Sequence[Staging],
    sizes: Sequence[int],
    pixel: Any,
    width: int,
    height: int,
    rows: np.ndarray,
) -> np.ndarray:
    """The bytes of each packed world's pictures."""
    worlds = [Subject(*np.split(row, np.cumsum(sizes)[:-1])) for row in rows]
    staged = [stagings[int(world.task_id[0].clip(0, len(stagings) - 1))] for world in worlds]
    pictures = np.zeros((len(rows), height, width), pixel)

    def take(number: int, drawn: dict[str, np.ndarray]) -> None:
        for kind, picture in drawn.items():
            if kind == "depth":
                picture = np.minimum(picture, FAR)
            elif kind == "segmentation":
                picture = staged[number].segments[picture]
            pictures[kind][number] = picture

    shots = [staging.shot(world) for staging, world in zip(staged, worlds, strict=True)]
    painter.draw(pixel.names, width, height, shots, take)
    return pictures[..., None].view(np.uint8)
