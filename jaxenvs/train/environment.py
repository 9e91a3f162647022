"""Making and closing the environment of a run, which may be AI2-THOR's."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from flax.traverse_util import unflatten_dict

from jaxenvs.core.environment import Env
from jaxenvs.core.foreign import as_env
from jaxenvs.core.registry import make
from jaxenvs.thor.config.loading import load_config

THOR = "THOR"
PROGRAM = "controller_parameters.local_executable_path"


def make_env(env_id: str, options: Mapping[str, Any], num_envs: int) -> tuple[Env, Any]:
    """`jaxenvs.make`, or the bridge for `THOR`, whose options are dotted keys of its config."""
    if env_id != THOR:
        env, params = make(env_id, **options)
        return as_env(env), params
    import envs_thor_bridge

    config_path, override, observation = _thor_arguments(options)
    return envs_thor_bridge.make(config_path, override, num_envs, observation=observation)


def _thor_arguments(options: Mapping[str, Any]) -> tuple[Any, dict[str, Any], str]:
    override = dict(options)
    config_path = override.pop("config_path", None)
    observation = override.pop("observation", "frame")
    return config_path, unflatten_dict(override, sep="."), observation


def check_no_stored_program(
    env_id: str, stored: Mapping[str, Any], given: Mapping[str, Any]
) -> None:
    """Refuse to start a Unity player that a run's options name, unless the user names it too."""
    if env_id != THOR:
        return
    config_path, override, _ = _thor_arguments({**stored, **given})
    program = load_config(config_path, override).controller_parameters.local_executable_path
    is_in_given_file = "config_path" in given and not any(PROGRAM.startswith(x) for x in stored)
    if program is not None and not (PROGRAM in given or is_in_given_file):
        raise ValueError(
            f"The run would start the program {program}, and opening a file runs nothing. If you"
            f" trust it, give the option {PROGRAM}={program}."
        )


def closing_simulators(env: Env) -> AbstractContextManager[Any]:
    return closing(env) if env.on_host else nullcontext()
