"""`jaxenvs play`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxenvs.cli.options import Backend, Options, Seed, parse_pairs
from jaxenvs.core.protocols import ExpertReadsState, HasExpert, offers
from jaxenvs.core.registry import without_module


def play(
    env_id: Annotated[str, typer.Argument(metavar="ID", help="An id from `jaxenvs list`.")],
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="expert|random|DIR",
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
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    backend: Backend = None,
    options: Options = None,
) -> None:
    """Make a video of a policy."""
    import jax

    from jaxenvs.core.files import check_writable
    from jaxenvs.render.video import write_video

    out = out or Path(f"{without_module(env_id).replace('/', '-')}.gif")
    check_writable(out, overwrite)
    chosen = parse_pairs(options, backend=backend)
    env, params, act = _player(env_id, policy, chosen)
    view = parse_pairs(None, camera=camera, width=width, height=height, look=chosen.get("look"))
    result = write_video(out, env, params, act, jax.random.key(seed), episodes, steps, **view)
    for index in range(episodes):
        line = f"Episode {index + 1}: {result['steps'][index]} steps"
        line += f", return {result['return'][index]:.1f}"
        if result["success"] is not None:
            line += ", success" if result["success"][index] else ", no success"
        print(line)
    print(f"Wrote {result['frames']} frames to {out}")


def _player(env_id: str, policy: str | None, options: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The environment, its params, and the policy in the form that `rollout` takes."""
    from jaxenvs import make
    from jaxenvs.core.rollout import StatePolicy
    from jaxenvs.wrappers.base import innermost

    if policy not in (None, "expert", "random"):
        return _trained_player(env_id, Path(policy), options)
    if without_module(env_id).startswith("MetaWorld/"):
        # The experts need the goal and the task in the observation. The video stays the same.
        options = {"goal_observable": True, "use_one_hot": True} | options
    env, params = make(env_id, **options)
    has_expert = offers(env, HasExpert)
    if policy == "expert" and not has_expert:
        raise ValueError(
            f"{env_id} has no scripted expert. Use --policy random, or a run's folder."
        )
    if policy == "random" or not has_expert:
        return env, params, None
    if offers(innermost(env), ExpertReadsState):
        return env, params, StatePolicy(innermost(env).expert)
    return env, params, lambda _, obs: env.expert(obs)


def _trained_player(env_id: str, folder: Path, options: dict[str, Any]) -> tuple[Any, Any, Any]:
    from jaxenvs import make, train
    from jaxenvs.train.checkpoint import check_fits, load

    if not folder.is_dir():
        raise ValueError(f"--policy must be expert, random or a run's folder, not {str(folder)!r}.")
    run, _ = load(folder)
    env, params = make(env_id, **run.options_on(env_id) | options)
    check_fits(run, env, params)
    return env, params, train.load_policy(folder)
