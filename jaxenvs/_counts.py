"""The check for sizes and other counts."""

import numbers


def check_count(what: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{what} must be a whole number, {least} or more, not {value!r}.")
