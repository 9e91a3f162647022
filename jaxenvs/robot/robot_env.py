"""The reset and the step that every robot environment follows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from jaxenvs.core.autoreset import AutoresetEnv
from jaxenvs.core.batching import select
from jaxenvs.core.checks import check_shape, check_text
from jaxenvs.core.params import AT_LEAST_ONE, POSITIVE, breaks_rules, checked_params
from jaxenvs.physics import Inputs, Report, Scene, make_stepper, resolve_backend
from jaxenvs.render import Renderable

Info = dict[str, jax.Array]

_ACTION_SIZE = 4  # the hand's motion along x, y and z, then the gripper
_FASTEST_JOINT = 1e4  # no sound state comes near it


@struct.dataclass(kw_only=True)
class RobotParams(environment.EnvParams):
    """The settings that every robot environment has."""


class Controls(NamedTuple):
    """What an action asks of the actuators and of the mocap bodies, as in `Inputs`."""

    ctrl: jax.Array
    mocap_pos: jax.Array
    mocap_quat: jax.Array


class RobotEnv(Renderable, AutoresetEnv):
    """A robot arm on any physics backend, with pinned starts and a guard against divergence.

    A family writes the methods that raise `NotImplementedError`. Its state has the fields `time`,
    `pinned`, `physics` and `observation`, and its params have `object_mass_scale` and
    `object_friction_scale`. An *episode* below is a tuple of the arrays that decide a start.

    Attributes:
        scenes: The scenes that a world may be in.
        backend: The backend in use, with "auto" resolved.
        param_rules: The values that each field of the params may have.
        variation_size: The length of what `reset_to` takes.
    """

    variation_size: int

    def __init__(
        self, name: str, scenes: Sequence[Scene], backend: str, tuned: bool, threads: int | None
    ) -> None:
        check_text("name", name)
        self._name, self.scenes = name, tuple(scenes)
        self.backend = resolve_backend(backend, self.scenes, tuned)
        self._stepper = make_stepper(self.scenes, self.backend, tuned, threads)
        self.param_rules = {
            "max_steps_in_episode": AT_LEAST_ONE,
            "object_mass_scale": POSITIVE,
            "object_friction_scale": POSITIVE,
        }

    @property
    def name(self) -> str:
        return self._name

    @property
    def num_actions(self) -> int:
        return _ACTION_SIZE

    def action_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (_ACTION_SIZE,), jnp.float32)

    def checked_params(self, params: Any) -> Any:
        """`params`, or the defaults for None. Raises if an untraced value is out of range."""
        return checked_params(self, params)

    def reset_env(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        params = self.checked_params(params)
        return self._start(self._draw_episode(key, params), params, pinned=False)

    def reset_to(self, variation: Any, params: Any = None) -> tuple[Any, Any]:
        """Start at `variation`, as from `sample_variation`, and there again after each autoreset.

        In a mix of tasks, the task is `params.task_id`, or the first if that is -1.
        """
        check_shape("variation", variation, (self.variation_size,))
        params = self.checked_params(params)
        episode = self._episode_at(jnp.asarray(variation, jnp.float32), params)
        return self._start(episode, params, pinned=True)

    def step_env(
        self, key: jax.Array, state: Any, action: Any, params: Any
    ) -> tuple[Any, Any, jax.Array, jax.Array, Info]:
        """One step without autoreset. A world that diverges keeps its state, and says so."""
        check_shape("action", action, (_ACTION_SIZE,))
        params = self.checked_params(params)
        action = jnp.asarray(action, jnp.float32)
        is_action_finite = jnp.isfinite(action).all()
        action = jnp.where(is_action_finite, action, 0)

        moved, controls = self._control(state, action.clip(-1, 1))
        inputs = Inputs(
            **{name: x.astype(jnp.float32) for name, x in controls._asdict().items()},
            mass_scale=jnp.asarray(params.object_mass_scale, jnp.float32),
            friction_scale=jnp.asarray(params.object_friction_scale, jnp.float32),
        )
        physics, report = self._stepper(self._scene_index(state), state.physics, inputs)
        moved, outcome = self._observe(moved.replace(physics=physics), action, report)

        is_finite = jnp.isfinite(jnp.hstack([moved.observation, physics.qpos, *outcome])).all()
        is_slow = (jnp.abs(physics.qvel) < _FASTEST_JOINT).all()
        diverged = ~(is_action_finite & is_finite & is_slow) | breaks_rules(self, params)
        state = select(diverged, state, moved).replace(time=state.time + 1)
        health = {"diverged": diverged, "overflow": report.overflow}
        reward, terminated, info = self._score(state, outcome, health, params)
        return self.get_obs(state), state, reward, terminated, info

    def _restart(self, key: jax.Array, state: Any, params: Any, ended: Any) -> tuple[Any, Any]:
        episode = select(state.pinned, self._episode_of(state), self._draw_episode(key, params))
        return self._start(episode, params, state.pinned, needed=ended)

    def _start(self, episode: Any, params: Any, pinned: Any, needed: Any = True) -> tuple[Any, Any]:
        state = self._first_state(episode, jnp.asarray(pinned, bool), needed)
        # A reset has no `info`, so bad params give a state that diverges at its first step.
        qvel = jnp.where(breaks_rules(self, params), jnp.nan, state.physics.qvel)
        state = state.replace(physics=state.physics.replace(qvel=qvel))
        return self.get_obs(state), state

    def _scene_index(self, state: Any) -> jax.Array:
        return jnp.zeros((), jnp.int32)

    def _draw_episode(self, key: jax.Array, params: Any) -> Any:
        raise NotImplementedError

    def _episode_at(self, variation: jax.Array, params: Any) -> Any:
        """The episode that `reset_to` starts."""
        raise NotImplementedError

    def _episode_of(self, state: Any) -> Any:
        """The episode that a pinned `state` repeats."""
        raise NotImplementedError

    def _first_state(self, episode: Any, pinned: jax.Array, needed: Any) -> Any:
        """The state at an episode's start. It may be anything in a world where not `needed`."""
        raise NotImplementedError

    def _control(self, state: Any, action: jax.Array) -> tuple[Any, Controls]:
        """The controls for a clipped action, and `state` with what the controller remembers."""
        raise NotImplementedError

    def _observe(self, moved: Any, action: jax.Array, report: Report) -> tuple[Any, Sequence[Any]]:
        """`moved` with its new `observation`, and an outcome: numbers that must be finite too."""
        raise NotImplementedError

    def _score(
        self, state: Any, outcome: Any, health: Info, params: Any
    ) -> tuple[jax.Array, jax.Array, Info]:
        """The reward, whether the episode terminated, and an `info` that includes `health`."""
        raise NotImplementedError
