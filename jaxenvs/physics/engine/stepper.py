"""The engine's entry: picks how to run a batch once the platform is known."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.core.transforms.batching import per_world
from jaxenvs.core.transforms.derivatives import Vector, floats, with_derivative, with_floats
from jaxenvs.core.transforms.xla import by_platform
from jaxenvs.kernel import Options
from jaxenvs.physics.engine.algebra import Array
from jaxenvs.physics.engine.buckets import Job, blank_report, run_in_buckets
from jaxenvs.physics.engine.derivative.substeps import pull_step, push_step
from jaxenvs.physics.engine.kernels import run_in_kernels
from jaxenvs.physics.engine.step import step
from jaxenvs.physics.engine.support import check_supported, suits_kernel
from jaxenvs.physics.interface import Inputs, PhysicsState, Report, Scene, Stepper


def make_stepper(scenes: Sequence[Scene], options: Options) -> Stepper:
    """A stepper for the scenes. Raises a `ValueError` for a scene that it cannot step."""
    scenes = tuple(scenes)
    for scene in scenes:
        check_supported(scene)
    if options.fused is None and not all(map(suits_kernel, scenes)):
        options = options._replace(fused=False)

    def for_one_world(job: Job, blank: Callable[..., Any]) -> Callable[..., Any]:
        def tuned_step(scene_index: Array, *arrays: Any) -> Any:
            if options.apply_here():
                like = blank(*arrays)
                return run_in_kernels(scenes, options.threads, job, like, scene_index, *arrays)
            return run_in_buckets(scenes, job, blank(*arrays), scene_index, *arrays)

        def step_worlds(scene_index: Array, *arrays: Any) -> Any:
            scene_index = scene_index.astype(jnp.int32).clip(0, len(scenes) - 1)
            return by_platform(tuned_step, blank(*arrays), scene_index, *arrays)

        return per_world(step_worlds)

    stepped = for_one_world(step, lambda state, _: (state, blank_report(scenes, len(state.qpos))))
    pushed = for_one_world(push_step, lambda state, *_: state)
    pulled = for_one_world(pull_step, lambda state, inputs, _: (state, inputs))

    def forward(args: Any, tangents: Vector) -> Vector:
        return floats(pushed(*args, *with_floats(args[1:], tangents)))

    def backward(args: Any, cotangents: Vector) -> Vector:
        return floats(pulled(*args, PhysicsState(*cotangents)))

    differentiable = with_derivative(stepped, forward, backward)

    def stepper(
        scene_index: Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        arrays = jax.tree.map(lambda x: jnp.asarray(x).astype(jnp.float32), (state, inputs))
        return differentiable(jnp.asarray(scene_index).astype(jnp.int32), *arrays)

    return stepper
