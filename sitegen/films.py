"""Makes the gallery's films that are missing: `python sitegen/films.py`.

Each is the first episode that the expert solves. Delete a film to have it made again.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS
from jaxenvs.render import View
from jaxenvs.render.captions import caption_of, has_captions, with_caption
from jaxenvs.thor.config.presets import PRESETS, preset_config

FILMS = Path(__file__).resolve().parents[1] / "docs" / "images" / "films"
TRIES = 20
LAST_FRAME_MS = 900
READING_MS = 900
QUALITY = 45


class Style(NamedTuple):
    """How a family is filmed."""

    view: dict[str, Any]  # the arguments of `env.render`
    step_ms: float  # how long a step is shown
    most_frames: int  # beside those in which a caption names what was acted on
    linger: int  # steps after the first success
    policy: Callable[[Any, Any, Any], Any] = lambda env, obs, state: env.expert(obs)


_ROBOT = {"width": 256, "height": 192, "look": "film"}
_OVER_THE_TABLE = View(pos=(0.75, 0.075, 0.7), look_at=(0, 0.68, 0.12), fovy=36)
_ACROSS_THE_TABLE = View(pos=(0.3, 1.5, 0.7), look_at=(0.2, 0.65, 0.1), fovy=36)
SAWYER = Style(_ROBOT | {"camera": _OVER_THE_TABLE}, 25, 18, 8)
# Sweep ends at the table's edge, outside the others' picture.
SWEEP = SAWYER._replace(view=_ROBOT | {"camera": _ACROSS_THE_TABLE})
FETCH = Style(_ROBOT, 60, 32, 4)
_ROOM = {"height": 160, "look": "natural"}
HOUSEHOLD = Style(_ROOM, 200, 4, 0, lambda env, obs, state: env.expert(obs, state))
GORIGHT = Style({"width": 352, "height": 96}, 300, 20, 3, lambda env, obs, state: 1)


def reels() -> Iterator[tuple[list[str], Callable[[], tuple[Any, Any]], Style]]:
    """The names of an environment's films, by task. Tasks share one, so as to compile once."""
    make = jaxenvs.make
    yield ["sweep-v3"], partial(make, "MetaWorld/sweep-v3", backend="native"), SWEEP
    yield list(BENCHMARKS["MT50"]), partial(make, "MetaWorld/MT50", backend="native"), SAWYER
    for env_id in jaxenvs.ids():
        if env_id.startswith("Fetch") and "Dense" not in env_id:
            yield [env_id], partial(make, env_id, backend="native"), FETCH
        elif env_id.startswith("GoRight"):
            yield [env_id], partial(make, env_id), GORIGHT

    configs = {f"{name}-v0": preset_config(name, 1) for name in PRESETS if "MultiTask" not in name}
    blueprints = [config["tasks"]["task_blueprints"][0] for config in configs.values()]
    groups = {group: on for c in configs.values() for group, on in c["action_groups"].items() if on}
    config = {"tasks": {"task_blueprints": blueprints}, "action_groups": groups}
    household = partial(make, "Household/custom", config_override=config, num_rooms=1)
    yield list(configs), household, HOUSEHOLD


def solved_episode(env: Any, params: Any, step: Callable[..., Any], linger: int) -> list[Any]:
    """The states of the first episode that succeeds, up to `linger` steps after it does."""
    for key in jax.random.split(jax.random.key(0), TRIES):
        obs, state = env.reset(key, params)
        states, success = [state], [False]
        while len(states) <= params.max_steps_in_episode:
            obs, state, _, _, info = step(key, obs, state, params)
            states.append(state)
            success.append(bool(info["success"]))
            if any(success[: len(success) - linger]):
                if success[-1] or env.success_at == "any step":
                    return states
                break
    raise RuntimeError(f"The expert solved none of {TRIES} episodes, with {params}.")


def save(path: Path, frames: list[np.ndarray], durations: list[int]) -> None:
    first, *rest = map(Image.fromarray, frames)
    encoding = {"quality": QUALITY, "method": 4, "minimize_size": True, "allow_mixed": True}
    unfinished = path.with_suffix(".partial")
    first.save(
        unfinished, "WEBP", save_all=True, append_images=rest, duration=durations, **encoding
    )
    unfinished.replace(path)


def film(paths: dict[int, Path], env: Any, defaults: Any, style: Style) -> None:
    @jax.jit
    def step(key: jax.Array, obs: Any, state: Any, params: Any) -> Any:
        return env.step_env(key, state, style.policy(env, obs, state), params)

    draw = jax.jit(partial(env.render, **style.view))
    for task_id, path in paths.items():
        params = defaults.replace(task_id=task_id) if len(env.task_names) > 1 else defaults
        states = solved_episode(env, params, step, style.linger)
        count = min(len(states), style.most_frames)
        shown = np.linspace(0, len(states) - 1, count).round().astype(int)
        frame_ms = round(style.step_ms * len(states) / count)
        if has_captions(env):
            pairs = zip(states, [None, *states], strict=False)
            captions = [caption_of(env, *pair, **style.view) for pair in pairs]
            shown = np.union1d(shown, [i for i, x in enumerate(captions) if x.target]).astype(int)
            frames = [with_caption(draw(states[index]), captions[index]) for index in shown]
            frame_ms = READING_MS
        else:
            frames = [np.asarray(draw(states[index])) for index in shown]
        save(path, frames, [frame_ms] * (len(frames) - 1) + [LAST_FRAME_MS])
        print(f"{path.name}: {len(states) - 1} steps, {path.stat().st_size:,} bytes", flush=True)


def main() -> None:
    FILMS.mkdir(parents=True, exist_ok=True)
    for names, make, style in reels():
        paths = {task_id: FILMS / f"{name}.webp" for task_id, name in enumerate(names)}
        if missing := {task_id: path for task_id, path in paths.items() if not path.exists()}:
            film(missing, *make(), style)


if __name__ == "__main__":
    main()
