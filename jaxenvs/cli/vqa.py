"""`jaxenvs vqa`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def vqa(
    env_id: Annotated[str, typer.Argument(metavar="ID", help="A FetchRearrangement id.")],
    out: Annotated[Path, typer.Option(help="The HDF5 file to write.")],
    samples: Annotated[int, typer.Option(min=1, help="How many pictures.")] = 1000,
    seed: int = 0,
    size: Annotated[int, typer.Option(help="The pictures' side, 48 to 1024 pixels.")] = 128,
    camera: str = "question_camera",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the files.")] = False,
) -> None:
    """Write pictures with five questions about each object, and a contact sheet beside them."""
    from rich.progress import Progress

    from jaxenvs.core.registry import make
    from jaxenvs.fetch import write_contact_sheet, write_question_dataset
    from jaxenvs.storage.files import check_writable

    env, _ = make(env_id)
    sheet = out.parent / f"{out.stem}-sheet.png"
    for path in (out, sheet):
        check_writable(path, overwrite)
    with Progress(transient=True, disable=not sys.stdout.isatty()) as progress:
        bar = progress.add_task(env_id, total=samples)
        write_question_dataset(
            env,
            out,
            samples,
            seed=seed,
            img_size=size,
            camera=camera,
            overwrite=overwrite,
            on_progress=lambda done: progress.update(bar, completed=done),
        )
    write_contact_sheet(out, sheet, overwrite=overwrite)
    print(f"Wrote {samples} pictures to {out}, and the first few to {sheet}.")
