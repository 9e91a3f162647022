"""Plain `mjx.step`, on MJX's JAX implementation: the baseline and the fallback."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from mujoco import mjx

from jaxenvs.physics._padding import SceneStep, sensors_by_touch, switch_scenes
from jaxenvs.physics._scaling import scaled_fields
from jaxenvs.physics._types import Inputs, PhysicsState, Report, Scene, Stepper


def make_stepper(scenes: Sequence[Scene]) -> Stepper:
    return switch_scenes(scenes, _scene_step)


def advance(
    scene: Scene, model: Any, blank: Any, state: PhysicsState, inputs: Inputs
) -> tuple[PhysicsState, jax.Array, Any]:
    """Run a scene's substeps; return the state, the touches and each substep's `_impl` data."""
    model = model.replace(**scaled_fields(scene, inputs.mass_scale, inputs.friction_scale))
    held = blank.replace(ctrl=inputs.ctrl, mocap_pos=inputs.mocap_pos, mocap_quat=inputs.mocap_quat)

    def substep(state: PhysicsState, _: None) -> tuple[PhysicsState, Any]:
        data = mjx.step(
            model,
            held.replace(qpos=state.qpos, qvel=state.qvel, qacc_warmstart=state.qacc_warmstart),
        )
        stepped = PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)
        stepped = jax.tree.map(lambda new, old: new.astype(old.dtype), stepped, state)
        return stepped, (data.sensordata, data._impl)

    # TF32, the default on recent GPUs, is too coarse for contact.
    with jax.default_matmul_precision("highest"):
        state, (sensed, internals) = jax.lax.scan(substep, state, length=scene.substeps)
    return state, (sensors_by_touch(scene) & (sensed[-1] > 0)).any(1), internals


def _scene_step(scene: Scene) -> SceneStep:
    with jax.ensure_compile_time_eval():
        model = mjx.put_model(scene.model, impl="jax")
        blank = mjx.make_data(scene.model, impl="jax")

    def step(state: PhysicsState, inputs: Inputs) -> tuple[PhysicsState, Report]:
        state, touch, internals = advance(scene, model, blank, state, inputs)
        # MJX keeps the deepest contacts of each dimension, so a full set may have lost some.
        contact, overflow = internals.contact, jnp.zeros((), bool)
        for dim in set(contact.dim.tolist()):
            if (slots := contact.dim == dim).sum() == scene.max_contacts:
                overflow |= (contact.dist[:, slots] < 0).all(1).any()
        return state, Report(touch=touch, overflow=overflow)

    return step
