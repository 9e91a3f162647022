"""The question dataset on disk."""

from collections.abc import Callable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path

import jax
import numpy as np

from jaxenvs.core.checks import check_count, import_extra, key_from_seed
from jaxenvs.core.environment import Env
from jaxenvs.fetch import questions
from jaxenvs.fetch.question_scenes import draw_sample
from jaxenvs.storage.files import atomic_writer, check_writable, decoding
from jaxenvs.storage.formats import QUESTION_DATASET
from jaxenvs.storage.hdf5 import hdf5_writer

_SMALLEST_SIDE, _LARGEST_SIDE = 48, 1024
_MOST_SAMPLES = 10**8
_BATCH_PIXELS, _LARGEST_BATCH = 2**20, 64
_PATIENCE = 512  # after this many unusable scenes in a row, the camera is refused
_SHEET_COLUMNS, _SHEET_ROWS = 4, 2
_PICTURES = ("image", "segmentation")


def write_question_dataset(
    env: Env,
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
    path = Path(path)
    questions.ask(env)
    check_count("samples", samples, most=_MOST_SAMPLES)
    check_count("img_size", img_size, _SMALLEST_SIDE, _LARGEST_SIDE)
    key = key_from_seed(seed)
    env.renderer.check_view(camera, img_size, img_size)
    check_writable(path, overwrite)

    with hdf5_writer(path) as (file, check_written):
        file.attrs.update(
            format_version=QUESTION_DATASET.version,
            env_id=env.name,
            camera=str(camera),
            seed=seed,
            object_colours=[item.colour for item in env.objects],
            colours=questions.COLOURS,
            questions=questions.QUESTIONS,
            answers=questions.ANSWERS,
        )
        done, batches = 0, _batches(env, camera, img_size, key)
        while done < samples:
            batch = next(batches)
            count = min(len(batch["image"]), samples - done)
            for name, values in batch.items():
                if name not in file:
                    shape = values.shape[1:]
                    rows = 1 if name in _PICTURES else min(samples, _LARGEST_BATCH)
                    layout = {"chunks": (rows, *shape), "compression": "gzip", "fletcher32": True}
                    file.create_dataset(name, (samples, *shape), values.dtype, **layout)
                file[name][done : done + count] = values[:count]
            check_written()
            done += count
            on_progress(done)
        check_writable(path, overwrite)  # another run may have taken the name meanwhile


def _batches(env: Env, camera: str, size: int, key: jax.Array) -> Iterator[dict[str, np.ndarray]]:
    width = min(_BATCH_PIXELS // size**2, _LARGEST_BATCH)
    draw = jax.jit(jax.vmap(partial(draw_sample, env, camera, size)))
    unfit = 0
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

    shown, path = _first_samples(dataset), Path(path)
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


def _first_samples(dataset: str | PathLike[str]) -> list[np.ndarray]:
    h5py, count = import_extra("h5py", "vqa"), _SHEET_COLUMNS * _SHEET_ROWS
    with decoding(dataset, "a question dataset"), h5py.File(dataset, "r") as file:
        if (version := file.attrs["format_version"]) == QUESTION_DATASET.version:
            return [file[name][:count] for name in ("image", "question", "answer")]
    raise QUESTION_DATASET.refusal(dataset, version)
