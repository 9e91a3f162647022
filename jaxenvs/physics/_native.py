"""MuJoCo's C engine, stepped for a whole batch in one host callback."""

import copy
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from mujoco.batch import Batch

from jaxenvs._batching import per_world
from jaxenvs.physics._padding import sensors_by_touch, touch_count
from jaxenvs.physics._scaling import scaled_fields
from jaxenvs.physics._types import Inputs, PhysicsState, Report, Scene, Stepper

_WARNING = mujoco.mjtWarning
_FULL = [int(_WARNING.mjWARN_CONTACTFULL), int(_WARNING.mjWARN_CNSTRFULL)]
_UNSTABLE = [
    int(_WARNING.mjWARN_BADQPOS),
    int(_WARNING.mjWARN_BADQVEL),
    int(_WARNING.mjWARN_BADQACC),
]
_STATE = ("qpos", "qvel", "qacc_warmstart")
_CONTROLS = ("ctrl", "mocap_pos", "mocap_quat")
_KEPT_BATCHES = 4
_SMALL_SCENE_DOFS = 17
# MuJoCo prints a warning and writes a log file when it meets a value this large.
_LARGEST_VALUE = mujoco.mjMAXVAL


def make_stepper(scenes: Sequence[Scene], threads: int | None) -> Stepper:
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
        stepped = PhysicsState(*(out[:, engine.outputs[name]] for name in _STATE))
        return stepped, Report(touch=out[:, engine.outputs["touch"]] > 0, overflow=out[:, -1] > 0)

    return per_world(step_worlds)


def _columns(widths: dict[str, int]) -> tuple[dict[str, slice], int]:
    ends = np.cumsum(list(widths.values())).tolist()
    spans = {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}
    return spans, ends[-1]


class Engine:
    """Steps rows of numbers, one for each world. It keeps buffers between calls, but no state."""

    def __init__(self, scenes: Sequence[Scene], threads: int | None) -> None:
        if threads is not None and (not isinstance(threads, int) or threads < 1):
            raise ValueError(f"`threads` must be a positive integer or None, not {threads!r}.")
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        threads = threads or len(usable) or os.cpu_count() or 1
        self._pools = [_ScenePool(scene, threads) for scene in scenes]
        nq, nv, nu, nmocap = (
            max(getattr(scene.model, size) for scene in scenes)
            for size in ("nq", "nv", "nu", "nmocap")
        )
        state = {"qpos": nq, "qvel": nv, "qacc_warmstart": nv}
        controls = {"ctrl": nu, "mocap_pos": 3 * nmocap, "mocap_quat": 4 * nmocap}
        self.inputs, _ = _columns({"scene": 1, **state, **controls, "scales": 2})
        self.outputs, self.output_width = _columns(
            {**state, "touch": touch_count(scenes), "overflow": 1}
        )

    def step(self, rows: Any) -> np.ndarray:
        rows = np.asarray(rows)
        out = np.zeros((len(rows), self.output_width), np.float32)
        sound = (np.abs(rows) < _LARGEST_VALUE).all(1) & (rows[:, self.inputs["scales"]] > 0).all(1)
        if len(self._pools) == 1 and sound.all():
            self._step_scene(self._pools[0], rows, out)
            return out
        out[~sound, self.outputs["qpos"]] = np.nan
        scene_index = np.where(sound, rows[:, 0], -1)
        for index in np.unique(scene_index[sound]):
            members = np.flatnonzero(scene_index == index)
            part = out[members]
            self._step_scene(self._pools[int(index)], rows[members], part)
            out[members] = part
        return out

    def _step_scene(self, pool: "_ScenePool", rows: np.ndarray, out: np.ndarray) -> None:
        worlds, scales = len(rows), rows[:, self.inputs["scales"]]
        scaled = bool((scales != 1).any())
        with pool.lock:
            batch, views = pool.batch(worlds, scaled)
            for name, view in views.items():
                start = self.inputs[name].start
                view[:worlds] = rows[:, start : start + view.shape[1]]
            if scaled:
                for name, value in scaled_fields(pool.scene, *scales.T).items():
                    batch.expand(name)[:worlds] = value
            batch.warning[:worlds] = 0
            ids = None if worlds == batch.nsim else np.arange(worlds, dtype=np.int32)
            batch.step(ids, nstep=pool.scene.substeps)
            for name in _STATE:
                start, view = self.outputs[name].start, views[name]
                out[:, start : start + view.shape[1]] = view[:worlds]
            if pool.touch_sensors.size:
                start, pressed = self.outputs["touch"].start, batch.sensordata[:worlds] > 0
                out[:, start : start + pool.touch_sensors.shape[1]] = pressed @ pool.touch_sensors
            warned = batch.warning[:worlds].reshape(worlds, int(_WARNING.mjNWARNING), -1)[..., -1]
            if warned.any():
                out[:, -1] = warned[:, _FULL].any(1)
                out[warned[:, _UNSTABLE].any(1), self.outputs["qpos"]] = np.nan


class _ScenePool:
    """One scene's `Batch` objects, by size. A `Batch` serves one caller at a time."""

    def __init__(self, scene: Scene, threads: int) -> None:
        self.scene, self._threads = scene, threads
        self.touch_sensors = sensors_by_touch(scene).T
        self.lock = threading.Lock()
        self._model = copy.copy(scene.model)
        # Scenes this small cost more to split into islands than to solve whole.
        if scene.model.nv <= _SMALL_SCENE_DOFS:
            self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._batches: OrderedDict[tuple[int, bool], Any] = OrderedDict()

    def batch(self, worlds: int, scaled: bool) -> tuple[Batch, dict[str, np.ndarray]]:
        """A batch of at least `worlds`, and flat views of its state and controls."""
        # Sizes are rounded up because a scene's share of a mixed batch changes between steps.
        key = (1 << (worlds - 1).bit_length(), scaled)
        if key not in self._batches:
            batch = Batch(self._model, key[0], min(self._threads, key[0]))
            views = {name: batch.bind(name).reshape(key[0], -1) for name in _STATE + _CONTROLS}
            batch.bind("sensordata")
            self._batches[key] = batch, views
            if len(self._batches) > _KEPT_BATCHES:
                self._batches.popitem(last=False)
        self._batches.move_to_end(key)
        return self._batches[key]
