"""`jaxenvs play`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxenvs.cli.options import Backend, Imports, Options, Seed, import_modules, parse_pairs
from jaxenvs.core.registry import without_module


def play(
    env_id: Annotated[str, typer.Argument(metavar="ID", help="An id from `jaxenvs list`.")],
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="expert|random|mt50|DIR",
            help="DIR is the folder of a training run. Default: the expert, where there is one.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .gif, .webp or .png file. Default: ID.gif.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=1000)] = 1,
    steps: Annotated[int | None, typer.Option(min=1, help="The most in each episode.")] = None,
    seed: Seed = 0,
    camera: str | None = None,
    width: int | None = None,
    height: int | None = None,
    captions: Annotated[
        bool, typer.Option(help="In a household: the task's objects, the action and the progress.")
    ] = True,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    backend: Backend = None,
    options: Options = None,
    imports: Imports = None,
) -> None:
    """Make a video of a policy."""
    import jax

    from jaxenvs.demonstrations.policies import make_player, showing_goal
    from jaxenvs.render.video import write_video
    from jaxenvs.storage.files import check_writable

    import_modules(imports)
    out = out or Path(f"{without_module(env_id).replace('/', '-')}.gif")
    check_writable(out, overwrite)
    chosen = parse_pairs(options, backend=backend)
    if policy is None or policy.lower() == "expert":
        chosen = showing_goal(env_id, chosen)
    env, params, _, _, agent = make_player(env_id, chosen, policy, sample=False)
    view = parse_pairs(None, camera=camera, width=width, height=height, look=chosen.get("look"))
    result = write_video(
        out, env, params, agent, jax.random.key(seed), episodes, steps, captions, **view
    )
    for index in range(episodes):
        line = f"Episode {index + 1}: {result['steps'][index]} steps"
        line += f", return {result['return'][index]:.1f}"
        if result["success"] is not None:
            line += ", success" if result["success"][index] else ", no success"
        print(f"{line}, and the simulation diverged" if result["diverged"][index] else line)
    print(f"Wrote {result['frames']} frames to {out}")
