"""The benchmark that shows a policy what one of our datasets showed it."""

import logging
import sys
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice, match_choice
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import distinct
from jaxenvs.core.foreign import as_env
from jaxenvs.core.registry import make
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.demonstrations.cameras import checked_cameras
from jaxenvs.demonstrations.lerobot import IMAGES, Description, features_of
from jaxenvs.demonstrations.replay import SIDE, draw
from jaxenvs.lerobot.benchmark import Benchmark, Task
from jaxenvs.storage.sources import check_sources, named_modules, without_modules

_FILM, _FILM_SIDE = f"{IMAGES}film", 128
_WHOLE = "observation.environment_state"
_logger = logging.getLogger(__name__)


def from_dataset(
    folder: str, dataset: Description, tasks: list[str], changes: Mapping[str, Any]
) -> Benchmark:
    """The dataset's environment, cameras and instructions, with a suite for each task.

    Args:
        tasks: Their names. With none, those that the dataset has episodes of.
        changes: Options of `make`, over the dataset's. None takes one back to its default.
    """
    about = dataset.metadata
    modules = named_modules(about["env_id"], about["options"])
    if not sys.modules.keys() >= set(modules):
        raise ValueError(
            f"{folder} has tasks from modules of its own, and opening it imports nothing. If you"
            f" trust that code, add --env.imports={','.join(modules)}."
        )
    env_id, stored = without_modules(about["env_id"], about["options"])
    stored.pop("instructions", None)  # The dataset has the sentences that came of it.
    options = {name: x for name, x in (stored | dict(changes)).items() if x is not None}
    env, params = make(env_id, **options)
    env = as_env(env)
    check_sources("The dataset", about.get("sources", {}), env, changes)
    space = env.action_space(params)
    if not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        raise ValueError(f"LeRobot's evaluator takes continuous actions, unlike those of {env_id}.")
    _warn_of_other_rules(env, {name: options[name] for name in options if name not in changes})
    suites = _suites(folder, dataset, env, tasks, changes)
    return Benchmark(env, params, suites, *_observer(folder, dataset, env, params))


def _warn_of_other_rules(env: Env, inherited: dict[str, Any]) -> None:
    """Some options are for collecting, and would make a score unlike other people's."""
    names = ["action_noise", "params.max_steps_in_episode"]
    names += ["terminate_on_success"] * (env.success_at == "last step")
    for name in filter(inherited.get, names):
        _logger.warning(
            "The dataset has %s=%s, and so has this test, unlike the usual task. To test without"
            " it, add --env.options='{\"%s\": null}'.",
            *(name, inherited[name], name),
        )


def _suites(
    folder: str,
    dataset: Description,
    env: Env,
    chosen: list[str],
    changes: Mapping[str, Any],
) -> dict[str, list[Task]]:
    about, names = dataset.metadata, distinct(env.task_names)
    if len(names) == 1 and not env.task_descriptions:
        names = about["task_names"]  # which then has the id in place of a class's name
    recorded = dict(zip(distinct(about["task_names"]), about["task_descriptions"], strict=True))
    sentences = dict(zip(names, env.task_descriptions or names, strict=True))
    replaced = _named_in(changes.get("instructions"), env, names)
    edited = set(dataset.sentences) - set(recorded.values())
    if edited and replaced != names:
        raise ValueError(
            f"The instructions of {folder} were edited after it was collected, as {min(edited)!r}"
            " shows. Give every task's, with --env.options='{\"instructions\": ...}'."
        )
    sentences |= {name: x for name, x in recorded.items() if name not in replaced}

    sees_one_hot = getattr(env.unwrapped, "use_one_hot", False) and _WHOLE in dataset.shapes
    if sees_one_hot and names != list(recorded):
        raise ValueError(f"The one-hot in {folder} is of other tasks, or of another order of them.")
    unplayed = {name for name, x in zip(recorded, about["attempts"], strict=True) if not x}
    chosen = chosen or [name for name in names if name not in unplayed] or names
    for name in chosen:
        check_choice("task", name, names)
    return {name: [Task(names.index(name), sentences[name])] for name in chosen}


def _named_in(instructions: Any, env: Env, names: list[str]) -> list[str]:
    """Those of `names` whose sentence the option `instructions` replaces."""
    if not isinstance(instructions, Mapping):
        return [] if instructions is None else names
    given = {match_choice("task", name, dict.fromkeys(env.task_names)) for name in instructions}
    return [name for name, plain in zip(names, env.task_names, strict=True) if plain in given]


def _observer(folder: str, dataset: Description, env: Env, params: Any) -> tuple[Any, Any]:
    """`Benchmark.observe` and its shapes. Raises unless they are the dataset's."""
    inner, cameras = as_env(env.unwrapped), checked_cameras(dataset.metadata["cameras"])
    shapes = {name: tuple(shape) for name, shape in dataset.shapes.items()}
    # A camera that has since been taken out of the dataset is drawn at any size, and dropped.
    sizes = {name: shapes.get(IMAGES + name, (SIDE, SIDE))[:2] for name in cameras}

    def first_world(key: jax.Array) -> Any:
        obs, states = jax.vmap(env.reset, (0, None))(key[None], params)
        return obs, _proprioception(inner, env.unwrap(states))

    like = jax.eval_shape(first_world, jax.random.key(0))
    obs, own = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), like)
    blank = {name: np.zeros((1, *size, 3), np.uint8) for name, size in sizes.items()}
    features = features_of(obs, own, blank)
    for name, shape in shapes.items():
        found = (features[name].shape[1:] or (1,)) if name in features else None
        if found != shape:
            raise ValueError(
                f"{folder} has {name} with the shape {shape}, but with these options"
                f" {env.name} gives {f'the shape {found}' if found else 'no such thing'}."
            )
    # LeRobot's evaluator always films, and takes the film from the policy's pictures.
    is_filmed = not any(name.startswith(IMAGES) for name in shapes)

    def observe(observations: Any, states: Any) -> dict[str, Any]:
        pictures = {
            name: draw(inner, params, states, camera, *sizes[name][::-1])
            for name, camera in cameras.items()
        }
        own = jax.device_get(_proprioception(inner, states))
        named = features_of(observations, own, pictures)
        named = {name: named[name].reshape(-1, *shape) for name, shape in shapes.items()}
        if is_filmed:
            named[_FILM] = draw(inner, params, states, None, _FILM_SIDE, _FILM_SIDE)
        return named

    return observe, shapes | ({_FILM: (_FILM_SIDE, _FILM_SIDE, 3)} if is_filmed else {})


@owned_jit()
def _proprioception(env: Env, states: Any) -> jax.Array | None:
    own = getattr(env, "last_proprioception", None)
    return own and jax.vmap(own)(states)
