"""What scripts read from the original's simulator, and how they save and restore it."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs.adapters.rows import with_rows
from jaxenvs.compat.metaworld.cameras import read_only
from jaxenvs.compat.metaworld.gymnasium_env import MetaWorldEnv
from jaxenvs.core.checks import unknown
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.metaworld.layout import FRAME_SIZE, GOAL
from jaxenvs.metaworld.stage import Stage, frame
from jaxenvs.physics import Frames

_MOCAP_QUAT = ((1.0, 0.0, 1.0, 0.0),)
# The original's names, and ours. A task has those that are in its scene.
_SITES = {
    "rightEndEffector": "right_tip",
    "leftEndEffector": "left_tip",
    "RoundNut": "nut",
    "RoundNut-8": "handle",
    "buttonStart": "released",
    "hole": "pressed",
    "goalPress": "down",
    "goalPull": "up",
    "handleStart": "top",
    "handleRight": "end",
    "handleCenter": "neck",
    "handleOpenStart": "left_of_handle",
    "handleCloseStart": "right_of_handle",
    "insertion": "loop",
    "stick_end": "stick_end",
    "leverStart": "ball",
    "lockStartLock": "above_tip",
    "lockStartUnlock": "below_tip",
    "nailHead": "standing",
    "pegGrasp": "grasp",
}
_BODIES = {
    "hand": "hand",
    "leftclaw": "left_claw",
    "rightclaw": "right_claw",
    "leftpad": "left_pad",
    "rightpad": "right_pad",
}
# `obj_init_pos` is the start's first three numbers, but for these.
_STARTS_AS_OBSERVED = [
    "bin-picking",
    "drawer-close",
    "handle-pull-side",
    "peg-unplug-side",
    "push",
    "push-wall",
    "shelf-place",
    "sweep-into",
]
_LOCK_ON_DOOR, _THERMOS = (0.0, -0.118, 0.061), (0.2, 0.6, 0.0)


class SimState(NamedTuple):
    """The joints, as mujoco-py gave them."""

    time: float
    qpos: np.ndarray
    qvel: np.ndarray
    act: None
    udd_state: dict[str, Any]


class EnvState(tuple):
    """The original's pair, and in `rest` whatever else decides the coming steps."""

    rest: dict[str, Any]


class _Probe(NamedTuple):
    frame: Any
    goal: Any
    observed_goal: Any
    first_object: Any


def _probe_stage(stage: Stage, variation: Any, qpos: Any, mocap_pos: Any) -> _Probe:
    moment = stage.moment(variation, qpos, mocap_pos)
    parts = frame(moment), moment.goal, moment.observed_goal, moment.start.obj
    return _Probe(*(jax.numpy.asarray(part, qpos.dtype) for part in parts))


@owned_jit()
def _probe(env: Any, state: Any) -> _Probe:
    operands = state.variation, state.physics.qpos, state.mocap_pos
    return env._for_task(state.task_id, _probe_stage, *operands)


class Readings(MetaWorldEnv):
    """Positions are float64 arrays in the global frame, and need a reset first."""

    def get_endeff_pos(self) -> np.ndarray:
        """The hand's position, as observed."""
        return self._latest[:3]

    @property
    def tcp_center(self) -> np.ndarray:
        """Midway between the fingertips."""
        frames = self._frames()
        return (frames.pos("left_tip") + frames.pos("right_tip")) / 2

    @property
    def _target_pos(self) -> np.ndarray:
        goal = self._latest[GOAL]
        if self._stage.task.goal_range is not None:  # the observation may have clipped it
            probe = jax.device_get(_probe(self.jax_env, self.state))
            goal = np.where(probe.goal == probe.observed_goal, goal, probe.goal)
        return read_only(goal)

    @property
    def obj_init_pos(self) -> np.ndarray:
        """What the original records as the object's start. For a fixture, that is its base."""
        words, state = self._task_now.removesuffix("-v3"), self.state
        start = state.variation[:3].astype(float)
        if words in _STARTS_AS_OBSERVED:
            start = np.array(_probe(self.jax_env, state).first_object, float)
        elif words in ("door-lock", "door-unlock"):
            start += _LOCK_ON_DOOR
        return read_only(_THERMOS if words.startswith("stick") else start)

    def get_body_com(self, body_name: str) -> np.ndarray:
        """The position of the hand, a claw or a pad."""
        if body_name not in _BODIES:
            raise KeyError(f"{unknown('body', body_name, _BODIES)} Or call _get_pos_objects().")
        return np.array(self._frames().pos(_BODIES[body_name]))

    def _get_site_pos(self, site_name: str) -> np.ndarray:
        if site_name == "goal":
            return np.array(self._target_pos)
        model = self._stage.model
        present = {model.site(index).name for index in range(model.nsite)}
        present |= {model.body(index).name for index in range(model.nbody)}
        if _SITES.get(site_name) not in present:
            sites = ["goal", *(name for name, ours in _SITES.items() if ours in present)]
            raise KeyError(f"{unknown('site', site_name, sites)} Or call _get_pos_objects().")
        return np.array(self._frames().pos(_SITES[site_name]))

    def _get_pos_goal(self) -> np.ndarray:
        return self._target_pos

    def _get_pos_objects(self) -> np.ndarray:
        return self._objects()[:, :3].ravel()

    def _get_quat_objects(self) -> np.ndarray:
        return self._objects()[:, 3:].ravel()

    def _get_obs(self) -> np.ndarray:
        """As in the original, the previous frame of a second look is the current one."""
        latest = self._latest
        goal = np.zeros(3) if self._partially_observable else self._target_pos
        return np.r_[latest[:FRAME_SIZE], latest[:FRAME_SIZE], goal]

    def get_env_state(self) -> EnvState:
        """`(qpos, qvel)` in the original's order; for old Gym, the joints and the mocap pose."""
        state, model = self.state, self._stage.model
        qpos = np.roll(state.physics.qpos[: model.nq], self._shift(7)).astype(float)
        qvel = np.roll(state.physics.qvel[: model.nv], self._shift(6)).astype(float)
        if self._old_gym:
            joints = SimState(
                self.curr_path_length / self.metadata["render_fps"], qpos, qvel, None, {}
            )
            saved = EnvState((joints, (state.mocap_pos[:1].astype(float), np.array(_MOCAP_QUAT))))
        else:
            saved = EnvState((qpos, qvel))
        saved.rest = {
            "task": self._task_now,
            "qpos": state.physics.qpos[: model.nq],
            "qacc_warmstart": state.physics.qacc_warmstart[: model.nv],
            "mocap_pos": state.mocap_pos[: model.nmocap],
            "variation": state.variation,
            "observation": state.observation,
            "memory": state.memory,
        }
        return saved

    def set_env_state(self, state: Any) -> None:
        """Restore what `get_env_state` gave, with any edits to it, and leave the episode's clock.

        The hand's target, the fixtures and the goal come back too, so the episode continues
        exactly. A plain `(qpos, qvel)` sets the joints alone, which is all that the original does.
        """
        ours, model, rest = self.state, self._stage.model, getattr(state, "rest", {})
        if rest.get("task", self._task_now) != self._task_now:
            raise ValueError(f"The state is of {rest['task']}, not of {self._task_now}.")
        if not isinstance(state, tuple | list) or len(state) != 2:
            raise TypeError(f"A state is the pair that get_env_state() gives, not {state!r}.")
        for name in rest.keys() - {"task", "qpos"}:
            array = getattr(ours.physics if name == "qacc_warmstart" else ours, name)
            array[: len(rest[name])] = rest[name]
        qpos, qvel = state
        if hasattr(qpos, "qpos"):
            (_, qpos, qvel, *_), (hand_target, _) = state
            ours.mocap_pos[0] = _checked("mocap_pos", np.ravel(hand_target), 3)
        qpos = np.roll(_checked("qpos", qpos, model.nq), -self._shift(7))
        ours.physics.qpos[: model.nq] = qpos
        ours.physics.qvel[: model.nv] = np.roll(_checked("qvel", qvel, model.nv), -self._shift(6))
        if not np.array_equal(qpos, rest.get("qpos", ())):
            ours.observation[: 2 * FRAME_SIZE] = np.tile(_probe(self.jax_env, ours).frame, 2)
        self._batch.states = with_rows(self._batch.states, [self._index], [ours])

    def set_state(self, state: Any, qvel: Any = None) -> None:
        """Take the original's `qpos` and `qvel`, or the bytes from `get_state`."""
        if qvel is None:
            super().set_state(state)
        else:
            self.set_env_state((state, qvel))

    @property
    def _latest(self) -> np.ndarray:
        """The last observation, with its goal and with nothing added."""
        self._batch.check_started(self._batch.only(self._index))
        return np.asarray(self._batch.states.observation)[self._index].astype(float)

    def _objects(self) -> np.ndarray:
        poses = self._latest[4:FRAME_SIZE].reshape(2, 7)
        return poses if poses[1].any() else poses[:1]

    def _frames(self) -> Frames:
        state = self.state
        return Frames(self._stage.model, state.physics.qpos.astype(float), state.mocap_pos)

    def _shift(self, free_size: int) -> int:
        """The original lists the mug's joint first, and we list it last."""
        return free_size * self._task_now.startswith("coffee")


def _checked(name: str, values: Any, size: int) -> np.ndarray:
    array = np.asarray(values, np.float32)
    if array.shape != (size,) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be {size} finite numbers, not {values!r}.")
    return array
