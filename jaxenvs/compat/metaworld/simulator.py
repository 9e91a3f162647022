"""The methods and the `data` by which scripts reach into the original's simulator."""

from typing import Any

import jax
import numpy as np

from jaxenvs.adapters.rows import with_rows
from jaxenvs.adapters.spaces import checked_vector
from jaxenvs.compat.metaworld import readings
from jaxenvs.compat.metaworld.starts import WithStarts
from jaxenvs.compat.refusals import StandIn, read_only
from jaxenvs.core.checks import check_choice, check_count, unknown
from jaxenvs.metaworld import MetaWorldState
from jaxenvs.metaworld.layout import FRAME_SIZE, GOAL

FRAME_SKIP, SECONDS_PER_STEP = 5, 0.0125
STATE = "Use get_env_state, set_env_state, _get_site_pos or _get_pos_objects."
_ROBOT_JOINTS = (*(f"right_j{index}" for index in range(7)), "r_close", "l_close")
_ROUNDING = 1e-6


class WithSimulator(WithStarts):
    """The part of `SawyerXYZEnv` that reads and writes the state. All of it needs a reset first."""

    _old_gym = False

    @property
    def data(self) -> "Data":
        """The joints, the hand's target, and the positions of bodies and sites, by name."""
        return Data(_env=self)

    @property
    def curr_path_length(self) -> int:
        states = self._batch.states
        # Indexed as a JAX array, it would take longer than a step.
        return 0 if states is None else np.asarray(states.time).item(self._index)

    @curr_path_length.setter
    def curr_path_length(self, steps: int) -> None:
        check_count("curr_path_length", steps, least=0)
        if steps != self.curr_path_length:
            self._keep(self.state.replace(time=steps))

    def reset_model(self) -> np.ndarray:
        """Start again, with one draw where `reset` takes two, and leave the episode's clock."""
        self._take_edits()
        clock, is_frozen = self.curr_path_length, self._freeze_rand_vec
        if not is_frozen:
            self._draw_goal(resets=1)
        samples = self.sample_tasks_on_reset
        self._freeze_rand_vec, self.sample_tasks_on_reset = True, False
        try:
            self._batch.reset(self._batch.only(self._index))
        finally:
            self._freeze_rand_vec, self.sample_tasks_on_reset = is_frozen, samples
        self.curr_path_length = clock
        return self._get_obs()

    def get_endeff_pos(self) -> np.ndarray:
        """The hand's position, as observed."""
        return self._latest[:3]

    @property
    def tcp_center(self) -> np.ndarray:
        """Midway between the fingertips."""
        frames = readings.frames_of(self._stage, self._simulated)
        return (frames.pos("left_tip") + frames.pos("right_tip")) / 2

    @property
    def _target_pos(self) -> np.ndarray:
        goal = self._latest[GOAL]
        if self._stage.task.goal_range is not None:  # the observation may have clipped it
            probe = jax.device_get(readings.probe(self._tasks_env, self._simulated))
            goal = np.where(probe.goal == probe.observed_goal, goal, probe.goal)
        return read_only(goal)

    @property
    def obj_init_pos(self) -> np.ndarray:
        """What the original records as the object's start. For a fixture, that is its base."""
        return readings.object_start(self._tasks_env, self._stage, self._simulated)

    def get_body_com(self, body_name: str) -> np.ndarray:
        """The position of the hand, a claw or a pad."""
        return readings.body_position(self._stage, self._simulated, body_name)

    def _get_site_pos(self, site_name: str) -> np.ndarray:
        if site_name == "goal":
            return np.array(self._target_pos)
        return readings.site_position(self._stage, self._simulated, site_name)

    def _get_pos_goal(self) -> np.ndarray:
        return self._target_pos

    def _get_pos_objects(self) -> np.ndarray:
        return self._objects()[:, :3].ravel()

    def _get_quat_objects(self) -> np.ndarray:
        return self._objects()[:, 3:].ravel()

    def _get_obs(self) -> np.ndarray:
        """The observation now. As in the original, both of its frames are the current one."""
        latest = self._latest
        goal = np.zeros(3) if self._partially_observable else self._target_pos
        return np.r_[latest[:FRAME_SIZE], latest[:FRAME_SIZE], goal]

    def get_env_state(self) -> readings.EnvState:
        """`(qpos, qvel)` in the original's order; for old Gym, the joints and the mocap pose."""
        time = self.data.time if self._old_gym else None
        return readings.saved_state(self._stage, self._simulated, time)

    def set_env_state(self, state: Any) -> None:
        """Restore what `get_env_state` gave, with any edits to it, and leave the episode's clock.

        The hand's target, the fixtures and the goal come back too, so the episode continues
        exactly. A plain `(qpos, qvel)` sets the joints alone, which is all that the original does.
        """
        ours = self.state
        readings.write_state(self._tasks_env, self._stage, state, self._env.unwrap(ours))
        self._keep(ours)

    def set_state(self, state: Any, qvel: Any = None) -> None:
        """Take the original's `qpos` and `qvel`, or the bytes from `get_state`."""
        if qvel is None:
            super().set_state(state)
        else:
            self.set_env_state((state, qvel))

    def do_simulation(self, ctrl: Any, n_frames: int | None = None) -> None:
        """Let the hand follow `data.mocap_pos`, with no reward, and leave the episode's clock."""
        grip, opposite = checked_vector("ctrl", ctrl, 2)
        steps, rest = divmod(FRAME_SKIP if n_frames is None else n_frames, FRAME_SKIP)
        if rest or grip != -opposite or self._env is not self._tasks_env:
            raise ValueError(
                f"do_simulation takes a ctrl of (x, -x) and a multiple of {FRAME_SKIP} frames, in"
                " an environment that was made without wrapper options."
            )
        for _ in range(steps):
            before = self._simulated
            after = self._batch.stepped(self._index, np.array([0, 0, 0, grip]))
            self._keep(before.replace(physics=after.physics, observation=after.observation))

    def _keep(self, state: Any) -> None:
        self._batch.states = with_rows(self._batch.states, [self._index], [state])

    @property
    def _latest(self) -> np.ndarray:
        """The last observation, with its goal and with nothing added."""
        self._batch.check_started(self._batch.only(self._index))
        observations = self._env.unwrap(self._batch.states).observation
        return np.asarray(observations)[self._index].astype(float)

    def _objects(self) -> np.ndarray:
        poses = self._latest[4:FRAME_SIZE].reshape(2, 7)
        return poses if poses[1].any() else poses[:1]

    @property
    def _simulated(self) -> MetaWorldState:
        return self._env.unwrap(self.state)


class _Part(StandIn):
    _what, _instead = "data.body, site or joint(...)", "It has xpos, or qpos and qvel."


class Data(StandIn):
    """Its arrays are read-only copies. Only the hand's target can be set through it."""

    _settable = ("mocap_pos", "mocap_quat")
    _what = "data"
    _instead = f"It has qpos, qvel, mocap_pos, body(name), site(name) and joint(name). {STATE}"

    @property
    def time(self) -> float:
        return self._env.curr_path_length * SECONDS_PER_STEP

    @property
    def qpos(self) -> np.ndarray:
        return read_only(self._joints().qpos)

    @property
    def qvel(self) -> np.ndarray:
        return read_only(self._joints().qvel)

    @property
    def mocap_pos(self) -> np.ndarray:
        return read_only(self._env._simulated.mocap_pos[:1].astype(float))

    @mocap_pos.setter
    def mocap_pos(self, pos: Any) -> None:
        env, pos = self._env, checked_vector("mocap_pos", np.ravel(pos), 3)
        if np.abs(pos - pos.clip(*env._stage.task.hand_range)).max() > _ROUNDING:
            raise ValueError(f"mocap_pos must lie between mocap_low and mocap_high, not at {pos}.")
        state = env.state
        env._env.unwrap(state).mocap_pos[0] = pos
        env._keep(state)

    @property
    def mocap_quat(self) -> np.ndarray:
        return read_only(readings.MOCAP_QUAT)

    @mocap_quat.setter
    def mocap_quat(self, quat: Any) -> None:
        quat = checked_vector("mocap_quat", np.ravel(quat), 4)
        if not np.allclose(quat * 2**0.5, np.linalg.norm(quat) * self.mocap_quat, atol=1e-3):
            raise ValueError(f"The hand points down here: mocap_quat is (1, 0, 1, 0), not {quat}.")

    def body(self, name: str) -> _Part:
        return _Part(xpos=read_only(self._env.get_body_com(name)))

    def site(self, name: str) -> _Part:
        return _Part(xpos=read_only(self._env._get_site_pos(name)))

    def joint(self, name: str) -> _Part:
        if name not in _ROBOT_JOINTS:
            raise KeyError(f"{unknown('joint', name, _ROBOT_JOINTS)} Or read data.qpos.")
        own = slice(_ROBOT_JOINTS.index(name), _ROBOT_JOINTS.index(name) + 1)
        state = self._env._simulated.physics  # Ours has the robot's joints first in every task.
        return _Part(
            **{x: read_only(getattr(state, x)[own].astype(float)) for x in ("qpos", "qvel")}
        )

    # mujoco-py's spellings.

    def get_body_xpos(self, name: str) -> np.ndarray:
        return self.body(name).xpos

    def get_site_xpos(self, name: str) -> np.ndarray:
        return self.site(name).xpos

    def set_mocap_pos(self, name: str, pos: Any) -> None:
        check_choice("mocap body", name, ["mocap"])
        self.mocap_pos = pos

    def set_mocap_quat(self, name: str, quat: Any) -> None:
        check_choice("mocap body", name, ["mocap"])
        self.mocap_quat = quat

    def _joints(self) -> readings.SimState:
        return readings.saved_state(self._env._stage, self._env._simulated, self.time)[0]
