"""What scripts read from the original's simulator, and how they save and restore it."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs.adapters.spaces import checked_vector
from jaxenvs.compat.metaworld.names import BODIES, SITES
from jaxenvs.compat.refusals import read_only
from jaxenvs.core.checks import unknown
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.metaworld.layout import FRAME_SIZE
from jaxenvs.metaworld.sawyer_env import MetaWorld, MetaWorldState
from jaxenvs.metaworld.stage import Stage, frame
from jaxenvs.physics import Frames

MOCAP_QUAT = ((1.0, 0.0, 1.0, 0.0),)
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

    def flatten(self) -> np.ndarray:
        return np.r_[self.time, self.qpos, self.qvel]

    @staticmethod
    def from_flattened(array: Any, sim: Any) -> "SimState":
        like = sim.get_state()
        numbers = checked_vector("A flattened state", array, len(like.flatten()), float)
        qpos, qvel = np.split(numbers[1:], [len(like.qpos)])
        return SimState(numbers[0], qpos, qvel, None, {})


class EnvState(tuple):
    """The original's pair, and in `rest` whatever else decides the coming steps."""

    rest: dict[str, Any]


class _Probe(NamedTuple):
    frame: Any
    goal: Any
    observed_goal: Any
    first_object: Any


def _probe_stage(stage: Stage, variation: Any, qpos: Any, *others: Any) -> _Probe:
    moment = stage.moment(variation, qpos, *others)
    parts = frame(moment), moment.goal, moment.observed_goal, moment.start.obj
    return _Probe(*(jax.numpy.asarray(part, qpos.dtype) for part in parts))


@owned_jit()
def probe(env: MetaWorld, state: Any) -> _Probe:
    return env._for_task(state.task_id, _probe_stage, *state.positions)


def frames_of(stage: Stage, state: MetaWorldState) -> Frames:
    return Frames(stage.model, state.physics.qpos.astype(float), state.mocap_pos)


def body_position(stage: Stage, state: MetaWorldState, name: str) -> np.ndarray:
    if name not in BODIES:
        raise KeyError(f"{unknown('body', name, BODIES)} Or call _get_pos_objects().")
    return np.array(frames_of(stage, state).pos(BODIES[name]))


def site_position(stage: Stage, state: MetaWorldState, name: str) -> np.ndarray:
    model = stage.model
    present = {model.site(index).name for index in range(model.nsite)}
    present |= {model.body(index).name for index in range(model.nbody)}
    if SITES.get(name) not in present:
        sites = ["goal", *(theirs for theirs, ours in SITES.items() if ours in present)]
        raise KeyError(f"{unknown('site', name, sites)} Or call _get_pos_objects().")
    return np.array(frames_of(stage, state).pos(SITES[name]))


def object_start(env: MetaWorld, stage: Stage, state: MetaWorldState) -> np.ndarray:
    words, start = stage.task.name.removesuffix("-v3"), np.array(state.variation[:3], float)
    if words in _STARTS_AS_OBSERVED:
        start = np.array(probe(env, state).first_object, float)
    elif words in ("door-lock", "door-unlock"):
        start += _LOCK_ON_DOOR
    return read_only(_THERMOS if words.startswith("stick") else start)


def saved_state(stage: Stage, state: MetaWorldState, old_gyms_time: float | None) -> EnvState:
    """The pair that `get_env_state` gives. With a time, it has version 2's form."""
    model = stage.model
    qpos = np.roll(state.physics.qpos[: model.nq], _shift(stage, 7)).astype(float)
    qvel = np.roll(state.physics.qvel[: model.nv], _shift(stage, 6)).astype(float)
    saved = EnvState((qpos, qvel))
    if old_gyms_time is not None:
        hand_target = state.mocap_pos[:1].astype(float), np.array(MOCAP_QUAT)
        saved = EnvState((SimState(old_gyms_time, qpos, qvel, None, {}), hand_target))
    saved.rest = {
        "task": stage.task.name,
        "qpos": state.physics.qpos[: model.nq],
        "qacc_warmstart": state.physics.qacc_warmstart[: model.nv],
        "mocap_pos": state.mocap_pos[: model.nmocap],
        "variation": state.variation,
        "observation": state.observation,
        "memory": state.memory,
    }
    return saved


def write_state(env: MetaWorld, stage: Stage, state: Any, ours: Any) -> None:
    """Write the original's `state` into the NumPy arrays of `ours`."""
    model, task, rest = stage.model, stage.task.name, getattr(state, "rest", {})
    if rest.get("task", task) != task:
        raise ValueError(f"The state is of {rest['task']}, not of {task}.")
    if not isinstance(state, tuple | list) or len(state) != 2:
        raise TypeError(f"A state is the pair that get_env_state() gives, not {state!r}.")
    for name in rest.keys() - {"task", "qpos"}:
        array = getattr(ours.physics if name == "qacc_warmstart" else ours, name)
        array[: len(rest[name])] = rest[name]
    qpos, qvel = state
    if hasattr(qpos, "qpos"):
        (_, qpos, qvel, *_), (hand_target, _) = state
        ours.mocap_pos[0] = checked_vector("mocap_pos", np.ravel(hand_target), 3)
    qpos = np.roll(checked_vector("qpos", qpos, model.nq), -_shift(stage, 7))
    qvel = np.roll(checked_vector("qvel", qvel, model.nv), -_shift(stage, 6))
    ours.physics.qpos[: model.nq] = qpos
    ours.physics.qvel[: model.nv] = qvel
    if not np.array_equal(qpos, rest.get("qpos", ())):
        ours.observation[: 2 * FRAME_SIZE] = np.tile(probe(env, ours).frame, 2)


def _shift(stage: Stage, free_size: int) -> int:
    """The original lists the mug's joint first, and we list it last."""
    return free_size * stage.task.name.startswith("coffee")
