"""Central differences of an environment's step, in double precision, on either engine."""

import copy
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxenvs.core.transforms.batching import per_world
from jaxenvs.physics import Inputs, PhysicsState, Report, Scene
from jaxenvs.physics.backends.scaling import scaled_fields
from jaxenvs.physics.engine import blocks
from jaxenvs.physics.engine.collision.colliders import POINTS
from jaxenvs.physics.engine.model import Model
from jaxenvs.physics.engine.reader import make_model
from jaxenvs.physics.engine.solver import newton
from jaxenvs.physics.engine.step import run


class Knobs(NamedTuple):
    """What a step is differentiated with respect to."""

    action: Any
    qpos: Any
    qvel: Any
    mass: Any
    friction: Any


class Results(NamedTuple):
    """What is differentiated."""

    observation: Any
    reward: Any
    velocities: Any


HALF_WIDTHS = Knobs(action=1e-4, qpos=1e-7, qvel=1e-5, mass=1e-4, friction=1e-4)
_SAME_POINT = 1e-3  # metres


def knobs_of(state: Any, action: Any) -> Knobs:
    ones = np.ones(action.shape[:-1], np.float32)
    return Knobs(action, state.physics.qpos, state.physics.qvel, ones, ones)


def results_of(env: Any, state: Any, knobs: Knobs) -> Results:
    """One world's `step_env`."""
    state = state.replace(physics=state.physics.replace(qpos=knobs.qpos, qvel=knobs.qvel))
    params = env.default_params.replace(
        object_mass_scale=knobs.mass, object_friction_scale=knobs.friction
    )
    obs, state, reward, *_ = env.step_env(jax.random.key(0), state, knobs.action, params)
    return Results(ravel_pytree(obs)[0], reward[None], state.physics.qvel)


class CEngine:
    """A stepper that converges fully, and notes which contacts carried a force in each substep."""

    def __init__(self, scenes: tuple[Scene, ...]) -> None:
        self._scenes, self.contacts = scenes, list[Any]()
        self._models = [copy.copy(scene.model) for scene in scenes]
        self._data = [mujoco.MjData(model) for model in self._models]
        for model in self._models:
            model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-15
            # By default a cylinder's contact is found less exactly than the differences are wide.
            model.opt.ccd_iterations, model.opt.ccd_tolerance = 200, 1e-13

    def __call__(self, scene_index: Any, state: PhysicsState, inputs: Inputs) -> Any:
        touches = max(len(scene.touch_pairs) for scene in self._scenes)
        like = state, Report(np.zeros(touches, bool), np.False_)

        # As bytes, since a callback's thread would round doubles to float32.
        def on_host(index: Any, packed: Any) -> Any:
            arrays = jax.tree.map(lambda x: np.asarray(x).view(np.float64)[..., 0], packed)
            worlds = [jax.tree.map(lambda x, w=w: x[w], arrays) for w in range(len(index))]
            stepped = [self._step(int(i), *x, touches) for i, x in zip(index, worlds, strict=True)]
            state, report = jax.tree.map(lambda *x: np.stack(x), *stepped)
            return jax.tree.map(lambda x: x[..., None].view(np.uint32), state), report

        def cast(tree: Any, dtype: Any) -> Any:
            return jax.tree.map(lambda x: jax.lax.bitcast_convert_type(x, dtype), tree)

        like, packed = (cast(state, np.uint32), like[1]), cast((state, inputs), np.uint32)
        state, report = jax.pure_callback(
            on_host, like, scene_index, packed, vmap_method="broadcast_all"
        )
        return cast(state, np.float64), report

    def _step(self, index: int, state: PhysicsState, inputs: Inputs, touches: int) -> Any:
        scene, model, data = self._scenes[index], self._models[index], self._data[index]
        scales = list(map(np.asarray, inputs.every_factor()))
        for name, value in scaled_fields(scene, scales).items():
            getattr(model, name)[:] = value
        for name, value in (vars(state) | vars(inputs)).items():
            if hasattr(data, name):
                getattr(data, name)[:] = value[: len(getattr(data, name))]
        loaded = []
        for _ in range(scene.substeps):
            mujoco.mj_step(model, data)
            states = data.efc_state[data.contact.efc_address]
            is_loaded = (data.contact.efc_address >= 0) & (states != 0)
            loaded.append(np.c_[data.contact.geom, data.contact.pos][is_loaded])
        self.contacts.append(loaded)
        pairs = np.stack([model.pair_geom1, model.pair_geom2], 1).tolist()
        touch, last = (
            np.zeros(touches, bool),
            list(map(set, loaded[-1][:, :2].astype(int).tolist())),
        )
        for entry, watched in enumerate(scene.touch_pairs):
            touch[entry] = any(set(pairs[pair]) in last for pair in watched)
        stepped = {
            name: np.pad(getattr(data, name), (0, len(old) - len(getattr(data, name))))
            for name, old in vars(state).items()
            if old is not None
        }
        return PhysicsState(**stepped), Report(touch, np.False_)


class TunedEngine:
    """The same for the tuned engine. It notes a contact as its pair and its candidate point."""

    def __init__(self, scenes: tuple[Scene, ...]) -> None:
        self.contacts = list[Any]()
        layout, *tables = make_model(scenes)
        self._model = Model(layout, *_doubled(tables))

    def __call__(self, scene_index: Any, state: PhysicsState, inputs: Inputs) -> Any:
        return per_world(self._step)(scene_index.astype(jnp.int32), state, inputs)

    def _step(self, scene_index: Any, *arrays: Any) -> Any:
        ran = run(self._model, scene_index, *jax.tree.map(jnp.transpose, arrays), is_recorded=True)
        touching = ran.records.touching
        slots = jax.vmap(lambda selection: selection.slots())(touching.selection)
        jax.debug.callback(self._note, touching.pair.T, slots.T)
        return jax.tree.map(jnp.transpose, (ran.state, ran.report))

    def _note(self, pairs: Any, slots: Any) -> None:
        points = np.repeat(POINTS, self._model.layout.near_pairs)
        own = np.concatenate([np.arange(count) for count in points])
        for world in zip(np.asarray(pairs), np.asarray(slots), strict=True):
            self.contacts.append(
                [
                    np.c_[np.repeat(ranked, points), own][used[: len(own)] >= 0]
                    for ranked, used in zip(world[0].T, world[1].T, strict=True)
                ]
            )


def _doubled(tree: Any) -> Any:
    return jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, tree)


@contextmanager
def _in_double_precision() -> Iterator[None]:
    """Takes every rounding to single precision out of the code that is traced meanwhile."""
    _forget_traces()
    with (
        jax.enable_x64(),
        mock.patch.object(jnp, "float32", jnp.float64),
        mock.patch.object(blocks.unfilled, "__defaults__", (np.float64,)),
        mock.patch.multiple(newton, TOLERANCE=1e-10, STALL=1e-13, MAX_ITERATIONS=100),
    ):
        yield
    _forget_traces()


def _forget_traces() -> None:
    """While a trace lives, JAX reuses its NumPy constants in the precision that they had there."""
    jax.clear_caches()
    gc.collect()


def _differ(these: list[np.ndarray], those: list[np.ndarray]) -> bool:
    """Whether in any substep a contact, a row of two geoms and a point, is missing on one side."""
    return any(
        len(a) != len(b) or (len(a) and np.abs(a[:, None] - b).max(2).min(1).max() > _SAME_POINT)
        for a, b in zip(these, those, strict=True)
    )


def central_differences(
    native: Any, states: Any, actions: Any, kind: type = CEngine
) -> list[tuple[Knobs, Knobs]]:
    """For each world and knob, the slopes of the `Results`, and whether the contacts changed.

    The slopes have a first axis of the knob's entries.
    """
    env, engine, found = copy.copy(native), kind(native.scenes), []
    env._stepper = engine
    with _in_double_precision():
        step = jax.jit(jax.vmap(lambda *world: results_of(env, *world), (None, 0)))
        worlds = _doubled((states, knobs_of(states, actions)))
        sizes = [x[0].size for x in worlds[1]]
        widths, edges = np.repeat(HALF_WIDTHS, sizes), np.cumsum(sizes)[:-1]
        shifts = np.split(np.concatenate([np.diag(widths), -np.diag(widths)]), edges, 1)
        for world in range(len(actions)):
            state, knobs = jax.tree.map(lambda x, w=world: x[w], worlds)
            engine.contacts.clear()
            shifted = [x + s.reshape(-1, *x.shape) for x, s in zip(knobs, shifts, strict=True)]
            ends = [np.split(np.asarray(x), 2) for x in step(state, Knobs(*shifted))]
            jax.effects_barrier()
            slopes = [np.split((up - down) / (2 * widths[:, None]), edges) for up, down in ends]
            ups, downs = engine.contacts[: len(widths)], engine.contacts[len(widths) :]
            changed = np.split(np.array(list(map(_differ, ups, downs))), edges)
            found.append((Knobs(*map(Results, *slopes)), Knobs(*map(np.any, changed))))
    return found
