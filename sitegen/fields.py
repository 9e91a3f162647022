"""Tables of fields and arguments, from the signatures and docstrings."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable
from typing import Any

# For what no docstring of ours describes.
COMMON = {
    "task_id": "An index into `env.task_names`.",
    "physics": "The joints' positions and velocities, and the solver's warm start.",
    "img_threshold": "The distance within which two pictures count as the same.",
}
# A line of the manual that names what it is about, and is a table in the site.
PLACEHOLDER = re.compile(r"(?m)^The (?:arguments|fields) are those of `([\w.]+)`\.$")


def page(modules: Iterable[str]) -> str:
    """The fields of every public state and params class, inherited ones included."""
    text = "# States and params\n\nEach is an immutable tree of arrays. `replace` gives a copy.\n"
    for name in modules:
        public = getattr(importlib.import_module(name), "__all__", ())
        for member in sorted(x for x in public if x.endswith(("Params", "State"))):
            path = f"{name}.{member}"
            text += f"\n## {member}\n\n[`{path}`][{path}]\n\n{table(path)}"
    return text


def with_tables(markdown: str) -> str:
    return PLACEHOLDER.sub(lambda line: table(line[1]), markdown)


def table(path: str) -> str:
    """The fields of a dataclass, or the arguments of another class or a function."""
    subject = pkgutil.resolve_name(path)
    if dataclasses.is_dataclass(subject):
        title, defaults = "Field", {x.name: x.default for x in dataclasses.fields(subject)}
    else:
        parameters = inspect.signature(subject).parameters.values()
        title, defaults = "Argument", {x.name: x.default for x in parameters}
    meanings, rows = _meanings(subject), [[title, "Default", "Meaning"], ["---"] * 3]
    for name, default in defaults.items():
        is_required = default is dataclasses.MISSING or default is inspect.Parameter.empty
        if name in meanings or not is_required or title == "Field":
            shown = "" if is_required else f"`{default!r}`"
            rows.append([f"`{name}`", shown, meanings.get(name, "")])
    return "".join(f"| {' | '.join(r[::2] if path.endswith('State') else r)} |\n" for r in rows)


def _meanings(subject: Any) -> dict[str, str]:
    meanings = COMMON.copy()
    for base in reversed(getattr(subject, "__mro__", [subject])):
        text = inspect.cleandoc(base.__doc__ or "")
        for names, meaning in re.findall(r"(?m)^ {4}\**(\w[\w, ]*): (.*(?:\n {8}.*)*)", text):
            meanings |= dict.fromkeys(names.split(", "), " ".join(meaning.split()))
    return meanings
