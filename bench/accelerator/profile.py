"""Where XLA's own program of the tuned engine spends a step, by stage, on JAX's default device.

The engine alone is timed, on states recorded from the native backend. The shares come from
XLA's profiler, which cannot see into a fused kernel, so run nothing else meanwhile.
"""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import jax
import numpy as np
import typer

import jaxenvs
from bench.accelerator.kernel_stages import launches, stage_times
from bench.timing import timed
from jaxenvs.core.checks import check_choice
from jaxenvs.physics import make_stepper

# The names of the engine's `jax.named_scope`s.
STAGES = ("smooth", "broad_phase", "narrow_phase", "contact_rows", "solver", "integration")
STEPS, EVERY = 120, 12
WITHOUT_CUDA_GRAPHS = {"xla_gpu_enable_command_buffer": ""}


def record(env: Any, params: Any, worlds: int, actions: str) -> list[Any]:
    """What the environment passes to its stepper, at a few times in an episode."""
    seen, native = [], env._stepper

    def spy(*operands: Any) -> Any:
        seen.append(operands)
        return native(*operands)

    def act(carry: Any, key: jax.Array) -> Any:
        obs, state = carry
        action = env.action_space(params).sample(key)
        if actions == "expert":
            action = (env.expert(obs) + 0.2 * action).clip(-1, 1)
        return env.step_env(key, state, action, params)[:2], seen[-1]

    def episode(key: jax.Array) -> Any:
        return jax.lax.scan(act, env.reset(key, params), jax.random.split(key, STEPS))[1]

    env._stepper = spy
    keys = jax.random.split(jax.random.key(0), worlds)
    recorded = jax.jit(jax.vmap(episode, out_axes=1))(keys)
    return [jax.tree.map(lambda x, t=t: x[t], recorded) for t in range(EVERY - 1, STEPS, EVERY)]


def run_all(program: Any, samples: list[Any]) -> None:
    jax.block_until_ready([program(*operands) for operands in samples])


def measure(name: str, stepper: Any, samples: list[Any]) -> tuple[Any, float]:
    """Compile a stepper and print its cost; return the program and its seconds a step."""
    program, _, compiling = timed(lambda: jax.jit(jax.vmap(stepper)).lower(*samples[0]).compile())
    _, *laps = (timed(run_all, program, samples)[1:] for _ in range(4))  # after a warm-up
    wall, cpu = np.median(laps, 0) / (len(samples) * len(samples[0][0]))
    print(
        f"{name}: {1e6 * wall:.3f} us a step ({1e6 * cpu:.3f} us of CPU time),"
        f" compiled in {compiling:.0f} s of CPU time"
    )
    return program, wall


def profile(program: Any, samples: list[Any]) -> Counter[str]:
    """Nanoseconds in each stage's kernels, over all the samples."""
    jax.block_until_ready(program(*samples[0]))
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            run_all(program, samples)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    return stage_times(program.as_text(), launches(trace), STAGES)


def main(
    env_id: str = typer.Argument("MetaWorld/pick-place-v3"),
    worlds: int = 256,
    actions: str = typer.Option("expert", help="expert or random"),
    plain: bool = typer.Option(False, help="Also time tuned=False on the same states."),
) -> None:
    check_choice("kind of actions", actions, ("expert", "random"))
    env, params = jaxenvs.make(env_id, backend="native")
    samples = record(env, params, worlds, actions)
    stepper = make_stepper(env.scenes, "mjx", fused=False)
    program, seconds = measure("tuned", stepper, samples)
    if jax.default_backend() == "gpu":
        # Equal fusions share a kernel, and only outside a graph does the trace tell them apart.
        program = jax.jit(jax.vmap(stepper)).lower(*samples[0]).compile(WITHOUT_CUDA_GRAPHS)
    traced = samples[::3]
    times = profile(program, traced)
    print(f"in kernels: {times.total() / 1e3 / len(traced) / worlds:.3f} us a step")
    for stage, spent in times.most_common():
        print(f"  {stage:13}{spent / times.total():4.0%}")
    if idle := [stage for stage in STAGES if stage not in times]:
        print(f"  no kernel of their own: {', '.join(idle)}")
    if plain:
        _, baseline = measure("plain", make_stepper(env.scenes, "mjx", tuned=False), samples)
        print(f"tuned is {baseline / seconds:.1f} times as fast")
