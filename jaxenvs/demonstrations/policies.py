"""The environment that is recorded, and the policy that acts in it."""

from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from jaxenvs.core.environment import Env
from jaxenvs.core.foreign import as_env
from jaxenvs.core.registry import import_users_module, make, without_module
from jaxenvs.core.rollout import Agent
from jaxenvs.wrappers.base import expert_in_state, gymnax_wrapper_in

_BUILT_IN = ("expert", "random")


class Player(NamedTuple):
    """An environment, and the agent that acts in it.

    Attributes:
        options: Those that made `env`, a run's own included.
        name: The policy, for the metadata.
    """

    env: Env
    params: Any
    options: dict[str, Any]
    name: str
    agent: Agent


def make_player(env_id: str, options: dict[str, Any], policy: Any, sample: bool) -> Player:
    """With no `policy`, the expert acts, or where there is none a random policy."""
    if isinstance(policy, str) and policy.lower() in _BUILT_IN and not Path(policy).is_dir():
        policy = policy.lower()
    if not (callable(policy) or policy in (None, *_BUILT_IN)):
        return _trained(env_id, options, policy, sample)
    if sample:
        raise ValueError("Only a trained run's actions can be sampled. For others, add noise.")
    env, params = make(env_id, **options)
    env = _checked(env_id, as_env(env))
    if callable(policy):
        return Player(env, params, options, "function", Agent.of(policy))
    has_expert = hasattr(env.unwrapped, "expert")
    policy = policy or ("expert" if has_expert else "random")
    if policy == "random":
        return Player(env, params, options, policy, random_agent(env, params))
    if not has_expert:
        raise ValueError(
            f"{env_id} has no scripted expert; the robots and the household do. The policy may"
            " also be random, or a run's folder."
        )
    return Player(env, params, options, policy, expert_agent(env, params))


def random_agent(env: Env, params: Any) -> Agent:
    space = env.action_space(params)
    return Agent.of(lambda key, _: space.sample(key))


def expert_agent(env: Env, params: Any) -> Agent:
    return Agent.reading_state(lambda key, obs, state: expert_in_state(env, state, params))


def showing_goal(env_id: str, options: dict[str, Any]) -> dict[str, Any]:
    """For watching an expert. Meta-World's need to see the goal, which changes no picture."""
    is_meta_world = without_module(env_id).startswith("MetaWorld/")
    return {"goal_observable": True} | options if is_meta_world else options


def _checked(env_id: str, env: Env) -> Env:
    if env.on_host:
        env.close()
        raise ValueError(f"{env_id} runs outside JAX, and its episodes cannot be recorded.")
    if inside := gymnax_wrapper_in(env):
        raise TypeError(
            f"Recording calls step_env, which {type(inside).__name__} does not wrap. Use one of"
            " jaxenvs.wrappers."
        )
    return env


def _trained(env_id: str, options: dict[str, Any], folder: Any, sample: bool) -> Player:
    from jaxenvs.train.checkpoint import open_policy, run_folder

    if not (isinstance(folder, str | PathLike) and run_folder(folder).is_dir()):
        raise ValueError(
            f"The policy must be expert, random, mt50 or a run's folder, not {folder!r}."
        )
    with open_policy(folder, options, env_id, deterministic=not sample) as opened:
        run, env, params, policy = opened
        _checked(env_id, env)
    options = run.options_on(env_id, options) | options
    name = f"run of {run.steps} steps on {run.env_id}" + ", sampled" * sample
    return Player(env, params, options, name, Agent.of(policy))


def users_policy(path: str) -> Any:
    """The callable that `module:name` names, or an instance if that is a class."""
    module, _, name = path.partition(":")
    found = import_users_module(module, then=name)
    try:
        found = reduce(getattr, name.split("."), found)
    except AttributeError:
        raise ValueError(f"The module {module} has no {name!r}.") from None
    found = found() if isinstance(found, type) else found
    if not callable(found):
        raise TypeError(f"{path} cannot be called: it is a {type(found).__name__}.")
    return found
