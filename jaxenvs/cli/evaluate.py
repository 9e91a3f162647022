"""`jaxenvs eval`."""

from pathlib import Path
from typing import Annotated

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

    from jaxenvs.core import evaluation
    from jaxenvs.train.checkpoint import open_policy
    from jaxenvs.train.results import as_json as json_of

    import_modules(imports)
    chosen = parse_pairs(options, backend=backend)
    with open_policy(folder, chosen, deterministic=not sample) as (run, env, params, policy):
        episodes = episodes or run.config.eval_episodes
        result = evaluation.evaluate(env, params, policy, jax.random.key(seed), episodes)
    print(json_of(result.as_dict()) if as_json else result)
