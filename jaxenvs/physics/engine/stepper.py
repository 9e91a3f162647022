"""The engine's entry: picks how to run a batch once the platform is known."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxenvs.core.batching import per_world
from jaxenvs.core.xla import CPU_BLOCK, by_platform, for_cpu, for_this_cpu
from jaxenvs.physics.engine.algebra import Array
from jaxenvs.physics.engine.buckets import blank_report, step_in_blocks
from jaxenvs.physics.engine.support import check_supported
from jaxenvs.physics.engine.threads import step_on_threads
from jaxenvs.physics.interface import Inputs, PhysicsState, Report, Scene, Stepper


def make_stepper(scenes: Sequence[Scene], threads: int) -> Stepper:
    """A stepper for the scenes. Raises a `ValueError` for a scene that it cannot step."""
    scenes = tuple(scenes)
    for scene in scenes:
        check_supported(scene)

    def tuned_step(
        scene_index: Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        if for_this_cpu():
            return step_on_threads(scenes, threads, scene_index, state, inputs)
        return step_in_blocks(scenes, CPU_BLOCK if for_cpu() else None, scene_index, state, inputs)

    def step_worlds(
        scene_index: Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        scene_index = scene_index.astype(jnp.int32).clip(0, len(scenes) - 1)
        state, inputs = jax.tree.map(lambda x: x.astype(jnp.float32), (state, inputs))
        like = state, blank_report(scenes, len(scene_index))
        return by_platform(tuned_step, like, scene_index, state, inputs)

    return per_world(step_worlds)
