"""`jaxenvs eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxenvs.cli.options import Backend, Imports, Options, Seed, import_modules, parse_pairs


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a training run.")],
    episodes: Annotated[int | None, typer.Option(min=1, help="Default: as after training.")] = None,
    seed: Seed = 0,
    sample: Annotated[bool, typer.Option(help="Draw actions, not take the likeliest.")] = False,
    backend: Backend = None,
    options: Options = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    imports: Imports = None,
) -> None:
    """Evaluate a trained policy on fresh starts."""
    import jax

    from jaxenvs import train
    from jaxenvs.train.checkpoint import open_run
    from jaxenvs.train.results import as_json as json_of

    import_modules(imports)
    with open_run(folder, parse_pairs(options, backend=backend)) as (run, env, params):
        policy = train.load_policy(folder, deterministic=not sample)
        episodes = episodes or run.config.eval_episodes
        result = train.evaluate(env, params, policy, jax.random.key(seed), episodes)
    print(json_of(result) if as_json else describe(result))


def describe(result: dict[str, Any]) -> str:
    """An evaluation as a line, after one for each seed or task if there are several."""

    def line(figures: dict[str, Any]) -> str:
        rate = figures["success_rate"]
        success = "" if rate is None else f"success {rate:6.1%}  "
        text = f"{success}return {figures['return']:7.1f}  over {figures['episodes']} episodes"
        return f"{text}, of which {figures['diverged']} diverged" if figures["diverged"] else text

    if "seeds" in result:
        rows = {f"seed {each['seed']}": each for each in result["seeds"]} | {"median": result}
    elif "tasks" in result:
        rows = {**result["tasks"], "mean": result}
    else:
        return line(result)
    width = max(map(len, rows))
    return "\n".join(f"{name:{width}}  {line(figures)}" for name, figures in rows.items())
