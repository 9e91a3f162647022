"""`jaxenvs list`."""

from typing import Annotated

import typer

from jaxenvs.core.checks import unknown
from jaxenvs.core.registry import ids


def list_ids(
    text: Annotated[str, typer.Argument(help="Show only the ids that contain this.")] = "",
) -> None:
    """List the environment ids."""
    found = [env_id for env_id in ids() if text.lower() in env_id.lower()]
    if not found:
        raise unknown("environment id", text, ids())
    print("\n".join(found))
