"""What the AI2-THOR bridge costs, beside the bare `ai2thor` client."""

import os
import shlex
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import jax
from ai2thor.controller import Controller

import envs_thor_bridge
from bench.tables import Row
from bench.timing import in_turns, timed
from tests.thor.launcher import StandIn

SIZE, OBJECTS = 300, 77  # The default frame, and as many objects as FloorPlan1 has.
Run = Callable[[], object]  # Steps all the worlds `steps` times.


def bridge_run(stack: ExitStack, stand_in: StandIn, worlds: int, steps: int) -> Run:
    config = stand_in.config({"frame_width": SIZE, "frame_height": SIZE}, max_episode_steps=10**9)
    env, params = envs_thor_bridge.make(config_override=config, num_envs=worlds)
    stack.enter_context(env)
    turn = env.action_names.index("RotateLeft")

    @jax.jit
    @jax.vmap
    def scan(key: jax.Array, carry: Any) -> Any:
        def advance(carry: Any, key: jax.Array) -> Any:
            obs, state, reward, *_ = env.step(key, carry[1], turn, params)
            return (obs, state), reward

        return jax.lax.scan(advance, carry, jax.random.split(key, steps))[0]

    keys = jax.random.split(jax.random.key(0), worlds)
    carry = jax.vmap(env.reset)(keys)

    def run() -> None:
        nonlocal carry
        carry = jax.block_until_ready(scan(keys, carry))

    return run


def client_run(stack: ExitStack, stand_in: StandIn, worlds: int, steps: int) -> Run:
    """Bare controllers in lockstep, with no task, no observation and no JAX."""
    path = shlex.quote(str(stand_in.executable))
    controllers = [
        stack.enter_context(Controller(local_executable_path=path, x_display=":0"))
        for _ in range(worlds)
    ]
    each = map if worlds == 1 else stack.enter_context(ThreadPoolExecutor(worlds)).map

    def run() -> None:
        for _ in range(steps):
            list(each(lambda controller: controller.step("RotateLeft", degrees=45), controllers))

    return run


def compare(worlds: int, unity_ms: float, steps: int, repeats: int) -> tuple[float, float]:
    """Median milliseconds a step of the whole batch, for the client and for the bridge."""
    with ExitStack() as stack:
        os.environ["HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        stand_in = StandIn(os.environ["HOME"])
        stand_in.set(seconds_per_step=unity_ms / 1000, objects=OBJECTS)
        runs = {build: build(stack, stand_in, worlds, steps) for build in (client_run, bridge_run)}
        turns = in_turns({build: partial(timed, run) for build, run in runs.items()}, 1 + repeats)
    # The first turn compiles.
    client, bridge = (statistics.median(x[1] for x in found[1:]) for found in turns.values())
    return 1000 * client / steps, 1000 * bridge / steps


def main(steps: int = 200, repeats: int = 7) -> Iterator[Row]:
    """Both drive the test suite's stand-in for Unity, so this says nothing of Unity's own speed."""
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # The client would look for that GPU in Vulkan.
    for worlds, unity_ms, length in [(1, 0, steps), (8, 0, steps // 4), (8, 50, steps // 10)]:
        client, bridge = compare(worlds, unity_ms, max(length, 1), repeats)
        yield {
            "Stand-ins": worlds,
            "Each takes": f"{unity_ms} ms",
            "Bare client": f"{client:.2f} ms",
            "Bridge": f"{bridge:.2f} ms",
            "Ratio": f"{bridge / client:.2f}",
            "Added": f"{bridge - client:.2f} ms",
            "Added per world": f"{(bridge - client) / worlds:.2f} ms",
        }
