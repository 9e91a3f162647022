"""Policies that play their own episodes."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from jaxenvs.compat.rl_thor.agents.callbacks import BaseCallback, Obs
from jaxenvs.core.checks import check_count

Action = TypeVar("Action")
# The sum of the rewards and the number of steps, and then the five values of the last step.
Played = tuple[float, int, Any, float, bool, bool, dict[str, Any]]


class BaseAgent(ABC, Generic[Obs, Action]):
    """A subclass's `__call__` chooses the action."""

    def __init__(self, env: Any, callback: BaseCallback[Any] | None = None) -> None:
        self.env, self.callback = env, BaseCallback() if callback is None else callback

    @abstractmethod
    def __call__(self, obs: Obs) -> Action: ...

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        start = self.env.reset(seed=seed, options=options)
        self.callback.on_reset()
        return start

    def step(self, obs: Obs) -> tuple[Any, ...]:
        """The action, and then the five values of its step."""
        action = self(obs)
        obs, reward, *rest = self.env.step(action)
        self.callback.on_step(obs, float(reward), *rest)
        return action, obs, float(reward), *rest

    def continue_episode(self, obs: Obs, max_steps: int | None = None) -> Played:
        rewards = []
        while True:
            _, obs, reward, terminated, truncated, info = self.step(obs)
            rewards.append(reward)
            if terminated or truncated or (max_steps is not None and len(rewards) >= max_steps):
                return sum(rewards), len(rewards), obs, reward, terminated, truncated, info

    def run_episode(self, nb_episodes: int = 1, total_max_steps: int | None = None) -> Played:
        check_count("nb_episodes", nb_episodes)
        total, steps = 0.0, 0
        for _ in range(nb_episodes):
            left = None if total_max_steps is None else total_max_steps - steps
            played = self.continue_episode(self.reset()[0], left)
            total, steps = total + played[0], steps + played[1]
            if left is not None and played[1] >= left:
                break
        return total, steps, *played[2:]

    def close(self) -> None:
        self.env.close()
        self.callback.on_close()


class RandomAgent(BaseAgent[Obs, Action]):
    """Samples the action space, which `seed` seeds."""

    def __init__(
        self, env: Any, callback: BaseCallback[Any] | None = None, seed: int | None = None
    ) -> None:
        super().__init__(env, callback)
        env.action_space.seed(seed)

    def __call__(self, obs: Obs | None = None) -> Action:
        return self.env.action_space.sample()
