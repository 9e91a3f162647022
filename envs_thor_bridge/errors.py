"""The bridge's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager


class ConfigError(ValueError):
    """A configuration or a task is wrong."""


class NoTaskBlueprintError(ConfigError):
    """The configuration has no task."""


class IncompatibleSceneError(ValueError):
    """A scene cannot hold a task."""


class NoCompatibleSceneError(RuntimeError):
    """Every scene of a blueprint is incompatible with its task, or starts out solved."""


class SimulatorError(RuntimeError):
    """The simulator did not start, or keeps failing."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Report a `ValueError` as a `ConfigError` that says where the wrong value is."""
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{place}: {error}") from None
