"""The Gym that the script has: an installed one, or ours."""

import importlib
import importlib.util
from typing import Any

gym: Any = importlib.import_module(
    "gym" if importlib.util.find_spec("gym") else "jaxenvs.compat.gym"
)
