"""From the command's arguments to a session that is compiled and ready."""

import sys
import time
from pathlib import Path
from typing import Any

from jaxenvs.demonstrations.growing import GrowingDataset
from jaxenvs.demonstrations.policies import (
    expert_agent,
    make_player,
    random_agent,
    showing_goal,
    users_policy,
)
from jaxenvs.train.checkpoint import CHECKPOINT, other_tasks
from jaxenvs.train.environment import THOR
from jaxenvs.viewer.actors import Actor, Compiled, Following, OnHost
from jaxenvs.viewer.hands import hands_for
from jaxenvs.viewer.session import BY_HAND, Session
from jaxenvs.viewer.world import World

_EXPERT, _RANDOM = "The expert", "Random actions"
_BUILT_IN = {"expert": _EXPERT, "random": _RANDOM, "hand": BY_HAND}
_WAITING_SECONDS = 0.5


def open_policy(env_id: str, options: dict[str, Any], policy: str | None, seed: int) -> Session:
    """With no `policy` the expert acts, or where there is none a random policy."""
    _check_in_jax(env_id)
    if policy is not None and policy.lower() not in _BUILT_IN:
        if ":" in policy:
            users, world = users_policy(policy), _world(env_id, options, seed)
            return _ready(world, policy, OnHost(users, world))
        env, params, _, name, agent = make_player(env_id, options, policy, sample=False)
        return _ready(World(env, params, seed), name, Compiled(agent))
    acting = _BUILT_IN[(policy or "expert").lower()]
    world = _world(env_id, showing_goal(env_id, options) if acting == _EXPERT else options, seed)
    try:
        return _ready(world, acting)
    except (NotImplementedError, ValueError) as error:
        if policy is not None:
            raise
        print(f"Acting at random: {error}", file=sys.stderr)
        return _ready(world, _RANDOM, has_expert=False)


def open_run(folder: Path, env_id: str | None, options: dict[str, Any], seed: int) -> Session:
    """Follow a run, in its own environment or in another id's."""
    _await_checkpoint(folder)
    following = Following(folder)
    run = following.run
    _check_in_jax(env_id or run.env_id)
    if run.options_on(env_id or run.env_id, options).get("backend") == "warp":
        options = {"backend": "auto"} | options  # Warp would take some of the run's GPU.
    env, params = run.make_env(options, env_id)
    following.tasks = other_tasks(run, env, params)
    following.choose(0)
    return _ready(World(env, params, seed), f"The run {folder.resolve().name}", following)


def open_recording(dataset: GrowingDataset, seed: int) -> Session:
    world = World(dataset.recorder.env, dataset.recorder.params, seed, keeps_steps=True)
    return _ready(world, BY_HAND, dataset=dataset)


def _world(env_id: str, options: dict[str, Any], seed: int) -> World:
    env, params, *_ = make_player(env_id, options, "random", sample=False)
    return World(env, params, seed)


def _ready(
    world: World,
    acting: str,
    own: Actor | None = None,
    *,
    has_expert: bool = True,
    dataset: GrowingDataset | None = None,
) -> Session:
    """Take a step beforehand, which compiles, and shows at once whether the actor works."""
    env, params = world.env, world.params
    actors = {} if own is None else {acting: own}
    if has_expert and hasattr(world.inner, "expert"):
        actors[_EXPERT] = Compiled(expert_agent(env, params))
    elif acting == _EXPERT:
        raise ValueError(f"{env.name} has no scripted expert.")
    actors[_RANDOM] = Compiled(random_agent(env, params))
    actors[BY_HAND] = hands_for(world)
    session = Session(world, actors, acting, dataset)
    session.actor.step(world)
    session.reset()
    return session


def _check_in_jax(env_id: str) -> None:
    if env_id == THOR:
        raise ValueError("THOR runs in Unity, which has its own window. View a Household id.")


def _await_checkpoint(folder: Path) -> None:
    """A run that has yet to save has only its lock, and perhaps a part of a checkpoint."""

    def is_starting() -> bool:
        names = [path.name for path in folder.iterdir()]
        return CHECKPOINT not in names and all(x == ".lock" or CHECKPOINT in x for x in names)

    if is_starting():
        print(f"Waiting for a run to save in {folder}.", file=sys.stderr)
    while is_starting():
        time.sleep(_WAITING_SECONDS)
