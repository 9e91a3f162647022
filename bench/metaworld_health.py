"""Per task: the scripted expert's success, and whether random actions ever break the scene.

    uv run python bench/metaworld_health.py [--backend mjx] [--tasks reach-v3,push-v3] [--out FILE]

`--noisy` adds episodes of a noisy expert, which is what finds the most pairs and contacts that a
task's `max_pairs` and `max_contacts` must hold. `--together` runs the tasks in one environment,
which on `mjx` saves compiling each, but lends some of them another's larger buffers.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import typer

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS
from jaxenvs.physics import Scene

WORLDS, STEPS, STEPS_PER_CALL = 64, 500, 25
Seen = dict[str, np.ndarray]


def player(env: Any, params: Any, seed: int) -> Callable[[int, float, float], Seen]:
    """A function that plays one episode in each world, under a mix of the expert and noise."""
    keys = jax.random.split(jax.random.key(seed), WORLDS)
    # Noise held for 20 steps carries the hand across the table; fresh noise only jitters it.
    held_for = np.where(np.arange(WORLDS) % 2, 1, 20)

    def step(key: jax.Array, hold: jax.Array, obs: jax.Array, state: Any, shares: Any) -> Any:
        noise = jax.random.uniform(jax.random.fold_in(key, state.time // hold), (4,), minval=-1)
        action = (shares[0] * env.expert(obs, state.task_id) + shares[1] * noise).clip(-1, 1)
        obs, state, _, _, info = env.step_env(key, state, action, params)
        seen = {name: info[name] for name in ("success", "diverged", "overflow")}
        return (obs, state), seen | {"qpos": state.physics.qpos, "mocap_pos": state.mocap_pos}

    @jax.jit
    def reset(task_id: int) -> Any:
        return jax.vmap(env.reset, (0, None))(keys, params.replace(task_id=task_id))

    @jax.jit
    def advance(worlds: Any, shares: jax.Array) -> Any:
        batched = jax.vmap(step, (0, 0, 0, 0, None))
        return jax.lax.scan(
            lambda worlds, _: batched(keys, held_for, *worlds, shares),
            worlds,
            length=STEPS_PER_CALL,
        )

    def play(task_id: int, expert: float, noise: float) -> Seen:
        worlds, parts, solved = reset(task_id), [], np.zeros(WORLDS, bool)
        while len(parts) * STEPS_PER_CALL < STEPS and (noise or not solved.all()):
            worlds, seen = advance(worlds, jnp.array([expert, noise]))
            parts.append(jax.device_get(seen))
            solved |= parts[-1]["success"].any(0)
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    return play


def inspect(scene: Scene, seen: Seen) -> dict[str, Any]:
    """The fullest that the contact buffers were, and the lowest centre of a free body's mass."""
    model = scene.model
    data, pairs, contacts, lowest = mujoco.MjData(model), 0, 0, np.inf
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    qpos, mocap_pos = (np.concatenate(seen[name][::2]) for name in ("qpos", "mocap_pos"))
    for data.qpos, data.mocap_pos in zip(
        qpos[:, : model.nq], mocap_pos[:, : model.nmocap], strict=True
    ):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        contacts, lowest = max(contacts, data.ncon), data.xipos[free, 2].min(initial=lowest)
        if data.ncon > pairs:
            pairs = max(pairs, len(set(map(tuple, data.contact.geom.tolist()))))
    return {
        "lowest_object": round(lowest, 3) if len(free) else None,
        "pairs": f"{pairs}/{scene.max_pairs}",
        "contacts": f"{contacts}/{scene.max_contacts}",
    }


def main(
    backend: str = "native",
    tasks: str = "MT50",
    seed: int = 0,
    together: bool = False,
    noisy: bool = False,
    out: Path | None = None,
) -> None:
    names, rows = BENCHMARKS.get(tasks) or tasks.split(","), {}
    for group in [names] if together else [[name] for name in names]:
        env, params = jaxenvs.make("MetaWorld/custom", tasks=group, goals="fresh", backend=backend)
        play = player(env, params, seed)
        for task_id, task in enumerate(group):
            runs = [play(task_id, 1.0, 0.0), play(task_id, 0.0, 1.0)]
            runs += [play(task_id, 1.0, 0.8)] if noisy else []
            seen = jax.tree.map(lambda *arrays: np.concatenate(arrays), *runs)
            rows[task] = {
                "expert_success": float(runs[0]["success"].any(0).mean()),
                "diverged": sum(int(run["diverged"].any(0).sum()) for run in runs),
                "overflowed": sum(int(run["overflow"].any(0).sum()) for run in runs),
                **inspect(env.scenes[task_id], seen),
            }
            print(f"{task:29}", *(f"{k}={v}" for k, v in rows[task].items()), flush=True)
            if out:
                out.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    typer.run(main)
