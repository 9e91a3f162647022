"""Runs a jaxpr on arrays of nodes, which unrolls it into a graph of scalars."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jaxenvs.core.transforms.derivatives import apply_linear_map
from jaxenvs.kernel import control
from jaxenvs.kernel.arrays import RULES, UnsupportedError, constants, filled, kind_of
from jaxenvs.kernel.control import Arrays
from jaxenvs.kernel.elementary import ELEMENTARY
from jaxenvs.kernel.graph import BOOL, INT, Graph, Node
from jaxenvs.kernel.memory import Nodes, nodes, read_slice, write_slice

# The primitives that only call a jaxpr, with the parameter that holds it.
_CALLS = {
    "checkpoint": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "jit": "jaxpr",
    "remat2": "jaxpr",
}
# Every entry is a node, and compiling takes time in proportion.
MOST_NODES = 1 << 22


def to_graph(program: Any, assume_finite: bool = False, most_nodes: int = MOST_NODES) -> Graph:
    """The graph of a closed jaxpr. Its inputs and outputs are the arrays' entries, in order."""
    graph = Graph(assume_finite)
    arrays = [
        nodes([graph.input(kind_of(x.dtype)) for _ in range(x.size)], x.shape)
        for x in program.in_avals
    ]
    with np.errstate(all="ignore"):
        results = _Interpreter(graph, most_nodes).run(program, arrays)
    graph.outputs = [node for array in results for node in array.flat]
    graph.known.clear()
    return graph


class _Interpreter:
    def __init__(self, graph: Graph, most_nodes: int) -> None:
        self.graph, self.most_nodes = graph, most_nodes

    def run(self, program: Any, arrays: Sequence[Nodes]) -> Arrays:
        jaxpr, graph = _open(program), self.graph
        values = dict(zip(jaxpr.invars, arrays, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(program, "consts", ()), strict=True):
            if isinstance(value, jax.core.Tracer):
                raise UnsupportedError("A kernel must take every traced value as an argument.")
            self._check_size(variable)
            values[variable] = constants(graph, value, variable.aval.dtype)

        def read(atom: Any) -> Nodes:
            dtype = getattr(atom.aval, "dtype", None)  # A token has none.
            return constants(graph, atom.val, dtype) if isinstance(atom, Literal) else values[atom]

        for equation in jaxpr.eqns:
            for variable in equation.outvars:
                self._check_size(variable)
            results = self._apply(equation, [read(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def _check_size(self, variable: Any) -> None:
        if self.graph.size + getattr(variable.aval, "size", 0) > self.most_nodes:
            raise UnsupportedError(f"A kernel can have {self.most_nodes:,} scalar operations.")

    def _apply(self, equation: Any, arrays: Arrays) -> Arrays:
        name, params = equation.primitive.name, equation.params
        if name in RULES:
            results = RULES[name](self.graph, equation, *arrays)
            return results if equation.primitive.multiple_results else [results]
        if name in _CALLS:
            return self.run(params[_CALLS[name]], arrays)
        types = tuple(jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in equation.invars)
        if name in ELEMENTARY:
            return self.run(_traced(name, types), arrays)
        match name:
            case "jaxenvs_linear_map":
                program = jax.make_jaxpr(functools.partial(apply_linear_map, **params))(*types)
                return self.run(program, arrays)
            case "while":
                return self._while(equation, arrays)
            case "scan":
                return self._scan(equation, arrays)
            case "cond":
                return self._cond(equation, arrays[0].item(), arrays[1:])
        raise UnsupportedError(f"A kernel cannot compute the primitive {name!r}.")

    def _while(self, equation: Any, arrays: Arrays) -> Arrays:
        params = equation.params
        for_test, for_body, start = _cut(arrays, params["cond_nconsts"], params["body_nconsts"])

        def test(carry: Arrays) -> Node:
            (flag,) = self.run(params["cond_jaxpr"], for_test + carry)
            if flag.ndim:
                raise UnsupportedError("A kernel cannot compute a 'while' under vmap.")
            return flag.item()

        def body(carry: Arrays) -> Arrays:
            return self.run(params["body_jaxpr"], for_body + carry)

        return control.loop(self.graph, test, body, start, _written(params["body_jaxpr"]))

    def _scan(self, equation: Any, arrays: Arrays) -> Arrays:
        graph, params = self.graph, equation.params
        length, inner = graph.constant(params["length"], INT), _open(params["jaxpr"])
        # What is scanned over or stacked has one more axis outside than inside.
        whole = _same_shapes(equation.invars, inner.invars)
        carries = _same_shapes(equation.outvars, inner.outvars)
        fixed, start, scanned = _cut(arrays, whole - carries, carries)

        def body(carry: Arrays) -> Arrays:
            (done,), own, stacks = _cut(carry, 1, carries)
            following = graph.add(done.item(), graph.one[INT])
            row = graph.sub(length, following) if params["reverse"] else done.item()

            def starts(array: Nodes) -> list[Node]:
                return [row] + [graph.zero[INT]] * (array.ndim - 1)

            rows = [read_slice(graph, x, starts(x), (1, *x.shape[1:]))[0, ...] for x in scanned]
            own, rows = _cut(self.run(params["jaxpr"], fixed + own + rows), carries)
            pairs = zip(stacks, rows, strict=True)
            stacks = [write_slice(graph, stack, x[None], starts(stack)) for stack, x in pairs]
            return [filled(following, ()), *own, *stacks]

        stacks = self._unset(equation.outvars[carries:])
        return control.loop(
            graph,
            lambda carry: graph.compare("lt", carry[0].item(), length),
            body,
            [filled(graph.zero[INT], ()), *start, *stacks],
            [False, *_written(params["jaxpr"])[:carries], *[True] * len(stacks)],
        )[1:]

    def _cond(self, equation: Any, index: Node, arrays: Arrays) -> Arrays:
        """One branch after another, each of which replaces the results where it is chosen."""
        graph, branches = self.graph, equation.params["branches"]
        if index.op == "constant":
            return self.run(branches[np.clip(index.detail, 0, len(branches) - 1)], arrays)
        in_memory = [any(flags) for flags in zip(*map(_written, branches), strict=True)]
        # A branch that only hands values on needs no test, and its arrays stay where they are.
        idle = next((x for x in branches if not _open(x).eqns), None)
        results = self.run(idle, arrays) if idle else self._unset(equation.outvars)
        for number, branch in enumerate(branches):
            if branch is not idle:
                body: Callable[[], Arrays] = functools.partial(self.run, branch, arrays)
                is_chosen = _chooses(graph, index, number, len(branches))
                results = control.branch(graph, is_chosen, body, results, in_memory)
        return results

    def _unset(self, variables: Sequence[Any]) -> Arrays:
        return [filled(self.graph.unset[kind_of(x.aval.dtype)], x.aval.shape) for x in variables]


def _chooses(graph: Graph, index: Node, number: int, branches: int) -> Node:
    """Whether a `cond` takes this branch. `lax.switch` has put the index within range."""
    if branches == 2:
        is_second = graph.convert(index, BOOL)
        return is_second if number else graph.invert(is_second)
    return graph.compare("eq", index, graph.constant(number, INT))


def _open(program: Any) -> Any:
    return getattr(program, "jaxpr", program)


def _same_shapes(atoms: Sequence[Any], others: Sequence[Any]) -> int:
    return sum(a.aval.shape == b.aval.shape for a, b in zip(atoms, others, strict=True))


def _cut(items: Sequence[Any], *lengths: int) -> list[list[Any]]:
    """Runs of these lengths, and the rest."""
    edges = np.cumsum([0, *lengths]).tolist()
    return [list(items[a:b]) for a, b in zip(edges, [*edges[1:], None], strict=True)]


@functools.lru_cache(256)
def _traced(name: str, types: tuple[Any, ...]) -> Any:
    with jax.enable_x64(False):
        return jax.make_jaxpr(ELEMENTARY[name])(*types)


def _written(program: Any) -> list[bool]:
    """Whether each result is made by writing at an index, and so is best kept in memory."""
    jaxpr = _open(program)
    wanted = {atom for atom in jaxpr.outvars if not isinstance(atom, Literal)}
    written = set()
    for equation in jaxpr.eqns:
        if wanted.isdisjoint(equation.outvars):
            continue
        name, params = equation.primitive.name, equation.params
        if name == "dynamic_update_slice" or name.startswith("scatter"):
            written.update(equation.outvars)
        elif name in ("while", "scan", "cond", *_CALLS):
            key = "body_jaxpr" if name == "while" else _CALLS.get(name, "jaxpr")
            for inner in params["branches"] if name == "cond" else [params[key]]:
                pairs = zip(equation.outvars, _written(inner), strict=True)
                written.update(variable for variable, is_written in pairs if is_written)
    return [not isinstance(atom, Literal) and atom in written for atom in jaxpr.outvars]
