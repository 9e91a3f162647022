"""`jaxenvs list`."""

from typing import Annotated

import typer

from jaxenvs.core.checks import unknown
from jaxenvs.core.registry import ids, import_users_module


def list_ids(
    text: Annotated[
        str,
        typer.Argument(help="Show only the ids that contain this, or with MODULE: those it adds."),
    ] = "",
) -> None:
    """List the environment ids."""
    known = ids()
    module, colon, text = text.rpartition(":")
    if colon:
        import_users_module(module)
        known = [f"{module}:{env_id}" for env_id in ids() if env_id not in known]
        if not known:
            raise ValueError(f"Importing {module!r} registers no id.")
    found = [env_id for env_id in known if text.lower() in env_id.lower()]
    if not found:
        raise unknown("environment id", text, known)
    print("\n".join(found))
