"""The environment that runs one Sawyer task, or a mix of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice, check_shape
from jaxenvs.core.environment import Info
from jaxenvs.core.episodes import steps_left
from jaxenvs.core.params import breaks_rules, check_value, index_rule
from jaxenvs.core.transforms.batching import Bound, grouped_switch
from jaxenvs.metaworld import layout, per_task, sawyer, variations
from jaxenvs.metaworld.drawing import Drawing
from jaxenvs.metaworld.ids import TIME_LIMIT
from jaxenvs.metaworld.solved import solved_qpos
from jaxenvs.metaworld.stage import Stage, stage_of
from jaxenvs.metaworld.task import (
    HAND_SPACE,
    Details,
    Outcome,
    Task,
    description_of,
    felt_names,
    lowest_reward_of,
)
from jaxenvs.physics import PhysicsState, Report
from jaxenvs.physics.padding import pad_to
from jaxenvs.robot import Controls, RobotEnv, RobotOptions, RobotParams, RobotState
from jaxenvs.robot.placing import OWN_NAMES

T = TypeVar("T")
OBSERVATION_SIZE = layout.OBSERVATION_SIZE
_PADS = 2
_ROUNDING = 1e-6
_Episode = tuple[jax.Array, jax.Array]  # a task's index, and a padded variation


@struct.dataclass
class MetaWorldParams(RobotParams):
    """Settings that may differ between worlds under `vmap`.

    Attributes:
        task_id: The task of every episode, or -1 to draw one at each reset.
        goal_id: Which of the task's 50 seeded goals every episode has, or -1 to draw goals as
            the option `goals` says.
        object_mass_scale: Multiplies the mass and inertia of whatever the task moves.
        object_friction_scale: Multiplies the friction of its contacts.
    """

    max_steps_in_episode: int = TIME_LIMIT
    task_id: int = -1
    goal_id: int = -1
    object_mass_scale: float = 1.0
    object_friction_scale: float = 1.0


@struct.dataclass
class MetaWorldState(RobotState):
    """The state of one world.

    Attributes:
        variation: The episode's start, padded with zeros to six numbers or the longest in a mix.
        pinned: Whether autoreset repeats this task and start.
        mocap_pos: The hand's target, then the fixtures' positions.
        observation: The latest observation, before the goal is hidden or a one-hot is added.
        memory: What the task's reward carries between steps.
        goal_shift: How far `place` has moved the goal in this episode.
    """

    task_id: jax.Array
    variation: jax.Array
    pinned: jax.Array
    physics: PhysicsState
    mocap_pos: jax.Array
    observation: jax.Array
    memory: jax.Array
    goal_shift: jax.Array

    @property
    def positions(self) -> tuple[Any, ...]:
        """What `Stage.moment` takes."""
        details = Details(self.physics.qvel, self.physics.forces, self.goal_shift, self.factors)
        return self.variation, self.physics.qpos, self.mocap_pos, details


class MetaWorld(Drawing, RobotEnv):
    """Sawyer tasks. Each world runs one of `tasks`, and simulates only that task's scene.

    Args:
        tasks: The tasks; `task_id` indexes them.
        name: The environment's name.
        backend: "auto", "mjx", "native" or "warp".
        tuned: On "mjx", False selects plain `mjx.step`.
        threads: The CPU threads that step the physics; every usable core by default.
        reward_function_version: "v2" or "v1".
        goal_observable: False puts zeros in place of the goal.
        goals: "fresh" draws anew for each episode, "set" draws one of 50 seeded goals, and
            "fixed" always takes the first of those.
        seed: Decides the 50 goals.
        use_one_hot: Whether the observation ends with the task as a one-hot vector.
        visual_targets: Whether pictures show the goal's marker.
        look: How pictures are drawn.
        fused: On "mjx", whether a step is a compiled kernel or XLA's own program. By default it is
            a kernel on a CPU alone.
        control: What an action moves: the hand's "position", its "pose", or the arm's "joints".
        finger_forces: Whether the contact forces on the two fingers are observed.
        randomise: By a name such as "puck.mass", the range of a factor that each episode draws.
    """

    proprioception_size = layout.GRIPPER_SIZE
    success_at = "any step"
    _reset_is_costly = True

    def __init__(
        self,
        tasks: Sequence[type[Task]],
        name: str = "MetaWorld",
        backend: str = "auto",
        tuned: bool = True,
        threads: int | None = None,
        reward_function_version: str = "v2",
        goal_observable: bool = True,
        goals: str = "fresh",
        seed: int = 0,
        use_one_hot: bool = False,
        visual_targets: bool = True,
        look: Any = "plain",
        fused: bool | None = None,
        control: str = "position",
        finger_forces: bool = False,
        randomise: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        options = RobotOptions.of(control, finger_forces, randomise, any(map(felt_names, tasks)))
        check_choice("reward_function_version", reward_function_version, ("v1", "v2"))
        check_choice("value of `goals`", goals, ("fresh", "set", "fixed"))
        check_choice("value of `goal_observable`", goal_observable, (True, False))
        check_choice("value of `use_one_hot`", use_one_hot, (True, False))
        check_choice("value of `visual_targets`", visual_targets, (True, False))
        self.visual_targets = visual_targets
        self.reward_function_version = reward_function_version
        self.goal_observable, self.goals, self.use_one_hot = goal_observable, goals, use_one_hot
        self.task_names = tuple(task.name for task in tasks)
        self._stages = [stage_of(task) for task in tasks]  # type: ignore[arg-type]
        self.task_descriptions = tuple(map(description_of, tasks))
        self.sources = _sources(self._stages)
        scenes = [stage.scene_for(options) for stage in self._stages]
        super().__init__(
            name, scenes, backend, tuned, threads, fused, sawyer.ARM, options, randomise
        )
        self.proprioception_size = type(self).proprioception_size + self._readings_size
        self.param_rules["task_id"] = index_rule(len(tasks))
        self.param_rules["goal_id"] = index_rule(variations.GOALS_PER_TASK)
        self._nq, self._nv, self._nmocap = (
            max(getattr(scene.model, size) for scene in self.scenes)
            for size in ("nq", "nv", "nmocap")
        )
        distributions = [task.variations for task in tasks]
        self.variation_size = max(len(each.low) for each in distributions)
        self._goal_sets = variations.goal_sets(distributions, seed)
        self._choose_look(look)

    @property
    def default_params(self) -> MetaWorldParams:
        time_limit = max(stage.task.time_limit for stage in self._stages)
        return MetaWorldParams(time_limit, randomise=self._ranges)

    @property
    def num_objects(self) -> int:
        """How many objects an observation has room for: two, unless a task has more."""
        return max(stage.num_objects for stage in self._stages)

    @property
    def _is_reusable(self) -> bool:
        """Whether making this environment again is sure to give the same tasks."""
        return all(stage.is_reusable for stage in self._stages)

    @property
    def goal_sets(self) -> np.ndarray:
        """Each task's 50 seeded variations, of shape (tasks, 50, `variation_size`)."""
        return self._goal_sets[..., : self.variation_size].copy()

    @property
    def _readings_span(self) -> slice:
        """Where an observation has what the options add: after the objects, before any one-hot."""
        start = layout.observation_size(self.num_objects)
        return slice(start, start + self._readings_size)

    def observation_space(self, params: MetaWorldParams | None = None) -> spaces.Box:
        one_hot = len(self._stages) * self.use_one_hot
        goal = np.full(3, np.inf if self.goal_observable else 0.0)
        further = np.full(self._readings_span.stop - OBSERVATION_SIZE, np.inf)
        frame_low = np.r_[HAND_SPACE[0], -1, np.full(14, -np.inf)]
        frame_high = np.r_[HAND_SPACE[1], 1, np.full(14, np.inf)]
        low = np.r_[frame_low, frame_low, 0 - goal, -further, np.zeros(one_hot)].astype(np.float32)
        high = np.r_[frame_high, frame_high, goal, further, np.ones(one_hot)].astype(np.float32)
        return spaces.Box(low, high, low.shape, jnp.float32)

    def sample_variation(self, key: jax.Array, params: MetaWorldParams | None = None) -> jax.Array:
        """A start for `reset_to`: the original's `rand_vec`, in the task that `reset` draws."""
        params = self.checked_params(params)
        drawn = self.draw_episode(key, params)[1][: self.variation_size]
        return jnp.where(breaks_rules(self, params), jnp.nan, drawn)

    def last_obs(self, state: MetaWorldState) -> jax.Array:
        """The observation that the last reset or step gave, at no cost."""
        obs = (
            state.observation if self.goal_observable else state.observation.at[layout.GOAL].set(0)
        )
        obs = jnp.hstack([obs, *self.readings(state)])
        if self.use_one_hot:
            obs = jnp.append(obs, jax.nn.one_hot(state.task_id, len(self._stages), dtype=obs.dtype))
        return jnp.nan_to_num(obs)

    def last_proprioception(self, state: MetaWorldState) -> jax.Array:
        """The robot's own state: the hand's position and the gripper's opening, and `readings`."""
        own = [state.observation[: layout.GRIPPER_SIZE], *self.readings(state)]
        return jnp.nan_to_num(jnp.hstack(own))

    def start_info(self, state: MetaWorldState, params: Any = None) -> Info:
        """The entries of a step's `info` that are known at a reset."""
        return {"task_id": state.task_id}

    def lowest_return(self, steps: Any) -> Any:
        """The least that so many steps can pay."""
        lowest = (lowest_reward_of(x.task, self.reward_function_version) for x in self._stages)
        return steps * min(0.0, *lowest)

    def at_goal(self, state: MetaWorldState) -> MetaWorldState:
        """`state` with the scene posed as if the task had just been solved, for a goal image."""
        start = self.first_state(self.episode_of(state), state.pinned, True, state.factors)
        state = state.replace(physics=start.physics.replace(forces=self._no_forces()))
        qpos = self._for_task(state.task_id, solved_qpos, *state.positions)
        return self._refreshed(state.replace(physics=state.physics.replace(qpos=qpos)))

    def expert(self, obs: jax.Array, state: Any = None, *, task_id: Any = None) -> jax.Array:
        """A scripted action for one observation.

        Args:
            state: The world's state, or only its `task_id`. A mix with no one-hot needs either.
        """
        task_id = getattr(state, "task_id", state) if task_id is None else task_id
        if not self.goal_observable:
            raise ValueError("The scripted experts need the goal: use goal_observable=True.")
        check_shape("observation", obs, MetaWorld.observation_space(self).shape)
        if task_id is None and len(self._stages) > 1 and not self.use_one_hot:
            raise ValueError(
                "Pass the state or its task_id, or use use_one_hot=True, to say which expert acts."
            )
        obs = jnp.asarray(obs, jnp.float32)
        objects, readings = self.num_objects, self.named_readings(obs[self._readings_span])
        if task_id is None:
            task_id = jnp.argmax(obs[self._readings_span.stop :]) if self.use_one_hot else 0
        rule = index_rule(len(self._stages), allows_minus_one=len(self._stages) == 1)
        check_value("task_id", task_id, rule)
        act = Bound(per_task.act, (objects, self._control))
        action = self._for_task(self._task_id(task_id), act, obs, readings)
        return jnp.where(rule.holds(task_id), action, jnp.nan)  # which `step` reports as diverged

    def with_placed(self, state: MetaWorldState, name: str, value: jax.Array) -> MetaWorldState:
        if name == "hand":
            return state.replace(mocap_pos=state.mocap_pos.at[0].set(value))
        if name == "goal":
            check_shape("goal", value, (3,))
            return state.replace(goal_shift=state.goal_shift + value - self._goal_of(state))
        self._check_name(name)
        operands = state.physics, state.mocap_pos, value
        physics, mocap_pos = self._for_task(state.task_id, Bound(per_task.put, (name,)), *operands)
        return state.replace(physics=physics, mocap_pos=mocap_pos)

    def place_of(self, state: MetaWorldState, name: str) -> jax.Array:
        if name == "goal":
            return self._goal_of(state)
        self._check_name(name)
        operands = state.physics.qpos, state.mocap_pos
        return self._for_task(state.task_id, Bound(per_task.get, (name,)), *operands)

    def _check_name(self, name: str) -> None:
        """A world's task is not known while tracing, so every task of a mix must have the name."""
        for stage in self._stages:
            check_choice(f"name in {stage.task.name}", name, [*OWN_NAMES, *stage.places.names])

    def _for_task(
        self, task_id: jax.Array, function: Callable[..., T], *operands: Any, needed: Any = True
    ) -> T:
        """`function(stage, *operands)`. Caches keep it, so it is a plain function or a `Bound`."""
        branches = [Bound(function, (stage,)) for stage in self._stages]
        fuse = self._fuser if len(branches) > 1 else None
        return grouped_switch(
            task_id, branches, *operands, are_cheap=True, fuse=fuse, needed=needed
        )

    def _per_task(self, task_id: jax.Array, value: Callable[[Stage], Any]) -> jax.Array:
        table = jnp.asarray(np.array([value(stage) for stage in self._stages], np.float32))
        return table[0] if len(self._stages) == 1 else table[task_id]

    def _task_id(self, task_id: Any) -> jax.Array:
        return jnp.asarray(task_id, jnp.int32).clip(0, len(self._stages) - 1)

    def draw_episode(self, key: jax.Array, params: MetaWorldParams) -> _Episode:
        key, task_id = self._draw_task(key)
        task_id = jnp.where(params.task_id < 0, task_id, self._task_id(params.task_id))
        return task_id, self._draw(key, task_id, params)

    def _draw_task(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The key for the rest of the episode, and a task."""
        if len(self._stages) == 1:
            return key, jnp.int32(0)
        key, task_key = jax.random.split(key)
        return key, jax.random.randint(task_key, (), 0, len(self._stages), jnp.int32)

    def _draw(self, key: jax.Array, task_id: jax.Array, params: MetaWorldParams) -> jax.Array:
        goal_set = jnp.asarray(self._goal_sets, jnp.float32)
        if self.goals == "fresh":
            drawn = self._draw_fresh(key, task_id)
        elif self.goals == "set":
            drawn = goal_set[task_id, jax.random.randint(key, (), 0, variations.GOALS_PER_TASK)]
        else:
            drawn = goal_set[task_id, 0]
        goal_id = jnp.asarray(params.goal_id).astype(jnp.int32)
        return jnp.where(goal_id < 0, drawn, goal_set[task_id, goal_id])

    def _draw_fresh(self, key: jax.Array, task_id: jax.Array) -> jax.Array:
        low, high = self._per_task(task_id, self._range_of)
        own = {stage: variations.separations(stage.task.variations) for stage in self._stages}

        def least(pair: tuple[int, int]) -> jax.Array:
            return self._per_task(task_id, lambda stage: own[stage].get(pair, 0))

        pairs = sorted(set().union(*own.values()))
        return variations.draw(key, low, high, {pair: least(pair) for pair in pairs})

    def _range_of(self, stage: Stage) -> list[np.ndarray]:
        """The corners of the box that a task's variations are drawn from."""
        own, size = stage.task.variations, self._goal_sets.shape[-1]
        return [variations.padded(own.low, size), variations.padded(own.high, size)]

    def episode_at(self, variation: jax.Array, params: MetaWorldParams, key: Any) -> _Episode:
        variation = pad_to(variation, self._goal_sets.shape[-1])
        low, high = np.array([self._range_of(x) for x in self._stages], np.float32).swapaxes(0, 1)
        fits = ((low - _ROUNDING <= variation) & (variation <= high + _ROUNDING)).all(1)
        task_id = fits.argmax().astype(jnp.int32)
        if key is not None:
            _, drawn = self._draw_task(key)
            task_id = jnp.where(fits[drawn], drawn, task_id)
        return jnp.where(params.task_id < 0, task_id, self._task_id(params.task_id)), variation

    def episode_of(self, state: MetaWorldState) -> _Episode:
        return state.task_id, state.variation

    def first_state(
        self, episode: _Episode, pinned: jax.Array, needed: Any, factors: Any
    ) -> MetaWorldState:
        sizes = self._nq, self._nv, self._nv
        start = Bound(per_task.start, (sizes, self._nmocap, self.num_objects))
        task_id, variation = episode
        found = self._for_task(task_id, start, variation, Details(factors=factors), needed=needed)
        physics, mocap_pos, observation = found
        return MetaWorldState(
            time=jnp.zeros((), jnp.int32),
            task_id=task_id,
            variation=variation,
            pinned=pinned,
            physics=physics,
            mocap_pos=mocap_pos,
            observation=observation,
            memory=jnp.zeros(max(s.task.memory_size for s in self._stages), jnp.float32),
            goal_shift=jnp.zeros(3, jnp.float32),
        )

    def scene_index(self, state: MetaWorldState) -> jax.Array:
        return state.task_id

    def control(
        self, state: MetaWorldState, action: jax.Array, params: Any
    ) -> tuple[MetaWorldState, Controls]:
        low, high = self._per_task(state.task_id, lambda stage: stage.task.hand_range)
        target = (state.mocap_pos[0] + sawyer.ARM.metres_per_action * action[:3]).clip(low, high)
        controls = Controls(
            ctrl=jnp.stack([action[3], -action[3]]),
            mocap_pos=jnp.vstack([target, state.mocap_pos[1:]]),
            mocap_quat=self._per_task(
                state.task_id,
                lambda s: np.pad(s.mocap_quat, ((0, self._nmocap - len(s.mocap_quat)), (0, 0))),
            ),
        )
        if (turn := self.hand_turn(state)) is not None:
            controls = controls._replace(mocap_quat=controls.mocap_quat.at[0].set(turn))
        return state.replace(mocap_pos=controls.mocap_pos), controls

    def after_physics(
        self, moved: MetaWorldState, action: jax.Array, report: Report
    ) -> tuple[MetaWorldState, Outcome]:
        qpos, mocap_pos = moved.physics.qpos, moved.mocap_pos
        gripper = self._in_kernel(Bound(per_task.gripper, (self._stages[0],)), qpos, mocap_pos)
        if report.touch.size > _PADS:
            touching = report.touch.reshape(-1, _PADS).all(1)
        else:
            touching = report.touch.all() & (report.touch.size > 0)
        before = layout.frame_in(moved.observation, self.num_objects)
        seen = per_task.Seen(moved.positions, gripper, before, moved.memory, action, touching)
        settings = self.reward_function_version, self.num_objects
        branches = [Bound(per_task.evaluate, (*settings, stage)) for stage in self._stages]
        observation, memory, outcome = grouped_switch(
            moved.task_id, branches, seen, are_cheap=True, fuse=self._fuser
        )
        return moved.replace(observation=observation, memory=memory), outcome

    def compute_observation(self, state: MetaWorldState) -> jax.Array:
        earlier = layout.frame_in(state.observation, self.num_objects, steps_ago=1)
        observe = Bound(per_task.observation, (self.num_objects,))
        return self._for_task(state.task_id, observe, state.positions, earlier)

    def score(
        self, state: MetaWorldState, outcome: Outcome, health: Info, params: MetaWorldParams
    ) -> tuple[jax.Array, jax.Array, Info]:
        info = {name: jnp.where(health["diverged"], 0, x) for name, x in outcome._asdict().items()}
        forfeit = self.lowest_return(steps_left(self, state, params))
        reward = info["unscaled_reward"] = jnp.where(
            health["diverged"], forfeit, info.pop("reward")
        )
        return reward, jnp.zeros((), bool), info | {"task_id": state.task_id} | health


def _sources(stages: Sequence[Stage]) -> dict[str, str]:
    """A digest of each MJCF file that the tasks' parts came from."""
    digests: dict[str, set[str]] = {}
    for stage in stages:
        for name, digest in stage.sources.items():
            digests.setdefault(name, set()).add(digest)  # Two tasks' files may share a name.
    return {name: " ".join(sorted(each)) for name, each in digests.items()}
