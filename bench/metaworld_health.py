"""Per task: the scripted expert's success, and whether random actions ever break the scene.

    uv run python bench/metaworld_health.py [--backend mjx] [--tasks reach-v3,push-v3] [--out FILE]

Half of the random worlds add their noise to the expert's action, which is what finds contacts.
The most pairs and contacts seen at once are what a task's `max_pairs` and `max_contacts` must hold.
"""

import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import typer

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS

EXPERT_WORLDS, RANDOM_WORLDS, NOISY_WORLDS, STEPS = 50, 64, 30, 500


def run(env: Any, params: Any, seed: int) -> dict[str, np.ndarray]:
    """One episode in each world: the expert's, then the random ones, then the noisy expert's."""
    counts = [EXPERT_WORLDS, RANDOM_WORLDS, NOISY_WORLDS]
    expert_share = np.repeat([1.0, 0.0, 1.0], counts)[:, None]
    noise_share = np.repeat([0.0, 1.0, 0.8], counts)[:, None]
    # Noise held for 20 steps carries the hand across the table; fresh noise would only jitter it.
    held_for = np.where(np.arange(sum(counts)) % 2, 1, 20)

    def step(carry: Any, key: jax.Array) -> Any:
        obs, state, noise = carry
        fresh = jax.random.uniform(key, noise.shape, minval=-1)
        noise = jnp.where((state.time % held_for == 0)[:, None], fresh, noise)
        action = (expert_share * jax.vmap(env.expert)(obs) + noise_share * noise).clip(-1, 1)
        obs, state, _, _, info = jax.vmap(env.step_env, (None, 0, 0, None))(
            key, state, action, params
        )
        seen = {name: info[name] for name in ("success", "diverged", "overflow")}
        seen |= {"qpos": state.physics.qpos, "mocap_pos": state.mocap_pos}
        return (obs, state, noise), seen

    @jax.jit
    def episode(key: jax.Array) -> Any:
        obs, state = jax.vmap(env.reset, (0, None))(jax.random.split(key, sum(counts)), params)
        keys = jax.random.split(jax.random.fold_in(key, 1), STEPS)
        return jax.lax.scan(step, (obs, state, jnp.zeros((sum(counts), 4))), keys)[1]

    return jax.device_get(episode(jax.random.key(seed)))


def most_contacts(model: mujoco.MjModel, seen: dict[str, np.ndarray]) -> tuple[int, int]:
    data, pairs, contacts = mujoco.MjData(model), 0, 0
    qpos, mocap_pos = (np.concatenate(seen[name][::2]) for name in ("qpos", "mocap_pos"))
    for data.qpos, data.mocap_pos in zip(qpos, mocap_pos, strict=True):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        contacts = max(contacts, data.ncon)
        if data.ncon > pairs:
            pairs = max(pairs, len(set(map(tuple, data.contact.geom.tolist()))))
    return pairs, contacts


def measure(task: str, backend: str, seed: int) -> dict[str, Any]:
    env, params = jaxenvs.make(f"MetaWorld/{task}", backend=backend)
    seen, scene = run(env, params, seed), env.scenes[0]
    model = scene.model
    free = model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    random = slice(EXPERT_WORLDS, EXPERT_WORLDS + RANDOM_WORLDS)
    pairs, contacts = most_contacts(model, seen)
    return {
        "expert_success": float(seen["success"][:, :EXPERT_WORLDS].max(0).mean()),
        "diverged_worlds": int(seen["diverged"].any(0).sum()),
        "overflowed_random_worlds": int(seen["overflow"][:, random].any(0).sum()),
        "overflowed_worlds": int(seen["overflow"].any(0).sum()),
        "lowest_object": round(float(seen["qpos"][..., free + 2].min()), 3) if len(free) else None,
        "pairs": f"{pairs} of {scene.max_pairs} ({model.npair} listed)",
        "contacts": f"{contacts} of {scene.max_contacts}",
    }


def main(
    backend: str = "native", tasks: str = "MT50", seed: int = 0, out: Path | None = None
) -> None:
    rows = {}
    for task in BENCHMARKS.get(tasks) or tasks.split(","):
        rows[task] = measure(task, backend, seed)
        print(f"{task:29}", *(f"{name}={value}" for name, value in rows[task].items()), flush=True)
        if out:
            out.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    typer.run(main)
