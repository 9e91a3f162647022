"""Returns and successes of whole episodes, gathered across rollouts."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.rollout import Trajectory
from jaxenvs.train.environment import successes, task_ids


@struct.dataclass
class Episodes:
    """Each world's episode in progress, and how many it has finished."""

    reward: jax.Array
    success: jax.Array
    finished: jax.Array

    @classmethod
    def initial(cls, num_envs: int) -> "Episodes":
        return cls(jnp.zeros(num_envs), jnp.zeros(num_envs), jnp.zeros(num_envs, jnp.int32))


def tally(
    episodes: Episodes, steps: Trajectory, num_tasks: int, first: int = 0, limit: Any = jnp.inf
) -> tuple[Episodes, dict[str, jax.Array]]:
    """Follow episodes through `steps`, and sum those that end by task.

    Only a world's episodes from number `first` to before `limit` count. An episode succeeds if
    its flag is set at any step.
    """

    def follow(before: Episodes, step: Any) -> tuple[Episodes, dict[str, jax.Array]]:
        reward, success, done, task = step
        reward, success = before.reward + reward, jnp.maximum(before.success, success)
        counted = done & (first <= before.finished) & (before.finished < limit)
        ended = {"episodes": 1.0, "return": reward, "success": success}
        after = Episodes(
            jnp.where(done, 0, reward), jnp.where(done, 0, success), before.finished + done
        )
        return after, {
            name: jax.ops.segment_sum(jnp.where(counted, x, 0), task, num_tasks)
            for name, x in ended.items()
        }

    done = steps.terminated | steps.truncated
    episodes, sums = jax.lax.scan(
        follow, episodes, (steps.reward, successes(steps.info), done, task_ids(steps.info))
    )
    return episodes, {name: x.sum(0) for name, x in sums.items()}
