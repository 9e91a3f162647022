"""`python -m jaxenvs.compat script.py` calls `install`, and then runs the script."""

from jaxenvs.compat.installation import add_flags, install
from jaxenvs.compat.runner import run_script

if __name__ == "__main__":
    run_script(__package__, "Run a script with jaxenvs as the originals.", add_flags, install)
