"""A task made ready to run: its compiled scene, its settled arm, and its `Moment`s."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.metaworld import sawyer
from jaxenvs.metaworld.task import Array, Gripper, Moment, Outcome, Task
from jaxenvs.physics import Blueprint, Body, Frames, Free, Part, PhysicsState
from jaxenvs.physics.rotations import quat_multiply
from jaxenvs.physics.scene.parts import Joint, Shape

FRAME_SIZE = 18
_SETTLING_SUBSTEPS = 250
_LAYER_CONTACTS = (
    ("finger", "table"),
    ("finger", "far_rim"),
    *((part, other) for part in ("finger", "palm") for other in ("fixture", "object")),
    *(("object", other) for other in ("table", "rim", "fixture", "inner", "object")),
)


def _walk(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        yield part
        if isinstance(part, Body):
            yield from _walk(part.parts)


def _layers(parts: Sequence[Part], inherited: str | None = None) -> Iterator[str | None]:
    for part in parts:
        if isinstance(part, Body):
            yield from _layers(part.parts, part.layer or inherited)
        elif isinstance(part, Shape) and part.solid:
            yield from (part.layer or inherited, part.name)


def _with_layer(part: Any) -> Part:
    if not isinstance(part, Body | Shape) or part.layer is not None:
        return part
    free = isinstance(part, Body) and any(isinstance(child, Free) for child in part.parts)
    return replace(part, layer="object" if free else "fixture")


def _blueprint(task: Task) -> Blueprint:
    own = [_with_layer(part) for part in task.parts()]
    parts = [*sawyer.arm(), *task.table(), *(sawyer.rim() if task.has_rim else ()), *own]
    present = set(_layers(parts))
    return Blueprint(
        parts=parts,
        contacts=[*(pair for pair in _LAYER_CONTACTS if present >= set(pair)), *task.contacts],
        servos=sawyer.SERVOS,
        weld=sawyer.WELD,
        timestep=0.0025,
        substeps=5,
        box_stiffness=0.5,
        max_pairs=task.max_pairs,
        max_contacts=task.max_contacts,
        touches=[(pad, task.held) for pad in ("left_pad", "right_pad") if task.held],
        grips=[("finger", "object")] if task.grip_lost_at else [],
        grip_lost_at=task.grip_lost_at,
        objects=[
            part.name
            for part in own
            if isinstance(part, Body) and any(isinstance(p, Joint | Free) for p in _walk([part]))
        ],
    )


class Stage:
    """Everything about a task that is worked out once.

    Attributes:
        scene: What the backends simulate.
        model: The same bodies, with the sites, cameras and looks.
        rest: The state in which the arm has come to rest, in double precision.
        settled_qpos: The joint positions one substep before `rest`. The original reads its poses
            there, since MuJoCo does not update them after the last substep.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        blueprint = _blueprint(task)
        self.scene, self.model = blueprint.scene(), blueprint.full_model()
        model = self.model
        movable = np.flatnonzero(model.body_mocapid >= 0)
        self._movable = {model.body(b).name: int(model.body_mocapid[b]) for b in movable}
        self._addresses = {}  # of joints by their own name, and of free joints by their body's
        for joint in map(model.joint, range(model.njnt)):
            name = joint.name or model.body(joint.bodyid[0]).name
            self._addresses[name] = (int(joint.qposadr[0]), int(joint.dofadr[0]))
        self.mocap_quat = model.body_quat[movable]
        self._mocap_pos = model.body_pos[movable]
        self._mocap_pos[0] = task.hand_start
        self.rest, self.settled_qpos = self._settle()

    def _settle(self) -> tuple[PhysicsState, np.ndarray]:
        """Swing the arm from its zero pose to the start, as the original does at every reset."""
        model = copy.copy(self.scene.model)
        model.opt.iterations = model.opt.ls_iterations = 50
        data = mujoco.MjData(model)
        data.mocap_pos, data.ctrl = self._mocap_pos, (-1, 1)
        variations = self.task.variations
        with jax.ensure_compile_time_eval():
            typical = self.task.place(np.mean([variations.low, variations.high], axis=0))
        for name, value in typical.items():
            check_choice("body or joint to place", name, [*self._movable, *self._addresses])
            if name in self._movable:
                data.mocap_pos[self._movable[name]] = value
        mujoco.mj_step(model, data, _SETTLING_SUBSTEPS - 1)
        settled_qpos = data.qpos.copy()
        mujoco.mj_step(model, data)
        rest = PhysicsState(data.qpos.copy(), data.qvel.copy(), data.qacc_warmstart.copy())
        return rest, settled_qpos

    def _placed(self, variation: Array) -> dict[str, Array]:
        placed, variation = {}, variation[: len(self.task.variations.low)]
        for name, value in self.task.place(variation).items():
            value = jnp.asarray(value, variation.dtype)
            if value.shape == (2,):
                value = jnp.append(value, self.settled_qpos[self._addresses[name][0] + 2])
            placed[name] = value
        for name, turn in self.task.disturbance(variation).items():
            at = self._addresses[name][0] + 3
            placed[name] = jnp.append(
                placed[name], quat_multiply(turn, self.rest.qpos[at : at + 4])
            )
        return placed

    def initial_state(self, variation: Array) -> tuple[PhysicsState, jax.Array]:
        """The physics state and the movable bodies' positions at the start of an episode."""
        state = jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), self.rest)
        mocap_pos = jnp.asarray(self._mocap_pos, jnp.float32)
        for name, value in self._placed(variation).items():
            value = value.astype(jnp.float32)
            if name in self._movable:
                mocap_pos = mocap_pos.at[self._movable[name]].set(value)
                continue
            position, dof = self._addresses[name]
            state = state.replace(
                qpos=state.qpos.at[position : position + value.size].set(value),
                qvel=state.qvel.at[dof : dof + (6 if value.ndim else 1)].set(0),
            )
        return state, mocap_pos

    def start_moment(self, variation: Array) -> Moment:
        placed = self._placed(variation)
        fixtures = {name: pos for name, pos in placed.items() if name in self._movable}
        settled, start = (
            self._moment(variation, Frames(self.model, qpos, self._mocap_pos, moved))
            for qpos, moved in ((self.settled_qpos, fixtures), (self.rest.qpos, placed))
        )
        for moment in (settled, start):
            moment.settled, moment.start = settled, start
        return start

    def first_observation(self, variation: Array) -> jax.Array:
        moment = self.start_moment(variation)
        seen = frame(moment.settled if self.task.first_observation_is_settled else moment)
        return jnp.hstack([seen, seen, moment.goal])

    def moment(
        self, variation: Array, qpos: Array, mocap_pos: Array, gripper: Gripper | None = None
    ) -> Moment:
        """The moment with these positions. Pass `gripper` if it is already computed."""
        moment = self._moment(variation, Frames(self.model, qpos, mocap_pos), gripper)
        moment.start = self.start_moment(variation)
        moment.settled = moment.start.settled
        return moment

    def _moment(self, variation: Array, frames: Frames, gripper: Gripper | None = None) -> Moment:
        variation = variation[: len(self.task.variations.low)]
        return Moment(self.task, variation, frames, gripper or Gripper.of(frames))

    def outcome(self, moment: Moment, version: str) -> Outcome:
        """Update the moment's memory and score it."""
        moment.memory = jnp.asarray(self.task.remember(moment), moment.memory.dtype)
        outcome = self.task.score(moment)
        if version == "v1":
            reward, success = self.task.reward_v1(moment), self.task.success_v1(moment)
            outcome = outcome._replace(reward=reward, success=success)
        return Outcome(*(jnp.asarray(value, moment.memory.dtype) for value in outcome))


def frame(moment: Moment) -> jax.Array:
    """The 18 numbers that an observation holds of one moment."""
    values = jnp.hstack([moment.hand, moment.opening, *moment.objects])
    return jnp.pad(values, (0, FRAME_SIZE - len(values)))


@cache
def stage_of(task: type[Task]) -> Stage:
    return Stage(task())
