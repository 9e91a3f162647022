"""What `install` was given. It is kept in an environment variable, which workers inherit."""

import json
import os
from typing import Any

from jaxenvs.core.checks import check_choice, check_flag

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


def save(old_gym: bool, options: dict[str, Any]) -> None:
    check_flag("old_gym", old_gym)
    for name, value in options.items():
        check_choice("option of install", name, OPTIONS)
        if not isinstance(value, str | int | None):
            raise TypeError(f"install() takes a name or a number as {name}, not {value!r}.")
    os.environ[VARIABLE] = json.dumps({"old_gym": bool(old_gym), "options": options})


def uses_old_gym() -> bool:
    return _saved().get("old_gym", False)


def installed_options() -> dict[str, Any]:
    return _saved().get("options", {})


def _saved() -> dict[str, Any]:
    return json.loads(os.environ.get(VARIABLE, "{}"))
