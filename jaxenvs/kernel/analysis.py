"""Which nodes of a graph are needed, and which differ between the worlds that run together."""

from collections import defaultdict
from collections.abc import Iterable

from jaxenvs.kernel.graph import Graph, Node
from jaxenvs.kernel.memory import Buffer


def live_nodes(graph: Graph) -> set[Node]:
    """The nodes that the outputs depend on."""
    live, pending = set(), list(graph.outputs)
    while pending:
        if (node := pending.pop()) not in live:
            live.add(node)
            pending += node.args
            if node.op == "result":
                pending.append(node.detail)
            elif isinstance(node, Buffer):
                pending += node.writes
            elif node.op == "write":
                scope = node.scope
                while scope.region and scope.parent:
                    pending.append(scope.region)
                    scope = scope.parent
    return live


def varying_nodes(live: Iterable[Node]) -> set[Node]:
    """The nodes that may differ between lanes. Others, such as a loop's counter, are scalars.

    A counter is the same in all the lanes that are still in its loop. It varies afterwards if they
    may have left at different times.
    """
    users, pending = defaultdict(list), []
    for node in live:
        if node.op in ("input", "buffer", "copy"):
            pending.append(node)
        for arg in (*node.args, node.detail) if node.op == "result" else node.args:
            users[arg].append(node)
    varying = set()
    while pending:
        if (node := pending.pop()) not in varying:
            varying.add(node)
            pending += users[node]
    return varying
