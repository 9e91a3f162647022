"""Groups scenes into buckets that share a program, and lays a batch out for the hardware."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs._batching import grouped_switch, per_world
from jaxenvs.physics._tuned._math import Array
from jaxenvs.physics._tuned._model import Model, make_model
from jaxenvs.physics._tuned._step import step
from jaxenvs.physics._tuned._support import check_supported
from jaxenvs.physics._types import Inputs, PhysicsState, Report, Scene, Stepper

CPU_LANES = 32
# The largest scene in a bucket has at most this many times the dofs of the smallest.
_BUCKET_SPREAD = 1.25


def make_stepper(scenes: Sequence[Scene]) -> Stepper:
    """A stepper for the scenes. Raises a `ValueError` for a scene that it cannot step."""
    for scene in scenes:
        check_supported(scene)
    buckets = make_buckets(scenes)
    bucket_of, place_of = np.zeros((2, len(scenes)), np.int32)
    for number, members in enumerate(buckets):
        bucket_of[members], place_of[members] = number, np.arange(len(members))
    touches = max(len(scene.touch_pairs) for scene in scenes)
    branches = [
        per_world(
            functools.partial(_step_bucket, make_model([scenes[i] for i in members]), touches)
        )
        for members in buckets
    ]

    def stepper(
        scene_index: Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        bucket, place = jnp.asarray(bucket_of)[scene_index], jnp.asarray(place_of)[scene_index]
        return grouped_switch(bucket, branches, place, state, inputs)

    return stepper


def make_buckets(scenes: Sequence[Scene]) -> list[list[int]]:
    """The indices of the scenes, in groups of similar size."""
    buckets: list[list[int]] = []
    for index in sorted(range(len(scenes)), key=lambda i: (scenes[i].substeps, scenes[i].model.nv)):
        scene, smallest = scenes[index], scenes[buckets[-1][0]] if buckets else None
        if (
            smallest is None
            or scene.substeps != smallest.substeps
            or scene.model.nv > _BUCKET_SPREAD * smallest.model.nv
        ):
            buckets.append([])
        buckets[-1].append(index)
    return buckets


def _step_bucket(
    model: Model, touches: int, place: Array, state: PhysicsState, inputs: Inputs
) -> tuple[PhysicsState, Report]:
    """Step worlds along the first axis, whose arrays are padded for all the buckets."""
    layout = model.layout
    own_state = PhysicsState(
        state.qpos[:, : layout.qpos],
        state.qvel[:, : layout.dofs],
        state.qacc_warmstart[:, : layout.dofs],
    )
    own_inputs = Inputs(
        inputs.ctrl[:, : layout.actuators],
        inputs.mocap_pos[:, : layout.mocaps],
        inputs.mocap_quat[:, : layout.mocaps],
        inputs.mass_scale,
        inputs.friction_scale,
    )
    operands = place, *jax.tree.map(lambda x: x.astype(jnp.float32), (own_state, own_inputs))

    def step_lanes(*operands: Any) -> tuple[PhysicsState, Report]:
        return jax.tree.map(jnp.transpose, step(model, *jax.tree.map(jnp.transpose, operands)))

    stepped, report = (
        _in_blocks(step_lanes, *operands)
        if jax.default_backend() == "cpu"
        else step_lanes(*operands)
    )

    def widen(array: Array, width: int) -> Array:
        return jnp.pad(array, [(0, 0), (0, width - array.shape[1])])

    stepped = jax.tree.map(lambda new, old: widen(new, old.shape[1]), stepped, state)
    return stepped, Report(widen(report.touch, touches), report.overflow)


def _in_blocks(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function to a few worlds at a time, so that its arrays stay in the cache."""
    worlds = len(operands[0])
    if worlds == 1:
        return function(*operands)

    def split(array: Array) -> Array:
        padding = [(0, -worlds % CPU_LANES)] + [(0, 0)] * (array.ndim - 1)
        array = jnp.pad(array, padding, mode="edge") if array.size else jnp.pad(array, padding)
        return array.reshape(len(array) // CPU_LANES, CPU_LANES, *array.shape[1:])

    results = lax.map(lambda block: function(*block), jax.tree.map(split, operands))
    return jax.tree.map(lambda x: x.reshape(len(x) * CPU_LANES, *x.shape[2:])[:worlds], results)
