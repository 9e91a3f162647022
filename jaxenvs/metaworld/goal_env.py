"""The Sawyer tasks in the goal-conditioned form that hindsight replay needs."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.environment import Info
from jaxenvs.core.episodes import steps_left
from jaxenvs.core.goals import entry_of
from jaxenvs.core.transforms.batching import Bound, grouped_switch
from jaxenvs.metaworld import layout
from jaxenvs.metaworld.sawyer_env import MetaWorld, MetaWorldParams, MetaWorldState
from jaxenvs.metaworld.stage import Stage
from jaxenvs.metaworld.task import Outcome, Task


class GoalMetaWorld(MetaWorld):
    """`MetaWorld` with Fetch's goal interface, and a reward of 0 at the goal and -1 elsewhere.

    `observation` is the usual one with zeros for the goal, so that a goal can be swapped for
    another. `info["unscaled_reward"]` is still the task's own reward.
    """

    def __init__(
        self, tasks: Sequence[type[Task]], name: str = "MetaWorld", **options: Any
    ) -> None:
        super().__init__(tasks, name, **options)
        if not self.goal_observable or self.reward_function_version != "v2":
            raise ValueError(
                'goal_conditioned needs goal_observable=True and reward_function_version="v2".'
            )
        for stage in self._stages:  # so that a task which cannot take this form says so now
            jax.eval_shape(stage.task.reaches, *np.zeros((2, 3), np.float32))

    def observation_space(self, params: MetaWorldParams | None = None) -> spaces.Dict:
        point = spaces.Box(-np.inf, np.inf, (3,), jnp.float32)
        flat = super().observation_space(params)
        return spaces.Dict({"achieved_goal": point, "desired_goal": point, "observation": flat})

    def last_obs(self, state: MetaWorldState) -> Any:
        achieved, desired = self._goals(state)
        flat = super().last_obs(state).at[layout.GOAL].set(0)
        return {"achieved_goal": achieved, "desired_goal": desired, "observation": flat}

    def expert(self, obs: Any, state: Any = None, *, task_id: Any = None) -> jax.Array:
        flat = jnp.asarray(obs["observation"]).at[layout.GOAL].set(obs["desired_goal"])
        return super().expert(flat, state, task_id=task_id)

    def compute_success(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """The task's success test, for goals with any leading axes. A mix reads `task_id`."""
        goals = [jnp.asarray(goal, jnp.float32) for goal in (achieved_goal, desired_goal)]
        for goal in goals:
            if goal.shape[-1:] != (3,):
                raise ValueError(f"A goal's last axis must have size 3, not shape {goal.shape}.")
        tests = [jnp.vectorize(x.task.reaches, signature="(n),(n)->()") for x in self._stages]
        if len(tests) == 1:
            return tests[0](*goals)
        task_id = entry_of(info, "task_id", -1)
        if not isinstance(task_id, jax.core.Tracer) and np.min(task_id) < 0:
            raise ValueError("Each task of a mix has its own test, so `info` needs a `task_id`.")
        is_own = [task_id == index for index in range(len(tests))]
        return jnp.select(is_own, [test(*goals) for test in tests], False)

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """0 where `compute_success` holds, and -1 elsewhere."""
        return self.compute_success(achieved_goal, desired_goal, info) - jnp.float32(1)

    def compute_terminated(
        self, achieved_goal: Any, desired_goal: Any, info: Any = None
    ) -> jax.Array:
        """False for every goal."""
        shape = np.broadcast_shapes(np.shape(achieved_goal), np.shape(desired_goal))
        return jnp.zeros(shape[:-1], bool)

    compute_truncated = compute_terminated  # as in Gymnasium-Robotics, the time limit is left out

    def lowest_return(self, steps: Any) -> Any:
        return steps * -1.0

    def score(
        self, state: MetaWorldState, outcome: Outcome, health: Info, params: MetaWorldParams
    ) -> tuple[jax.Array, jax.Array, Info]:
        _, terminated, info = super().score(state, outcome, health, params)
        achieved, desired = self._goals(state)
        is_solved = self.compute_success(achieved, desired, info) & ~health["diverged"]
        success = is_solved.astype(jnp.float32)
        forfeit = self.lowest_return(steps_left(self, state, params))
        reward = jnp.where(health["diverged"], forfeit, success - 1)
        return reward, terminated, info | {"success": success, "is_success": success}

    def _goals(self, state: MetaWorldState) -> jax.Array:
        branches = [Bound(_achieved_and_desired, (stage,)) for stage in self._stages]
        found = grouped_switch(
            state.task_id, branches, *state.positions, are_cheap=True, fuse=self._fuser
        )
        return jnp.nan_to_num(found)


def _achieved_and_desired(stage: Stage, *positions: Any) -> jax.Array:
    moment = stage.moment(*positions)
    return jnp.stack([stage.task.achieved(moment), moment.goal]).astype(jnp.float32)
