"""The part of the native backend that runs on the host, where it calls `mujoco.batch`."""

import copy
import threading
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from jaxenvs.physics.backends.scaling import scaled_fields
from jaxenvs.physics.host_threads import side_by_side
from jaxenvs.physics.interface import STATE_FIELDS, Scene
from jaxenvs.physics.padding import force_count, sensed_forces, sensors_by_touch, touch_count

_WARNING = mujoco.mjtWarning
_FULL = [int(_WARNING.mjWARN_CONTACTFULL), int(_WARNING.mjWARN_CNSTRFULL)]
_UNSTABLE = [
    int(_WARNING.mjWARN_BADQPOS),
    int(_WARNING.mjWARN_BADQVEL),
    int(_WARNING.mjWARN_BADQACC),
]
_CONTROLS = ("ctrl", "mocap_pos", "mocap_quat")
_KEPT_BATCHES = 4
_SMALL_SCENE_DOFS = 17
# MuJoCo prints a warning and writes a log file when it meets a value this large.
_LARGEST_VALUE = mujoco.mjMAXVAL


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _columns(widths: dict[str, int]) -> tuple[dict[str, slice], int]:
    ends = np.cumsum(list(widths.values())).tolist()
    spans = {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}
    return spans, ends[-1]


class Engine:
    """Steps rows of numbers, one for each world. It keeps buffers between calls, but no state."""

    def __init__(self, scenes: Sequence[Scene], threads: int) -> None:
        self._threads = threads
        self._pools = [_ScenePool(scene) for scene in scenes]
        nq, nv, nu, nmocap = (
            max(getattr(scene.model, size) for scene in scenes)
            for size in ("nq", "nv", "nu", "nmocap")
        )
        state = {"qpos": nq, "qvel": nv, "qacc_warmstart": nv}
        controls = {"ctrl": nu, "mocap_pos": 3 * nmocap, "mocap_quat": 4 * nmocap}
        scales = len(scenes[0].every_scaling)
        self.inputs, _ = _columns({"scene": 1, **state, **controls, "scales": scales})
        report = {"forces": force_count(scenes), "touch": touch_count(scenes), "overflow": 1}
        self.outputs, self.output_width = _columns(state | report)

    def step(self, rows: np.ndarray) -> np.ndarray:
        out = np.zeros((len(rows), self.output_width), np.float32)
        sound = (np.abs(rows) < _LARGEST_VALUE).all(1) & (rows[:, self.inputs["scales"]] > 0).all(1)
        if len(self._pools) == 1 and sound.all():
            self._step_scene(self._pools[0], rows, out, self._threads)
            return out
        scene_index = np.where(sound, rows[:, 0], -1).astype(int)
        order = np.argsort(scene_index, kind="stable")
        edges = np.searchsorted(scene_index[order], np.arange(len(self._pools) + 1)).tolist()
        out[: edges[0], self.outputs["qpos"]] = np.nan
        self._step_scenes(rows[order], out, [slice(*span) for span in pairwise(edges)])
        return out[np.argsort(order)]

    def _step_scenes(self, rows: np.ndarray, out: np.ndarray, spans: list[slice]) -> None:
        """Step scenes side by side, since a few worlds cannot keep every thread busy."""
        jobs = [job for job in zip(self._pools, spans, strict=True) if job[1].stop > job[1].start]
        jobs.sort(key=lambda job: job[1].start - job[1].stop)

        def work(job: tuple[_ScenePool, slice]) -> None:
            pool, span = job
            share = round(self._threads * (span.stop - span.start) / len(rows))
            threads = min(_power_of_two(max(share, 1)), self._threads)
            self._step_scene(pool, rows[span], out[span], threads)

        side_by_side(work, jobs, self._threads)

    def _step_scene(
        self, pool: "_ScenePool", rows: np.ndarray, out: np.ndarray, threads: int
    ) -> None:
        worlds, scales = len(rows), rows[:, self.inputs["scales"]]
        scaled = bool((scales != 1).any())
        with pool.lock:
            batch, views = pool.batch(worlds, threads, scaled)
            for name, view in views.items():
                start = self.inputs[name].start
                view[:worlds] = rows[:, start : start + view.shape[1]]
            if scaled:
                for name, value in scaled_fields(pool.scene, list(scales.T)).items():
                    batch.expand(name)[:worlds] = value
            batch.warning[:worlds] = 0
            ids = None if worlds == batch.nsim else np.arange(worlds, dtype=np.int32)
            batch.step(ids, nstep=pool.scene.substeps)
            for name in STATE_FIELDS:
                start, view = self.outputs[name].start, views[name]
                out[:, start : start + view.shape[1]] = view[:worlds]
            if pool.scene.felt:
                forces = sensed_forces(pool.scene, batch.sensordata[:worlds])
                out[:, self.outputs["forces"]][:, : forces.shape[1]] = forces
            if pool.touch_sensors.size:
                start, pressed = self.outputs["touch"].start, batch.sensordata[:worlds] > 0
                out[:, start : start + pool.touch_sensors.shape[1]] = pressed @ pool.touch_sensors
            warned = batch.warning[:worlds].reshape(worlds, int(_WARNING.mjNWARNING), -1)[..., -1]
            if warned.any():
                out[:, -1] = warned[:, _FULL].any(1)
                out[warned[:, _UNSTABLE].any(1), self.outputs["qpos"]] = np.nan


class _ScenePool:
    """One scene's `Batch` objects, by size. A `Batch` serves one caller at a time."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.touch_sensors = sensors_by_touch(scene).T
        self.lock = threading.Lock()
        self._model = copy.copy(scene.model)
        # Scenes this small cost more to split into islands than to solve whole.
        if scene.model.nv <= _SMALL_SCENE_DOFS:
            self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._batches: OrderedDict[tuple[int, int, bool], Any] = OrderedDict()

    def batch(self, worlds: int, threads: int, scaled: bool) -> tuple[Batch, dict[str, np.ndarray]]:
        """A batch of at least `worlds`, and flat views of its state and controls."""
        # Dimensions are rounded up because a scene's share of a mixed batch changes between steps.
        size = _power_of_two(worlds)
        key = (size, threads, scaled)
        if key not in self._batches:
            batch = Batch(self._model, size, min(threads, size))
            views = {name: batch.bind(name).reshape(size, -1) for name in STATE_FIELDS + _CONTROLS}
            batch.bind("sensordata")
            self._batches[key] = batch, views
            if len(self._batches) > _KEPT_BATCHES:
                self._batches.popitem(last=False)
        self._batches.move_to_end(key)
        return self._batches[key]
