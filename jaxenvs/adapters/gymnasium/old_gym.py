"""The interface of Gym before 0.26."""

from typing import Any, Self

import gymnasium

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.storage.pickles import PickledByName


class OldGymEnv(PickledByName):
    """`reset` returns the observation and `step` four values. Put it outside all other wrappers.

    The attributes of the environment inside can be read and set through it.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        check_is_env("OldGymEnv", env)
        self._seed: int | None = None
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return self.env.get_wrapper_attr(name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = "env" not in self.__dict__ or name in self.__dict__ or hasattr(type(self), name)
        if is_own or not self.env.set_wrapper_attr(name, value, force=False):
            super().__setattr__(name, value)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset."""
        self._seed = seed
        return [seed]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        seed, self._seed = self._seed if seed is None else seed, None
        return self.env.reset(seed=seed, options=options)[0]

    def step(self, action: Any) -> tuple[Any, Any, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if truncated:
            info = info | {"TimeLimit.truncated": not terminated}
        return obs, reward, bool(terminated or truncated), info

    def render(
        self, mode: str | None = None, width: int | None = None, height: int | None = None
    ) -> Any:
        """Draw in `mode`: by default, the environment's `render_mode` or else "human"."""
        inner = self.env.unwrapped
        if not isinstance(inner, GymnasiumEnv):
            return self.env.render()
        sizes = {name: x for name, x in (("width", width), ("height", height)) if x is not None}
        return inner._render(mode or inner.render_mode or "human", **sizes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.env.close()


def check_is_env(wrapper: str, env: object) -> None:
    if not isinstance(env, gymnasium.Env):
        hint = " Put OldGymEnv outermost." if isinstance(env, OldGymEnv) else ""
        raise TypeError(
            f"{wrapper} wraps an environment from gymnasium.make, not a {type(env).__name__}.{hint}"
        )
