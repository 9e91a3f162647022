"""Whether a kernel and XLA's own program take the same step, on JAX's default device."""

import json
from typing import Any

import jax
import numpy as np
import typer

import jaxenvs
from bench.speed.rate import expert_policy

STEPS = 100
# Of the largest difference in a world. Rounding may move a contact's onset in a few.
LIMITS = {"observation_median": 1e-5, "observation_90": 1e-4, "reward_90": 1e-2, "flags": 0.01}


def main(env_id: str = typer.Argument("MetaWorld/pick-place-v3"), worlds: int = 1024) -> None:
    """Both step the same states from an expert's episodes. Exits with 1 if they differ."""
    native, params = jaxenvs.make(env_id, backend="native")
    key = jax.random.key(0)
    played = jaxenvs.rollout(
        native, params, expert_policy(native), key, worlds, STEPS, keep_states=True
    )
    moments = np.arange(worlds) * STEPS // worlds, np.arange(worlds)
    operands = jax.tree.map(lambda x: np.asarray(x)[moments], (played.state, played.action))

    def step(fused: bool) -> tuple[Any, ...]:
        env, _ = jaxenvs.make(env_id, fused=fused)
        batched = jax.jit(jax.vmap(lambda state, action: env.step_env(key, state, action, params)))
        obs, _, reward, _, info = jax.device_get(batched(*operands))
        flags = np.c_[info["success"], info["diverged"], info["overflow"]]
        return np.hstack(jax.tree.leaves(obs)), reward, flags

    obs, reward, flags = (np.abs(a - b) for a, b in zip(step(True), step(False), strict=True))
    found = {
        "observation_median": np.median(obs.max(1)),
        "observation_90": np.quantile(obs.max(1), 0.9),
        "reward_90": np.quantile(reward, 0.9),
        "flags": flags.any(1).mean(),
    }
    print(json.dumps({name: f"{value:.1e}" for name, value in found.items()}))
    raise typer.Exit(int(not all(found[name] <= limit for name, limit in LIMITS.items())))
