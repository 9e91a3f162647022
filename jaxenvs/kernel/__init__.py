"""A small compiler from a JAX function of one world to one kernel for a batch.

See docs/internals/kernel.md. In the order in which a function passes through them:

    interpreter, arrays, elementary, control, memory    unroll its jaxpr into a `graph` of scalars
    analysis, emit                                      write that as LLVM's IR, masking the lanes
    build, codegen, cache, machine                      compile it, keep it and load it
    launch, fuse                                        call it from JAX
    cpu, cuda, rows, builder, abi                       run it when XLA reaches that call
"""

from jaxenvs.kernel.arrays import UnsupportedError
from jaxenvs.kernel.cache import digest, source_digest
from jaxenvs.kernel.fuse import Fuser
from jaxenvs.kernel.interpreter import to_graph
from jaxenvs.kernel.launch import Options, call, can_load, load_fault
from jaxenvs.kernel.program import Program, sizes

__all__ = [
    "Fuser", "Options", "Program", "UnsupportedError", "call", "can_load", "digest", "load_fault",
    "sizes", "source_digest", "to_graph",
]  # fmt: skip
