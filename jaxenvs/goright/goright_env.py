"""GoRight as a gymnax environment."""

from types import MappingProxyType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice, check_count, check_shape
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import steps_left
from jaxenvs.core.params import AT_LEAST_ONE, breaks_rules, checked_params
from jaxenvs.goright import drawing
from jaxenvs.goright.rules import (
    LIGHT_OFFSET,
    POSITION_OFFSET,
    STATUS_CYCLE,
    STATUS_OFFSET,
    STEP_COST,
    TOP_STATUS,
    GoRightParams,
    GoRightState,
    move,
)

_MOST_LIGHTS = 10_000
_LONGEST = 2**20  # Past this, float32 leaves a position little room for its offset.

_Observation = dict[str, jax.Array]


class GoRight(Env):
    """A corridor with a prize for an agent that reaches its end just as the status turns to 10.

    Args:
        num_prize_indicators: The number of prize lights.
        env_length: The number of cells.
        has_state_offset: Whether observations carry offsets, drawn once an episode.
        has_prize_offset: Whether the lights do too. In the paper's C++ they do not.
        show_status_ind: Whether the observation has `status_indicator`.
        show_prev_status_ind: Whether it has `prev_status_indicator`, which makes it Markov.
    """

    param_rules = MappingProxyType({"max_steps_in_episode": AT_LEAST_ONE})
    success_at = "any step"
    action_names = ("Left", "Right")
    task_descriptions = (
        "Reach the right end of the corridor just as the status peaks, and stay for the prize.",
    )

    def __init__(
        self,
        num_prize_indicators: int = 2,
        env_length: int = 11,
        has_state_offset: bool = True,
        has_prize_offset: bool = True,
        show_status_ind: bool = True,
        show_prev_status_ind: bool = False,
    ) -> None:
        check_count("num_prize_indicators", num_prize_indicators, most=_MOST_LIGHTS)
        check_count("env_length", env_length, least=2, most=_LONGEST)
        check_choice("has_state_offset", has_state_offset, (True, False))
        check_choice("has_prize_offset", has_prize_offset, (True, False))
        check_choice("show_status_ind", show_status_ind, (True, False))
        check_choice("show_prev_status_ind", show_prev_status_ind, (True, False))
        self.num_prize_indicators = num_prize_indicators
        self.env_length = env_length
        # Skipping the reset takes a branch, which on an accelerator costs more than the reset does.
        self._reset_is_costly = jax.default_backend() == "cpu"
        self._shown = {
            "position": True,
            "status_indicator": show_status_ind,
            "prev_status_indicator": show_prev_status_ind,
            "prize_indicators": True,
        }
        light_offsets = [LIGHT_OFFSET * has_prize_offset] * num_prize_indicators
        offsets = np.array([POSITION_OFFSET, STATUS_OFFSET, *light_offsets], np.float32)
        self._offset_limits = offsets * has_state_offset

    @property
    def default_params(self) -> GoRightParams:
        return GoRightParams()

    @property
    def num_actions(self) -> int:
        return 2

    def reset_env(self, key: jax.Array, params: GoRightParams) -> tuple[Any, GoRightState]:
        # Random bits are most of a step's cost, so each 32-bit word is split between two offsets.
        # The first word's top 23 bits, scaled to the cycle's length, give the phase.
        count = len(self._offset_limits)
        words = jax.random.bits(key, (1 + (count + 1) // 2,), jnp.uint32)
        halves = jnp.append(words[1:] >> 16, words[1:] & 0xFFFF)[:count].astype(jnp.float32)
        state = GoRightState(
            time=jnp.int32(0),
            position=jnp.int32(0),
            phase=((words[0] >> 9) * len(STATUS_CYCLE) >> 23).astype(jnp.int32),
            lights=jnp.zeros(self.num_prize_indicators, bool),
            offsets=((halves + 0.5) / 2**15 - 1) * self._offset_limits,
        )
        return self.get_obs(state), state

    def step_env(
        self, key: jax.Array, state: GoRightState, action: Any, params: GoRightParams
    ) -> tuple[_Observation, GoRightState, jax.Array, jax.Array, dict[str, Any]]:
        """Go left (0) or right (1). Any other action sets `info["diverged"]`."""
        check_shape("action", action, ())
        params = checked_params(self, params)
        right = jnp.equal(action, 1)
        state, reward = move(state, right, self.env_length - 1)
        diverged = ~(right | jnp.equal(action, 0)) | breaks_rules(self, params)
        reward = jnp.where(diverged, self.lowest_return(steps_left(self, state, params)), reward)
        info = {
            "success": (reward > 0).astype(jnp.float32),
            "diverged": diverged,
            "overflow": jnp.zeros((), bool),
        }
        return self.get_obs(state), state, reward, self.is_terminated(state, params), info

    def lowest_return(self, steps: Any) -> Any:
        """The least that so many steps can pay."""
        return -STEP_COST * steps

    def get_obs(self, state: GoRightState, params: Any = None, key: Any = None) -> _Observation:
        return self._keep_shown(
            position=state.position + state.offsets[:1],
            status_indicator=state.status + state.offsets[1:2],
            prev_status_indicator=state.previous_status + state.offsets[1:2],
            prize_indicators=state.lights + state.offsets[2:],
        )

    def action_space(self, params: GoRightParams | None = None) -> spaces.Discrete:
        return spaces.Discrete(2)

    def observation_space(self, params: GoRightParams | None = None) -> spaces.Dict:
        def box(top: int, limits: np.ndarray) -> spaces.Box:
            return spaces.Box(0 - limits, top + limits, limits.shape, jnp.float32)

        return spaces.Dict(
            self._keep_shown(
                position=box(self.env_length - 1, self._offset_limits[:1]),
                status_indicator=box(TOP_STATUS, self._offset_limits[1:2]),
                prev_status_indicator=box(TOP_STATUS, self._offset_limits[1:2]),
                prize_indicators=box(1, self._offset_limits[2:]),
            )
        )

    def render(
        self,
        state: GoRightState,
        params: GoRightParams | None = None,
        camera: None = None,
        width: int = 352,
        height: int = 96,
    ) -> jax.Array:
        """A uint8 picture of the status bar and the lights above the corridor."""
        check_choice("camera", camera, (None,))
        check_count("width", width)
        check_count("height", height)
        check_shape("state's position", state.position, ())
        return drawing.picture(state, self.env_length, width, height)

    def render_text(self, state: GoRightState) -> str:
        """The state on one line. Not for use under `jit`."""
        check_shape("state's position", state.position, ())
        return drawing.text(state, self.env_length)

    def _keep_shown(self, **entries: Any) -> dict[str, Any]:
        return {name: entry for name, entry in entries.items() if self._shown[name]}
