"""Clone an expert from pictures alone, with and without visual randomisation, and test both.

    uv run python bench/pixel_learning.py [--task drawer-open-v3] [--steps 100000]

A run that exists is continued. Every test has the same starts, and the task's own time limit.
"""

import time
from pathlib import Path

import jax
import typer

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


def main(
    task: str = "drawer-open-v3",
    steps: int = 100_000,
    episodes: int = 100,
    runs: Path = Path(__file__).parent / "results" / "pixels",
) -> None:
    policies = {}
    for jitter in (0.0, 0.5):
        folder, began = runs / f"{task}-{jitter}", time.process_time()
        if folder.exists():
            train.resume(folder, total_steps=steps)
        else:
            options = OPTIONS | {f"params.{name}": jitter for name in JITTERS}
            settings = {"algorithm": "clone", "total_steps": steps, "eval_episodes": episodes}
            train.train(f"MetaWorld/{task}", folder, env_options=options, **settings)
        print(f"Trained under {jitter} in {time.process_time() - began:.0f} CPU seconds")
        policies[jitter] = train.load_policy(folder)

    env, params = train.load_env(folder)
    params = params.replace(max_steps_in_episode=TIME_LIMIT, **dict.fromkeys(JITTERS, 0.0))
    for name, amounts in TESTS.items():
        for jitter, policy in policies.items():
            tested = params.replace(**amounts)
            rate = train.evaluate(env, tested, policy, jax.random.key(1), episodes)["success_rate"]
            print(f"trained under {jitter}, tested under {name}: {rate:.0%}", flush=True)


if __name__ == "__main__":
    typer.run(main)
