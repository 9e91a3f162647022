"""The original's Gymnasium environment. It runs our rules in NumPy, so a subclass can edit them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium import spaces

from jaxenvs.adapters.gymnasium.window import Window
from jaxenvs.compat.goright.utils import State, shown_entries
from jaxenvs.compat.refusals import Refusing, by_name
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.goright import drawing, rules

LEFT, RIGHT = 0, 1
_CYCLE = rules.STATUS_CYCLE.tolist()
# The next status, by the previous and the current one.
STATUS_TRANSITION = {(_CYCLE[i - 2], _CYCLE[i - 1]): status for i, status in enumerate(_CYCLE)}

# NumPy is slow on single numbers, and these have few cases.
_next_position, _reward = lru_cache(4096)(rules.next_position), lru_cache(rules.reward)
_draw = jax.jit(drawing.picture, static_argnums=(1, 2, 3))


class GoRight(Refusing, gymnasium.Env):
    """GoRight with no time limit. A seed gives the original's episodes."""

    metadata = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    _REFUSED = by_name(
        {
            "window clock _render_pygame _draw_grid _draw_ui_bar _surface_to_array": (
                "Pictures are not drawn with pygame here. Override render()."
            )
        }
    )
    state: State

    def __init__(
        self,
        num_prize_indicators: int = 2,
        env_length: int = 11,
        status_intensities: Sequence[int] = (0, 5, 10),
        has_state_offset: bool = True,
        show_status_ind: bool = True,
        show_prev_status_ind: bool = False,
        seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_count("num_prize_indicators", num_prize_indicators)
        check_count("env_length", env_length, least=2)
        check_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.num_prize_indicators, self.env_length = num_prize_indicators, env_length
        self.status_intensities = list(status_intensities)
        self.n_intensities, self.max_intensity = len(status_intensities), max(status_intensities)
        self.intensity_to_idx = {status: i for i, status in enumerate(status_intensities)}
        self.has_state_offset = has_state_offset
        self.show_status_ind, self.show_prev_status_ind = show_status_ind, show_prev_status_ind
        self.max_offset_pos, self.max_offset_status = rules.POSITION_OFFSET, rules.STATUS_OFFSET
        self.max_offset_prize = rules.LIGHT_OFFSET
        self.render_mode, self.window_size, self.last_reward = render_mode, (800, 300), 0.0
        self._window: Window | None = None

        limits = self._per_entry(self._offset_limits())
        tops = self._per_entry([env_length - 1, self.max_intensity, *[1] * num_prize_indicators])
        low, high = np.array([-limits, tops + limits], np.float32)
        entries = shown_entries(show_status_ind, show_prev_status_ind).items()
        self.observation_space = spaces.Dict({k: spaces.Box(low[x], high[x]) for k, x in entries})
        self.action_space = spaces.Discrete(2)
        self.seed(seed)

    def seed(self, seed: int | None = None) -> None:
        super().reset(seed=seed)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        if options:
            raise ValueError(f"GoRight's reset has no options, but got {options!r}. Edit `state`.")
        self._check_overrides()
        super().reset(seed=seed)
        self.offset, self.last_reward = None, 0.0
        if self.has_state_offset:
            limits = self._offset_limits()
            self.offset = self._per_entry(self.np_random.uniform(-limits, limits))
        previous, current = (self.np_random.choice(self.status_intensities) for _ in range(2))
        lights = np.zeros(self.num_prize_indicators)
        shown = self.show_status_ind, self.show_prev_status_ind
        self.state = State(0, previous, current, lights, self.offset, *shown)
        return self._observed(), {}

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        check_choice("action", action, (LEFT, RIGHT))
        position, previous, current, *rest = self._started_state().get_state()
        lights = np.array(rest)
        # By keyword, since that is how the original calls a subclass's methods.
        moved = self._compute_next_position(action=action, position=position)
        status = self._compute_next_status(previous_status=previous, current_status=current)
        next_lights = self._compute_next_prize_indicators(
            next_position=moved, next_status=status, prize_indicators=lights, position=position
        )
        reward = self._compute_reward(prize_indicators=lights, action=action, next_pos=moved)
        self.last_reward = reward
        self.state.set_state(moved, status, next_lights, current)
        return self._observed(), reward, False, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("render() draws nothing, as no render_mode was given to make.")
            return None
        check_choice("render_mode", self.render_mode, self.metadata["render_modes"])
        if self.render_mode == "ansi":
            return self._render_ascii()
        return self._picture(self.render_mode, self._shown())

    def render_with_bbox(
        self,
        agent_position: int,
        low_position: int,
        high_position: int,
        predicted_position: int,
        mode: str = "human",
    ) -> Any:
        """Draw a planner's range of positions, and its prediction, above the corridor."""
        check_choice("mode", mode, ("human", "rgb_array"))
        shown = self._shown()._replace(position=agent_position)
        return self._picture(mode, shown, (low_position, high_position, predicted_position))

    def close(self) -> None:
        if self._window is not None:
            self._window.close()

    def _compute_next_position(self, action: Any, position: Any) -> int:
        return int(_next_position(position, bool(action == RIGHT), self.env_length - 1, np))

    def _compute_next_status(self, previous_status: Any, current_status: Any) -> Any:
        return STATUS_TRANSITION.get((previous_status, current_status), 0)

    def _compute_next_prize_indicators(
        self, next_position: Any, next_status: Any, prize_indicators: np.ndarray, position: Any
    ) -> np.ndarray:
        last = self.env_length - 1
        is_at_end = int(next_position) == last
        if is_at_end and int(position) != last - 1:
            won = _all_on(prize_indicators)
            return prize_indicators if won else self._shift_prize_indicators(prize_indicators)
        return np.full(len(prize_indicators), is_at_end and next_status == self.max_intensity, int)

    def _shift_prize_indicators(self, prize_indicators: np.ndarray) -> np.ndarray:
        """In place, as in the original: there a lone light pays on the step that it comes on."""
        # In a state that a model made up, several may be on. Only the brightest moves.
        moving = np.arange(len(prize_indicators)) == prize_indicators.argmax()
        moving &= prize_indicators >= 0.5
        others = prize_indicators * (~moving & moving.any())
        prize_indicators[:] = np.where(rules.chase(moving, np), 1, others)
        return prize_indicators

    def _compute_reward(self, prize_indicators: np.ndarray, action: Any, next_pos: Any) -> float:
        is_at_end = next_pos == self.env_length - 1
        return float(_reward(_all_on(prize_indicators), bool(action == RIGHT), is_at_end, np))

    def _render_ascii(self) -> str:
        """The original prints its text too."""
        print(text := f"{drawing.text(self._shown(), self.env_length)} reward {self.last_reward}")
        return text

    def _offset_limits(self) -> np.ndarray:
        lights = [self.max_offset_prize] * self.num_prize_indicators
        return np.array([self.max_offset_pos, self.max_offset_status, *lights])

    @staticmethod
    def _per_entry(values: Any) -> np.ndarray:
        """With the status's value twice, for the previous status and the current one."""
        return np.insert(values, 1, values[1])

    def _started_state(self) -> State:
        if getattr(self, "state", None) is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self.state

    def _observed(self) -> dict[str, np.ndarray]:
        if self.render_mode == "human":
            self.render()
        return self.state.get_observation()

    def _shown(self) -> drawing.Shown:
        position, _, status, *lights = self._started_state().get_state()
        return drawing.Shown(int(position), int(status), np.array(lights) >= 0.5)

    def _picture(self, mode: str, shown: drawing.Shown, plan: Any = None) -> np.ndarray | None:
        picture = np.array(_draw(shown, self.env_length, *self.window_size, plan))
        if mode == "rgb_array":
            return picture
        self._window = self._window or Window("GoRight", self.metadata["render_fps"])
        self._window.show(picture)
        return None


def _all_on(lights: np.ndarray) -> bool:
    return set(lights.tolist()) == {1}
