"""Running a script or a module as Python would, after an `install`."""

import runpy
import sys
from argparse import REMAINDER, ArgumentParser
from collections.abc import Callable
from pathlib import Path


def run_script(
    command: str,
    description: str,
    add_flags: Callable[[ArgumentParser], None],
    install: Callable[..., None],
) -> None:
    """Read the command line. `install` takes the flags that `add_flags` declares, as keywords."""
    parser = ArgumentParser(f"python -m {command}", description=description, allow_abbrev=False)
    add_flags(parser)
    parser.add_argument("-m", action="store_true", help="the script is a module, such as pytest")
    parser.add_argument("script", nargs=REMAINDER, help="the script, and then its own arguments")
    flags = vars(parser.parse_args())
    is_module, sys.argv = flags.pop("m"), flags.pop("script")
    if not sys.argv:
        parser.error("Name a script to run.")
    script = Path(sys.argv[0])
    if not is_module:
        if not script.exists():
            parser.error(f"{script} does not exist.")
        sys.path[0] = str(script.resolve().parent)  # as Python would have it
    install(**flags)
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(str(script.absolute()), run_name="__main__")  # so that `__file__` is too
