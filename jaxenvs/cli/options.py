"""Options that several commands share."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from jaxenvs.core.registry import import_users_module

Backend = Annotated[str | None, typer.Option(help="Physics: auto, native, mjx or warp.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="An option of the environment. Repeatable."),
]
Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        help="A module of yours that a run's tasks are in. Repeatable.",
    ),
]


def import_modules(modules: Sequence[str] | None) -> None:
    for module in modules or ():
        import_users_module(module)


def parse_pairs(pairs: Sequence[str] | None, **flags: Any) -> dict[str, Any]:
    """`KEY=VALUE` strings as a dict, together with those `flags` that were given.

    A value is read as JSON, or as True, False or None, and is otherwise a string.
    """
    parsed = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise ValueError(f"Expected KEY=VALUE, not {pair!r}.")
        try:
            parsed[key] = json.loads(text)
        except json.JSONDecodeError:
            parsed[key] = {"True": True, "False": False, "None": None}.get(text, text)
    given = {key: value for key, value in flags.items() if value is not None}
    for key, value in given.items():
        if parsed.get(key, value) != value:
            raise ValueError(f"{key} is given twice, as {parsed[key]!r} and as {value!r}.")
    return parsed | given
