"""What the Fetch tasks share: control, observation, episodes and the goal interface."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice, check_flag, check_shape
from jaxenvs.core.environment import Info
from jaxenvs.core.episodes import steps_left
from jaxenvs.core.goals import entry_of
from jaxenvs.core.params import POSITIVE
from jaxenvs.core.transforms.batching import Bound
from jaxenvs.fetch import robot
from jaxenvs.fetch.assist import assist
from jaxenvs.fetch.goal_info import left_workspace, with_leaving_penalty
from jaxenvs.fetch.ids import REARRANGEMENT_TIME_LIMIT
from jaxenvs.fetch.looks import FINISHES
from jaxenvs.fetch.observation import Observation, arm_frames, at_start, observe, vector_size
from jaxenvs.fetch.robot import Joints
from jaxenvs.fetch.scene import TIMESTEP, Item, Setting, build_scene, object_name
from jaxenvs.physics import PhysicsState, Report
from jaxenvs.physics.scene.scalings import depth_below
from jaxenvs.render import Marker, Renderer, Snapshot
from jaxenvs.robot import Controls, RobotEnv, RobotOptions, RobotParams, RobotState
from jaxenvs.robot.addresses import Places
from jaxenvs.robot.options import sizes_in
from jaxenvs.robot.placing import OWN_NAMES

Obs = dict[str, jax.Array]
RewardFunction = Callable[[jax.Array, jax.Array, Any], jax.Array]
_Episode = tuple[jax.Array, jax.Array]  # a variation, and the queue of objects

_FINGERS_DOWN = np.array([1.0, 0.0, 1.0, 0.0], np.float32)  # added to the hand's quaternion
_OUT_OF_REACH = 5.0  # metres from its goal, which is further than any object gets


@struct.dataclass
class FetchParams(RobotParams):
    """Settings that may differ between worlds under `vmap`.

    Attributes:
        object_mass_scale: Multiplies the objects' masses and inertias.
        object_friction_scale: Multiplies the friction of their contacts.
        distance_threshold: How near its goal an object counts as placed, for the sparse reward and
            for success alike. None stands for the task's own.
    """

    max_steps_in_episode: int = REARRANGEMENT_TIME_LIMIT
    object_mass_scale: float = 1.0
    object_friction_scale: float = 1.0
    distance_threshold: float | None = None


@struct.dataclass
class FetchState(RobotState):
    """The state of one world.

    Attributes:
        variation: The first `achieved_goal`, then `desired_goal`.
        pinned: Whether autoreset repeats this start.
        observation: The latest `observation` vector.
        queue: The objects that `assist_reach` has yet to visit, padded with -1.
    """

    variation: jax.Array
    pinned: jax.Array
    physics: PhysicsState
    observation: jax.Array
    queue: jax.Array

    @property
    def goals(self) -> jax.Array:
        """The goal of each object, in rows."""
        return self.variation.reshape(*self.variation.shape[:-1], 2, -1, 3)[..., 1, :, :]


class FetchEnv(RobotEnv):
    """A Fetch robot that must bring objects, or else its gripper, to their goals.

    A task says where objects and goals are drawn, how far an object is from its goal, and what
    the sparse reward is.

    Attributes:
        objects: The colour and shape of each object.
        distance_threshold: The default of `params.distance_threshold`.
        success_at: An episode is solved if all is in place at its last step.
        proprioception_size: The length of what `proprioception` gives.
    """

    default_camera = "external_camera_0"
    distance_threshold: ClassVar[float]
    success_at = "last step"
    proprioception_size = vector_size(0)
    _episode_steps: ClassVar[int]
    _setting: ClassVar[Setting]
    _arm: ClassVar[Joints]  # at the start
    _expert: Callable[[Observation, jax.Array], jax.Array]  # of what it sees, and the goals in rows

    def __init__(
        self,
        name: str,
        objects: tuple[Item, ...],
        reward_type: str,
        reward_fn: RewardFunction | None,
        fix_goal: Any,
        assist_reach: bool,
        visual_targets: bool,
        backend: str,
        tuned: bool,
        threads: int | None,
        look: Any,
        fused: bool | None,
        control: str = "position",
        finger_forces: bool = False,
        randomise: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        options = RobotOptions.of(control, finger_forces, randomise)
        if assist_reach and options.control == "joints":
            raise ValueError('assist_reach moves the hand, so it cannot have control="joints".')
        check_choice("reward_type", reward_type, ("sparse", "dense"))
        check_flag("assist_reach", assist_reach)
        check_flag("visual_targets", visual_targets)
        if not (reward_fn is None or callable(reward_fn)):
            raise TypeError(
                f"reward_fn must be a function (achieved, desired, info), not {reward_fn!r}."
            )
        self.objects, self.assist_reach = objects, assist_reach
        self.reward_type, self._reward_fn = reward_type, reward_fn
        self.visual_targets = visual_targets
        self.variation_size = 6 * self._goal_count
        self._fixed_goals = self._goals_to_fix(fix_goal)
        scene, self._model = build_scene(objects, self._setting, options)
        super().__init__(
            name, [scene], backend, tuned, threads, fused, robot.ARM, options, randomise
        )
        self.proprioception_size = type(self).proprioception_size + self._readings_size
        self._places = Places(self._model)
        self.param_rules["distance_threshold"] = POSITIVE
        self._choose_look(look)

    @property
    def default_params(self) -> FetchParams:
        threshold = self.distance_threshold
        return FetchParams(
            self._episode_steps, distance_threshold=threshold, randomise=self._ranges
        )

    @property
    def initial_gripper_xpos(self) -> np.ndarray:
        """Where the gripper is at the start of an episode."""
        arm = Joints(*map(np.array, self._arm))
        return np.asarray(arm_frames(self._model, *arm, 0.0).pos("grip"))

    def observation_space(self, params: FetchParams | None = None) -> spaces.Dict:
        sizes = {
            "achieved_goal": 3 * self._goal_count,
            "desired_goal": 3 * self._goal_count,
            "observation": vector_size(len(self.objects)) + self._readings_size,
        }
        return spaces.Dict(
            {key: spaces.Box(-np.inf, np.inf, (size,), jnp.float32) for key, size in sizes.items()}
        )

    def sample_variation(self, key: jax.Array, params: FetchParams | None = None) -> jax.Array:
        """A start for `reset_to`: the first `achieved_goal` and `desired_goal`, joined."""
        self.checked_params(params)
        goal_key, start_key = jax.random.split(key)
        goals = self._draw_goals(goal_key) if self._fixed_goals is None else self._fixed_goals
        starts = self._draw_starts(start_key, jnp.asarray(goals))
        return jnp.concatenate([starts, goals]).ravel().astype(jnp.float32)

    def last_obs(self, state: FetchState) -> Obs:
        """The observation that the last reset or step gave, at no cost."""
        obs = {
            "achieved_goal": self._achieved(Observation.of(state.observation)),
            "desired_goal": state.goals.ravel(),
            "observation": jnp.hstack([state.observation, *self.readings(state)]),
        }
        return jax.tree.map(jnp.nan_to_num, obs)

    def last_proprioception(self, state: FetchState) -> jax.Array:
        """The positions of the gripper and the fingers, their velocities, and `readings`."""
        seen = Observation.of(state.observation)
        own = [seen.grip, seen.fingers, seen.grip_velocity, seen.finger_velocities]
        return jnp.nan_to_num(jnp.concatenate([*own, *self.readings(state)]))

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """The reward for goals with any leading axes, as hindsight replay needs.

        Where `info`, or each of a list of infos, has `left_workspace` set, the reward is -50. The
        threshold is its `distance_threshold`, or else the default one.
        """
        achieved, desired = self._as_goal(achieved_goal), self._as_goal(desired_goal)
        if self._reward_fn is not None:
            reward = self._reward_fn(achieved, desired, info)
        elif self.reward_type == "dense":
            reward = -self._distances(achieved, desired).sum(-1)
        else:
            reward = self._sparse_reward(self._placed(achieved, desired, info))
        return with_leaving_penalty(reward, info)

    def compute_success(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """Whether everything is in place, for goals with any leading axes."""
        return self._placed(self._as_goal(achieved_goal), self._as_goal(desired_goal), info).all(-1)

    def compute_terminated(
        self, achieved_goal: Any, desired_goal: Any, info: Any = None
    ) -> jax.Array:
        """Whether each step ended its episode. No goal does: only `left_workspace` in `info`."""
        return self._all_false(achieved_goal, desired_goal) | left_workspace(info)

    def compute_truncated(
        self, achieved_goal: Any, desired_goal: Any, info: Any = None
    ) -> jax.Array:
        """False for every goal. As in Gymnasium-Robotics, this leaves out the time limit."""
        return self._all_false(achieved_goal, desired_goal)

    def goal_settings(self, params: FetchParams) -> Info:
        """The entries of `info` that `compute_reward` reads in place of the params."""
        own = self.checked_params(params).distance_threshold
        threshold = self.distance_threshold if own is None else own
        return {"distance_threshold": jnp.asarray(threshold, jnp.float32)}

    def start_info(self, state: FetchState, params: Any = None) -> Info:
        """The entries of a step's `info` that are known at a reset."""
        obs, settings = self.last_obs(state), self.goal_settings(params)
        placed = self._placed(obs["achieved_goal"], obs["desired_goal"], settings)
        return settings | {"objects_placed": placed.sum(dtype=jnp.int32)}

    def lowest_return(self, steps: Any) -> jax.Array:
        """The least that so many steps can pay: that of objects far from their goals."""
        goal, no = jnp.zeros(3 * self._goal_count), jnp.zeros((), bool)
        far, health = goal.at[::3].set(_OUT_OF_REACH), {"diverged": no, "overflow": no}
        reward, _ = self._judge(far, goal, no, health, self.default_params)
        return steps * jnp.minimum(reward, 0)

    def expert(self, obs: Mapping[str, Any], state: Any = None) -> jax.Array:
        """A scripted action for one observation."""
        size, vector = vector_size(len(self.objects)), jnp.asarray(obs["observation"], jnp.float32)
        check_shape("observation", vector, (size + self._readings_size,))
        goals = jnp.asarray(obs["desired_goal"], jnp.float32).reshape(-1, 3)
        action = self._expert(Observation.of(vector[:size]), goals).astype(jnp.float32)
        return self._control.translated(action, self.named_readings(vector[size:]))

    def with_placed(self, state: FetchState, name: str, value: jax.Array) -> FetchState:
        if name == "hand":
            return state  # Its target is set from where it is.
        if name == "goal":
            check_shape("goal", value, (3 * self._goal_count,))
            return state.replace(variation=state.variation.at[value.size :].set(value))
        check_choice("name", name, [*OWN_NAMES, *self._places.names])
        self._places.check("`place`", name, value)
        return state.replace(physics=self._places.put(state.physics, None, name, value)[0])

    def place_of(self, state: FetchState, name: str) -> jax.Array:
        check_choice("name", name, [*OWN_NAMES, *self._places.names])
        if name == "goal":
            return state.goals.ravel()
        return self._places.get(state.physics.qpos, None, name)

    def at_goal(self, state: FetchState) -> FetchState:
        """`state` with the objects at their goals and the arm at its start, for a goal image."""
        episode = jnp.tile(state.goals.ravel(), 2), state.queue
        solved = self.first_state(episode, state.pinned, True, state.factors)
        physics = solved.physics.replace(forces=self._no_forces())
        return state.replace(physics=physics, observation=solved.observation)

    @property
    def _goal_count(self) -> int:
        return max(len(self.objects), 1)

    @property
    def _lag(self) -> float:
        """The age of the poses that the original sees, in seconds.

        `mj_step` finds poses before it moves. They are found again if the fingers must be shut.
        """
        return TIMESTEP if self._setting.moves_fingers else 0.0

    def _achieved(self, seen: Observation) -> jax.Array:
        return seen.objects.ravel()

    def _arrange(self, starts: jax.Array) -> tuple[Joints, jax.Array]:
        """The arm and the objects' positions, given the first `achieved_goal` in rows."""
        return self._arm, starts

    def _draw_goals(self, key: jax.Array) -> jax.Array:
        raise NotImplementedError

    def _draw_starts(self, key: jax.Array, goals: jax.Array) -> jax.Array:
        raise NotImplementedError

    def _distances(self, achieved: jax.Array, desired: jax.Array) -> jax.Array:
        """How far each object is from its goal, along the last axis."""
        raise NotImplementedError

    def _placed(self, achieved: jax.Array, desired: jax.Array, info: Any) -> jax.Array:
        threshold = jnp.asarray(entry_of(info, "distance_threshold", self.distance_threshold))
        return self._distances(achieved, desired) < threshold[..., None]

    def _sparse_reward(self, placed: jax.Array) -> jax.Array:
        raise NotImplementedError

    def _markers(self) -> list[Marker]:
        raise NotImplementedError

    def _make_renderer(self) -> Renderer:
        return Renderer([self._model], [self._markers() if self.visual_targets else []], FINISHES)

    def _snapshot(self, state: FetchState, params: Any) -> Snapshot:
        marked = state.goals if self.visual_targets else state.goals[:0]
        no_mocap = np.zeros((1, 3), np.float32)
        return Snapshot(state.physics.qpos, no_mocap, marked, sizes=sizes_in(state.factors))

    def _as_goal(self, goal: Any) -> jax.Array:
        goal, size = jnp.asarray(goal, jnp.float32), 3 * self._goal_count
        if goal.shape[-1:] != (size,):
            raise ValueError(f"A goal's last axis must have size {size}, not shape {goal.shape}.")
        return goal

    def _all_false(self, *goals: Any) -> jax.Array:
        return jnp.zeros(jnp.broadcast_shapes(*(self._as_goal(x).shape[:-1] for x in goals)), bool)

    def _goals_to_fix(self, fix_goal: Any) -> np.ndarray | None:
        if fix_goal is None or fix_goal is False:
            return None
        if fix_goal is True:
            with jax.ensure_compile_time_eval():
                return np.asarray(self._draw_goals(jax.random.key(0)))
        goals, count = np.asarray(fix_goal), self._goal_count
        fits = goals.shape in ((count, 3), (3 * count,)) and goals.dtype.kind in "fiu"
        if not (fits and np.isfinite(goals).all()):
            raise ValueError(
                f"fix_goal must be True, False or {3 * count} finite numbers (x, y and z for each"
                f" goal), not {fix_goal!r}."
            )
        return goals.astype(np.float32).reshape(count, 3)

    def _in_order(self) -> jax.Array:
        return jnp.arange(len(self.objects), dtype=jnp.int32)

    def draw_episode(self, key: jax.Array, params: FetchParams) -> _Episode:
        queue = self._in_order()
        if self.assist_reach:
            queue = jax.random.permutation(jax.random.fold_in(key, 2), queue)
        return self.sample_variation(key), queue

    def episode_at(self, variation: jax.Array, params: FetchParams, key: Any) -> _Episode:
        return variation, self._in_order()

    def episode_of(self, state: FetchState) -> _Episode:
        return state.variation, self._in_order()

    def first_state(
        self, episode: _Episode, pinned: jax.Array, needed: Any, factors: Any
    ) -> FetchState:
        variation, queue = episode
        arm, objects = self._arrange(variation.reshape(2, -1, 3)[0])
        upright = jnp.zeros((len(objects), 4), jnp.float32).at[:, 0].set(1)
        for index, name in enumerate(map(object_name, range(len(objects)))):
            if name in (sizes := sizes_in(factors)):  # It rests on the table at any size.
                depth = depth_below(self.scenes[0].model, name, upright[index])
                objects = objects.at[index, 2].add((sizes[name] - 1) * depth)
        qpos = jnp.append(jnp.array(arm.qpos, jnp.float32), jnp.hstack([objects, upright]))
        qvel = jnp.pad(jnp.array(arm.qvel, jnp.float32), (0, 6 * len(objects)))
        return FetchState(
            time=jnp.zeros((), jnp.int32),
            variation=variation,
            pinned=pinned,
            physics=PhysicsState(qpos, qvel, jnp.zeros_like(qvel)),
            observation=at_start(self._model, arm, objects).vector(),
            queue=queue,
        )

    def control(
        self, state: FetchState, action: jax.Array, params: Any
    ) -> tuple[FetchState, Controls]:
        """Targets are set from where the hand and fingers are now, so errors do not build up."""
        if self.assist_reach:
            seen = Observation.of(self.compute_observation(state))
            threshold = self.goal_settings(params)["distance_threshold"]
            action, queue = assist(action, seen, state.goals, state.queue, threshold)
            state = state.replace(queue=queue)
        operands = state.physics.qpos, state.physics.qvel, action, self.hand_turn(state)
        return state, self._in_kernel(Bound(_controls, (self._model, self._lag)), *operands)

    def after_physics(
        self, moved: FetchState, action: jax.Array, report: Report
    ) -> tuple[FetchState, tuple[()]]:
        physics: Any = moved.physics
        if not self._setting.moves_fingers:
            physics = physics.replace(qpos=physics.qpos.at[robot.FINGERS].set(0))
        moved = moved.replace(physics=physics)
        return moved.replace(observation=self.compute_observation(moved)), ()

    def compute_observation(self, state: FetchState) -> jax.Array:
        return self._in_kernel(Bound(_observation, (self._model, self._lag)), state.physics)

    def score(
        self, state: FetchState, outcome: tuple[()], health: Info, params: FetchParams
    ) -> tuple[jax.Array, jax.Array, Info]:
        obs, terminated = self.last_obs(state), self.is_terminated(state, params)
        goals = obs["achieved_goal"], obs["desired_goal"]
        reward, info = self._judge(*goals, terminated, health, params)
        forfeit = self.lowest_return(steps_left(self, state, params))
        return jnp.where(health["diverged"], forfeit, reward), terminated, info

    def _judge(
        self, achieved: Any, desired: Any, terminated: Any, health: Info, params: FetchParams
    ) -> tuple[jax.Array, Info]:
        settings = self.goal_settings(params)
        placed = self._placed(achieved, desired, settings)
        success = (placed.all() & ~health["diverged"]).astype(jnp.float32)
        info = {
            "success": success,
            "is_success": success,
            "objects_placed": placed.sum(dtype=jnp.int32),
            "left_workspace": terminated,
            **settings,
            **health,
        }
        reward = jnp.asarray(self.compute_reward(achieved, desired, info), jnp.float32)
        check_shape("reward of one step", reward, ())
        return with_leaving_penalty(reward, info), info


def _controls(
    model: mujoco.MjModel, lag: float, qpos: Any, qvel: Any, action: jax.Array, turn: Any
) -> Controls:
    arm = arm_frames(model, qpos, qvel, lag)
    quat = arm.quat("hand") + (_FINGERS_DOWN if turn is None else 2**0.5 * turn)
    return Controls(
        ctrl=(qpos[robot.FINGERS] + action[3])[: model.nu],
        mocap_pos=(arm.pos("hand") + robot.ARM.metres_per_action * action[:3])[None],
        mocap_quat=(quat / jnp.linalg.norm(quat))[None],
    )


def _observation(model: mujoco.MjModel, lag: float, physics: PhysicsState) -> jax.Array:
    return observe(model, physics, lag).vector()
