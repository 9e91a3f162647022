"""What a kernel is compiled for, and loading one into this process."""

import functools
import itertools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from jaxenvs.core.checks import check_choice

WARP = 32
_libraries: list[Any] = []  # XLA cannot forget a handler, so no code is ever unloaded
_numbers = itertools.count()


class Machine(NamedTuple):
    """A processor, in LLVM's words.

    Attributes:
        lanes: The worlds that one call of a kernel computes.
        cell_words: The distance between a world's cells. Those of other worlds lie in between.
    """

    triple: str
    processor: str
    features: str
    lanes: int
    cell_words: int


# The driver compiles PTX for its own card. This is the oldest that CUDA 13 supports.
CUDA = Machine("nvptx64-nvidia-cuda", "sm_75", "+ptx70", lanes=1, cell_words=WARP)


def host() -> Machine:
    """This CPU. `JAXENVS_LANES=1` makes it run the program that a GPU's thread runs."""
    features = llvm.get_host_cpu_features()
    widest = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
    lanes = os.environ.get("JAXENVS_LANES", str(widest))
    check_choice("value of JAXENVS_LANES", lanes, ("1", "4", "8", "16"))
    # Without the last, LLVM may split a vector in two for fear of an early processor's slow clock.
    flags = features.flatten() + ",-prefer-256-bit" * bool(features.get("avx512f"))
    return Machine(
        llvm.get_process_triple(), llvm.get_host_cpu_name(), flags, int(lanes), int(lanes)
    )


def load(code: bytes, name: str, imports: Mapping[str, int]) -> int:
    """Link an object file, given the addresses of what it calls, and give that of its function."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol, address in imports.items():
        builder.import_symbol(symbol, address)
    library = builder.export_symbol(name).link(_linker(), f"library{next(_numbers)}")
    _libraries.append(library)
    return library[name]


@functools.cache
def _linker() -> Any:
    """JITLink keeps a function's constants near it. The older linker does not, and aborts."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    linker = llvm.create_lljit_compiler(use_jit_link=True)
    _libraries.append(linker)
    return linker
