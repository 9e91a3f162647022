"""Whether the tuned engine's gradients are right and finite."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import typer

import jaxenvs
from bench.fidelity.gradient_reference import (
    CEngine,
    Knobs,
    Results,
    TunedEngine,
    central_differences,
    knobs_of,
    results_of,
)
from bench.tables import Row
from jaxenvs.core.checks import check_choice
from jaxenvs.core.transforms.derivatives import floats, with_floats

KEY = jax.random.key(0)

LEAST_COSINE, LENGTH_TOLERANCE = 0.99, 0.05
NEGLIGIBLE = 1e-5  # a gradient's length, below which it is taken for zero
LIMIT_CLEARANCE = 1e-4  # metres or radians
# For each kind of state: its environment, and how many fingers press on the object.
KINDS = {
    "free motion": ("MetaWorld/pick-place-v3", (0,)),
    "pushing": ("MetaWorld/push-v3", (1, 2)),
    "grasping": ("MetaWorld/pick-place-v3", (2,)),
    "holding a handle": ("MetaWorld/drawer-open-v3", (1, 2)),
    "moving a mug": ("MetaWorld/coffee-push-v3", (0, 1, 2)),
    "lifting from a hole": ("MetaWorld/pick-out-of-hole-v3", (1, 2)),
    "Fetch grasping": ("FetchPickAndPlace-v2", (2,)),
    "Fetch sliding": ("FetchSlideDense-v4", (0, 1, 2)),
}
# The C engine's several points on this puck's rim jump within the difference on most states.
AGAINST_OUR_ENGINE = ("FetchSlideDense-v4",)


def act(env: Any, key: jax.Array, obs: Any, state: Any, expertise: Any) -> jax.Array:
    """The expert's action if `expertise` is 1, and a random one if it is 0."""
    noise = jax.random.uniform(key, (4,), minval=-1)
    return expertise * env.expert(obs, state) + (1 - expertise) * noise


def start(env: Any, tasks: np.ndarray) -> tuple[Any, Any]:
    """The first observations and states of worlds in these tasks."""

    def reset(key: jax.Array, task: jax.Array) -> Any:
        params = env.default_params
        return env.reset(key, params.replace(task_id=task) if len(env.task_names) > 1 else params)

    return jax.jit(jax.vmap(reset))(jax.random.split(KEY, len(tasks)), tasks)


def play(env: Any, tasks: np.ndarray, expertise: np.ndarray, steps: int) -> tuple[Any, Any]:
    """The states and actions of one episode in each world: (steps, worlds, ...)."""

    def step(key: jax.Array, obs: Any, state: Any, expertise: jax.Array) -> Any:
        action = act(env, key, obs, state, expertise)
        return env.step_env(key, state, action, env.default_params)[:2], (state, action)

    def steps_from(first: Any) -> Any:
        keys = jax.random.split(KEY, (steps, len(tasks)))
        return jax.lax.scan(lambda now, k: jax.vmap(step)(k, *now, expertise), first, keys)[1]

    return jax.device_get(jax.jit(steps_from)(start(env, tasks)))


def fingers_on_object(scene: Any, state: Any) -> int:
    model, data = scene.model, mujoco.MjData(scene.model)
    data.qpos = state.physics.qpos[: model.nq]
    if hasattr(state, "mocap_pos"):
        data.mocap_pos = state.mocap_pos[: model.nmocap]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    fingers = {model.joint(f"{side}_finger").bodyid[0] for side in ("left", "right")}
    touching = map(set, model.geom_bodyid[data.contact.geom])
    return len({f for pair in touching if pair & set(scene.object_bodies) for f in pair & fingers})


def off_joint_limits(model: mujoco.MjModel, states: Any) -> Any:
    """Moves joints that rest on a limit just inside it, since the step has a kink there."""
    qpos = states.physics.qpos.copy()
    for joint in np.flatnonzero(model.jnt_limited):
        position, (low, high) = qpos[:, model.jnt_qposadr[joint]], model.jnt_range[joint]
        position[position == np.float32(low)] += LIMIT_CLEARANCE
        position[position == np.float32(high)] -= LIMIT_CLEARANCE
    return states.replace(physics=states.physics.replace(qpos=qpos))


def verdict(ours: np.ndarray, theirs: np.ndarray) -> str:
    a, b = np.linalg.norm(ours), np.linalg.norm(theirs)
    if max(a, b) < NEGLIGIBLE:
        return "zero"
    agrees = ours @ theirs > LEAST_COSINE * a * b and abs(a - b) < LENGTH_TOLERANCE * b
    return "right" if agrees else "wrong"


def compare(env_id: str, fingers: tuple[int, ...], count: int) -> Iterator[tuple[str, list[str]]]:
    """For each of the `Results`, a cell of the table for each knob."""
    options = {"reward_type": "dense"} if env_id.endswith("-v2") else {}
    env, native = (jaxenvs.make(env_id, backend=x, **options)[0] for x in ("mjx", "native"))
    steps, rng = min(native.default_params.max_steps_in_episode, 100), np.random.default_rng(0)
    played = play(native, np.zeros(16, int), np.full(16, 0.8, np.float32), steps)
    states, actions = jax.tree.map(np.concatenate, played)
    fits = [
        row
        for row in rng.permutation(len(actions))
        if fingers_on_object(env.scenes[0], jax.tree.map(lambda x, r=row: x[r], states)) in fingers
    ]
    states, actions = jax.tree.map(lambda x: x[fits[:count]], (states, actions))
    states = off_joint_limits(env.scenes[0].model, states)
    engine = TunedEngine if env_id in AGAINST_OUR_ENGINE else CEngine
    reference = central_differences(native, states, actions, engine)

    def weighted(state: Any, knobs: Knobs, weights: Results) -> jax.Array:
        return sum(x @ w for x, w in zip(results_of(env, state, knobs), weights, strict=True))

    gradient = jax.jit(jax.vmap(jax.grad(weighted, 1)))
    sizes = [x.shape[1] for x in reference[0][0].action]
    weights = [rng.normal(size=(len(actions), size)).astype(np.float32) for size in sizes]
    for output, name in enumerate(Results._fields):
        alone = Results(*(x * (place == output) for place, x in enumerate(weights)))
        ours, cells = jax.device_get(gradient(states, knobs_of(states, actions), alone)), []
        for knob in range(len(Knobs._fields)):
            found = Counter(
                "changed"
                if changed[knob]
                else verdict(ours[knob][w].ravel(), slopes[knob][output] @ weights[output][w])
                for w, (slopes, changed) in enumerate(reference)
            )
            compared = found["right"] + found["wrong"]
            cells.append(f"{found['right']}/{compared} ({found['zero']}, {found['changed']})")
        yield name, cells


def accuracy(kinds: str = ",".join(KINDS), states: int = 64) -> Iterator[Row]:
    """Gradients beside central differences in double precision, on states of a noisy expert."""
    for kind in kinds.split(","):
        check_choice("kind of state", kind, KINDS)
    print("Right, of those compared (and left out: both zero, a contact opened or closed).\n")
    for kind in kinds.split(","):
        for name, cells in compare(*KINDS[kind], states):
            yield {"States": kind, "Of": name, **dict(zip(Knobs._fields, cells, strict=True))}


def summed_step(env: Any) -> Callable[..., Any]:
    """The gradient of the sum of all that a step gives, with respect to all that it is given."""

    def total(values: list[jax.Array], state: Any) -> Any:
        state, action, mass, friction = with_floats((state, jnp.zeros(4), 1.0, 1.0), values)
        params = env.default_params.replace(object_mass_scale=mass, object_friction_scale=friction)
        obs, state, reward, _, info = env.step_env(KEY, state, action, params)
        return sum(x.sum() for x in floats((obs, state, reward, info))), (obs, state, info)

    def gradient(state: Any, action: jax.Array) -> Any:
        one = jnp.ones(())
        found, stepped = jax.grad(total, has_aux=True)(floats((state, action, one, one)), state)
        return jnp.abs(jnp.hstack([x.ravel() for x in found])).max(), *stepped

    return jax.jit(jax.vmap(gradient))


def finite(
    env_id: str = typer.Argument("MetaWorld/MT50"), episodes: int = 2, steps: int = 500
) -> None:
    """Every step's gradient in each task, under its expert, random actions and none."""
    env, _ = jaxenvs.make(env_id, backend="mjx")
    policies = {"expert": (1, 1), "random": (0, 1), "at rest": (0, 0)}  # expertise, and strength
    count = len(env.task_names) * episodes
    tasks = np.tile(np.repeat(np.arange(len(env.task_names)), episodes), len(policies))
    expertise, strength = np.repeat(np.array([*policies.values()], np.float32), count, 0).T
    choose, gradient = jax.jit(jax.vmap(lambda *world: act(env, *world))), summed_step(env)
    (obs, state), largest, diverged = start(env, tasks), [], 0
    for keys in jax.random.split(KEY, (steps, len(tasks))):
        action = choose(keys, obs, state, expertise) * strength[:, None]
        entry, obs, state, info = gradient(state, action)
        largest.append(np.asarray(entry))
        diverged += int(info["diverged"].sum())
    for name, own in zip(policies, np.split(np.array(largest), len(policies), 1), strict=True):
        broken = sorted({env.task_names[t] for t in tasks[:count][~np.isfinite(own).all(0)]})
        print(
            f"{name}: {(~np.isfinite(own)).sum()} of {own.size} gradients are not finite {broken};"
            f" largest entry: median {np.nanmedian(own):.1e}, at most {np.nanmax(own):.1e}"
        )
    print(f"{diverged} steps diverged")
    raise typer.Exit(int(not np.isfinite(largest).all()))
