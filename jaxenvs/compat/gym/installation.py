"""What `import gym` gives where Gym is not installed."""

from jaxenvs.compat.finder import Original, same_names

_SPACES = "box dict discrete multi_binary multi_discrete space tuple utils"
_WRAPPERS = """
clip_action filter_observation flatten_observation order_enforcing record_episode_statistics
rescale_action time_limit transform_observation transform_reward
"""

ORIGINAL = Original(
    modules={
        **same_names("core envs envs.registration logger utils utils.seeding wrappers"),
        "utils.ezpickle": "gymnasium.utils.ezpickle",
        **{f"wrappers.{name}": ".wrappers" for name in _WRAPPERS.split()},
        **{name: f"gymnasium.{name}" for name in ("error", "spaces")},
        **{f"spaces.{name}": f"gymnasium.spaces.{name}" for name in _SPACES.split()},
    },
    alternatives={"": "This `gym` is only the core of old Gym. For the rest, install gym==0.23.1."},
)
