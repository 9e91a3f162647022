"""`jaxenvs bench`."""

import importlib.util
import json
from typing import Annotated, Any

import typer

from jaxenvs.cli.options import Options, parse_pairs

_LAPS = 5
_MOST_SECONDS = 3600
_COPIES = 3  # of each world: before a lap, during it, and after it


def bench(
    env_id: Annotated[str, typer.Argument(metavar="ID", help="An id from `jaxenvs list`.")],
    backends: Annotated[
        list[str] | None, typer.Option("--backend", help="Repeatable. Default: all that suit.")
    ] = None,
    num_envs: Annotated[
        list[int] | None, typer.Option(min=1, help="A batch size. Repeatable. Default: a sweep.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="Time to spend on each row.")] = 3.0,
    options: Options = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")] = False,
) -> None:
    """Measure this machine's steps a second under random actions, by backend and batch size."""
    import jax

    from jaxenvs.core.foreign import as_env
    from jaxenvs.core.machine.limits import bytes_of, check_memory
    from jaxenvs.core.registry import make
    from jaxenvs.core.stopwatch import Stopwatch

    if not seconds <= _MOST_SECONDS:
        raise ValueError(f"--seconds can be at most {_MOST_SECONDS}, not {seconds}.")
    env_options = parse_pairs(options)
    device = jax.devices()[0]
    sizes = num_envs or [1, 64, 1024, *([] if device.platform == "cpu" else [16384])]
    if backends:
        envs = [make(env_id, **parse_pairs(options, backend=name)) for name in backends]
    else:
        envs = [make(env_id, **env_options)]
        if not env_options.keys() & {"backend", "fused"} and as_env(envs[0][0]).backend:
            others = [name for name in _backends(device.platform) if name != envs[0][0].backend]
            envs += [make(env_id, **env_options, backend=name) for name in others]
    world = jax.eval_shape(envs[0][0].reset, jax.random.key(0), envs[0][1])
    check_memory(f"--num-envs {max(sizes)}", max(sizes) * _COPIES * bytes_of(world))

    if not as_json:
        print(f"{env_id} on {device.device_kind}, median of {_LAPS} laps")
        print(f"{'backend':8}{'worlds':>8}{'steps/s':>14}{'compile s':>11}", flush=True)
    rows: list[dict[str, Any]] = []
    for env, params in envs:
        backend = as_env(env).backend or "jax"
        for size in sizes:
            watch = Stopwatch(env, params, size, seconds / _LAPS)
            rate, compiling = watch.median(_LAPS), watch.compile_seconds
            row = {"steps_per_second": rate, "compile_seconds": compiling}
            rows.append({"backend": backend, "num_envs": size, **row})
            if not as_json:
                print(f"{backend:8}{size:8,}{rate:14,.0f}{compiling:11.1f}", flush=True)
    if as_json:
        report = {"format_version": 1, "env_id": env_id, "device": device.device_kind}
        print(json.dumps({**report, "rows": rows}, indent=2))


def _backends(platform: str) -> list[str]:
    has_warp = platform == "gpu" and importlib.util.find_spec("warp") is not None
    return ["native", "mjx", *(["warp"] if has_warp else [])]
