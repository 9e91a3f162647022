"""Plain `mjx.step`, on MJX's JAX implementation: the baseline and the fallback."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from mujoco import mjx
from mujoco.mjx._src import collision_driver, collision_primitive, math, support

from jaxenvs.physics.backends.scaling import scaled_fields, with_shapes_of
from jaxenvs.physics.engine.collision.colliders import COLLIDERS, POINTS, collider_for
from jaxenvs.physics.engine.collision.shapes import Shape
from jaxenvs.physics.interface import STATE_FIELDS, Inputs, PhysicsState, Report, Scene, Stepper
from jaxenvs.physics.padding import SceneStep, sensors_by_touch, switch_scenes
from jaxenvs.physics.scene.blueprint import NET_FORCE


def make_stepper(scenes: Sequence[Scene]) -> Stepper:
    return switch_scenes(scenes, _scene_step)


def links_computed_once() -> AbstractContextManager[Any]:
    """Keeps XLA:CPU from fusing an arm's whole chain of links into one loop.

    In JAX 0.10 that loop computes a link's pose anew for each use, at a cost exponential in the
    chain's length: 99% of a step for seven links. MJX fetches a parent's pose with a jitted call,
    and XLA fuses nothing across a call that it may not inline.
    """
    if jax.default_backend() == "cpu" and jax.__version_info__ < (0, 11, 2):
        return set_xla_metadata(inlineable="false")
    return nullcontext()


def _scene_step(scene: Scene) -> SceneStep:
    scene = replace(scene, model=_without_net_forces(_with_one_contact_buffer(scene.model)))
    with jax.ensure_compile_time_eval(), _with_cylinders(scene.model):
        try:
            model = mjx.put_model(scene.model, impl="jax")
        except NotImplementedError as error:
            raise ValueError(
                f"Plain MJX, which tuned=False selects, cannot step this scene: {error} Leave out"
                ' `tuned`, and choose backend="auto".'
            ) from error
        blank = mjx.make_data(scene.model, impl="jax")
    movable = np.flatnonzero(scene.model.body_mocapid >= 0)

    def step(state: PhysicsState, inputs: Inputs) -> tuple[PhysicsState, Report]:
        own = model.replace(**with_shapes_of(model, scaled_fields(scene, inputs.every_factor())))
        own = own.replace(
            # MJX moves a mocap body only after placing its children, which would stay behind.
            body_pos=own.body_pos.at[movable].set(inputs.mocap_pos),
            body_quat=own.body_quat.at[movable].set(inputs.mocap_quat),
        )
        held = blank.replace(
            ctrl=inputs.ctrl, mocap_pos=inputs.mocap_pos, mocap_quat=inputs.mocap_quat
        )

        def substep(state: PhysicsState, _: None) -> tuple[PhysicsState, Any]:
            with links_computed_once(), _with_cylinders(scene.model):
                data = mjx.step(own, held.replace(**{x: getattr(state, x) for x in STATE_FIELDS}))
            stepped = PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)
            stepped = jax.tree.map(lambda new, old: new.astype(old.dtype), stepped, state)
            touch = (sensors_by_touch(scene) & (data.sensordata > 0)).any(1)
            report = Report(touch, _is_full(data._impl.contact, scene.max_contacts))
            return stepped, (report, _felt_forces(scene, own, data))

        # TF32, the default on recent GPUs, is too coarse for contact.
        with jax.default_matmul_precision("highest"):
            state, (reports, forces) = jax.lax.scan(substep, state, length=scene.substeps)
        state = state.replace(forces=None if forces is None else forces[-1])
        return state, Report(reports.touch[-1], reports.overflow.any())

    return step


def _without_net_forces(source: mujoco.MjModel) -> mujoco.MjModel:
    """MJX refuses a sensor that sums contacts, so those keep their first one, and are not read."""
    model = copy.copy(source)
    model.sensor_intprm[model.sensor_intprm[:, 1] == NET_FORCE, 1] = 0
    return model


def _felt_forces(scene: Scene, model: Any, data: Any) -> jax.Array | None:
    """`PhysicsState.forces`, from the contacts themselves."""
    if not scene.felt:
        return None
    contact, forces = data._impl.contact, jnp.zeros((len(scene.felt), 3))
    for dim in sorted(set(contact.dim.tolist())):
        local, slots = support.contact_force_dim(model, data, dim)
        on_second = (local[:, :3, None] * contact.frame[slots]).sum(1)
        is_felt = jnp.stack([jnp.isin(contact.geom[slots], np.array(x)) for x in scene.felt])
        forces += ((is_felt * np.array([-1, 1])).sum(-1)[..., None] * on_second).sum(1)
    return forces.ravel()


def _with_cylinders(model: mujoco.MjModel) -> AbstractContextManager[Any]:
    """Lends MJX the tuned engine's colliders for a cylinder, only while this model is traced.

    MJX has none against a box. Against the rest, its own descend a distance field, and are coarse.
    """
    kind = mjx.GeomType
    pairs = [(other, kind.CYLINDER) for other in (kind.SPHERE, kind.CAPSULE, kind.CYLINDER)]
    lent = {pair: _lent_collider(model, pair) for pair in [*pairs, (kind.CYLINDER, kind.BOX)]}
    return mock.patch.dict(collision_driver._COLLISION_FUNC, lent)


def _lent_collider(model: mujoco.MjModel, kinds: tuple[Any, Any]) -> Any:
    index = collider_for(model, np.array(kinds))

    @collision_primitive.collider(ncon=POINTS[index])
    def collide(*geoms: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
        shapes = [_shape(kind, geom) for kind, geom in zip(kinds, geoms, strict=True)]
        one_pair = jax.tree.map(lambda x: x[..., None, None], (*shapes, jnp.zeros(())))
        distance, point, normal = (x[..., 0, 0] for x in COLLIDERS[index](*one_pair))
        frame = jax.vmap(math.make_frame)(jnp.broadcast_to(normal, point.shape).T)
        found = distance, point.T, frame
        return found if POINTS[index] > 1 else jax.tree.map(lambda x: x[0], found)

    return collide


def _shape(kind: Any, geom: Any) -> Shape:
    size, radius = geom.size, jnp.zeros(())
    if kind == mjx.GeomType.CYLINDER:
        size = size[np.array([0, 0, 1])]
    elif kind != mjx.GeomType.BOX:
        size, radius = jnp.array([0, 0, size[1] * (kind == mjx.GeomType.CAPSULE)]), size[0]
    return Shape(geom.mat.T, size, geom.pos, radius)


def _with_one_contact_buffer(source: mujoco.MjModel) -> mujoco.MjModel:
    """The same model, with every frictional pair raised to the largest `condim` among them.

    MJX gives each `condim` its own `max_contact_points` slots, and its solver's cost grows with
    the cube of their number. The added directions get the least friction that MuJoCo allows.

    `max_geom_pairs` stays unset: it culls by bounding spheres, and may drop a pair that touches.
    """
    if source.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL:
        return source  # Added edges would take a share of the load, and so of the friction.
    model = copy.copy(source)
    frictional = model.pair_dim > 1
    unused = np.arange(1, 6) >= model.pair_dim[:, None]
    model.pair_friction[unused & frictional[:, None]] = mujoco.mjMINMU
    model.pair_dim[frictional] = model.pair_dim.max(initial=1)
    return model


def _is_full(contact: Any, capacity: int) -> jax.Array:
    """MJX keeps the deepest contacts of each dimension, so a full set may have lost some."""
    full = jnp.zeros((), bool)
    for dim in set(contact.dim.tolist()):
        if (slots := contact.dim == dim).sum() == capacity:
            full |= (contact.dist[slots] < 0).all()
    return full
