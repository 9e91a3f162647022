"""Runs `jaxenvs` in this process."""

import pytest

from jaxenvs.cli import main


def exit_code(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code
