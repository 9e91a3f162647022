"""Small environments whose best actions and values are known."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from jaxenvs.core.environment import Env


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 2
    task_id: int = -1


@struct.dataclass
class State(environment.EnvState):
    task_id: jax.Array
    lamp: jax.Array
    target: jax.Array


class Copy(Env):
    """Pays up to 1 a step for naming the lit half of a picture and for matching a number.

    The first task only truncates, and the second terminates at once.
    """

    task_names = ("endless", "one-shot")
    default_params = Params()

    def __init__(self, pay=1.0, side=8):
        self.pay, self.side = pay, side

    def observation_space(self, params):
        return spaces.Dict(
            {
                "picture": spaces.Box(0, 255, (self.side, 8, 3), jnp.uint8),
                "more": spaces.Dict({"task": spaces.Discrete(2), "target": spaces.Box(0, 1e3, ())}),
            }
        )

    def action_space(self, params):
        return spaces.Dict({"half": spaces.Discrete(2), "dial": spaces.Box(100.0, 300.0, (1,))})

    def reset_env(self, key, params):
        task, lamp, target = jax.random.uniform(key, (3,))
        task_id = jnp.where(params.task_id < 0, (task < 0.5).astype(int), params.task_id)
        state = State(jnp.int32(0), task_id, (lamp < 0.5).astype(int), 150 + 100 * target)
        return self.get_obs(state), state

    def get_obs(self, state):
        picture = jnp.where(jnp.arange(self.side)[:, None, None] // 4 == state.lamp, 255, 0)
        return {
            "picture": jnp.broadcast_to(picture, (self.side, 8, 3)).astype(jnp.uint8),
            "more": {"task": state.task_id, "target": state.target},
        }

    def render(self, state, params, camera=None, width=8, height=8):
        return self.get_obs(state)["picture"]

    def step_env(self, key, state, action, params):
        named, miss = action["half"] == state.lamp, abs(action["dial"][0] - state.target)
        reward = self.pay * (named + 1 - miss / 100) / 2
        info = {
            "success": named & (miss < 15),
            "task_id": state.task_id,
            "diverged": jnp.zeros((), bool),
            "overflow": jnp.zeros((), bool),
        }
        state = state.replace(time=state.time + 1)
        return self.get_obs(state), state, reward, state.task_id == 1, info


@struct.dataclass
class DoorParams(Params):
    max_steps_in_episode: int = 3
    goal_id: int = -1


@struct.dataclass
class DoorState(environment.EnvState):
    task_id: jax.Array
    door: jax.Array
    pinned: jax.Array


class Doors(Env):
    """The last step pays for naming one of two doors. A cue shows it at the first step alone."""

    task_names = ("easy", "hopeless")
    default_params = DoorParams()

    def __init__(self, cue=True, hopeless=False):
        self.cue, self.hopeless = cue, hopeless

    def observation_space(self, params):
        return spaces.Box(-1.0, 9.0, (2,))

    def action_space(self, params):
        return spaces.Discrete(2)

    def reset_env(self, key, params):
        task, door = jax.random.randint(key, (2,), 0, 2)
        task = jnp.where(params.task_id < 0, task, params.task_id)
        door = jnp.where(params.goal_id < 0, door, params.goal_id % 2)
        state = DoorState(jnp.int32(0), task, door, jnp.zeros((), bool))
        return self.get_obs(state), state

    def _restart(self, key, state, params, ended):
        fresh = self.reset_env(key, params)[1]
        state = fresh.replace(door=jnp.where(state.pinned, state.door, fresh.door))
        return self.get_obs(state), state

    def get_obs(self, state, params=None):
        return jnp.float32([self.cue * (state.time == 0) * (2 * state.door - 1), state.time])

    def step_env(self, key, state, action, params):
        wins = (state.time == 2) & (action == state.door) & ~(self.hopeless & (state.task_id == 1))
        state = state.replace(time=state.time + 1)
        info = {"success": wins, "task_id": state.task_id}
        return self.get_obs(state), state, 1.0 * wins, jnp.zeros((), bool), info
