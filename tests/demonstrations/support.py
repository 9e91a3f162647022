"""Requests that several formats are tested on, and a quick environment for the recorder's rules."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from jaxenvs.core.environment import Env

SIDE_VIEW = {"pos": [1.0, 0.6, 0.5], "look_at": [0.0, 0.6, 0.1], "fovy": 50}
# In 60 steps the expert reaches, which terminates, but has not opened the drawer, which truncates.
MIX = {
    "env_id": "MetaWorld/custom",
    "episodes": 3,
    "options": {
        "tasks": ["reach-v3", "drawer-open-v3"],
        "terminate_on_success": True,
        "params.max_steps_in_episode": 60,
    },
    "cameras": {"scene": "corner4"},
    "width": 40,
    "height": 32,
    "states": True,
}
FETCH = {
    "env_id": "FetchRearrangement1-v1",
    "episodes": 2,
    "noise": 0.2,
    "options": {"action_repeat": 2, "params.max_steps_in_episode": 9},
    "cameras": ["external_camera_0"],
    "width": 40,
    "height": 32,
    "states": True,
}


@struct.dataclass
class WalkParams(environment.EnvParams):
    max_steps_in_episode: int = 4
    task_id: int = -1


@struct.dataclass
class WalkState(environment.EnvState):
    luck: jax.Array
    position: jax.Array


class Walk(Env):
    """Observes (luck, position, time). Task `i` succeeds with probability `chances[i]`."""

    def __init__(self, chances=(1.0,), diverges_at=-1, flag="success"):
        self.chances, self.diverges_at, self.flag = jnp.array(chances), diverges_at, flag
        self.task_names = [f"walk{index}" for index in range(len(chances))]
        self.task_descriptions = [f"Walk to post {index}." for index in range(len(chances))]

    @property
    def default_params(self):
        return WalkParams()

    def action_space(self, params=None):
        return spaces.Box(-2.0, 2.0, (1,), jnp.float32)

    def observation_space(self, params=None):
        return spaces.Box(-jnp.inf, jnp.inf, (3,), jnp.float32)

    def get_obs(self, state, params=None, key=None):
        return jnp.array([state.luck, state.position, state.time], jnp.float32)

    def expert(self, obs, state=None):
        return jnp.ones(1)

    def reset_env(self, key, params):
        state = WalkState(jnp.int32(0), jax.random.uniform(key), jnp.float32(0))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        diverged = (state.time == self.diverges_at) | jnp.isnan(action[0])
        state = state.replace(time=state.time + 1, position=state.position + action[0])
        success = (state.luck < self.chances[params.task_id]) & (state.time == 3)
        info = {self.flag: success.astype(jnp.float32), "diverged": diverged}
        return self.get_obs(state), state, state.position, jnp.zeros((), bool), info
