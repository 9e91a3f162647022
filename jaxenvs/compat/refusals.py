"""What an original acts on and we cannot. Reading, setting or overriding it raises."""

import sys
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np


def by_name(alternatives: Mapping[str, str]) -> dict[str, str]:
    """For `Refusing._REFUSED`, from a table whose keys each list several names."""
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
            for owner in (kind, sys.modules[kind.__module__]) if is_ours else (kind,):
                for name in vars(owner).keys() & self._REFUSED.keys():
                    raise TypeError(
                        f"{owner.__name__} has its own {name}, which jaxenvs would not call or"
                        f" read. {self._REFUSED[name]}"
                    )
