"""`jaxenvs parity`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def parity(
    tasks: Annotated[
        str, typer.Option(help="A benchmark, such as MT50, or task names with commas between.")
    ] = "MT10",
    backends: Annotated[
        list[str] | None, typer.Option("--backend", help="Repeatable. Default: auto.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of starts and actions.")] = 0,
    episodes: Annotated[int, typer.Option(min=1, max=10_000, help="For each task.")] = 8,
    out: Annotated[Path, typer.Option(help="Keeps the recordings.")] = Path("runs/parity"),
    python: Annotated[
        str | None, typer.Option(help="An interpreter that has the original. Default: ask uv.")
    ] = None,
    policies: Annotated[
        bool, typer.Option(help="Run the original's scripted policies in our environments too.")
    ] = True,
    page: Annotated[
        Path | None, typer.Option("--table", help="A Markdown file to write the table into.")
    ] = None,
) -> None:
    """Record the original Meta-World and compare ours with it. Exits with 1 past a limit."""
    from rich.progress import track

    from jaxenvs.core.files import check_writable
    from jaxenvs.core.registry import make
    from jaxenvs.parity import table
    from jaxenvs.parity.comparison import compare, misses
    from jaxenvs.parity.original import Original
    from jaxenvs.parity.recording import load_or_record

    names = _task_names(tasks)
    if page:
        check_writable(page, overwrite=True)
        table.check_page(page)
    envs = [make("MetaWorld/custom", tasks=names, backend=b)[0] for b in backends or ["auto"]]
    with Original(python) as original:
        if policies:
            original.start()  # so that a missing one is reported before minutes of compiling
        recordings = [
            load_or_record(out, task, seed, episodes, original.record)
            for task in track(names, "Recording", transient=True, disable=not sys.stdout.isatty())
        ]
        runs = []
        for env in envs:
            print(f"Compiling and running on {env.backend}...", file=sys.stderr, flush=True)
            runs.append(compare(env, recordings, original.act if policies else None))

    text = table.markdown(runs)
    print(f"{' / '.join(env.backend for env in envs)}, seed {seed}, {episodes} episodes a task")
    print(text, end="")
    if page:
        table.write(text, page)
    missed = [
        f"Miss on {env.backend}, {task}: {figure.heading} is {value:.3g}; the limit is {limit}."
        for env, results in zip(envs, runs, strict=True)
        for task, figure, value, limit in misses(results)
    ]
    print("\n".join(missed) or "Every figure is within its limit.")
    if missed:
        raise typer.Exit(1)


def _task_names(text: str) -> list[str]:
    from jaxenvs.core.checks import check_choice
    from jaxenvs.metaworld.names import BENCHMARKS, MT50

    names: list[str] = []
    for name in map(str.strip, text.split(",")):
        check_choice("task or benchmark", name, [*MT50, *BENCHMARKS])
        names += BENCHMARKS.get(name, [name])
    return list(dict.fromkeys(names))
