"""MuJoCo's C engine, stepped for a whole batch in one host callback."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxenvs.core.checks import check_host_callbacks
from jaxenvs.core.transforms.batching import per_world
from jaxenvs.core.transforms.xla import call_host
from jaxenvs.physics.backends.native_engine import Engine
from jaxenvs.physics.host_threads import pack
from jaxenvs.physics.interface import STATE_FIELDS, Inputs, PhysicsState, Report, Scene, Stepper


def make_stepper(scenes: Sequence[Scene], threads: int) -> Stepper:
    check_host_callbacks('The backend "native"')
    engine = Engine(scenes, threads)

    def step_worlds(
        scene_index: jax.Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        like = jax.ShapeDtypeStruct((len(scene_index), engine.output_width), jnp.float32)
        rows = pack((scene_index, state.replace(forces=None), inputs))
        out = call_host(engine.step, like, rows)
        stepped = PhysicsState(*(out[:, engine.outputs[name]] for name in STATE_FIELDS))
        if state.forces is not None:
            stepped = stepped.replace(forces=out[:, engine.outputs["forces"]])
        return stepped, Report(touch=out[:, engine.outputs["touch"]] > 0, overflow=out[:, -1] > 0)

    return per_world(step_worlds)
