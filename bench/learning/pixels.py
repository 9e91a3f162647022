"""Clone an expert from pictures alone, with and without visual randomisation, and test both."""

from collections.abc import Iterator
from pathlib import Path

import jax

from bench.processes import ROOT
from bench.tables import Row
from bench.timing import timed
from jaxenvs import train
from jaxenvs.metaworld.ids import TIME_LIMIT

JITTERS = ("colour_jitter", "texture_jitter", "light_jitter", "camera_jitter")
OPTIONS = {
    "backend": "native",
    "look": "studio",
    "visual_targets": False,
    "cameras": "corner4",
    "image_size": 64,
    "action_repeat": 2,
    "terminate_on_success": True,
    "params.max_steps_in_episode": 200,  # so that few steps are spent where the policy is lost
}
TESTS = {
    "none": {},
    **{f"{name} 0.5": {name: 0.5} for name in JITTERS},
    "all 0.5": dict.fromkeys(JITTERS, 0.5),
    "all 1": dict.fromkeys(JITTERS, 1.0),
}


def clone(task: str, jitter: float, steps: int, episodes: int, folder: Path) -> None:
    if folder.exists():
        train.resume(folder, total_steps=steps)
    else:
        options = OPTIONS | {f"params.{name}": jitter for name in JITTERS}
        settings = {"algorithm": "clone", "total_steps": steps, "eval_episodes": episodes}
        train.train(f"MetaWorld/{task}", folder, env_options=options, **settings)


def main(
    task: str = "drawer-open-v3",
    steps: int = 100_000,
    episodes: int = 100,
    runs: Path = ROOT / "bench" / "results" / "pixels",
) -> Iterator[Row]:
    """A run that exists is continued. Every test has the same starts, and the task's time limit."""
    policies = {}
    for jitter in (0.0, 0.5):
        folder = runs / f"{task}-{jitter}"
        _, _, cpu = timed(clone, task, jitter, steps, episodes, folder)
        print(f"Trained under {jitter} in {cpu:.0f} CPU seconds")
        policies[f"Trained under {jitter}"] = train.load_policy(folder)

    env, params = train.load_env(folder)
    params = params.replace(max_steps_in_episode=TIME_LIMIT, **dict.fromkeys(JITTERS, 0.0))
    for name, amounts in TESTS.items():
        row, tested = {"Tested with": name}, params.replace(**amounts)
        for heading, policy in policies.items():
            result = train.evaluate(env, tested, policy, jax.random.key(1), episodes)
            row[heading] = f"{result['success_rate']:.0%}"
        yield row
