"""Padding arrays to the largest of several scenes, so that one batch can hold all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.batching import grouped_switch
from jaxenvs.physics.interface import Inputs, PhysicsState, Report, Scene, Stepper

SceneStep = Callable[[PhysicsState, Inputs], tuple[PhysicsState, Report]]


def pad_to(array: Any, size: int) -> jax.Array:
    """`array` with zeros appended along its first axis."""
    return jnp.pad(array, [(0, size - len(array))] + [(0, 0)] * (jnp.ndim(array) - 1))


def touch_count(scenes: Sequence[Scene]) -> int:
    return max(len(scene.touch_pairs) for scene in scenes)


def sensors_by_touch(scene: Scene) -> np.ndarray:
    """A mask of the entries of `sensordata` that hold each touch's normal forces."""
    owners = [touch for touch, pairs in enumerate(scene.touch_pairs) for _ in pairs]
    mask = np.zeros((len(scene.touch_pairs), scene.model.nsensordata), bool)
    mask[owners, scene.model.sensor_adr[: len(owners)]] = True
    return mask


def force_count(scenes: Sequence[Scene]) -> int:
    """The length of `PhysicsState.forces`."""
    return 3 * max(len(scene.felt) for scene in scenes)


def sensed_forces(scene: Scene, sensordata: Any) -> Any:
    """`PhysicsState.forces`, for NumPy or JAX, with any leading axes. None if there are none."""
    owners = [force for force, geoms in enumerate(scene.felt) for _ in geoms]
    if not owners:
        return None
    # A sensor gives the force that its geom applies.
    signs = -np.kron(np.eye(len(scene.felt), dtype=np.float32)[:, owners], np.eye(3, dtype="f"))
    return (signs * sensordata[..., None, -3 * len(owners) :]).sum(-1)


def switch_scenes(scenes: Sequence[Scene], build: Callable[[Scene], SceneStep]) -> Stepper:
    """A stepper made of one function for each scene, which sees arrays of its own sizes."""

    def padded(scene: Scene) -> SceneStep:
        step, model = build(scene), scene.model

        def step_padded(state: PhysicsState, inputs: Inputs) -> tuple[PhysicsState, Report]:
            own_state = PhysicsState(
                state.qpos[: model.nq], state.qvel[: model.nv], state.qacc_warmstart[: model.nv]
            )
            own_inputs = replace(
                inputs,
                ctrl=inputs.ctrl[: model.nu],
                mocap_pos=inputs.mocap_pos[: model.nmocap],
                mocap_quat=inputs.mocap_quat[: model.nmocap],
            )
            stepped, report = step(own_state, own_inputs)
            stepped = jax.tree.map(
                lambda new, old: pad_to(new, len(old)).astype(old.dtype), stepped, state
            )
            return stepped, replace(report, touch=pad_to(report.touch, touch_count(scenes)))

        return step_padded

    branches = [padded(scene) for scene in scenes]
    return lambda scene_index, state, inputs: grouped_switch(scene_index, branches, state, inputs)
