"""What `import rl_thor` gives."""

import gymnasium

from envs_thor_bridge.gymnasium_env import ENV_ID
from jaxenvs.compat.finder import Original, same_names
from jaxenvs.compat.forwarding import forward_attributes
from jaxenvs.compat.rl_thor.envs.ai2thor_envs import BaseAI2THOREnv, ITHOREnv

_MODULES = """
agents agents.agents agents.callbacks envs envs.actions envs.ai2thor_envs envs.scenes
envs.sim_objects envs.tasks envs.tasks.tasks envs.tasks.tasks_interface envs.wrappers
"""


def _on_import() -> None:
    for env_id in (ENV_ID, f"{ENV_ID}_sb3_ready"):
        gymnasium.spec(env_id).entry_point = f"{ITHOREnv.__module__}:ITHOREnv"
    forward_attributes(lambda env: isinstance(env, BaseAI2THOREnv))


ORIGINAL = Original(
    same_names(_MODULES),
    alternatives={
        "config": "Pass config_path and config_override, and read env.config.",
        "reward": "Change the reward in a wrapper, from info['task_advancement'].",
        "tasks.": "Describe the items and their relations in a dict, for CustomGraphTask.",
    },
    on_import=_on_import,
)
