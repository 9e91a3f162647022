"""Old Gym's base classes: `reset` gives the observation alone, and `step` four values."""

from typing import Any, Self

import gymnasium


class Env:
    metadata: Any = {"render.modes": []}  # noqa: RUF012
    reward_range: Any = (-float("inf"), float("inf"))
    spec: Any = None
    action_space: Any = None
    observation_space: Any = None

    def step(self, action: Any) -> Any:
        raise NotImplementedError

    def reset(self) -> Any:
        raise NotImplementedError

    def render(self, mode: str = "human") -> Any:
        raise NotImplementedError

    def seed(self, seed: int | None = None) -> Any:
        """An environment that draws random numbers overrides this."""

    def close(self) -> None:
        """An environment that holds resources overrides this."""

    @property
    def unwrapped(self) -> Any:
        return self

    def __str__(self) -> str:
        name = type(self).__name__
        return f"<{name} instance>" if self.spec is None else f"<{name}<{self.spec.id}>>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class GoalEnv(Env):
    """Its observations are dicts, with `observation`, `achieved_goal` and `desired_goal`."""

    def reset(self) -> Any:
        space, keys = self.observation_space, {"observation", "achieved_goal", "desired_goal"}
        if not (isinstance(space, gymnasium.spaces.Dict) and keys <= set(space)):
            raise gymnasium.error.Error(f"A GoalEnv observes a Dict with {sorted(keys)}.")

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        raise NotImplementedError


class _Inherited:
    """A wrapper's attribute that is the wrapped environment's until the wrapper sets its own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type) -> Any:
        return getattr(Env if wrapper is None else wrapper.env, self._name)


class Wrapper(Env):
    """Passes every call, and every read of a public attribute, to `env`."""

    metadata = _Inherited()
    reward_range = _Inherited()
    spec = _Inherited()
    action_space = _Inherited()
    observation_space = _Inherited()

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        return getattr(self.env, name)

    @classmethod
    def class_name(cls) -> str:
        return cls.__name__

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def reset(self, **options: Any) -> Any:
        return self.env.reset(**options)

    def render(self, mode: str = "human", **options: Any) -> Any:
        return self.env.render(mode, **options)

    def seed(self, seed: int | None = None) -> Any:
        return self.env.seed(seed)

    def close(self) -> None:
        return self.env.close()

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        return self.env.compute_reward(achieved_goal, desired_goal, info)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{self.env}>"

    __str__ = __repr__


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        return self.observation(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        obs, reward, done, info = self.env.step(action)
        return self.observation(obs), reward, done, info

    def observation(self, observation: Any) -> Any:
        raise NotImplementedError


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        obs, reward, done, info = self.env.step(action)
        return obs, self.reward(reward), done, info

    def reward(self, reward: Any) -> Any:
        raise NotImplementedError


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))

    def action(self, action: Any) -> Any:
        raise NotImplementedError
