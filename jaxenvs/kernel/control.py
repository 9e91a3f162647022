"""Loops and branches. They are written for one world, and `emit` masks the lanes."""

from collections.abc import Callable, Sequence

from jaxenvs.kernel import memory
from jaxenvs.kernel.graph import Graph, Node, Region
from jaxenvs.kernel.memory import Buffer, Nodes

Arrays = list[Nodes]


def loop(
    graph: Graph,
    test: Callable[[Arrays], Node],
    body: Callable[[Arrays], Arrays],
    start: Arrays,
    in_memory: Sequence[bool],
) -> Arrays:
    """`lax.while_loop`. The arrays that are `in_memory` are carried there, and not as values."""
    enters = test(start)
    if enters.op == "constant" and not enters.detail:
        return start
    buffers = _buffers(graph, start, in_memory)
    with graph.region(enters, is_branch=False) as region:
        _lend(region, buffers)
        carried = [
            memory.renew(graph, buffer) if buffer else _carried(graph, array)
            for array, buffer in zip(start, buffers, strict=True)
        ]
        following = body(carried)
        region.args = enters, test(following)
        _write_back(graph, buffers, following)
    return _results(graph, region, buffers, start, following, carried)


def branch(
    graph: Graph,
    test: Node,
    body: Callable[[], Arrays],
    otherwise: Arrays,
    in_memory: Sequence[bool],
) -> Arrays:
    """`body() if test else otherwise`."""
    if test.op == "constant":
        return body() if test.detail else otherwise
    buffers = _buffers(graph, otherwise, in_memory)
    with graph.region(test, is_branch=True) as region:
        _lend(region, buffers)
        following = body()
        _write_back(graph, buffers, following)
    return _results(graph, region, buffers, otherwise, following, None)


def _buffers(graph: Graph, arrays: Arrays, in_memory: Sequence[bool]) -> list[Buffer | None]:
    """A buffer of its own for each array that is to have one."""
    buffers: list[Buffer | None] = []
    for array, is_wanted in zip(arrays, in_memory, strict=True):
        buffer = None
        if is_wanted and array.size:
            buffer = memory.holder(graph, array)
            if buffer is None or buffer in buffers:
                buffer = memory.allocate(graph, array)
        buffers.append(buffer)
    return buffers


def _lend(region: Region, buffers: Sequence[Buffer | None]) -> None:
    region.buffers = [buffer for buffer in buffers if buffer]
    for buffer in region.buffers:
        buffer.writer = region.body


def _carried(graph: Graph, array: Nodes) -> Nodes:
    carried = [Node(graph, "carried", first.kind, (first,), graph.scope) for first in array.flat]
    return memory.nodes(carried, array.shape)


def _write_back(graph: Graph, buffers: Sequence[Buffer | None], arrays: Arrays) -> None:
    for buffer, array in zip(buffers, arrays, strict=True):
        if buffer:
            memory.overwrite(graph, buffer, array)


def _results(
    graph: Graph,
    region: Region,
    buffers: Sequence[Buffer | None],
    start: Arrays,
    following: Arrays,
    carried: Arrays | None,
) -> Arrays:
    """The arrays after a region, which is now closed."""

    def result(first: Node, later: Node, inside: Node | None) -> Node:
        if later is first and not inside:
            return first
        after = Node(graph, "result", first.kind, (first, later), graph.scope, region)
        region.carries.append((inside, after))
        if inside:
            inside.args = first, later
        return first if later is first or later is inside else after

    results = []
    for place, buffer in enumerate(buffers):
        if buffer:
            buffer.writer = graph.scope
            results.append(memory.renew(graph, buffer))
        else:
            first, later = start[place], following[place]
            inside = carried[place].flat if carried else [None] * first.size
            found = list(map(result, first.flat, later.flat, inside))
            results.append(memory.nodes(found, first.shape))
    return results
