"""`jaxenvs collect`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxenvs.cli.options import Backend, Options, parse_pairs


def collect(
    env_id: Annotated[str, typer.Argument(metavar="ID", help="A robot id from `jaxenvs list`.")],
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    episodes: Annotated[int, typer.Option(min=1, help="In all; a mix's tasks take turns.")] = 50,
    seed: int = 0,
    noise: Annotated[float, typer.Option(min=0, help="Gaussian noise on the actions.")] = 0.0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    backend: Backend = None,
    options: Options = None,
) -> None:
    """Write demonstrations by the scripted expert."""
    from rich.progress import Progress

    from jaxenvs import demonstrations
    from jaxenvs.core.files import check_writable

    check_writable(out, overwrite)
    with Progress(transient=True, disable=not sys.stdout.isatty()) as progress:
        bar = progress.add_task(env_id, total=episodes)
        collected = demonstrations.collect(
            env_id,
            episodes,
            seed=seed,
            noise=noise,
            options=parse_pairs(options, backend=backend),
            on_progress=lambda done: progress.update(bar, completed=done),
        )
    collected.save(out, overwrite)
    print(f"Wrote {episodes} episodes to {out}; {collected.success.any(1).mean():.0%} succeed.")
