"""The Fetch -v4 tasks beside Gymnasium-Robotics', from the same starts. Prints a Markdown table.

Each policy plays in both, and the actions that it took in the original are replayed here. The exit
status is 1 if a policy's rates of success differ by more than 3 points.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxenvs
from jaxenvs import train

TASKS = ("Reach", "Push", "Slide", "PickAndPlace")
STEPS, MOST_POINTS, AT_ONCE = 50, 3, 100
PEER = str(Path(__file__).parent / "peers" / "original_fetch.py")
HEADER = """\
| Task | Policy | Backend | Original | Here | Difference | Same outcome | Gripper | End |
|---|---|---|---|---|---|---|---|---|"""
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


def policies(task: str, env: Any, args: argparse.Namespace) -> Iterator[tuple[str, Policy]]:
    scripted: dict[str, Policy] = {
        "random": lambda obs, noise: noise,
        "expert": lambda obs, noise: env.expert(obs),
        "noisy": lambda obs, noise: env.expert(obs) + args.noise * noise,
    }
    yield from ((name, scripted[name]) for name in args.scripted)
    for path in args.networks:
        if path.stem.startswith(f"{task}-"):
            yield path.stem.removeprefix(f"{task}-"), network(path)
    for folder in args.runs:
        if train.load_env(folder, backend="native")[0].name == env.name:
            trained = train.load_policy(folder)
            yield folder.name, lambda obs, noise, trained=trained: trained(jax.random.key(0), obs)


def play_original(command: list[str], policy: Policy, noise: np.ndarray) -> Arrays:
    """An episode for each seed from 0: its actions, and its observations with the first."""
    act, batches = jax.jit(jax.vmap(policy)), []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def ask(**request: Any) -> Arrays:
            print(json.dumps(request), file=peer.stdin, flush=True)
            if not (answer := peer.stdout.readline()):
                sys.exit(f"The original stopped: {' '.join(command)}")
            return {name: np.float32(x) for name, x in json.loads(answer).items()}

        for first in range(0, len(noise), AT_ONCE):
            seeds = list(range(first, min(first + AT_ONCE, len(noise))))
            seen, actions = [ask(seeds=seeds)], []
            for step in range(STEPS):
                actions.append(np.asarray(act(seen[-1], noise[seeds, step])))
                seen.append(ask(actions=actions[-1].tolist()))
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


def compare(original: Arrays, played: Arrays, replayed: Arrays) -> tuple[float, list[str]]:
    """The difference in points of success, and the table's cells from "Original" on."""
    theirs, ours = (100.0 * (each["reward"][:, -1] == 0) for each in (original, played))
    difference, error = np.mean(ours - theirs), np.std(ours - theirs) / len(ours) ** 0.5
    apart = {
        name: replayed[name] - original[name][:, 1:] for name in ("observation", "achieved_goal")
    }
    gripper = np.linalg.norm(apart["observation"][..., :3], axis=-1).mean()
    end = np.median(np.linalg.norm(apart["achieved_goal"][:, -1], axis=-1))
    return difference, [
        f"{theirs.mean():.1f}%",
        f"{ours.mean():.1f}%",
        f"{difference:+.1f} ± {error:.1f}",
        f"{np.mean(ours == theirs):.1%}",
        f"{1000 * gripper:.1f} mm",
        f"{1000 * end:.1f} mm",
    ]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument(
        "--backends", nargs="+", choices=("native", "mjx", "warp"), default=["native"]
    )
    scripted = ("random", "expert", "noisy")
    parser.add_argument("--scripted", nargs="*", choices=scripted, default=scripted)
    parser.add_argument(
        "--noise", type=float, default=0.1, help="added to the noisy expert's actions"
    )
    parser.add_argument("--networks", nargs="+", type=Path, default=[], metavar="TASK-NAME.npz")
    parser.add_argument("--runs", nargs="+", type=Path, default=[], help="of `jaxenvs train`")
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--python", help="an interpreter that has the original; by default uv's")
    args = parser.parse_args()
    if args.episodes < 1:
        parser.error("--episodes must be 1 or more.")
    for path in args.networks:
        if not (path.is_file() and path.stem.partition("-")[0] in args.tasks):
            parser.error(f"{path} must be a file named TASK-NAME.npz, for one of {args.tasks}.")
    names = [jaxenvs.make(f"Fetch{task}-v4", backend="native")[0].name for task in args.tasks]
    for folder in args.runs:
        if train.load_env(folder, backend="native")[0].name not in names:
            parser.error(f"{folder} must be a run of one of {names}.")
    return args


def main() -> None:
    args, worst = arguments(), 0.0
    python = [args.python] if args.python else ["uv", "run", "-q", "--script"]
    noise = np.random.default_rng(0).standard_normal((args.episodes, STEPS, 4), np.float32)
    print(HEADER)
    for task in args.tasks:
        env_id = f"Fetch{task}-v4"
        envs = [jaxenvs.make(env_id, backend=backend)[0] for backend in args.backends]
        for name, policy in policies(task, envs[0], args):
            original = play_original([*python, PEER, env_id], policy, noise)
            for env in envs:
                played = play_here(env, original, policy, noise)
                replayed = play_here(env, original, lambda obs, action: action, original["action"])
                difference, cells = compare(original, played, replayed)
                worst = max(worst, abs(difference))
                print("|", " | ".join([task, name, env.backend, *cells]), "|", flush=True)
    if worst > MOST_POINTS:
        sys.exit(f"Rates of success differ by up to {worst:.1f} points.")


if __name__ == "__main__":
    main()
