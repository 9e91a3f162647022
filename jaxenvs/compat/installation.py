"""Serving every original at once."""

from argparse import ArgumentParser
from typing import Any

from jaxenvs.compat.finder import check_not_imported, gym_if_absent, serve
from jaxenvs.compat.metaworld import installation as metaworld
from jaxenvs.compat.rl_thor import settings as thor_settings
from jaxenvs.core.checks import check_flag

PACKAGES = ("metaworld", "goright", "gym_rearrangement", "rl_thor")


def install(*, household: bool = False, replace_gym: bool = False, **options: Any) -> None:
    """From now on, importing an original gives ours, in workers of `multiprocessing` too.

    Args:
        household: Whether `rl_thor` plays in the household world, and not in Unity.
        replace_gym: Whether `gym` is our old Gym even where a Gym is installed.
        **options: Those of `jaxenvs.compat.metaworld.install`, for Meta-World.
    """
    check_flag("replace_gym", replace_gym)
    packages = *PACKAGES, *(["gym"] if replace_gym else gym_if_absent())
    check_not_imported(*packages)
    metaworld.configure(**options)
    thor_settings.save(household)
    serve(*packages)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--replace-gym", action="store_true", help="hide an installed Gym")
    flags = parser.add_argument_group("for rl_thor")
    flags.add_argument("--household", action="store_true", help="play there, and not in Unity")
    metaworld.add_flags(parser)
