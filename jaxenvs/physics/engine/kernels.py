"""Steps worlds in kernels: one for each distinct scene, with its tables folded in."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import kernel
from jaxenvs.core.transforms.xla import Platform, tracing_for
from jaxenvs.physics.engine.algebra import Array
from jaxenvs.physics.engine.buckets import Bucket, Job
from jaxenvs.physics.engine.derivative.substeps import pull_step
from jaxenvs.physics.engine.step import step
from jaxenvs.physics.interface import Inputs, PhysicsState, Report, Scene

_SOURCE = kernel.source_digest(*(Path(__file__).parents[2] / name for name in ("physics", "core")))


def run_in_kernels(
    scenes: Sequence[Scene], threads: int, job: Job, like: Any, scene_index: Array, *operands: Any
) -> Any:
    """Do a job for worlds along the first axis. `like` has the shapes of the results."""
    programs = [program(_alone(scene), job, *map(type, operands)) for scene in scenes]
    distinct = {each.identity: each for each in programs}
    places = np.array([list(distinct).index(each.identity) for each in programs], np.int32)
    index, level = jnp.asarray(places)[scene_index], _level(scenes, scene_index, operands[0])
    return kernel.call([*distinct.values()], threads, index, operands, like, level)


def _level(scenes: Sequence[Scene], scene_index: Array, state: PhysicsState) -> Array:
    """The solver has most to do where an object is being thrown about, and least where all rest."""
    is_object = np.zeros((len(scenes), state.qvel.shape[1]), bool)
    for row, scene in zip(is_object, scenes, strict=True):
        row[: scene.model.nv] = np.isin(scene.model.dof_bodyid, scene.object_bodies)
    acceleration = jnp.where(jnp.asarray(is_object)[scene_index], jnp.abs(state.qacc_warmstart), 0)
    return jnp.log(1 + 1e3 * acceleration.max(1)).astype(np.int32)


@functools.lru_cache(128)
def _alone(scene: Scene) -> Bucket:
    return Bucket((scene,))


def program(bucket: Bucket, job: Job, *operand_types: type) -> kernel.Program:
    """A job for one world of a bucket's one scene, which takes operands of these types."""
    layout, *tables = bucket.model

    def array(*shape: int, dtype: Any = np.float32) -> Any:
        return jax.ShapeDtypeStruct((1, *shape), dtype)

    forces = array(3 * layout.forces) if layout.forces else None
    state = PhysicsState(array(layout.qpos), array(layout.dofs), array(layout.dofs), forces)
    mocaps = array(layout.mocaps, 3), array(layout.mocaps, 4)
    factors = array(layout.factors) if layout.factors else None
    inputs = Inputs(array(layout.actuators), *mocaps, array(), array(), factors)
    report = Report(array(layout.touches, dtype=bool), array(dtype=bool))
    operands = [state if each is PhysicsState else inputs for each in operand_types]
    results = {step: (state, report), pull_step: (state, inputs)}.get(job, state)

    def run(*operands: Any) -> Any:
        # A kernel takes every number to be finite, and might drop a NaN on the way.
        is_finite = jnp.isfinite(jnp.hstack([x.ravel() for x in jax.tree.leaves(operands)])).all()
        found = bucket.run(job, jnp.zeros(1, np.int32), *operands)
        return jax.tree.map(
            lambda x: x if x.dtype == bool else jnp.where(is_finite, x, np.nan), found
        )

    def graph() -> Any:
        with tracing_for(Platform.KERNEL), jax.enable_x64(False):
            return kernel.to_graph(jax.make_jaxpr(run)(*operands), assume_finite=True)

    # All that `graph` reads: its source, and the scene as the engine sees it.
    contents = [(x.shape, x.dtype, x.tobytes()) for x in jax.tree.leaves(tables)]
    identity = kernel.digest(_SOURCE, job.__name__, layout, contents)
    return kernel.Program(graph, kernel.sizes(operands), kernel.sizes(results), identity)
