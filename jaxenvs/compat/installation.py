"""Serving every original at once."""

from argparse import ArgumentParser
from typing import Any

from jaxenvs.compat.finder import check_not_imported, serve
from jaxenvs.compat.metaworld import installation as metaworld

PACKAGES = ("metaworld", "gym")


def install(**options: Any) -> None:
    """From now on, importing an original gives ours, in workers of `multiprocessing` too.

    Args:
        **options: Those of `jaxenvs.compat.metaworld.install`, for Meta-World.
    """
    check_not_imported(*PACKAGES)
    metaworld.configure(**options)
    serve(*PACKAGES)


def add_flags(parser: ArgumentParser) -> None:
    metaworld.add_flags(parser)
