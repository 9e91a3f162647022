"""The benchmark that shows a policy what LeRobot's own Meta-World environment would."""

import json
from collections.abc import Mapping
from importlib import resources
from typing import Any

from jaxenvs.core.checks import check_choice
from jaxenvs.core.foreign import as_env
from jaxenvs.core.registry import make
from jaxenvs.demonstrations.replay import draw
from jaxenvs.lerobot.benchmark import Benchmark, Task

# LeRobot moves the original's `corner2` to where `corner4` is, and turns its picture upright.
_CAMERA, _SIDE = "corner4", 480
_SHAPES = {"observation.image": (_SIDE, _SIDE, 3), "observation.state": (4,)}
_DECIDED = ("tasks", "cameras", "frame_stack")


def like_metaworld(groups: list[str], changes: Mapping[str, Any]) -> Benchmark:
    """LeRobot's suites, sentences, picture and state.

    Args:
        groups: Its groups of tasks, such as "easy", or single tasks. With none, all its groups.
        changes: Options of `make`.
    """
    if decided := changes.keys() & _DECIDED:
        raise ValueError(f"LeRobot's Meta-World decides {min(decided)}, so it is no option here.")
    file = resources.files("lerobot.sim.integrations") / "metaworld_config.json"
    theirs = json.loads(file.read_text())
    sentences, known = theirs["TASK_DESCRIPTIONS"], theirs["DIFFICULTY_TO_TASKS"]
    members = {x: known.get(x, [x.removeprefix("metaworld-")]) for x in groups or known}
    names = list(dict.fromkeys(name for tasks in members.values() for name in tasks))
    for name in names:
        check_choice("task or group", name, [*known, *sentences])

    instructions = {name: sentences[name] for name in names}
    given = {name: x for name, x in changes.items() if x is not None}
    if isinstance(given.get("instructions"), Mapping):
        given["instructions"] = instructions | given["instructions"]
    options = {"tasks": names, "goals": "fresh", "look": "original", "instructions": instructions}
    env, params = make("MetaWorld/custom", **options | given)
    env, inner = as_env(env), env.unwrapped
    tasks = {name: Task(index, env.task_descriptions[index]) for index, name in enumerate(names)}

    def observe(observations: Any, states: Any) -> dict[str, Any]:
        picture = draw(inner, params, states, _CAMERA, _SIDE, _SIDE)
        return dict(zip(_SHAPES, (picture, observations[:, :4]), strict=True))

    suites = {group: [tasks[name] for name in own] for group, own in members.items()}
    return Benchmark(env, params, suites, observe, _SHAPES)
