"""MuJoCo's C engine, stepped for a whole batch in one host callback."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxenvs._batching import per_world
from jaxenvs._checks import check_host_callbacks
from jaxenvs.physics._native_engine import STATE_FIELDS, Engine
from jaxenvs.physics._types import Inputs, PhysicsState, Report, Scene, Stepper


def make_stepper(scenes: Sequence[Scene], threads: int | None) -> Stepper:
    check_host_callbacks('The backend "native"')
    engine = Engine(scenes, threads)

    def step_in_place(_: Any, out: Any, rows: Any) -> None:
        np.asarray(out)[:] = engine.step(rows)

    def step_worlds(scene_index: jax.Array, state: PhysicsState, inputs: Inputs) -> Any:
        # Each operand of a callback has a fixed cost, so everything crosses as one array.
        worlds = len(scene_index)
        leaves = jax.tree.leaves((scene_index, state, inputs))
        rows = jnp.concatenate([x.reshape(worlds, -1).astype(jnp.float32) for x in leaves], axis=1)
        shape = jax.ShapeDtypeStruct((worlds, engine.output_width), jnp.float32)
        if jax.default_backend() == "cpu":
            # `pure_callback` first wraps its operand as a JAX array, which costs more than a world.
            out = buffer_callback(step_in_place, shape)(rows)
        else:
            out = jax.pure_callback(engine.step, shape, rows)
        stepped = PhysicsState(*(out[:, engine.outputs[name]] for name in STATE_FIELDS))
        return stepped, Report(touch=out[:, engine.outputs["touch"]] > 0, overflow=out[:, -1] > 0)

    return per_world(step_worlds)
