"""From programs to compiled kernels: by way of the cache, and side by side."""

import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import llvmlite
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from jaxenvs.core.machine.limits import usable_cores
from jaxenvs.kernel import cache, codegen
from jaxenvs.kernel.cache import Code
from jaxenvs.kernel.emit import NAME, Source, emit
from jaxenvs.kernel.machine import Machine
from jaxenvs.kernel.program import Program, without_collection

_MOST_WORKERS = 8  # Python writes the IR for all of them, and cannot keep more busy
_built: dict[str, Code] = {}


def symbol(kernel: Code) -> str:
    """The name of a kernel's function."""
    return f"kernel_{kernel.key}"


def build(programs: Sequence[Program], machine: Machine) -> list[Code]:
    """Each program's kernel. While LLVM compiles one, Python goes on to the next."""
    keys, sources = [], dict[str, Program | Source]()
    for program in programs:
        if program.identity:
            key = _key(machine, program.identity)
            sources[key] = program
        else:
            source = _source(program, machine)
            key = _key(machine, source)
            sources[key] = source
        keys.append(key)
    missing = [key for key in sources if not _find(key)]
    if missing:
        _compile({key: sources[key] for key in missing}, machine)
    return [_built[key] for key in keys]


def build_launcher(text: str, machine: Machine) -> Code:
    """Compile the IR that goes round kernels."""
    if not _find(key := _key(machine, text)):
        _keep(Code(key, codegen.to_code(text, *machine[:3], optimise=True)))
    return _built[key]


def _key(machine: Machine, source: Any) -> str:
    return cache.key_for(llvmlite.__version__, machine, source)


def _find(key: str) -> bool:
    if key not in _built and (found := cache.read(key)):
        _built[key] = found
    return key in _built


def _keep(code: Code) -> None:
    _built[code.key] = code
    cache.write(code)


def _source(program: Program, machine: Machine) -> Source:
    with without_collection():
        graph = program.graph()
        if (len(graph.inputs), len(graph.outputs)) != (sum(program.inputs), sum(program.outputs)):
            raise ValueError("A program's graph does not have the arrays that it declares.")
        return emit(graph, machine.lanes, 4 * machine.cell_words)


def _compile(sources: dict[str, Program | Source], machine: Machine) -> None:
    def finish(key: str, source: Source) -> None:
        blank = Code(key, b"", source.cells, source.text.count("\n"))
        text = source.text.replace(NAME, symbol(blank))
        _keep(blank._replace(code=codegen.to_code_apart(text, *machine[:3])))
        progress.advance(bar)

    columns = "Compiling kernels", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    is_hidden = len(sources) == 1 or not (sys.stderr and sys.stderr.isatty())
    progress = Progress(*columns, console=Console(stderr=True), transient=True, disable=is_hidden)
    bar = progress.add_task("", total=len(sources))
    workers = ThreadPoolExecutor(min(usable_cores(), _MOST_WORKERS))
    jobs: list[Future[None]] = []
    with progress:
        try:
            for key, source in sources.items():
                source = _source(source, machine) if isinstance(source, Program) else source
                jobs.append(workers.submit(finish, key, source))
            for job in jobs:
                job.result()
        finally:
            workers.shutdown(cancel_futures=True)
    cache.trim()
