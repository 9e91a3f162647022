"""`python -m jaxenvs.compat.metaworld script.py` calls `install`, and then runs the script."""

from jaxenvs.compat.metaworld.installation import add_flags, install
from jaxenvs.compat.runner import run_script

if __name__ == "__main__":
    run_script(__package__, "Run a script with jaxenvs as its `metaworld`.", add_flags, install)
