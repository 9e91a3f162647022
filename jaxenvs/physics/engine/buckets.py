"""Steps worlds with XLA's own program, which a bucket of similar scenes shares."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.batching import Chunks
from jaxenvs.physics.engine.algebra import Array
from jaxenvs.physics.engine.model import Model
from jaxenvs.physics.engine.reader import make_model
from jaxenvs.physics.interface import Inputs, PhysicsState, Report, Scene
from jaxenvs.physics.padding import touch_count

# `step` or a derivative of it: from a model, scene indices and operands to results.
Job = Callable[..., Any]

# The largest scene in a bucket has at most this many times the dofs of the smallest. Padding
# costs arithmetic, while a second bucket costs a second run of launches.
_SPREAD = 2


@dataclass(frozen=True)
class Bucket:
    """Scenes with the same substeps and friction cone, and similar numbers of dofs."""

    scenes: tuple[Scene, ...]

    @functools.cached_property
    def model(self) -> Model:
        return make_model(self.scenes)

    def run(self, job: Job, place: Array, *operands: PhysicsState | Inputs) -> Any:
        """Do a job for worlds along the first axis, each in the scene at its `place` in the bucket.

        The arrays may be padded for larger scenes. The results are not.
        """
        own = [self._without_padding(operand) for operand in operands]
        return jax.tree.map(
            jnp.transpose, job(self.model, place, *jax.tree.map(jnp.transpose, own))
        )

    def _without_padding(self, arrays: PhysicsState | Inputs) -> PhysicsState | Inputs:
        layout = self.model.layout
        if isinstance(arrays, PhysicsState):
            return PhysicsState(
                arrays.qpos[:, : layout.qpos],
                arrays.qvel[:, : layout.dofs],
                arrays.qacc_warmstart[:, : layout.dofs],
                arrays.forces[:, : 3 * layout.forces] if layout.forces else None,
            )
        return arrays.replace(
            ctrl=arrays.ctrl[:, : layout.actuators],
            mocap_pos=arrays.mocap_pos[:, : layout.mocaps],
            mocap_quat=arrays.mocap_quat[:, : layout.mocaps],
        )


class Grouping(NamedTuple):
    """Scenes in buckets. A scene's rank is its position once the buckets are laid end to end."""

    buckets: list[Bucket]
    ranks: np.ndarray  # (scenes,)
    edges: np.ndarray  # (buckets + 1,): the rank at which each bucket starts


def group_scenes(scenes: Sequence[Scene]) -> Grouping:
    sizes = [((scene.substeps, scene.model.opt.cone), scene.model.nv) for scene in scenes]
    order = sorted(range(len(scenes)), key=sizes.__getitem__)
    groups: list[list[int]] = []
    for index in order:
        program, dofs = sizes[groups[-1][0]] if groups else (None, 0)
        if sizes[index][0] != program or sizes[index][1] > _SPREAD * dofs:
            groups.append([])
        groups[-1].append(index)
    return Grouping(
        [Bucket(tuple(scenes[index] for index in group)) for group in groups],
        np.argsort(order).astype(np.int32),
        np.cumsum([0, *map(len, groups)], dtype=np.int32),
    )


def blank_report(scenes: Sequence[Scene], worlds: int) -> Report:
    return Report(jnp.zeros((worlds, touch_count(scenes)), bool), jnp.zeros(worlds, bool))


def padded_like(arrays: Any, like: Any) -> Any:
    """Each array with zeros appended, up to the shape of its counterpart after the first axis."""

    def pad(array: Array, wide: Array) -> Array:
        missing = [(0, a - b) for a, b in zip(wide.shape[1:], array.shape[1:], strict=True)]
        return jnp.pad(array, [(0, 0), *missing])

    return jax.tree.map(pad, arrays, like)


def run_in_buckets(
    scenes: Sequence[Scene], job: Job, results: Any, scene_index: Array, *operands: Any
) -> Any:
    """Do a job in about one run for each bucket. `results` has the shapes of the job's."""
    buckets, ranks, edges = group_scenes(scenes)
    worlds, rank = len(scene_index), jnp.asarray(ranks)[scene_index]
    results = jax.tree.map(jnp.zeros_like, results)
    if len(buckets) == 1:
        return padded_like(buckets[0].run(job, rank, *operands), results)

    # Worlds of one scene run together, as they tend to need the same amount of work.
    chunks = Chunks.by_rank(rank, edges, -(-worlds // len(buckets)))

    def step_block(bucket: int, rank: Array, *operands: Any) -> Any:
        return padded_like(buckets[bucket].run(job, rank - edges[bucket], *operands), results)

    # Buckets are few, so each has a loop. `grouped_switch` would add a switch to every block, at
    # which an accelerator waits for the host.
    for bucket in range(len(buckets)):
        step_bucket = functools.partial(step_block, bucket)
        results = chunks.run_group(bucket, step_bucket, (rank, *operands), results)
    return results
