"""Arrays that are indexed at run time. All others are NumPy arrays of nodes, and take no memory.

An array in a buffer is an array of nodes too: each loads one cell. A write changes the buffer in
place and gives new nodes for all its cells. That is always safe, because every load that is used
is done before the next write, and an old array that is indexed again is copied from those loads.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenvs.kernel.graph import INT, Graph, Node, Scope

Nodes = np.ndarray  # of objects


class Buffer(Node):
    """A run of cells, whose first values are its arguments.

    Its `op` is "table" if they are constants, "copy" if they never change, and else "buffer".

    Attributes:
        offsets: The cell of each entry of the array that it holds.
        cells: The nodes that load the cells as they now are.
        writer: The only scope that may write to it. A loop that carries it takes its place.
    """

    __slots__ = ("cells", "offsets", "writer", "writes")
    offsets: np.ndarray
    cells: list[Node]
    writer: Scope
    writes: list[Node]


def nodes(items: Sequence[Any], shape: Any) -> Nodes:
    return np.fromiter(items, object, len(items)).reshape(shape)


def contents(buffer: Buffer) -> Nodes:
    """The array that a buffer now holds."""
    flat = nodes(buffer.cells, -1)
    return flat[buffer.offsets.ravel()].reshape(buffer.offsets.shape)


def renew(graph: Graph, buffer: Buffer) -> Nodes:
    """The `contents` of a buffer that may have changed."""
    args, scope = (buffer, graph.zero[INT]), graph.scope
    buffer.cells = [
        Node(graph, "load", buffer.kind, args, scope, (cell, 0)) for cell in range(len(buffer.args))
    ]
    scope.statements.append(Node(graph, "read", INT, args[1:], scope, buffer.cells))
    return contents(buffer)


def holder(graph: Graph, array: Nodes) -> Buffer | None:
    """The buffer that now holds just this array, if this scope may write to it."""
    if not array.size or array.flat[0].op != "load":
        return None
    buffer = array.flat[0].args[0]
    if buffer.op != "buffer" or buffer.writer is not graph.scope:
        return None
    is_same = array.shape == buffer.offsets.shape and (array == contents(buffer)).all()
    return buffer if is_same else None


def allocate(graph: Graph, array: Nodes) -> Buffer:
    """A new buffer that holds this array."""
    # The longest axis is likely the indexed one, so what is read together lies together.
    axes = np.argsort([-length for length in array.shape], kind="stable")
    laid_out = array.transpose(axes)
    buffer = Buffer(graph, "buffer", array.flat[0].kind, tuple(laid_out.flat), graph.scope)
    buffer.offsets = np.arange(array.size).reshape(laid_out.shape).transpose(np.argsort(axes))
    buffer.writer, buffer.writes = graph.scope, []
    graph.scope.statements.append(buffer)
    renew(graph, buffer)
    return buffer


def overwrite(graph: Graph, buffer: Buffer, array: Nodes) -> None:
    """Make a buffer hold this array."""
    changed = array != contents(buffer)
    if changed.any():
        _write(graph, buffer, graph.zero[INT], buffer.offsets[changed], array[changed])


def _write(graph: Graph, buffer: Buffer, index: Node, offsets: Any, values: Nodes) -> None:
    args = buffer, index, *values.flat
    write = Node(graph, "write", buffer.kind, args, graph.scope, offsets.ravel().tolist())
    buffer.writes.append(write)
    graph.scope.statements.append(write)
    renew(graph, buffer)


def _window(
    graph: Graph, shape: Sequence[int], starts: Sequence[Node], sizes: Sequence[int]
) -> tuple[tuple[Any, ...], dict[int, Node]]:
    """The slices of the axes whose start is known, and the start of each other axis.

    As in XLA, a window that would stick out is moved back in.
    """
    known, unknown = [], {}
    for axis, (length, start, size) in enumerate(zip(shape, starts, sizes, strict=True)):
        start = graph.clamp_index(start, length - size)
        if start.op == "constant":
            known.append(slice(start.detail, start.detail + size))
        else:
            known.append(slice(None))
            unknown[axis] = start
    return (*known, ...), unknown


def _flat_index(graph: Graph, starts: Any, strides: Any) -> Node:
    index = graph.zero[INT]
    for start, stride in zip(starts, strides, strict=True):
        index = graph.add(index, graph.mul(start, graph.constant(int(stride), INT)))
    return index


def read_slice(graph: Graph, array: Nodes, starts: Sequence[Node], sizes: Sequence[int]) -> Nodes:
    """`lax.dynamic_slice`."""
    known, unknown = _window(graph, array.shape, starts, sizes)
    array = array[known]
    if not unknown or not math.prod(sizes):
        return array[(*map(slice, sizes), ...)]
    # A column has all the entries that the unknown starts choose between.
    axes, last = list(unknown), range(-len(unknown), 0)
    array = np.moveaxis(array, axes, last)
    positions = np.arange(math.prod(array.shape[last[0] :])).reshape(array.shape[last[0] :])
    index = _flat_index(graph, unknown.values(), np.array(positions.strides) // positions.itemsize)
    window = positions[tuple(slice(sizes[axis]) for axis in axes)]

    loads: list[Node] = []
    found = []
    for column in array.reshape(-1, positions.size).tolist():
        if column.count(column[0]) == len(column):
            found += [column[0]] * window.size
            continue
        buffer, first, stride = _locate(graph, column)
        for shift in window.ravel().tolist():
            place = first + shift * stride, stride
            loads.append(Node(graph, "load", buffer.kind, (buffer, index), graph.scope, place))
        found += loads[-window.size :]
    graph.scope.statements.append(Node(graph, "read", INT, (index,), graph.scope, loads))
    return np.moveaxis(nodes(found, (*array.shape[: last[0]], *window.shape)), last, axes)


def _locate(graph: Graph, column: list[Node]) -> tuple[Buffer, int, int]:
    """A buffer that has these values, the cell of the first, and the stride to the next."""
    head, second = column[:2]
    if head.op == second.op == "load" and head.args[0].op == "buffer":
        buffer, first, stride = head.args[0], head.detail[0], second.detail[0] - head.detail[0]
        if stride > 0 and buffer.cells[first::stride][: len(column)] == column:
            return buffer, first, stride
    key = "column", tuple(column)
    if (buffer := graph.known.get(key)) is None or not buffer.scope.is_open:
        if all(entry.op == "constant" for entry in column):
            buffer = Buffer(graph, "table", head.kind, key[1], graph.root)
        else:
            buffer = Buffer(graph, "copy", head.kind, key[1], graph.scope_for(column))
        buffer.writes = []
        graph.known[key] = buffer
    return buffer, 0, 1


def write_slice(graph: Graph, array: Nodes, update: Nodes, starts: Sequence[Node]) -> Nodes:
    """`lax.dynamic_update_slice`."""
    known, unknown = _window(graph, array.shape, starts, update.shape)
    buffer = holder(graph, array)
    if not update.size or not (unknown or buffer):
        array = array.copy()
        if update.size:
            array[known] = update
        return array
    buffer = buffer or allocate(graph, array)
    strides = [np.diff(buffer.offsets, axis=axis).flat[0] for axis in unknown]
    offsets = buffer.offsets[known][(*map(slice, update.shape), ...)]
    _write(graph, buffer, _flat_index(graph, unknown.values(), strides), offsets, update)
    return contents(buffer)
