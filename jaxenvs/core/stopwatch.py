"""Timing an environment's whole step: random actions, observation, reward and autoreset."""

import statistics
import time
from typing import Any

import jax

from jaxenvs.core.environment import Env
from jaxenvs.core.rollout import rollout, staggered_reset


class Stopwatch:
    """Compiles a batch of worlds, then times them in laps of about `lap_seconds`.

    `policy` and `start` are as in `rollout`; by default, random actions from staggered resets.
    """

    def __init__(
        self,
        env: Env,
        params: Any,
        num_envs: int,
        lap_seconds: float,
        *,
        policy: Any = None,
        start: Any = None,
        steps_per_round: int = 10,
    ) -> None:
        def play_round(_: Any, carry: Any) -> Any:
            key, worlds, total = carry
            key, rollout_key = jax.random.split(key)
            steps = rollout(
                env, params, policy, rollout_key, num_envs, steps_per_round, start=worlds
            )
            # Summed, because XLA would not compute outputs that nothing reads.
            outputs = jax.tree.leaves((steps.obs, steps.reward))
            return key, steps.end, total + sum(x.sum(0, dtype=total.dtype).sum() for x in outputs)

        def play(rounds: int, carry: Any) -> Any:
            return jax.lax.fori_loop(0, rounds, play_round, carry)

        key, reset_key = jax.random.split(jax.random.key(0))
        reset = jax.jit(lambda key: staggered_reset(env, params, key, num_envs))
        worlds = start or reset(reset_key)
        self._carry = jax.block_until_ready((key, worlds, jax.numpy.float32(0)))
        self._round_size, self._rounds = steps_per_round * num_envs, 1

        started = time.perf_counter()
        self._play = jax.jit(play).lower(1, self._carry).compile()
        self.compile_seconds = time.perf_counter() - started

        while (seconds := self._time_lap()) < lap_seconds / 4:
            self._rounds *= 4
        self._rounds = max(1, round(self._rounds * lap_seconds / seconds))

    def lap(self) -> float:
        """Steps a second over one lap."""
        return self._rounds * self._round_size / self._time_lap()

    def median(self, laps: int) -> float:
        return statistics.median(self.lap() for _ in range(laps))

    def _time_lap(self) -> float:
        started = time.perf_counter()
        self._carry = jax.block_until_ready(self._play(self._rounds, self._carry))
        return time.perf_counter() - started
