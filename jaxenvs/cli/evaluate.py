"""`jaxenvs eval`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from jaxenvs.cli.options import Backend, Imports, Options, Seed, import_modules, parse_pairs
from jaxenvs.core.registry import ids, without_module


class _Subject(NamedTuple):
    """What is evaluated, and where. `about` has the entries of the JSON that say so."""

    env: Any
    params: Any
    policy: Any
    about: dict[str, Any]
    episodes: int | None = None
    host: bool = False


def evaluate(
    target: Annotated[
        str, typer.Argument(metavar="DIR|ID", help="The folder of a training run, or an id.")
    ],
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:CALLABLE|expert|random|mt50|DIR",
            help="For an id. A callable, or a class of one, is as for evaluate(host=True).",
        ),
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, help="In all. Default: the family's protocol, or the run's."),
    ] = None,
    num_envs: Annotated[int | None, typer.Option(help="How many are played at once.")] = None,
    seed: Seed = 0,
    sample: Annotated[bool, typer.Option(help="Draw a run's actions, not the likeliest.")] = False,
    backend: Backend = None,
    options: Options = None,
    films: Annotated[Path | None, typer.Option(help="A new folder, for GIFs of failures.")] = None,
    films_per_task: Annotated[int, typer.Option(min=1)] = 1,
    out: Annotated[
        Path | None, typer.Option(help="A JSON file. Default, for an id: eval-ID-TIME.json.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the JSON, not a table.")] = False,
    imports: Imports = None,
) -> None:
    """Evaluate a training run, or any policy on an id."""
    import jax

    from jaxenvs.core.versions import versions
    from jaxenvs.storage.files import atomic_writer, check_writable
    from jaxenvs.storage.formats import EVALUATION
    from jaxenvs.train.results import as_json as json_of
    from jaxenvs.train.results import score

    if policy is not None and out is None and not as_json:
        name = without_module(target).replace("/", "-")
        out = Path(f"eval-{name}-{datetime.now():%Y%m%d-%H%M%S}.json")
    if out is not None:
        check_writable(out := out.expanduser(), overwrite)
    chosen = parse_pairs(options, backend=backend)
    with redirect_stdout(sys.stderr):  # What users' code prints must not get into the JSON.
        import_modules(imports)
        with _opened(target, policy, chosen, sample, num_envs) as subject:
            env = subject.env
            result = score(
                env,
                subject.params,
                subject.policy,
                jax.random.key(seed),
                episodes or subject.episodes,
                host=subject.host,
                num_envs=num_envs,
                films=films,
                films_per_task=films_per_task,
                progress=True,
            )
    record = EVALUATION.header | result.as_dict() | subject.about
    record |= {
        "seed": seed,
        "success_at": env.success_at,
        "instructions": dict(zip(env.task_names, env.task_descriptions, strict=False)),
        "sources": dict(env.sources),
        "backend": env.backend,
        "devices": [device.device_kind for device in jax.devices()],
        "versions": versions(),
    }
    print(json_of(record) if as_json else result)
    if out is not None:
        with atomic_writer(out) as file:
            file.write(json_of(record).encode() + b"\n")
        print(f"Wrote {out}", file=sys.stderr)


@contextmanager
def _opened(
    target: str, policy: str | None, options: dict[str, Any], sample: bool, num_envs: int | None
) -> Iterator[_Subject]:
    from jaxenvs.demonstrations.policies import make_player, users_policy
    from jaxenvs.train.checkpoint import open_policy, run_folder
    from jaxenvs.train.environment import THOR, closing_simulators, make_env

    if policy is None and without_module(target) in (*ids(), THOR) and not Path(target).is_dir():
        raise ValueError(f"{target} is an id, so it needs a --policy: see `jaxenvs eval --help`.")
    if policy is None or run_folder(policy).is_dir():
        folder, env_id = (target, None) if policy is None else (policy, target)
        with open_policy(folder, options, env_id, deterministic=not sample) as opened:
            run, env, params, trained = opened
            env_id = env_id or run.env_id
            name = f"run of {run.steps} steps on {run.env_id}" + ", sampled" * sample
            about = _about(env_id, run.options_on(env_id, options) | options, name)
            yield _Subject(
                env, params, trained, about, None if policy else run.config.eval_episodes
            )
    elif sample:
        raise ValueError("Only a trained run's actions can be sampled.")
    elif policy.lower() == "expert":
        env, params, *_, agent = make_player(target, options, policy, sample)
        yield _Subject(env, params, agent, _about(target, options, "expert"))
    elif ":" in policy or policy.lower() == "random":
        users = users_policy(policy) if ":" in policy else None
        env, params = make_env(target, options, num_envs or 1)
        with closing_simulators(env):
            about = _about(target, options, policy)
            yield _Subject(env, params, users, about, host=users is not None)
    else:
        raise ValueError(
            "The policy must be module:callable, expert, random, mt50 or a run's folder, not"
            f" {policy!r}."
        )


def _about(env_id: str, options: dict[str, Any], policy: str) -> dict[str, Any]:
    return {"env_id": without_module(env_id), "env_options": options, "policy": policy}
