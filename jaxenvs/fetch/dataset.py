"""The question dataset on disk."""

from collections.abc import Callable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs.core.checks import check_count, import_extra
from jaxenvs.core.files import atomic_writer, check_writable
from jaxenvs.fetch import questions
from jaxenvs.fetch.question_scenes import draw_sample

FORMAT_VERSION = 1
_SMALLEST_SIDE, _LARGEST_SIDE = 48, 1024
_BATCH_PIXELS, _LARGEST_BATCH = 2**20, 64
_PATIENCE = 512  # after this many unusable scenes in a row, the camera is refused
_SHEET_COLUMNS, _SHEET_ROWS = 4, 2
_PICTURES = ("image", "segmentation")


def write_question_dataset(
    env: Any,
    path: str | PathLike[str],
    samples: int,
    *,
    seed: int = 0,
    img_size: int = 128,
    camera: str = "question_camera",
    overwrite: bool = False,
    on_progress: Callable[[int], object] = lambda done: None,
) -> None:
    """Stream `samples` pictures of a rearrangement task, with questions and answers, to HDF5.

    The file appears at `path` only once it is complete.
    """
    h5py, path = import_extra("h5py", "vqa"), Path(path)
    questions.ask(env)
    check_count("samples", samples)
    check_count("img_size", img_size, least=_SMALLEST_SIDE)
    if img_size > _LARGEST_SIDE:
        raise ValueError(f"img_size can be at most {_LARGEST_SIDE}, not {img_size}.")
    env.renderer.check_view(camera, img_size, img_size)
    check_writable(path, overwrite)

    with atomic_writer(path) as partial_file, h5py.File(partial_file.name, "w") as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            env_id=env.name,
            camera=camera,
            seed=seed,
            object_colours=[item.colour for item in env.objects],
            colours=questions.COLOURS,
            questions=questions.QUESTIONS,
            answers=questions.ANSWERS,
        )
        done, batches = 0, _batches(env, camera, img_size, seed)
        while done < samples:
            batch = next(batches)
            count = min(len(batch["image"]), samples - done)
            for name, values in batch.items():
                shape = values.shape[1:]
                layout = {"chunks": (1, *shape), "compression": "gzip"} if name in _PICTURES else {}
                dataset = file.require_dataset(name, (samples, *shape), values.dtype, **layout)
                dataset[done : done + count] = values[:count]
            done += count
            on_progress(done)
        check_writable(path, overwrite)  # another run may have taken the name meanwhile


def _batches(env: Any, camera: str, size: int, seed: int) -> Iterator[dict[str, np.ndarray]]:
    width = min(_BATCH_PIXELS // size**2, _LARGEST_BATCH)
    draw = jax.jit(jax.vmap(partial(draw_sample, env, camera, size)))
    key, unfit = jax.random.key(seed), 0
    while unfit < _PATIENCE:
        key, batch_key = jax.random.split(key)
        batch, fit = jax.device_get(draw(jax.random.split(batch_key, width)))
        unfit = 0 if fit.any() else unfit + width
        yield {name: values[fit] for name, values in batch.items()}
    raise ValueError(
        f"The camera {camera!r} does not show all the objects plainly in {size} x {size} pixels."
        " Choose another, such as 'question_camera', or larger pictures."
    )


def write_contact_sheet(
    dataset: str | PathLike[str], path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Draw a dataset's first pictures as a PNG, each above one object's questions and answers."""
    from matplotlib.figure import Figure

    h5py, path = import_extra("h5py", "vqa"), Path(path)
    with h5py.File(dataset, "r") as file:
        if file.attrs.get("format_version") != FORMAT_VERSION or "question" not in file:
            raise ValueError(f"{dataset} is not a question dataset of version {FORMAT_VERSION}.")
        shown = [
            file[key][: _SHEET_COLUMNS * _SHEET_ROWS] for key in ("image", "question", "answer")
        ]
    check_writable(path, overwrite)
    figure = Figure(figsize=(3.6 * _SHEET_COLUMNS, 4.2 * _SHEET_ROWS), layout="constrained")
    each = len(questions.QUESTIONS)
    for index, (image, asked, answered) in enumerate(zip(*shown, strict=True)):
        rows = index * each % len(asked) + np.arange(each)
        lines = [
            f"{questions.question_text(asked[row])}  {questions.answer_text(answered[row])}"
            for row in rows
        ]
        axes = figure.add_subplot(_SHEET_ROWS, _SHEET_COLUMNS, index + 1, xticks=[], yticks=[])
        axes.imshow(image)
        axes.set_xlabel("\n".join(lines), loc="left", fontsize=8)
    with atomic_writer(path) as file:
        figure.savefig(file, format="png", dpi=90)
