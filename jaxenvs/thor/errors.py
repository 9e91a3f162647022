"""The bridge's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager

_MOST_CHARACTERS = 1000


class ConfigError(ValueError):
    """A configuration or a task is wrong."""

    def __str__(self) -> str:
        """Without its middle if it is long, as a message quotes the user's value."""
        text, half = super().__str__(), _MOST_CHARACTERS // 2
        return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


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
