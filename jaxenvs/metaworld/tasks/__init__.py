"""The built-in tasks, grouped by the object handled."""

import importlib
import pkgutil
from functools import cache

from jaxenvs.metaworld.task import Task


@cache
def built_in_tasks() -> dict[str, type[Task]]:
    """Every named task that a module of this package defines."""
    modules = [
        importlib.import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    ]
    return {
        value.name: value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Task) and "name" in vars(value)
    }
