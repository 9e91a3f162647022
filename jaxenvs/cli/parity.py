"""`jaxenvs parity`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxenvs.core.checks import match_choice


def parity(
    tasks: Annotated[
        str, typer.Option(help="A benchmark, such as MT50, or task names with commas between.")
    ] = "MT10",
    backends: Annotated[
        list[str] | None, typer.Option("--backend", help="Repeatable. Default: auto.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of starts and actions.")] = 0,
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, max=10_000, help="A task's. Default: 8, 50 if --clumsy, 1 if --pictures."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="Keeps the recordings and pictures.")] = Path(
        "runs/parity"
    ),
    python: Annotated[
        str | None, typer.Option(help="An interpreter that has the original. Default: ask uv.")
    ] = None,
    policies: Annotated[
        bool | None,
        typer.Option(help="Run the original's scripted policies here too. Default: yes."),
    ] = None,
    page: Annotated[
        Path | None, typer.Option("--table", help="A Markdown file to write the table into.")
    ] = None,
    clumsy: Annotated[
        bool, typer.Option("--clumsy", help="Compare the scores of a policy that makes mistakes.")
    ] = False,
    pictures: Annotated[
        bool, typer.Option("--pictures", help='Compare look="original" instead of the physics.')
    ] = False,
    cameras: Annotated[
        list[str] | None,
        typer.Option("--camera", help="With --pictures. Repeatable. Default: all seven."),
    ] = None,
) -> None:
    """Record the original Meta-World and compare ours with it. Exits with 1 past a limit."""
    from jaxenvs.core.registry import make
    from jaxenvs.metaworld.original_look.pictures import opengl_driver
    from jaxenvs.parity import table
    from jaxenvs.parity.comparison import CLUMSY_FIGURES, FIGURES, PICTURE_FIGURES, misses
    from jaxenvs.parity.original import Original
    from jaxenvs.storage.files import check_writable

    names = _task_names(tasks)
    if cameras and not pictures:
        raise ValueError("--camera goes with --pictures.")
    if policies and pictures:
        raise ValueError("--policies compares the physics. Leave it or --pictures out.")
    if clumsy and (pictures or policies is False):
        raise ValueError("--clumsy goes with neither --pictures nor --no-policies.")
    figures, usual_episodes = (
        (PICTURE_FIGURES, 1) if pictures else (CLUMSY_FIGURES, 50) if clumsy else (FIGURES, 8)
    )
    episodes, look = episodes or usual_episodes, "original" if pictures else "plain"
    if page:
        check_writable(page, overwrite=True)
        table.check_page(page, figures)
    envs = [
        make("MetaWorld/custom", tasks=names, backend=b, look=look)[0] for b in backends or ["auto"]
    ]
    with Original(python, opengl_driver() if pictures else None) as original:
        if pictures:
            runs = _compare_pictures(envs, original, seed, episodes, out, cameras)
        else:
            runs = _compare_physics(
                envs, original, seed, episodes, out, policies is not False, clumsy
            )

    text = table.markdown(runs)
    print(
        f"{' / '.join(str(env.backend) for env in envs)}, seed {seed}, {episodes} episodes a task"
    )
    print(text, end="")
    if page:
        table.write(text, page, figures)
    missed = [
        f"Miss on {env.backend}, {task}: {figure.heading} is {value:.3g}; the limit is {limit}."
        for env, results in zip(envs, runs, strict=True)
        for task, figure, value, limit in misses(results)
    ]
    print("\n".join(missed) or "Every figure is within its limit.")
    if missed:
        raise typer.Exit(1)


def _compare_physics(
    envs: Sequence[Any],
    original: Any,
    seed: int,
    episodes: int,
    out: Path,
    policies: bool,
    clumsy: bool,
) -> list[Any]:
    from jaxenvs.parity.comparison import compare, compare_clumsily
    from jaxenvs.parity.recording import load_or_record

    if policies:
        original.start()  # so that a missing one is reported before minutes of compiling
    recordings = [
        load_or_record(out, task, seed, episodes, original.record, clumsy)
        for task in _with_progress(envs[0].task_names, "Recording")
    ]
    runs = []
    for env in envs:
        print(f"Compiling and running on {env.backend}...", file=sys.stderr, flush=True)
        if clumsy:
            runs.append(compare_clumsily(env, recordings, original.act))
        else:
            runs.append(compare(env, recordings, original.act if policies else None))
    return runs


def _compare_pictures(
    envs: Sequence[Any],
    original: Any,
    seed: int,
    episodes: int,
    out: Path,
    cameras: Sequence[str] | None,
) -> list[Any]:
    from jaxenvs.parity.pictures import SIDE, PictureComparison
    from jaxenvs.storage.files import check_writable

    cameras = [match_choice("camera", x, envs[0].cameras) for x in cameras or envs[0].cameras]
    comparisons = [PictureComparison(env, cameras) for env in envs]
    runs: list[Any] = [{} for _ in envs]
    for task in _with_progress(envs[0].task_names, "Drawing"):
        sheets = [out / f"{task}-seed{seed}-{env.backend}.png" for env in envs]
        for sheet in sheets:
            check_writable(sheet, overwrite=True)
        theirs = original.photograph(task, seed, episodes, cameras, SIDE)
        for results, comparison, sheet in zip(runs, comparisons, sheets, strict=True):
            results[task] = comparison.figures(task, theirs, sheet)
    return runs


def _with_progress(tasks: Sequence[str], doing: str) -> Iterable[str]:
    from rich.progress import track

    return track(tasks, doing, transient=True, disable=not sys.stdout.isatty())


def _task_names(text: str) -> list[str]:
    from jaxenvs.metaworld.names import BENCHMARKS, MT50

    names: list[str] = []
    for typed in text.split(","):
        name = match_choice("task or benchmark", typed.strip(), [*MT50, *BENCHMARKS])
        names += BENCHMARKS.get(name, [name])
    return list(dict.fromkeys(names))
