"""A batch with gym3's interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenvs.adapters.gym3.value_types import Env, to_gym3
from jaxenvs.adapters.gymnasium.vector import batch_of
from jaxenvs.adapters.rows import Outcome
from jaxenvs.adapters.source import Request
from jaxenvs.storage.pickles import PickledByName


class Gym3Env(PickledByName, Env):
    """A gym3 `Env`. It needs no reset: its worlds start at once, and restart by themselves.

    Args:
        env: An id, a `"module:callable"` path, an environment, `(env, params)`, or a
            `GymnasiumVectorEnv`.
        num: The number of worlds; by default 1, or as many as `env` has.
        **options: As for `GymnasiumEnv`. With `render_mode="rgb_array"`, infos have `rgb`.
    """

    def __init__(self, env: Request, num: int | None = None, **options: Any) -> None:
        self._batch = batch = batch_of(env, num, **options)
        self.num = batch.size
        self.ob_space, self.ac_space = to_gym3(batch.observation_space), to_gym3(batch.action_space)
        # In the records, so that a saved state restores all that `observe` gives.
        batch.records |= {
            "reward": np.zeros(self.num, np.float32),
            "first": np.ones(self.num, bool),
        }
        batch.reset(batch.everyone)
        self._outcome: Outcome | None = None

    def observe(self) -> tuple[np.ndarray, Any, np.ndarray]:
        """The last action's reward, the observation, and whether it is an episode's first."""
        batch = self._batch
        batch.check_open()
        return batch.records["reward"].copy(), batch.observation(), batch.records["first"].copy()

    def act(self, ac: Any) -> None:
        _, outcome = self._batch.step_and_restart(ac)
        self._batch.records |= {"reward": outcome.reward.astype(np.float32), "first": outcome.done}
        self._outcome = outcome
        if self._batch.members[0].render_mode == "human":
            self.callmethod("render")

    def get_info(self) -> list[dict[str, Any]]:
        """The infos of the start or the last step, with `terminal_observation` at an ending."""
        self._batch.check_open()
        infos = (self._outcome or self._batch.start_outcome()).old_style_infos()
        for info, member in zip(infos, self._batch.members, strict=True):
            if member.render_mode == "rgb_array":
                info["rgb"] = member.render()
        return infos

    def callmethod(self, method: str, *args: Sequence[Any], **kwargs: Sequence[Any]) -> list[Any]:
        """Call a method of each world's `GymnasiumEnv`. Each argument has a value per world."""
        self._batch.check_open()
        for values in (*args, *kwargs.values()):
            self._check_per_world(values)
        if method in ("get_state", "set_state"):
            return getattr(self, method)(*args, **kwargs)
        return [
            getattr(member, method)(
                *(values[index] for values in args),
                **{name: values[index] for name, values in kwargs.items()},
            )
            for index, member in enumerate(self._batch.members)
        ]

    def get_state(self) -> list[bytes]:
        return self._batch.save(range(self.num))

    def set_state(self, states: Sequence[bytes]) -> list[None]:
        self._check_per_world(states)
        self._batch.load(range(self.num), states)
        self._outcome = None
        return [None] * self.num

    def close(self) -> None:
        self._batch.close()

    def _check_per_world(self, values: Any) -> None:
        is_list = isinstance(values, list | tuple | np.ndarray)
        if not is_list or len(values) != self.num:
            found = f"{len(values)} values" if is_list else f"a {type(values).__name__}"
            raise ValueError(f"Each argument must be a list of {self.num} values, not {found}.")
