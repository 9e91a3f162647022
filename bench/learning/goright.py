"""Tabular Q-learning on GoRight, every seed in one `vmap`, against the optimal return.

Each learner explores with uniformly random actions and sees only the observation, rounded to
undo its offsets. After each episode its greedy policy plays an episode of its own.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import jaxenvs
from bench.tables import Row

DISCOUNT = 0.9
OPTIMAL_RETURN = 3.423  # tests/goright/test_rules.py finds it by value iteration
# Label, whether the previous status shows, and step size. With it, transitions are deterministic.
LEARNERS = [("sees the previous status", True, 1.0), ("default observation", False, 0.05)]
TEST_STEPS = 100  # Later rewards add under 0.001 to the discounted return.
TABLE_SHAPE = (11, 3, 3, 2, 2)


def row(obs: dict[str, jax.Array]) -> jax.Array:
    previous = obs.get("prev_status_indicator", jnp.zeros(1))
    parts = [obs["position"], obs["status_indicator"] / 5, previous / 5, obs["prize_indicators"]]
    return jnp.ravel_multi_index(tuple(jnp.hstack(parts).round().astype(int)), TABLE_SHAPE, "clip")


def learn(env: Any, params: Any, step_size: float, episodes: int, key: jax.Array) -> jax.Array:
    """One seed's discounted greedy return after each episode."""

    def update(table: jax.Array, step: Any) -> tuple[jax.Array, None]:
        here, action, reward, there = step
        error = reward + DISCOUNT * table[there].max() - table[here, action]
        return table.at[here, action].add(step_size * error), None

    def episode(table: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        explore_key, test_key = jax.random.split(key)
        steps = jaxenvs.rollout(env, params, None, explore_key, 1, params.max_steps_in_episode)
        steps = jax.tree.map(lambda x: x[:, 0], steps.replace(end=None))
        here, there = jax.vmap(row)(steps.obs), jax.vmap(row)(steps.info["final_observation"])
        table, _ = jax.lax.scan(update, table, (here, steps.action, steps.reward, there))

        def greedy(key: jax.Array, obs: Any) -> jax.Array:
            return table[row(obs)].argmax()

        rewards = jaxenvs.rollout(env, params, greedy, test_key, 1, TEST_STEPS).reward[:, 0]
        return table, rewards @ DISCOUNT ** jnp.arange(TEST_STEPS)

    table = jnp.zeros((np.prod(TABLE_SHAPE), env.num_actions))
    return jax.lax.scan(episode, table, jax.random.split(key, episodes))[1]


def main(
    seeds: int = 100,
    episodes: int = 400,
    seed: int = 0,
    plot: Path = Path("docs/images/goright_q_learning.png"),
) -> Iterator[Row]:
    figure = Figure(figsize=(5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(OPTIMAL_RETURN, color="black", linestyle="--", linewidth=1, label="optimal")
    for label, markov, step_size in LEARNERS:
        env, params = jaxenvs.make("GoRight-v0", show_prev_status_ind=markov)
        keys = jax.random.split(jax.random.key(seed), seeds)
        learners = jax.jit(jax.vmap(partial(learn, env, params, step_size, episodes)))
        returns = np.asarray(learners(keys))

        steps = params.max_steps_in_episode * np.arange(1, episodes + 1)
        final = returns[:, -max(1, episodes // 10) :].mean(1)
        yield {
            "Learner": label,
            "Step size": f"{step_size:g}",
            "Return": f"{final.mean():.3f} ± {final.std() / np.sqrt(seeds):.3f}",
        }
        axes.plot(steps / 1000, returns.mean(0), linewidth=1, label=label)
    axes.set(xlabel="thousand steps", ylabel=f"discounted return, mean of {seeds} seeds")
    axes.legend(loc="center")
    plot.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(plot, dpi=100)
