"""What `install` was given, which workers inherit, and what scripts set on the package."""

import json
import os
import sys
from typing import Any

from jaxenvs.core.checks import check_choice, check_count, check_flag

VARIABLE = "JAXENVS_METAWORLD"
# The options of `jaxenvs.make` that `install` and every constructor take, with their defaults.
OPTIONS = {
    "reward_function_version": "v2",
    "look": "plain",
    "visual_targets": True,
    "backend": "auto",
    "tuned": True,
    "threads": None,
    "fused": None,
}


def save(old_gym: bool, v2: bool, options: dict[str, Any]) -> None:
    check_flag("old_gym", old_gym)
    check_flag("v2", v2)
    for name, value in options.items():
        check_choice("option of install", name, OPTIONS)
        if not isinstance(value, str | int | None):
            raise TypeError(f"install() takes a name or a number as {name}, not {value!r}.")
    flags = {"old_gym": bool(old_gym), "v2": bool(v2 or old_gym)}
    os.environ[VARIABLE] = json.dumps(flags | {"options": options})


def uses_old_gym() -> bool:
    return _saved().get("old_gym", False)


def uses_v2() -> bool:
    return _saved().get("v2", False)


def installed_options() -> dict[str, Any]:
    return _saved().get("options", {})


def goals_per_task() -> int:
    count = sys.modules[__package__]._N_GOALS
    check_count("_N_GOALS", count)
    return count


def hides_goal(is_meta: bool) -> bool:
    name = "_ML_OVERRIDE" if is_meta else "_MT_OVERRIDE"
    override = getattr(sys.modules[__package__], name)
    if list(override) != ["partially_observable"]:
        raise ValueError(f"{name} must have the one key 'partially_observable', not {override}.")
    return bool(override["partially_observable"])


def _saved() -> dict[str, Any]:
    return json.loads(os.environ.get(VARIABLE, "{}"))
