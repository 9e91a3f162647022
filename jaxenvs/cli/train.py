"""`jaxenvs train`."""

import os
import re
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxenvs.cli.options import Backend, Imports, Options, import_modules, parse_pairs
from jaxenvs.core.checks import match_choice
from jaxenvs.core.evaluation import describe
from jaxenvs.core.registry import without_module

_LOW_SUCCESS_RATE = 0.1
_hosts_option = partial(typer.Option, rich_help_panel="Many hosts")


def train(
    env_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="An id from `jaxenvs list`, or THOR.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/ID.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    algorithm: Annotated[
        str | None,
        typer.Option(metavar="ppo|sac|clone", help="clone imitates the expert. Default: ppo."),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Environment steps, in all.")] = None,
    num_envs: Annotated[int | None, typer.Option(help="Worlds, over all devices.")] = None,
    seed: int | None = None,
    seeds: Annotated[
        int | None, typer.Option(help="Train so many seeds in one program, from --seed on.")
    ] = None,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Log the curve for TensorBoard too.")
    ] = False,
    backend: Backend = None,
    options: Options = None,
    config: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="THOR's YAML config.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the algorithm. Repeatable."),
    ] = None,
    distributed: Annotated[
        bool, _hosts_option("--distributed", help="Join the job found by JAX (Slurm, MPI, TPU).")
    ] = False,
    coordinator: Annotated[str | None, _hosts_option(help="HOST:PORT of process 0.")] = None,
    num_processes: Annotated[int | None, _hosts_option(help="Processes in the job.")] = None,
    process_id: Annotated[int | None, _hosts_option(help="This process's number.")] = None,
    imports: Imports = None,
) -> None:
    """Train a policy, and write a checkpoint, metrics.json and a learning curve."""
    config_path = str(config.resolve()) if config else None
    env_options = parse_pairs(options, backend=backend, config_path=config_path)
    changes = parse_pairs(settings, total_steps=steps, num_envs=num_envs, seed=seed)
    choices = parse_pairs(None, algorithm=algorithm, seeds=seeds, tensorboard=tensorboard or None)
    if env_id is None and not (resume and out):
        raise ValueError("Name an environment, or a run to continue with --resume --out DIR.")
    out = out.expanduser() if out else Path("runs", re.sub("[/:]", "-", str(env_id)))
    if distributed or (coordinator, num_processes, process_id) != (None, None, None):
        _join_job(coordinator, num_processes, process_id)

    import jax

    from jaxenvs import train as trainer
    from jaxenvs.storage.sources import named_modules
    from jaxenvs.train.checkpoint import CHECKPOINT, holds_progress
    from jaxenvs.train.config import CONFIGS, configure

    modules = [*(imports or ()), *named_modules(env_id or "", env_options)]
    import_modules(modules)
    if algorithm is not None:
        choices["algorithm"] = match_choice("algorithm", algorithm, CONFIGS)
    if not resume:
        configure(str(env_id), changes, choices.get("algorithm", "ppo"))
    flags = [word for module in modules for word in ("--import", module)]
    resume_command = shlex.join(["jaxenvs", "train", "--resume", "--out", str(out), *flags])
    if not resume and holds_progress(out):
        raise FileExistsError(f"{out} holds a run. Choose another --out, or `{resume_command}`.")
    try:
        if resume:
            _check_same_run(out, env_id, choices, changes)
            metrics = trainer.resume(
                out, total_steps=changes.get("total_steps"), env_options=env_options
            )
        else:
            metrics = trainer.train(str(env_id), out, env_options=env_options, **choices, **changes)
    except KeyboardInterrupt:
        if (out / CHECKPOINT).exists():
            print(f"Stopped. Continue with: {resume_command}", file=sys.stderr)
        raise
    if jax.process_index() == 0:
        print(f"{describe(metrics)}\nResults are in {out}")
        if metrics["success_rate"] is not None and metrics["success_rate"] < _LOW_SUCCESS_RATE:
            print(f"It has hardly learned the task. {_advice(metrics)}")


def _advice(metrics: dict[str, Any]) -> str:
    """What to try after a run that ends near 0%."""
    env_id, algorithm = without_module(metrics["env_id"]), metrics["algorithm"]
    more = f"more steps (--resume --steps {3 * metrics['steps']})"
    if metrics["env_options"].get("cameras") and algorithm != "clone":
        return f"Pictures take far longer than states: try --algorithm clone, or {more}."
    if env_id.startswith("Fetch") and algorithm == "ppo":
        return "Goal tasks need hindsight: try --algorithm sac."
    other = "sac" if algorithm == "ppo" else "ppo"
    return f"Try {more}, another --seed, or --algorithm {other}."


def _join_job(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    import jax
    import jax.extend.backend

    # Under Slurm or MPI, JAX gives each process one GPU, even if it has its host to itself.
    devices = None
    if (
        jax.default_backend() == "gpu"
        and _is_alone_on_host()
        and "JAX_LOCAL_DEVICE_IDS" not in os.environ
    ):
        devices = list(range(jax.local_device_count()))
    # JAX refuses to join a job once a backend has started, and importing gymnax starts one.
    jax.extend.backend.clear_backends()
    jax.distributed.initialize(coordinator, num_processes, process_id, devices)


def _is_alone_on_host() -> bool:
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ:
        return os.environ["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    return os.environ.get("SLURM_NTASKS", "1") == os.environ.get("SLURM_STEP_NUM_NODES", "1")


def _check_same_run(
    folder: Path, env_id: str | None, choices: dict[str, Any], settings: dict[str, Any]
) -> None:
    """On `--resume`, accept the arguments that the run began with, and refuse changed ones."""
    from jaxenvs.train.checkpoint import load
    from jaxenvs.train.config import configure
    from jaxenvs.train.run import check_same_options

    run, _ = load(folder)
    config = configure(run.env_id, {**dict(run.config), **settings}, run.algorithm)
    asked = {"id": without_module(env_id or run.env_id), **choices, **dict(config)}
    began = {
        "id": without_module(run.env_id),
        **dict(run.config),
        "total_steps": config.total_steps,
    }
    began |= run.model_dump(include={"algorithm", "seeds", "tensorboard"})
    check_same_options(folder, began, asked)
