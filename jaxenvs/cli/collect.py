"""`jaxenvs collect`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxenvs.cli.options import Backend, Imports, Options, import_modules, parse_pairs

_LOG_SECONDS = 15

Cameras = Annotated[
    list[str] | None,
    typer.Option(
        "--camera",
        metavar="NAME[=CAMERA]",
        help="Record its pictures. CAMERA is a name, or a View's fields in JSON. Repeatable.",
    ),
]
Side = Annotated[int | None, typer.Option(help="Of the recorded pictures. Default: 84.")]
States = Annotated[
    bool, typer.Option("--states", help="Record the simulator's states, to draw them later.")
]


def collect(
    env_id: Annotated[str, typer.Argument(metavar="ID", help="An id from `jaxenvs list`.")],
    out: Annotated[Path, typer.Option(help="The .npz file, or another format's folder.")],
    episodes: Annotated[int, typer.Option(min=1, help="In all; a mix's tasks take turns.")] = 50,
    format: Annotated[str, typer.Option(metavar="npz|minari|lerobot")] = "npz",
    policy: Annotated[
        str,
        typer.Option(metavar="expert|random|mt50|DIR", help="DIR is the folder of a training run."),
    ] = "expert",
    sample: Annotated[
        bool, typer.Option("--sample", help="Draw a run's actions, not take the likeliest.")
    ] = False,
    noise: Annotated[float, typer.Option(min=0, help="Gaussian noise on the actions.")] = 0.0,
    only_successes: Annotated[
        bool,
        typer.Option("--only-successes", help="Drop failures, and play others in their place."),
    ] = False,
    patience: Annotated[
        int | None, typer.Option(help="Give up after this many failures in a row. Default: 200.")
    ] = None,
    cameras: Cameras = None,
    width: Side = None,
    height: Side = None,
    states: States = False,
    seed: int = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the dataset.")] = False,
    backend: Backend = None,
    options: Options = None,
    imports: Imports = None,
) -> None:
    """Write a dataset of episodes, by the scripted expert or a trained run."""
    from jaxenvs import demonstrations

    import_modules(imports)
    with _progress(env_id, episodes) as on_progress:
        written = demonstrations.record(
            out,
            env_id,
            episodes,
            format=format,
            overwrite=overwrite,
            on_progress=on_progress,
            seed=seed,
            noise=noise,
            options=parse_pairs(options, backend=backend),
            policy=policy,
            sample=sample,
            only_successes=only_successes,
            patience=patience,
            cameras=parse_cameras(cameras or []),
            width=width,
            height=height,
            states=states,
        )
    line = f"Wrote {episodes} episodes to {out}"
    if only_successes:
        line += f"; they are the successes among {written.attempts}"
    elif written.successes is not None:
        line += f"; {written.successes / episodes:.0%} succeed"
    if written.diverged:
        line += f", and the simulation diverged in {written.diverged}"
    print(f"{line}.")


def parse_cameras(arguments: list[str]) -> dict[str, Any]:
    cameras = parse_pairs([text if "=" in text else f"{text}={text}" for text in arguments])
    if len(cameras) < len(arguments):
        raise ValueError("Two cameras have the same name.")
    return cameras


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Shows how many episodes are done: in a bar, or in lines for a log."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console, logged_at = Console(stderr=True, highlight=False, markup=False), time.monotonic()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(escape(title), total=total)

        def show(done: int) -> None:
            nonlocal logged_at
            bar.update(task, completed=done)
            if not console.is_terminal and time.monotonic() - logged_at >= _LOG_SECONDS:
                console.print(f"{done:,} of {total:,} episodes")
                logged_at = time.monotonic()

        yield show
