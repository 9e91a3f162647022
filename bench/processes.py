"""Calls functions in another process, through lines of JSON. It needs only the standard library.

Each measurement of ours has a process, so that its compilation and its peak memory are its own.
Each peer has one because it needs other versions of MuJoCo or NumPy.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
# With -P, PYTHONPATH alone says which jaxenvs is measured.
WORKER = (sys.executable, "-P", "-m", "bench.processes")
Command = Sequence[str | Path]


def peer(script: str, *interpreter: str | None) -> Command:
    """The command for a script in peers/. Given no interpreter, uv makes it an environment."""
    program = interpreter if any(interpreter) else ("uv", "run", "-q", "--script")
    return [*program, ROOT / "bench" / "peers" / script]


def request(function: str, /, **arguments: Any) -> str:
    """`function` is `module:name`, or a name in the peer's script. Arrays become lists."""
    return json.dumps([function, arguments], default=lambda array: array.tolist())


@contextmanager
def connect(command: Command, **variables: str) -> Iterator[Callable[..., Any]]:
    """Start a process that runs `serve`. Gives a function like `request` that returns results."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment, pipe = os.environ | {"PYTHONPATH": paths} | variables, subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:

        def ask(function: str, /, **arguments: Any) -> Any:
            print(request(function, **arguments), file=process.stdin, flush=True)
            if answer := process.stdout.readline():
                return json.loads(answer)
            raise subprocess.CalledProcessError(process.wait(), [*command, function])

        yield ask
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def call(command: Command, function: str, /, **arguments: Any) -> Any:
    """One call in a new process. It is logged, to show a long run's progress."""
    with connect(command) as ask:
        result = ask(function, **arguments)
    print(function, arguments, result, file=sys.stderr, flush=True)
    return result


def serve() -> None:
    """Answer the requests on the command line or, if there are none, on standard input."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that nothing else that is printed is taken for an answer
    for function, arguments in map(json.loads, sys.argv[1:] or sys.stdin):
        result = resolve_name(function if ":" in function else f"__main__:{function}")(**arguments)
        whole = list(result) if isinstance(result, Iterator) else result
        print(json.dumps(whole, default=lambda array: array.tolist()), file=answers, flush=True)


if __name__ == "__main__":
    serve()
