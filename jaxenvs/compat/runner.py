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
    parser = ArgumentParser(f"python -m {command}", description=description)
    add_flags(parser)
    parser.add_argument("-m", action="store_true", help="the script is a module, such as pytest")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=REMAINDER, help="for the script")
    flags = vars(parser.parse_args())
    is_module, script = flags.pop("m"), flags.pop("script")
    sys.argv = [script, *flags.pop("arguments")]
    if not is_module:
        if not Path(script).exists():
            parser.error(f"{script} does not exist.")
        sys.path[0] = str(Path(script).resolve().parent)  # as Python would have it
    install(**flags)
    if is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(script, run_name="__main__")
