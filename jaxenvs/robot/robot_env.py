"""The reset and the step that every robot environment follows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

from jaxenvs.core.checks import check_shape, check_text
from jaxenvs.core.environment import Env, Info, Params
from jaxenvs.core.params import (
    AT_LEAST_ONE,
    POSITIVE,
    Rule,
    breaks_rules,
    checked_params,
)
from jaxenvs.core.transforms.batching import Bound, grouped_switch, replace_where, select
from jaxenvs.core.transforms.programs import owned_jit, without_programs
from jaxenvs.kernel import Fuser
from jaxenvs.physics import (
    Inputs,
    Report,
    Scene,
    Stepper,
    is_differentiable,
    kernel_options,
    make_stepper,
    resolve_backend,
)
from jaxenvs.physics.padding import force_count
from jaxenvs.render import Jitter, Renderable
from jaxenvs.render.raycast.hashing import digest
from jaxenvs.render.renderable import jitter_rules
from jaxenvs.robot.arm import JOINTS, Arm
from jaxenvs.robot.control import CONTROLS, Steering
from jaxenvs.robot.derivative import Transition, differentiably
from jaxenvs.robot.options import RobotOptions, checked_ranges
from jaxenvs.robot.placing import Placing

_FASTEST_JOINT = 1e4  # no sound state comes near it
_ROUNDING = 2e-6  # between two programs that work out one observation
_FINGER_FORCES = 6  # the left finger's, then the right's
_JITTERS = tuple(jitter_rules("plain"))
_NO_SEED = np.uint32(0)


@struct.dataclass(kw_only=True)
class RobotParams(Params):
    """The settings that every robot environment has: how far its episodes vary.

    A jitter is from 0, for not at all, to 1, and changes nothing but pictures.

    Attributes:
        colour_jitter: Moves every colour towards a random one.
        texture_jitter: Gives every surface a random pattern.
        light_jitter: Changes the light's direction, strength and tint.
        camera_jitter: Shifts, turns and zooms every camera.
        randomise: Other ranges for the names in the option `randomise`; None for its own.
    """

    colour_jitter: float = 0.0
    texture_jitter: float = 0.0
    light_jitter: float = 0.0
    camera_jitter: float = 0.0
    randomise: Any = None


@struct.dataclass(kw_only=True)
class RobotState(environment.EnvState):
    """What the state of every robot environment has.

    Attributes:
        look_seed: Decides the episode's visual randomisation, and its `factors`.
        target: The hand's quaternion under `control="pose"`, or the arm's angles under "joints",
            that the arm is driven towards.
        factors: What the option `randomise` drew, as in `factors["puck"]["mass"]`.
    """

    look_seed: Any = _NO_SEED
    target: Any = None
    factors: Any = None


class Controls(NamedTuple):
    """What an action asks of the actuators and of the mocap bodies, as in `Inputs`."""

    ctrl: jax.Array
    mocap_pos: jax.Array
    mocap_quat: jax.Array


class RobotEnv(Placing, Renderable, Env, ABC):
    """A robot arm on any physics backend, with pinned starts and a guard against divergence.

    A family writes the abstract methods. A step calls `control`, the physics, `after_physics`,
    `score` and `last_obs`, and a reset `draw_episode`, `first_state` and `last_obs`. An *episode*
    is whatever tuple of arrays decides a start.

    A family's state is a `RobotState` with the fields `pinned`, `physics` and `observation`, and
    its params are `RobotParams` with `object_mass_scale` and `object_friction_scale`.

    Args:
        name: The environment's name.
        scenes: The scenes that a world may be in.
        backend: "auto", "mjx", "native" or "warp".
        tuned: On "mjx", False selects plain `mjx.step`.
        threads: The CPU threads that step the physics; None for every usable core.
        fused: On "mjx", whether a step is a compiled kernel; None for a kernel on a CPU alone.
        arm: The robot's arm.
        options: Those whose `scene` made the scenes.
        randomise: The range of each of their factors.

    Attributes:
        control_mode: "position", "pose" or "joints".
        backend: The backend in use, with "auto" resolved.
        variation_size: The length of what `reset_to` takes.
        proprioception_size: The length of what `proprioception` gives.
    """

    backend: str
    variation_size: int
    proprioception_size: int

    def __init__(
        self,
        name: str,
        scenes: Sequence[Scene],
        backend: str,
        tuned: bool,
        threads: int | None,
        fused: bool | None,
        arm: Arm,
        options: RobotOptions,
        randomise: Any,
    ) -> None:
        check_text("name", name)
        self._name, self.scenes = name, tuple(scenes)
        options.check_all_act(scenes)
        self._options, self._ranges = options, checked_ranges("randomise", randomise)
        self.control_mode = options.control
        self._control = CONTROLS[options.control](arm, scenes[0].model)
        forces = {"finger_forces": _FINGER_FORCES} if options.finger_forces else {}
        self._reading_sizes = self._control.reading_sizes | forces
        self._readings_size = sum(self._reading_sizes.values())
        self.seconds_per_step = scenes[0].model.opt.timestep * scenes[0].substeps
        self.backend = resolve_backend(backend, self.scenes, tuned, fused)
        self._stepper = make_stepper(self.scenes, self.backend, tuned, threads, fused)
        fusing = kernel_options(self.backend, tuned, threads, fused)
        self._fuser = None if fusing.fused is False else Fuser(fusing)
        self._is_differentiable = is_differentiable(self.backend, tuned)
        self.param_rules: dict[str, Rule] = {
            "max_steps_in_episode": AT_LEAST_ONE,
            "object_mass_scale": POSITIVE,
            "object_friction_scale": POSITIVE,
        }

    @abstractmethod
    def draw_episode(self, key: jax.Array, params: Any) -> Any:
        """A random episode."""

    @abstractmethod
    def episode_at(self, variation: jax.Array, params: Any, key: Any) -> Any:
        """The episode that `reset_to` starts. `key` may be None."""

    @abstractmethod
    def episode_of(self, state: Any) -> Any:
        """The episode that a pinned `state` repeats."""

    @abstractmethod
    def first_state(self, episode: Any, pinned: jax.Array, needed: Any, factors: Any) -> Any:
        """The state at an episode's start. It may be anything in a world where not `needed`."""

    @abstractmethod
    def control(self, state: Any, action: jax.Array, params: Any) -> tuple[Any, Controls]:
        """`state` with what the controller remembers, and the controls for a clipped action.

        The action is x, y, z and the grip under any control. The hand is turned by `hand_turn`.
        """

    @abstractmethod
    def after_physics(
        self, moved: Any, action: jax.Array, report: Report
    ) -> tuple[Any, Sequence[Any]]:
        """`moved` with its new `observation`, and an outcome: numbers that must be finite too."""

    @abstractmethod
    def score(
        self, state: Any, outcome: Any, health: Info, params: Any
    ) -> tuple[jax.Array, jax.Array, Info]:
        """The reward, whether the episode terminated, and an `info` that includes `health`."""

    @abstractmethod
    def last_obs(self, state: Any) -> Any:
        """The observation that the last reset or step gave, at no cost."""

    @abstractmethod
    def last_proprioception(self, state: Any) -> jax.Array:
        """The part of `state.observation` that is the robot's own state."""

    def hand_turn(self, state: Any) -> Any:
        """The quaternion that the hand is driven towards, or None for the fingers down."""
        return state.target if self.control_mode == "pose" else None

    def readings(self, state: Any) -> list[jax.Array]:
        """What the options add to the observation and to the proprioception, in order."""
        found = {}
        if self._control.reading_sizes:
            found = self._in_kernel(Bound(self._control.readings, ()), state.physics)
        if self._options.finger_forces:
            found["finger_forces"] = state.physics.forces[:_FINGER_FORCES]
        return [found[name] for name in self._reading_sizes]

    def named_readings(self, readings: jax.Array) -> dict[str, jax.Array]:
        """That part of an observation, by name."""
        sizes = self._reading_sizes
        parts = jnp.split(readings, np.cumsum(list(sizes.values()), dtype=int))
        return dict(zip(sizes, parts, strict=False))

    def scene_index(self, state: Any) -> jax.Array:
        """Which of `scenes` a world is in."""
        return jnp.zeros((), jnp.int32)

    @property
    def name(self) -> str:
        return self._name

    @property
    def num_actions(self) -> int:
        return self._control.action_size

    def action_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (self.num_actions,), jnp.float32)

    def checked_params(self, params: Any) -> Any:
        """`params`, or the defaults for None. Raises if an untraced value is out of range."""
        params = checked_params(self, params)
        given = checked_ranges("params.randomise", params.randomise)
        if given is not None and tuple(given) != self._options.randomised:
            raise ValueError(
                f"params.randomise has ranges for {list(given)}, but the option `randomise` names"
                f" {list(self._options.randomised)}. Only `make` can change what varies."
            )
        return params

    def reset_env(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        params = self.checked_params(params)
        return self._start(self.draw_episode(key, params), _look_seed(key), params, pinned=False)

    def reset_to(self, variation: Any, params: Any = None, *, key: Any = None) -> tuple[Any, Any]:
        """Start at `variation`, as from `sample_variation`, and there again after each autoreset.

        In a mix of tasks, the task is `params.task_id`. If that is -1, it is the one that `key`
        draws, as in `sample_variation`, provided that it has such a start; or else the first that
        has. What else varies is drawn from `key`, or else follows from the variation.
        """
        check_shape("variation", variation, (self.variation_size,))
        params = self.checked_params(params)
        variation = jnp.asarray(variation, jnp.float32)
        seed = digest(variation)
        if key is not None:
            seed = jnp.where(self._varies(params), _look_seed(key), seed)
        return self._start(self.episode_at(variation, params, key), seed, params, pinned=True)

    def step_env(
        self, key: jax.Array, state: Any, action: Any, params: Any
    ) -> tuple[Any, Any, jax.Array, jax.Array, Info]:
        """One step without autoreset. A world that diverges keeps its state, and says so."""
        check_shape("action", action, (self.num_actions,))
        params = self.checked_params(params)
        operands = self._stepper, state, jnp.asarray(action, jnp.float32), params
        if self._is_differentiable:
            transition = differentiably(without_programs(self)._advance, *operands)
        else:
            transition = self._advance(*operands)
        state, outcome, diverged, report = transition
        health = {"diverged": diverged, "overflow": report.overflow}
        reward, terminated, info = self.score(state, outcome, health, params)
        return self.last_obs(state), state, reward, terminated, info

    def get_obs(self, state: Any, params: Any = None, key: Any = None) -> Any:
        """The observation of `state` as it is now, with any edits to its physics or its goal."""
        return self.last_obs(self._refreshed(state))

    def proprioception(self, state: Any) -> jax.Array:
        """The robot's own state, without objects or goal: `proprioception_size` numbers."""
        return self.last_proprioception(self._refreshed(state))

    @owned_jit()
    def _refreshed(self, state: Any) -> Any:
        """`state` with its `observation` worked out again."""
        kept, fresh = jax.lax.stop_gradient(state.observation), self.compute_observation(state)
        # A state that was not edited keeps its numbers to the last bit, and still has a gradient.
        same = kept + (fresh - jax.lax.stop_gradient(fresh))
        is_same = (jnp.abs(fresh - kept) <= _ROUNDING).all()
        return state.replace(observation=jnp.where(is_same, same, fresh))

    def _advance(self, stepper: Stepper, state: Any, action: jax.Array, params: Any) -> Transition:
        is_action_finite = jnp.isfinite(action).all()
        action = jnp.where(is_action_finite, action, 0)

        steering = self._steer(state, action.clip(-1, 1))
        moved = state.replace(target=steering.target)
        moved, controls = self.control(moved, steering.action, params)
        if steering.ctrl is not None:
            controls = controls._replace(ctrl=jnp.append(controls.ctrl, steering.ctrl))
        inputs = Inputs(
            **{name: x.astype(jnp.float32) for name, x in controls._asdict().items()},
            mass_scale=jnp.asarray(params.object_mass_scale, jnp.float32),
            friction_scale=jnp.asarray(params.object_friction_scale, jnp.float32),
            factors=self._options.in_order(state.factors),
        )
        physics, report = stepper(self.scene_index(state), state.physics, inputs)
        moved, outcome = self.after_physics(moved.replace(physics=physics), action, report)

        is_finite = jnp.isfinite(jnp.hstack([moved.observation, physics.qpos, *outcome])).all()
        is_slow = (jnp.abs(physics.qvel) < _FASTEST_JOINT).all()
        diverged = ~(is_action_finite & is_finite & is_slow) | breaks_rules(self, params)
        if inputs.factors is not None:
            diverged |= ~POSITIVE.holds(inputs.factors).all()
        state = select(diverged, state, moved).replace(time=state.time + 1)
        return Transition(state, outcome, diverged, report)

    def _steer(self, state: Any, action: jax.Array) -> Steering:
        gain = jnp.float32((state.factors or {}).get("arm", {}).get("gain", 1))
        steer, operands = self._control.steer, (state.target, state.physics.qpos, action, gain)
        if state.target is None:  # There is then no arithmetic to make a kernel of.
            return steer(*operands)
        return self._in_kernel(Bound(steer, ()), *operands)

    def _restart(self, key: jax.Array, state: Any, params: Any, ended: Any) -> tuple[Any, Any]:
        is_drawn, draw = ended & ~state.pinned, without_programs(self).draw_episode
        episode = replace_where(is_drawn, self.episode_of(state), draw, key, params, is_cheap=True)
        # A pinned start repeats its whole state, unless its pictures or its physics are to vary.
        is_kept = state.pinned & ~self._varies(params)
        seed = jnp.where(is_kept, state.look_seed, _look_seed(key))
        return self._start(episode, seed, params, state.pinned, needed=ended)

    def _start(
        self, episode: Any, look_seed: Any, params: Any, pinned: Any, needed: Any = True
    ) -> tuple[Any, Any]:
        factors = self._options.draw(look_seed, params.randomise or self._ranges)
        state = self.first_state(episode, jnp.asarray(pinned, bool), needed, factors)
        # A reset has no `info`, so bad params give a state that diverges at its first step.
        qvel = jnp.where(breaks_rules(self, params), jnp.nan, state.physics.qvel)
        physics = state.physics.replace(qvel=qvel, forces=self._no_forces())
        target = self._control.target_at(physics.qpos[:JOINTS], self._control.arm.down)
        state = state.replace(physics=physics, look_seed=look_seed, target=target, factors=factors)
        return self.last_obs(state), state

    def _no_forces(self) -> jax.Array | None:
        """`PhysicsState.forces` before any step."""
        return (
            jnp.zeros(force_count(self.scenes), jnp.float32) if self._options.has_forces else None
        )

    def _in_kernel(self, function: Bound, *operands: Any) -> Any:
        """`function(*operands)`, as a kernel of its own wherever the physics is one."""
        return grouped_switch(np.int32(0), [function], *operands, fuse=self._fuser)

    def _choose_look(self, look: Any) -> None:
        super()._choose_look(look)
        self.param_rules = {**self.param_rules, **jitter_rules(look)}

    def _jitter(self, state: Any, params: Any) -> Jitter | None:
        if not isinstance(params, RobotParams):
            return None
        return Jitter(state.look_seed, *(getattr(params, name) for name in _JITTERS))

    def _varies(self, params: Any) -> jax.Array:
        has_jitter = jnp.array([getattr(params, name) > 0 for name in _JITTERS]).any()
        return has_jitter | bool(self._ranges)


def _look_seed(key: jax.Array) -> jax.Array:
    """A hash of the key, which takes nothing from the stream that draws the start."""
    return digest(jax.random.key_data(key))
