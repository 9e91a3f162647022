"""Per task: the scripted expert's success, and whether rough play ever breaks the scene."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import typer

import jaxenvs
from bench.tables import Row
from jaxenvs.metaworld import BENCHMARKS
from jaxenvs.metaworld.motions import Observation
from jaxenvs.physics import Scene

WORLDS, STEPS, STEPS_PER_CALL = 64, 500, 25
PRESS_CYCLE, SHORTEST_HOLD, LONGEST_HOLD = 125, 20, 70  # steps
Seen = dict[str, np.ndarray]  # each array is (steps, worlds, ...)


class Policy(NamedTuple):
    """How much of each kind of action goes into the one that is taken."""

    expert: float = 0.0
    noise: float = 0.0
    pressing: float = 0.0


def press_then_hold(key: jax.Array, time: jax.Array, obs: jax.Array) -> jax.Array:
    """Over and over: come down hard on the object, then hold one saturated action."""
    keys = jax.random.split(jax.random.fold_in(key, time // PRESS_CYCLE), 4)
    hold = jax.random.randint(keys[0], (), SHORTEST_HOLD, LONGEST_HOLD + 1)
    saturated = jax.random.rademacher(keys[1], (4,), jnp.float32)
    seen = Observation.of(obs)
    way = (seen.obj - seen.hand)[:2] + jax.random.uniform(keys[2], (2,), minval=-0.03, maxval=0.03)
    is_above = jnp.linalg.norm(way) < 0.04
    rise = jnp.where(is_above, -1, 25 * (seen.obj[2] + 0.12 - seen.hand[2]))
    press = jnp.r_[25 * way, rise, jax.random.rademacher(keys[3], (), jnp.float32)]
    return jnp.where(time % PRESS_CYCLE < PRESS_CYCLE - hold, press, saturated)


def player(env: Any, params: Any, seed: int) -> Callable[[int, Policy, int], Seen]:
    """A function that plays one episode in each of a number of worlds."""

    def step(key: jax.Array, hold: jax.Array, obs: jax.Array, state: Any, policy: Policy) -> Any:
        noise = jax.random.uniform(jax.random.fold_in(key, state.time // hold), (4,), minval=-1)
        action = (
            policy.expert * env.expert(obs, state)
            + policy.noise * noise
            + policy.pressing * press_then_hold(key, state.time, obs)
        )
        obs, state, _, _, info = env.step_env(key, state, action.clip(-1, 1), params)
        seen = {name: info[name] for name in ("success", "diverged", "overflow")}
        return (obs, state), seen | {"qpos": state.physics.qpos, "mocap_pos": state.mocap_pos}

    @jax.jit
    def reset(keys: jax.Array, task_id: int) -> Any:
        return jax.vmap(env.reset, (0, None))(keys, params.replace(task_id=task_id))

    @jax.jit
    def advance(keys: jax.Array, worlds: Any, policy: Policy) -> Any:
        # Noise held for 20 steps carries the hand across the table; fresh noise only jitters it.
        held_for = np.where(np.arange(len(keys)) % 2, 1, 20)
        batched = jax.vmap(step, (0, 0, 0, 0, None))
        return jax.lax.scan(
            lambda worlds, _: batched(keys, held_for, *worlds, policy),
            worlds,
            length=STEPS_PER_CALL,
        )

    def play(task_id: int, policy: Policy, count: int) -> Seen:
        keys = jax.random.split(jax.random.key(seed), count)
        worlds, parts, solved = reset(keys, task_id), [], np.zeros(count, bool)
        for _ in range(STEPS // STEPS_PER_CALL):
            worlds, seen = advance(keys, worlds, policy)
            parts.append(jax.device_get(seen))
            solved |= parts[-1]["success"].any(0)
            if policy == Policy(expert=1.0) and solved.all():
                break
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    return play


def sample(seen: Seen) -> Seen:
    """As many episodes as `inspect` has time for, starting with those that overflowed."""
    chosen = np.argsort(~seen["overflow"].any(0), kind="stable")[:WORLDS]
    return {name: np.concatenate(array[::2, chosen]) for name, array in seen.items()}


def inspect(scene: Scene, seen: Seen) -> dict[str, Any]:
    """The fullest that the contact buffers were, and the lowest centre of a free body's mass."""
    model = scene.model
    data, pairs, contacts, lowest = mujoco.MjData(model), 0, 0, np.inf
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    for data.qpos, data.mocap_pos in zip(
        seen["qpos"][:, : model.nq], seen["mocap_pos"][:, : model.nmocap], strict=True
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
    pressing: int = typer.Option(WORLDS, min=1),
    together: bool = False,
    noisy: bool = False,
) -> Iterator[Row]:
    """Play 64 episodes of each task's expert, 64 of random actions, and `--pressing` more.

    Those drive the gripper down onto the object and then hold a saturated action, as a learner
    does. `--noisy` adds 64 of a noisy expert. The last two kinds find the most pairs and contacts
    that a task's `max_pairs` and `max_contacts` must hold. `--together` runs the tasks in one
    environment, which on `mjx` saves compiling each, but lends some of them another's larger
    buffers.
    """
    names = BENCHMARKS.get(tasks) or tasks.split(",")
    for group in [names] if together else [[name] for name in names]:
        env, params = jaxenvs.make("MetaWorld/custom", tasks=group, goals="fresh", backend=backend)
        play = player(env, params, seed)
        for task_id, task in enumerate(group):
            runs = [
                play(task_id, Policy(expert=1.0), WORLDS),
                play(task_id, Policy(noise=1.0), WORLDS),
                play(task_id, Policy(pressing=1.0), pressing),
                *([play(task_id, Policy(expert=1.0, noise=0.8), WORLDS)] if noisy else []),
            ]
            seen = jax.tree.map(lambda *arrays: np.concatenate(arrays), *map(sample, runs))
            yield {
                "task": task,
                "expert_success": float(runs[0]["success"].any(0).mean()),
                "episodes": sum(run["success"].shape[1] for run in runs),
                "diverged": sum(int(run["diverged"].any(0).sum()) for run in runs),
                "overflowed": sum(int(run["overflow"].any(0).sum()) for run in runs),
                **inspect(env.scenes[task_id], seen),
            }
