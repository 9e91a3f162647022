"""What an original acts on and we cannot. Reading, setting or overriding it raises."""

import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

_as_written: dict[int, dict[str, Any]] = {}  # by the id of a class, and ours are never freed


def by_name(alternatives: Mapping[str, str]) -> dict[str, str]:
    """What to do in place of each name, from a table whose keys each list several names."""
    return {name: text for names, text in alternatives.items() for name in names.split()}


class Refusing:
    """Has none of the names in `_REFUSED`, except as constants that `_fix` was given."""

    _REFUSED: ClassVar[Mapping[str, str]] = {}  # what to do in place of each

    def __getattr__(self, name: str) -> Any:
        if name in self._REFUSED:
            raise AttributeError(f"jaxenvs has no {name}. {self._REFUSED[name]}")
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._REFUSED:
            super().__setattr__(name, value)
        elif not (name in vars(self) and np.array_equal(vars(self)[name], value)):
            raise AttributeError(f"Setting {name} would have no effect here. {self._REFUSED[name]}")

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        # Gymnasium would store a name that is turned down on the outermost wrapper.
        if is_ours := force or name in self._REFUSED or hasattr(self, name):
            setattr(self, name, value)
        return is_ours

    def _fix(self, **constants: Any) -> None:
        vars(self).update(constants)

    def _check_overrides(self) -> None:
        """Call this at each reset, as a class or one of our modules may have been changed."""
        for kind in type(self).__mro__:
            is_ours = kind.__module__.startswith(f"{__package__}.")
            owners = (kind, sys.modules[kind.__module__]) if is_ours else (kind,)
            check_not_replaced(owners, self._REFUSED)


def note_as_written(kind: type) -> None:
    """Remember what a class of ours and its bases hold, so that a later change shows."""
    for base in kind.__mro__:
        _as_written.setdefault(id(base), dict(vars(base)))


def check_not_replaced(owners: Iterable[Any], refused: Mapping[str, str]) -> None:
    """Raise if a class, module or object has a value of its own for a name in `refused`."""
    for owner in owners:
        held, ours = vars(owner), _as_written.get(id(owner), {})
        for name in refused.keys() & held.keys():
            if name not in ours or ours[name] is not held[name]:
                kind = owner if isinstance(owner, type | ModuleType) else type(owner)
                raise TypeError(
                    f"{kind.__name__} has its own {name}, which jaxenvs would not call or read."
                    f" {refused[name]}"
                )


def read_only(values: Any) -> np.ndarray:
    """A copy that cannot be edited in place, since that would have no effect."""
    array = np.array(values)
    array.flags.writeable = False
    return array


class StandIn:
    """Stands for an object of the original's. A name that its class does not declare raises."""

    _settable: tuple[str, ...] = ()
    _what: str
    _instead: str

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self._what}.{name} is not available in jaxenvs. {self._instead}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._settable:
            raise AttributeError(f"Setting {self._what}.{name} has no effect here. {self._instead}")
        super().__setattr__(name, value)
