"""What a program would ask of an H100, counted in the output of XLA's GPU compiler, with no GPU.

It needs `jax[cuda13]` 0.11.2 or later. Its figures are counts, not speeds: they leave out caches
and arithmetic.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

# The first loads the CUDA compiler without a driver.
os.environ.update(JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1", JAX_PLATFORMS="cpu")

import jax
import typer
from jax.experimental import topologies

import jaxenvs
from bench.accelerator.kernel_counts import Work, list_work
from bench.accelerator.profile import STAGES
from bench.tables import Row
from jaxenvs.core.checks import check_choice
from jaxenvs.physics.engine.step import BROAD_PHASE_INTERVAL
from jaxenvs.train.algorithm import Schedule
from jaxenvs.train.checkpoint import Run, spaces_of
from jaxenvs.train.config import configure
from jaxenvs.train.ppo import PPO

WORLDS, PICTURE_SIDE, TRIPS = 4096, 84, 5
SUMMARISED = {
    "A step of pick-place": ("step", "MetaWorld/pick-place-v3"),
    "A step of MT50": ("step", "MetaWorld/MT50"),
    "A step of FetchPickAndPlace-v2": ("step", "FetchPickAndPlace-v2"),
    "A frame of pick-place, 84 x 84": ("pixels", "MetaWorld/pick-place-v3"),
    "A PPO update on reach, with its 64 steps": ("ppo", "MetaWorld/reach-v3"),
}
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_978_434_048,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_core": 228 * 2**10,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "threads_per_core_limit": 2048,
    "threads_per_block_limit": 1024,
    "threads_per_warp": 32,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}


def compile_for_h100(function: Any, *operands: Any) -> str:
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'gpu_device_info {{ {fields} }} platform_name: "CUDA" dnn_version_info {{ major: 9 }}'
    machine = topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1")
    sharding = jax.sharding.SingleDeviceSharding(machine.devices[0])
    placed = jax.tree.map(lambda x: x.update(sharding=sharding), operands)
    return jax.jit(function).lower(*placed).compile().as_text()


def program_of(kind: str, env_id: str, worlds: int) -> tuple[Any, ...]:
    """A function, and the shapes of its operands."""
    env, params = jaxenvs.make(env_id, backend="mjx")
    key = jax.eval_shape(jax.random.key, 0)
    if kind == "ppo":
        config = configure(env_id, {"num_envs": worlds})
        run = Run(env_id=env_id, env_options={}, config=config, **spaces_of(env, params))
        ppo = PPO(env, params, config, run.network, mesh=None)
        learner, start = (jax.eval_shape(f, key) for f in (ppo.initial_learner, ppo.initial_worlds))
        schedule = Schedule(config.learning_rate, progress=0.0)
        return lambda *operands: ppo.update(*operands, schedule), learner, start, key
    keys = jax.eval_shape(lambda key: jax.random.split(key, worlds), key)
    _, states = jax.eval_shape(jax.vmap(lambda key: env.reset(key, params)), keys)
    if kind == "pixels":
        size = {"width": PICTURE_SIDE, "height": PICTURE_SIDE}
        return jax.vmap(lambda state: env.render(state, params, **size)), states
    actions = jax.eval_shape(jax.vmap(env.action_space(params).sample), keys)
    return jax.vmap(lambda *operands: env.step(*operands, params)), keys, states, actions


def stage_of(scope: str) -> str:
    return next((name for name in STAGES if f"/{name}/" in f"{scope}/"), "other")


def totals(work: list[Work], worlds: int) -> Row:
    waits = sum(each.times for each in work if each.is_wait)
    return {
        "kB a world": sum(each.times * each.size for each in work) / worlds / 1e3,
        "Launches": round(sum(each.times for each in work) - waits),
        "Waits": round(waits),
    }


def work_of(hlo: str, trips: float = TRIPS, resets: float = 0) -> list[Work]:
    def taken(scope: str) -> float:
        return 1 / BROAD_PHASE_INTERVAL if stage_of(scope) == "broad_phase" else resets

    return list_work(hlo, lambda _: trips, taken)


def main(
    env_id: str,
    program: str = typer.Option("step", help="step, pixels or ppo"),
    worlds: int = WORLDS,
    trips: float = typer.Option(TRIPS, help="Of each loop whose length depends on data."),
    kernels: bool = typer.Option(False, help="List every kernel."),
) -> Iterator[Row]:
    """One program's bytes, launches and waits, by stage."""
    check_choice("program", program, ("step", "pixels", "ppo"))
    hlo = compile_for_h100(*program_of(program, env_id, worlds))
    work, stages = work_of(hlo, trips), defaultdict(list)
    for each in work:
        stages[stage_of(each.scope)].append(each)
        if kernels and not each.is_wait:
            print(f"{stage_of(each.scope)} {each.times:g} x {each.size // worlds} B {each.text}")
    sums = {"all": work, "all, if an episode ends": work_of(hlo, trips, resets=1)}
    for name, own in (stages | sums).items():
        yield {"Stage": name, **totals(own, worlds)}


def summary() -> Iterator[Row]:
    """The totals of the programs that the performance page lists."""
    for name, (program, env_id) in SUMMARISED.items():
        hlo = compile_for_h100(*program_of(program, env_id, WORLDS))
        yield {"": name, **totals(work_of(hlo), WORLDS)}
