"""Which simulator `install` chose. It is kept in an environment variable, which workers inherit."""

import os

from jaxenvs.core.checks import check_flag

VARIABLE = "JAXENVS_RL_THOR"


def save(household: bool) -> None:
    check_flag("household", household)
    os.environ[VARIABLE] = "household" if household else "unity"


def uses_household() -> bool:
    return os.environ.get(VARIABLE) == "household"
