"""A task made ready to run: its compiled scene, its settled arm, and its `Moment`s."""

import copy
from collections.abc import Collection
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import check_count
from jaxenvs.metaworld import layout, mjcf_files, sawyer
from jaxenvs.metaworld.task import Array, Details, Gripper, Moment, Outcome, Task
from jaxenvs.metaworld.task_scene import blueprint_of, held_names, scene_of, sources_of
from jaxenvs.physics import Frames, PhysicsState, Scene
from jaxenvs.physics.rotations import quat_multiply
from jaxenvs.physics.scene.scalings import depth_below
from jaxenvs.robot.addresses import Places
from jaxenvs.robot.options import RobotOptions, sizes_in

_SETTLING_SUBSTEPS = 250
_SETTLING_TABLE = 20.0  # metres from its middle to each edge
_RESTING_DEPTH = 1e-3  # bodies that overlap by less are meant to touch
_RESTING_SPEED = 0.2  # a body that rises or falls faster has not landed
_NEVER_TOUCHES = -1e3  # as a pair's margin
_NO_DETAILS = Details()
_BUILT_IN = "jaxenvs.metaworld.tasks."
# Each built-in task's stage, with the class's attributes as they were when it was made.
_shared: dict[type[Task], tuple["Stage", list[object]]] = {}


class Stage:
    """Everything about a task that is worked out once.

    Attributes:
        scene: What is settled, and what the backends simulate by default.
        model: The same bodies, with the sites, cameras and looks.
        rest: The state in which the arm has come to rest, in double precision.
        settled_qpos: The joint positions one substep before `rest`. The original reads its poses
            there, since MuJoCo does not update them after the last substep.
        sources: For the name of each MJCF file that the parts came from, a SHA-256 digest of it
            and of the files that it draws on, whatever their line endings.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        check_count(f"The `memory_size` of {task.name}", task.memory_size, least=0)
        check_count(f"The `time_limit` of {task.name}", task.time_limit)
        with mjcf_files.recording() as just_read:
            blueprint = blueprint_of(task)
        read_earlier = dict.fromkeys(x for x in sources_of(blueprint.parts) if x not in just_read)
        for source in read_earlier:
            source.check_is_current()
        self.sources = mjcf_files.digests([*just_read, *read_earlier])
        self.scene, self.model = blueprint.scene(), blueprint.full_model()
        self._blueprint, self._scenes = blueprint, {RobotOptions(): self.scene}
        self.places, model = Places(self.model), self.model
        self._movable, self._addresses = self.places.movable, self.places.addresses
        movable = np.flatnonzero(model.body_mocapid >= 0)
        self.mocap_quat = model.body_quat[movable]
        self._mocap_pos = model.body_pos[movable]
        self._mocap_pos[0] = task.hand_start
        self.rest, self.settled_qpos = self._settle()

    def scene_for(self, options: RobotOptions) -> Scene:
        """Whatever the options, episodes start from the same settled state."""
        if options not in self._scenes:
            self._scenes[options] = scene_of(self._blueprint, options)
        return self._scenes[options]

    @property
    def is_reusable(self) -> bool:
        """Whether making the task again is sure to give the same.

        A user's task may read any file or global, so this holds only for an unedited built-in one.
        """
        stage, earlier = _shared.get(type(self.task), (None, []))
        now = _attributes(type(self.task))
        return stage is self and list(map(id, earlier)) == list(map(id, now))

    @cached_property
    def num_objects(self) -> int:
        """How many poses the task observes, and at least the original's two."""

        def observed(variation: Array) -> tuple[Array, Array]:
            moment = self.start_moment(variation)
            return jnp.hstack([moment.hand, moment.opening, *moment.objects]), moment.goal

        values, goal = jax.eval_shape(observed, self._typical_variation)
        if goal.shape != (3,):
            raise ValueError(
                f"The goal of {self.task.name} must have shape (3,), not {goal.shape}."
            )
        return max(-((layout.GRIPPER_SIZE - values.size) // layout.POSE_SIZE), layout.LEAST_OBJECTS)

    @property
    def _typical_variation(self) -> np.ndarray:
        return np.mean([self.task.variations.low, self.task.variations.high], axis=0)

    def _settle(self) -> tuple[PhysicsState, np.ndarray]:
        """Swing the arm from its zero pose to the start, as the original does at every reset."""
        model = copy.copy(self.scene.model)
        model.opt.iterations = model.opt.ls_iterations = 50
        data = mujoco.MjData(model)
        data.mocap_pos, data.ctrl = self._mocap_pos, (-1, 1)
        with jax.ensure_compile_time_eval():
            typical = self.task.place(self._typical_variation)
        for name, value in typical.items():
            self.places.check(self.task.name, name, value)
            if name in self._movable:
                data.mocap_pos[self._movable[name]] = value
        _widen_table(model)
        _let_pass_through(model, data, placed=typical)
        mujoco.mj_step(model, data, _SETTLING_SUBSTEPS - 1)
        settled_qpos = data.qpos.copy()
        mujoco.mj_step(model, data)
        for name in (name for name, value in typical.items() if np.shape(value) == (2,)):
            if abs(data.qvel[self._addresses[name][1] + 2]) > _RESTING_SPEED:
                raise ValueError(
                    f"{self.task.name} places {name!r} at the height where it settles, but it is"
                    " still in the air by then. Give the body a `pos` on the table."
                )
        rest = PhysicsState(data.qpos.copy(), data.qvel.copy(), data.qacc_warmstart.copy())
        return rest, settled_qpos

    def _placed(self, variation: Array, factors: Any) -> tuple[dict[str, Array], dict[str, Array]]:
        """What the task places, and how far the joints that it does not place are disturbed."""
        placed, shifts, variation = {}, {}, variation[: len(self.task.variations.low)]
        for name, value in self.task.place(variation).items():
            value = jnp.asarray(value, variation.dtype)
            if value.shape == (2,):
                value = jnp.append(value, self.settled_qpos[self._addresses[name][0] + 2])
            placed[name] = value
        for name, change in self.task.disturbance(variation).items():
            if np.ndim(change):
                at = self._addresses[name][0] + 3
                turned = quat_multiply(change, self.rest.qpos[at : at + 4])
                placed[name] = jnp.append(placed[name], turned)
            elif name in placed:
                placed[name] += change
            else:
                shifts[name] = change
        return placed | self._lifted(self.rest.qpos, placed, factors), shifts

    def _lifted(self, qpos: Array, placed: dict[str, Array], factors: Any) -> dict[str, Array]:
        """The poses of free bodies of another size, with their lowest points where they were."""
        poses = {}
        for name, size in sizes_in(factors).items():
            if name in self._addresses:
                given, at = placed.get(name, np.zeros(0, np.float32)), self._addresses[name][0]
                pose = jnp.append(given, qpos[at + len(given) : at + 7])
                lift = (size - 1) * depth_below(self.scene.model, name, pose[3:])
                poses[name] = pose.at[2].add(lift)
        return poses

    def initial_state(
        self, variation: Array, factors: Any = None
    ) -> tuple[PhysicsState, jax.Array]:
        """The physics state and the movable bodies' positions at the start of an episode."""
        state = jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), self.rest)
        mocap_pos = jnp.asarray(self._mocap_pos, jnp.float32)
        placed, shifts = self._placed(variation, factors)
        for name, value in (placed | self._shifted(self.rest.qpos, shifts)).items():
            value = value.astype(jnp.float32)
            state, mocap_pos = self.places.put(state, mocap_pos, name, value, stops=name in placed)
        return state, mocap_pos

    def _shifted(self, qpos: Array, shifts: dict[str, Array]) -> dict[str, Array]:
        return {
            name: shift + qpos[self._addresses[name][0]].item() for name, shift in shifts.items()
        }

    def start_moment(self, variation: Array, details: Details = _NO_DETAILS) -> Moment:
        placed, shifts = self._placed(variation, details.factors)
        fixtures = {name: pos for name, pos in placed.items() if name in self._movable}
        fixtures |= self._lifted(self.settled_qpos, {}, details.factors)
        at_rest = details._replace(qvel=None, forces=None)

        def moment(qpos: Array, moved: dict[str, Array]) -> Moment:
            moved = moved | self._shifted(qpos, shifts)
            return self._moment(variation, qpos, self._mocap_pos, at_rest, moved=moved)

        settled, start = moment(self.settled_qpos, fixtures), moment(self.rest.qpos, placed)
        for each in (settled, start):
            each.settled, each.start = settled, start
        return start

    def first_observation(
        self, variation: Array, objects: int = layout.LEAST_OBJECTS, details: Details = _NO_DETAILS
    ) -> jax.Array:
        moment = self.start_moment(variation, details)
        seen = frame(moment.settled if self.task.first_observation_is_settled else moment, objects)
        return layout.assemble(seen, seen, moment.goal)

    def moment(
        self,
        variation: Array,
        qpos: Array,
        mocap_pos: Array,
        details: Details = _NO_DETAILS,
        gripper: Gripper | None = None,
    ) -> Moment:
        """The moment with these positions. Pass `gripper` if it is already computed."""
        moment = self._moment(variation, qpos, mocap_pos, details, gripper)
        moment.start = self.start_moment(variation, details)
        moment.settled = moment.start.settled
        return moment

    def _moment(
        self,
        variation: Array,
        qpos: Array,
        mocap_pos: Array,
        details: Details,
        gripper: Gripper | None = None,
        moved: dict[str, Array] | None = None,
    ) -> Moment:
        frames = Frames(self.model, qpos, mocap_pos, moved, sizes_in(details.factors), details.qvel)
        variation = variation[: len(self.task.variations.low)]
        return Moment(self.task, variation, frames, gripper or Gripper.of(frames), details)

    def own_touches(self, touching: Array) -> Array:
        """`Moment.touching`, from one flag, or from as many as any task of the mix has."""
        if isinstance(self.task.held, str | None):
            return touching[0] if touching.ndim else touching
        return jnp.atleast_1d(touching)[: len(held_names(self.task))]

    def outcome(self, moment: Moment, version: str) -> Outcome:
        """Update the moment's memory and score it."""
        moment.memory = jnp.asarray(self.task.remember(moment), moment.memory.dtype)
        if moment.memory.shape != (self.task.memory_size,):
            raise ValueError(
                f"{self.task.name} remembers an array of shape {moment.memory.shape}, but its"
                f" `memory_size` is {self.task.memory_size}. Return that many numbers, or set it."
            )
        outcome = self.task.score(moment)
        if version == "v1":
            reward, success = self.task.reward_v1(moment), self.task.success_v1(moment)
            outcome = outcome._replace(reward=reward, success=success)
        for field, value in outcome._asdict().items():
            if shape := np.shape(value):
                raise ValueError(f"The {field} of {self.task.name} is not one number but {shape}.")
        return Outcome(*(jnp.asarray(value, moment.memory.dtype) for value in outcome))


def _widen_table(model: mujoco.MjModel) -> None:
    """A body that is placed later may be described beside the table, and must settle on it."""
    for geom in np.flatnonzero((model.geom_size == sawyer.TABLE_SIZE).all(1)):
        model.geom_size[geom, :2] = model.geom_aabb[geom, 3:5] = _SETTLING_TABLE
        model.geom_rbound[geom] = 2 * _SETTLING_TABLE


def _let_pass_through(model: mujoco.MjModel, data: mujoco.MjData, placed: Collection[str]) -> None:
    """Turn off the contacts that a free body begins in, but for those that carry it.

    Bodies that are `placed` later may be described all on one spot, or outside the rim. Thrown
    apart while the arm settles, they would start every episode turned as they landed.
    """
    probe = copy.copy(data)
    mujoco.mj_kinematics(model, probe)
    mujoco.mj_collision(model, probe)
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    loose = [body for body in free if model.body(body).name in placed]
    roots = model.body_rootid[model.geom_bodyid]
    pair_roots = np.sort(roots[np.c_[model.pair_geom1, model.pair_geom2]])
    pair_geoms = np.sort(np.c_[model.pair_geom1, model.pair_geom2])
    for contact in probe.contact:
        ends = np.sort(roots[contact.geom])
        if contact.dist > -_RESTING_DEPTH or ends[0] == ends[1] or not np.isin(ends, loose).any():
            continue
        if np.isin(ends, free).all():
            model.pair_margin[(pair_roots == ends).all(1)] = _NEVER_TOUCHES
        elif abs(contact.frame[2]) < 0.5:  # it pushes sideways
            model.pair_margin[(pair_geoms == np.sort(contact.geom)).all(1)] = _NEVER_TOUCHES


def frame(moment: Moment, objects: int = layout.LEAST_OBJECTS) -> jax.Array:
    """What an observation holds of one moment, with room for this many objects."""
    values = jnp.hstack([moment.hand, moment.opening, *moment.objects])
    return jnp.pad(values, (0, layout.frame_size(objects) - len(values)))


def stage_of(task: type[Task]) -> Stage:
    """The task as it is now. Traces are cached by stage, so a new stage has none that is stale."""
    if task in _shared and _shared[task][0].is_reusable:
        return _shared[task][0]
    stage = Stage(task())
    if task.__module__.startswith(_BUILT_IN) and not stage.sources:
        _shared[task] = stage, _attributes(task)
    return stage


def _attributes(task: type[Task]) -> list[object]:
    return [x for base in task.__mro__ for name, x in vars(base).items() if name[:2] != "__"]
