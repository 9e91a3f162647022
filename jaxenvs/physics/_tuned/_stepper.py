"""Groups scenes into buckets that share a program, and feeds each bucket its worlds."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs._batching import per_world
from jaxenvs.physics._tuned._blocks import ACCELERATOR, CPU, Blocking
from jaxenvs.physics._tuned._math import Array
from jaxenvs.physics._tuned._model import Model
from jaxenvs.physics._tuned._platforms import by_platform
from jaxenvs.physics._tuned._reader import make_model
from jaxenvs.physics._tuned._step import step
from jaxenvs.physics._tuned._support import check_supported
from jaxenvs.physics._types import Inputs, PhysicsState, Report, Scene, Stepper

# The largest scene in a bucket has at most this many times the dofs of the smallest. Padding
# costs a CPU its arithmetic, while a second bucket costs an accelerator a second run of kernels.
_CPU_SPREAD, _ACCELERATOR_SPREAD = 17 / 16, 2.0
_OPERANDS = jax.tree.structure((0, PhysicsState(0, 0, 0), Inputs(0, 0, 0, 0, 0)))  # type: ignore[arg-type]


def make_stepper(scenes: Sequence[Scene]) -> Stepper:
    """A stepper for the scenes. Raises a `ValueError` for a scene that it cannot step."""
    for scene in scenes:
        check_supported(scene)
    cpu = _Program(scenes, CPU, _CPU_SPREAD)
    default = _Program(scenes, ACCELERATOR, _ACCELERATOR_SPREAD)

    def step_worlds(
        scene_index: Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        scene_index = scene_index.astype(jnp.int32).clip(0, len(scenes) - 1)
        state, inputs = jax.tree.map(lambda x: x.astype(jnp.float32), (state, inputs))
        blank, structure = jax.tree.flatten((state, cpu.blank_report(len(scene_index))))
        shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in blank)
        operands = jax.tree.leaves((scene_index, state, inputs))
        return jax.tree.unflatten(
            structure, by_platform(*operands, cpu=cpu, default=default, shapes=shapes)
        )

    return per_world(step_worlds)


def make_buckets(scenes: Sequence[Scene], spread: float) -> list[list[int]]:
    """The indices of the scenes, in groups with equal substeps and similar numbers of dofs."""
    sizes = [(scene.substeps, scene.model.nv) for scene in scenes]
    buckets: list[list[int]] = []
    for index in sorted(range(len(scenes)), key=sizes.__getitem__):
        substeps, dofs = sizes[buckets[-1][0]] if buckets else (None, 0)
        if sizes[index][0] != substeps or sizes[index][1] > spread * dofs:
            buckets.append([])
        buckets[-1].append(index)
    return buckets


class _Program:
    """Steps worlds along the first axis on one kind of hardware."""

    def __init__(self, scenes: Sequence[Scene], blocking: Blocking, spread: float) -> None:
        self.scenes, self.blocking = tuple(scenes), blocking
        self.buckets = make_buckets(scenes, spread)

    def __repr__(self) -> str:
        return f"tuned_step({len(self.scenes)} scenes)"

    @functools.cached_property
    def models(self) -> list[Model]:
        return [make_model([self.scenes[index] for index in bucket]) for bucket in self.buckets]

    def blank_report(self, worlds: int) -> Report:
        touches = max(len(scene.touch_pairs) for scene in self.scenes)
        return Report(jnp.zeros((worlds, touches), bool), jnp.zeros(worlds, bool))

    def __call__(self, *leaves: Array) -> list[Array]:
        scene_index, state, inputs = jax.tree.unflatten(_OPERANDS, leaves)
        worlds = len(scene_index)
        rank = jnp.asarray(np.argsort(np.concatenate(self.buckets)), jnp.int32)[scene_index]
        width = min(self.blocking.worlds or -(-worlds // len(self.buckets)), worlds)
        if width == worlds and len(self.buckets) == 1:
            return jax.tree.leaves(self._step(self.models[0], rank, state, inputs))

        # Worlds of one scene run together, as they tend to need the same amount of work.
        order = jnp.argsort(rank) if len(self.scenes) > 1 else jnp.arange(worlds)
        edges = np.cumsum([0, *map(len, self.buckets)], dtype=np.int32)
        bounds = (rank < edges[:, None]).sum(1, dtype=jnp.int32)

        def run_block(bucket: int, block: Array, results: Any) -> Any:
            # The last block is filled with copies of the bucket's last world.
            slots = bounds[bucket] + block * width + jnp.arange(width)
            members = order[jnp.minimum(slots, bounds[bucket + 1] - 1)]
            operands = jax.tree.map(lambda x: x[members], (rank - edges[bucket], state, inputs))
            stepped = self._step(self.models[bucket], *operands)
            return jax.tree.map(lambda x, y: x.at[members].set(y), results, stepped)

        results = state, self.blank_report(worlds)
        for bucket in range(len(self.buckets)):
            blocks = (bounds[bucket + 1] - bounds[bucket] + width - 1) // width
            results = lax.fori_loop(0, blocks, functools.partial(run_block, bucket), results)
        return jax.tree.leaves(results)

    def _step(
        self, model: Model, place: Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]:
        """Step one bucket's worlds, whose arrays are padded for all the buckets."""
        layout = model.layout
        own = (
            PhysicsState(
                state.qpos[:, : layout.qpos],
                state.qvel[:, : layout.dofs],
                state.qacc_warmstart[:, : layout.dofs],
            ),
            Inputs(
                inputs.ctrl[:, : layout.actuators],
                inputs.mocap_pos[:, : layout.mocaps],
                inputs.mocap_quat[:, : layout.mocaps],
                inputs.mass_scale,
                inputs.friction_scale,
            ),
        )
        stepped = step(model, self.blocking, place, *jax.tree.map(jnp.transpose, own))

        def widen(new: Array, old: Array) -> Array:
            return jnp.pad(new.T, [(0, a - b) for a, b in zip(old.shape, new.T.shape, strict=True)])

        return jax.tree.map(widen, stepped, (state, self.blank_report(len(place))))
