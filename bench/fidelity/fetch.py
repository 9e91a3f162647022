"""The Fetch -v4 tasks beside Gymnasium-Robotics', from the same starts."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer

import jaxenvs
from bench.processes import connect, peer
from bench.tables import Row
from jaxenvs import train
from jaxenvs.core.checks import check_choice

TASKS = ("Reach", "Push", "Slide", "PickAndPlace")
SCRIPTED = ("random", "expert", "noisy")
STEPS, MOST_POINTS, AT_ONCE = 50, 3, 100
Arrays = dict[str, Any]
# From an observation and four standard normal numbers, which are the same in both simulators.
Policy = Callable[[Arrays, jax.Array], jax.Array]


def network(path: Path) -> Policy:
    """A perceptron with ReLUs and a last tanh, over the observation and the desired goal.

    The file holds their `mean` and `std`, and `weight0`, `bias0`, `weight1` and so on.
    """
    arrays = dict(np.load(path, allow_pickle=False))
    layers = sum(name.startswith("weight") for name in arrays)

    def act(obs: Arrays, noise: jax.Array) -> jax.Array:
        x = jnp.concatenate([obs["observation"], obs["desired_goal"]])
        x = ((x - arrays["mean"]) / arrays["std"]).clip(-5, 5)
        for layer in range(layers):
            x = arrays[f"weight{layer}"] @ (jax.nn.relu(x) if layer else x) + arrays[f"bias{layer}"]
        return jnp.tanh(x)

    return act


def policies(
    task: str, env: Any, names: list[str], spread: float, networks: list[Path], runs: list[Path]
) -> Iterator[tuple[str, Policy]]:
    scripted: dict[str, Policy] = {
        "random": lambda obs, noise: noise,
        "expert": lambda obs, noise: env.expert(obs),
        "noisy": lambda obs, noise: env.expert(obs) + spread * noise,
    }
    yield from ((name, scripted[name]) for name in names)
    for path in networks:
        if path.stem.startswith(f"{task}-"):
            yield path.stem.removeprefix(f"{task}-"), network(path)
    for folder in runs:
        if train.load_env(folder, backend="native")[0].name == env.name:
            trained = train.load_policy(folder)
            yield folder.name, lambda obs, noise, trained=trained: trained(jax.random.key(0), obs)


def play_original(python: str | None, env_id: str, policy: Policy, noise: np.ndarray) -> Arrays:
    """An episode for each seed from 0: its actions, and its observations with the first."""
    act, batches = jax.jit(jax.vmap(policy)), []
    with connect(peer("original_fetch.py", python)) as ask:

        def observe(function: str, **arguments: Any) -> Arrays:
            rows = ask(function, env_id=env_id, **arguments)
            return {name: np.float32([row[name] for row in rows]) for name in rows[0]}

        for first in range(0, len(noise), AT_ONCE):
            seeds = list(range(first, min(first + AT_ONCE, len(noise))))
            seen, actions = [observe("reset", seeds=seeds)], []
            for step in range(STEPS):
                actions.append(np.asarray(act(seen[-1], noise[seeds, step])))
                seen.append(observe("step", actions=actions[-1]))
            steps = jax.tree.map(lambda *x: np.stack(x, 1), *seen)
            batches.append(steps | {"action": np.stack(actions, 1)})
    return jax.tree.map(lambda *x: np.concatenate(x), *batches)


def play_here(env: Any, original: Arrays, policy: Policy, noise: np.ndarray) -> Arrays:
    """Episodes from the original's starts, without their first observations."""

    def episode(variation: jax.Array, own_noise: jax.Array) -> Arrays:
        def step(carry: Any, step_noise: jax.Array) -> tuple[Any, Arrays]:
            obs, state = carry
            action = policy(obs, step_noise)
            obs, state, reward, _, info = env.step_env(jax.random.key(0), state, action, None)
            fault = info["diverged"] | info["overflow"]
            return (obs, state), obs | {"reward": reward, "fault": fault}

        return jax.lax.scan(step, env.reset_to(variation), own_noise)[1]

    variations = np.hstack([original["achieved_goal"][:, 0], original["desired_goal"][:, 0]])
    played = jax.device_get(jax.jit(jax.vmap(episode))(variations, noise))
    if played["fault"].any():
        sys.exit(
            f"{played['fault'].any(1).sum()} episodes diverged or overflowed on {env.backend}."
        )
    return played


def compare(original: Arrays, played: Arrays, replayed: Arrays) -> tuple[float, Row]:
    """The difference in points of success, and the table's cells from "Original" on."""
    theirs, ours = (100.0 * (each["reward"][:, -1] == 0) for each in (original, played))
    difference, error = np.mean(ours - theirs), np.std(ours - theirs) / len(ours) ** 0.5
    apart = {
        name: replayed[name] - original[name][:, 1:] for name in ("observation", "achieved_goal")
    }
    gripper = np.linalg.norm(apart["observation"][..., :3], axis=-1).mean()
    end = np.median(np.linalg.norm(apart["achieved_goal"][:, -1], axis=-1))
    return difference, {
        "Original": f"{theirs.mean():.1f}%",
        "Here": f"{ours.mean():.1f}%",
        "Difference": f"{difference:+.1f} ± {error:.1f}",
        "Same outcome": f"{np.mean(ours == theirs):.1%}",
        "Gripper": f"{1000 * gripper:.1f} mm",
        "End": f"{1000 * end:.1f} mm",
    }


def check_policies(
    tasks: list[str], scripted: list[str], networks: list[Path], runs: list[Path]
) -> None:
    for task in tasks:
        check_choice("task", task, TASKS)
    for name in scripted:
        check_choice("scripted policy", name, SCRIPTED)
    for path in networks:
        if not (path.is_file() and path.stem.partition("-")[0] in tasks):
            raise typer.BadParameter(f"{path} must be a file TASK-NAME.npz, for one of {tasks}.")
    names = [jaxenvs.make(f"Fetch{task}-v4", backend="native")[0].name for task in tasks]
    for folder in runs:
        if train.load_env(folder, backend="native")[0].name not in names:
            raise typer.BadParameter(f"{folder} must be a run of one of {names}.")


def main(
    tasks: str = ",".join(TASKS),
    backends: str = "native",
    scripted: Annotated[str, typer.Option(help="Or none.")] = ",".join(SCRIPTED),
    noise: Annotated[float, typer.Option(help="Added to the noisy expert's actions.")] = 0.1,
    networks: Annotated[list[Path] | None, typer.Option(help="TASK-NAME.npz. Repeatable.")] = None,
    runs: Annotated[list[Path] | None, typer.Option(help="Of `jaxenvs train`. Repeatable.")] = None,
    episodes: Annotated[int, typer.Option(min=1)] = 500,
    python: Annotated[str | None, typer.Option(help="An interpreter with the original.")] = None,
) -> Iterator[Row]:
    """Each policy plays in both, and the actions that it took in the original are replayed here.

    Exits with 1 if a policy's rates of success differ by more than 3 points.
    """
    names, networks, runs = (
        [] if scripted == "none" else scripted.split(","),
        networks or [],
        runs or [],
    )
    check_policies(tasks.split(","), names, networks, runs)
    draws, worst = np.random.default_rng(0).standard_normal((episodes, STEPS, 4), np.float32), 0.0
    for task in tasks.split(","):
        env_id = f"Fetch{task}-v4"
        envs = [jaxenvs.make(env_id, backend=backend)[0] for backend in backends.split(",")]
        for name, policy in policies(task, envs[0], names, noise, networks, runs):
            original = play_original(python, env_id, policy, draws)
            for env in envs:
                played = play_here(env, original, policy, draws)
                replayed = play_here(env, original, lambda obs, action: action, original["action"])
                difference, cells = compare(original, played, replayed)
                worst = max(worst, abs(difference))
                yield {"Task": task, "Policy": name, "Backend": env.backend, **cells}
    if worst > MOST_POINTS:
        print(f"\nRates of success differ by up to {worst:.1f} points.")
        raise typer.Exit(1)
