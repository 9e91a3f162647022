"""Runs a kernel on some worlds: copies their rows into its workspace, and its results out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from jaxenvs.kernel.build import symbol
from jaxenvs.kernel.builder import I32, I64, POINTER, VOID, Builder, Value, number
from jaxenvs.kernel.cache import Code
from jaxenvs.kernel.machine import Machine
from jaxenvs.kernel.program import Program

# A world's *rank* is its kernel's index times this, plus a level. Worlds are run in order of rank.
LEVELS = 16


class Choice(NamedTuple):
    """The kernels that a world may have, and the arrays that they share.

    Each array has a row of 32-bit words for each world. A kernel may take only the start of a row,
    and the rest of a result's row is zeros. A world with the index `len(kernels)` has no kernel.

    Attributes:
        inputs, outputs: The length of a row of each array.
    """

    kernels: Sequence[Code]
    programs: Sequence[Program]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def arrays(self) -> int:
        return len(self.inputs) + len(self.outputs)

    @property
    def cells(self) -> int:
        return max(1, *(kernel.cells for kernel in self.kernels))


def define_run(module: Any, choice: Choice, machine: Machine) -> Any:
    """`run(kernel, arrays, worlds, count, workspace)`, for up to `machine.lanes` listed worlds."""
    code = Builder(module, "run", VOID, I64, POINTER, POINTER, I64, POINTER)
    code.function.linkage = "internal"
    kernel, arrays, worlds, count, workspace = code.arguments
    row_lengths = code.table(I64, [*choice.inputs, *choice.outputs])
    own = [length for each in choice.programs for length in (*each.inputs, *each.outputs)]
    own_lengths = code.table(I64, own + [0] * choice.arrays)
    own_lengths = code.at(own_lengths, code.mul(kernel, number(choice.arrays)), I64)
    first_cell = code.array(I64)
    code.set(first_cell, 0, 0)

    def copy(first_array: int, last_array: int, is_input: bool) -> None:
        with code.range(first_array, last_array) as array:
            length, own_length = code.get(row_lengths, array), code.get(own_lengths, array)
            data, first = code.get(arrays, array, POINTER), code.get(first_cell)
            # Spare lanes repeat the last world, so that they add no work.
            with code.range(0, machine.lanes if is_input else count) as lane:
                world = code.get(worlds, code.least(lane, code.sub(count, number(1))), I32)
                row = code.at(data, code.mul(code.sext(world, I64), length), I32)
                with code.range(0, own_length) as entry:
                    word = code.add(
                        code.mul(code.add(first, entry), number(machine.cell_words)), lane
                    )
                    if is_input:
                        code.set(workspace, word, code.get(row, entry, I32))
                    else:
                        code.set(row, entry, code.get(workspace, word, I32))
                if not is_input:
                    with code.range(own_length, length) as entry:
                        code.set(row, entry, number(0, I32))
            code.set(first_cell, 0, code.add(first, own_length))

    copy(0, len(choice.inputs), is_input=True)
    _call(code, choice.kernels, kernel, workspace)
    copy(len(choice.inputs), choice.arrays, is_input=False)
    code.ret_void()
    return code.function


def _call(code: Builder, kernels: Sequence[Code], index: Value, workspace: Value) -> None:
    type_ = ir.FunctionType(VOID, [POINTER])
    names = list(map(symbol, kernels))
    functions = {name: ir.Function(code.module, type_, name) for name in dict.fromkeys(names)}
    table = code.table(type_.as_pointer(), [functions[name] for name in names])
    with code.if_then(code.less(index, len(kernels))):
        code.call(
            code.get(table, index if len(kernels) > 1 else 0, type_.as_pointer()), [workspace]
        )
