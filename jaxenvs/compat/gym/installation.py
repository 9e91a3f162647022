"""What `import gym` gives where Gym is not installed."""

from jaxenvs.compat.finder import Original

_SPACES = "box dict discrete multi_binary multi_discrete space tuple utils"

ORIGINAL = Original(
    modules={
        **{name: f".{name}" for name in ("core", "envs", "envs.registration", "wrappers")},
        **{name: f"gymnasium.{name}" for name in ("error", "spaces")},
        **{f"spaces.{name}": f"gymnasium.spaces.{name}" for name in _SPACES.split()},
    },
)
