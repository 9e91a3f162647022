"""`python -m jaxenvs.compat.metaworld script.py` calls `install`, and then runs the script."""

import argparse
import runpy
import sys
from pathlib import Path

from jaxenvs.compat.metaworld.installation import install


def main() -> None:
    parser = argparse.ArgumentParser(
        f"python -m {__package__}", description="Run a script with jaxenvs as its `metaworld`."
    )
    parser.add_argument("--old-gym", action="store_true", help="step() gives four values")
    parser.add_argument("--look", default="plain", help="how pictures are drawn, such as original")
    parser.add_argument("-m", action="store_true", help="the script is a module, such as pytest")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    given = parser.parse_args()
    sys.argv = [given.script, *given.arguments]
    if not given.m:
        if not Path(given.script).exists():
            parser.error(f"{given.script} does not exist.")
        sys.path[0] = str(Path(given.script).resolve().parent)  # as Python would have it
    install(given.old_gym, look=given.look)
    if given.m:
        runpy.run_module(given.script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(given.script, run_name="__main__")


if __name__ == "__main__":
    main()
