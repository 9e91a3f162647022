"""`mjx.step` on MJX's Warp implementation, which is made for NVIDIA GPUs."""

import copy
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import import_extra
from jaxenvs.core.transforms.batching import per_world, select
from jaxenvs.physics.backends.scaling import scaled_fields, with_shapes_of
from jaxenvs.physics.interface import STATE_FIELDS, Inputs, PhysicsState, Report, Scene, Stepper
from jaxenvs.physics.padding import SceneStep, sensed_forces, sensors_by_touch, switch_scenes

_WELD_ROWS = 6


def make_stepper(scenes: Sequence[Scene]) -> Stepper:
    warp = import_extra("warp", "warp")
    if warp.config.log_level == warp.LOG_INFO:  # the default, which announces every kernel
        warp.config.log_level = warp.LOG_WARNING
    return switch_scenes(scenes, _scene_step)


def buffer_sizes(scene: Scene, worlds: int) -> dict[str, int]:
    """Room for the contacts of all worlds, which share it, and for each world's constraints."""
    model = scene.model
    rows_per_contact = int(model.pair_dim.max(initial=0))
    if model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL:
        rows_per_contact = max(2 * rows_per_contact - 2, 1)
    fixed_rows = (
        _WELD_ROWS * model.neq + model.jnt_limited.sum() + (model.dof_frictionloss > 0).sum()
    )
    return {
        # This also holds the pairs that pass the broad phase, of which one world may have `npair`.
        "naconmax": worlds * max(scene.max_contacts, scene.max_pairs) + model.npair,
        "njmax": int(fixed_rows) + rows_per_contact * scene.max_contacts,
    }


def _scene_step(scene: Scene) -> SceneStep:
    # Imported here, since importing MJX without Warp prints a complaint.
    from mujoco import mjx
    from mujoco.mjx.warp import mjwp_types

    flags = mjwp_types.OverflowType
    dropped = int(flags.ALL & ~(flags.ITERATIONS | flags.LS_ITERATIONS | flags.BADQACC))
    source = copy.copy(scene.model)
    # Boxes then meet by the direct method, as in the C engine, rather than by iteration.
    source.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_NATIVECCD
    with jax.ensure_compile_time_eval():
        model = mjx.put_model(source, impl="warp")
    # MJX 4.2 passes the last two masks as int32, which a contact sensor's bit overflows. They
    # matter only to energy sensors, delays and sleep.
    zeroed = (
        "opt._impl.warn_overflow",
        "_impl.sensor_plain_types",
        "_impl.sensor_maybe_plain_types",
    )
    model = model.tree_replace(dict.fromkeys(zeroed, 0))
    idle_state, idle_inputs = _idle_world(scene)

    def step_world(blank: Any, state: PhysicsState, inputs: Inputs) -> tuple[PhysicsState, Report]:
        state, inputs = _float32((state, inputs))
        sound = _is_sound(inputs) & (jnp.stack(inputs.every_factor()) > 0).all()
        inputs = select(sound, inputs, idle_inputs)
        scaled = model.replace(**with_shapes_of(model, scaled_fields(scene, inputs.every_factor())))

        def substep(carry: tuple[Any, jax.Array], _: None) -> tuple[tuple[Any, jax.Array], None]:
            data, sound = carry
            # In a world of NaNs every pair seems near, which would crowd out the others' contacts.
            sound &= _is_sound(_state_of(data))
            data = data.replace(**_fields_of(select(sound, _state_of(data), idle_state)))
            return (mjx.step(scaled, data), sound), None

        data = blank.replace(
            **_fields_of(state),
            ctrl=inputs.ctrl,
            mocap_pos=inputs.mocap_pos,
            mocap_quat=inputs.mocap_quat,
        )
        (data, sound), _ = jax.lax.scan(substep, (data, sound), length=scene.substeps)
        raised = data._impl.overflow
        sound &= raised & int(flags.BADQACC) == 0
        state = _state_of(data.replace(qpos=jnp.where(sound, data.qpos, jnp.nan)))
        state = state.replace(forces=sensed_forces(scene, data.sensordata))
        touch = (sensors_by_touch(scene) & (data.sensordata > 0)).any(1)
        return state, Report(touch=touch, overflow=sound & (raised & dropped != 0))

    def step_worlds(state: PhysicsState, inputs: Inputs) -> tuple[PhysicsState, Report]:
        with jax.ensure_compile_time_eval():
            blank = mjx.make_data(source, impl="warp", **buffer_sizes(scene, len(state.qpos)))
        blank = jax.tree.map(_without_constant, blank)
        return jax.vmap(lambda *world: step_world(blank, *world))(state, inputs)

    return per_world(step_worlds)


def _state_of(data: Any) -> PhysicsState:
    return PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)


def _fields_of(state: PhysicsState) -> dict[str, Any]:
    return {name: getattr(state, name) for name in STATE_FIELDS}


def _idle_world(scene: Scene) -> tuple[PhysicsState, Inputs]:
    """What is simulated in place of a world that has diverged."""
    data = mujoco.MjData(scene.model)
    one: Any = np.ones(())
    factors = np.ones(len(scene.scalings)) if scene.scalings else None
    inputs = Inputs(data.ctrl, data.mocap_pos, data.mocap_quat, one, one, factors)
    return _float32((_state_of(data), inputs))


def _float32(tree: Any) -> Any:
    return jax.tree.map(lambda x: x.astype(np.float32), tree)


def _is_sound(tree: Any) -> jax.Array:
    values = jnp.hstack([leaf.ravel() for leaf in jax.tree.leaves(tree)])
    return (jnp.abs(values) < mujoco.mjMAXVAL).all()


def _without_constant(array: Any) -> Any:
    """A uniform array as a fill, which keeps buffers the size of the batch out of the program."""
    values = np.asarray(array)
    uniform = values.size > 1 and (values == values.flat[0]).all()
    return jnp.full(values.shape, values.flat[0], values.dtype) if uniform else array
