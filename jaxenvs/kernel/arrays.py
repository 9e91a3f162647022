"""What JAX's primitives without control flow do to arrays of nodes.

A rule takes the graph, the equation and the operands, and gives the result or a list of results.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxenvs.kernel.graph import BOOL, DTYPES, FLOAT, INT, Graph, Node
from jaxenvs.kernel.memory import Nodes, nodes, read_slice, write_slice

Rule = Callable[..., Any]


class UnsupportedError(NotImplementedError):
    """A function has a primitive or a dtype that the kernel compiler lacks."""


def kind_of(dtype: Any) -> str:
    if dtype == jax.dtypes.float0:  # the tangent of an integer, which nothing reads
        return BOOL
    for kind, supported in DTYPES.items():
        if dtype == supported:
            return kind
    raise UnsupportedError(f"A kernel cannot hold the dtype {dtype}.")


def constants(graph: Graph, value: Any, dtype: Any) -> Nodes:
    kind = kind_of(dtype)
    if dtype == jax.dtypes.float0:
        return filled(graph.zero[kind], np.shape(value))
    value = np.asarray(value, dtype)
    if value.size < 64:
        return nodes([graph.constant(x, kind) for x in value.ravel().tolist()], value.shape)
    # By their bits, which tell -0.0 from 0.0.
    distinct, places = np.unique(value.view(f"u{value.itemsize}"), return_inverse=True)
    return nodes([graph.constant(x, kind) for x in distinct.view(value.dtype).tolist()], -1)[places]


def filled(node: Node, shape: Any) -> Nodes:
    return np.full(shape, node, object)


def each(function: Callable[..., Node], *arrays: Nodes) -> Nodes:
    """A function of nodes, applied with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


# Functions of single entries. Each takes the graph and the equation's parameters.


def _divide(graph: Graph, a: Node, b: Node) -> Node:
    if a.kind == FLOAT:
        return graph.div(a, b)
    # The two cases that would stop the processor, with the results that XLA gives them.
    minus_one = graph.constant(-1, INT)
    by_zero, by_minus_one = (graph.compare("eq", b, x) for x in (graph.zero[INT], minus_one))
    quotient = graph.div(
        a, graph.select(graph.logic("or", by_zero, by_minus_one), graph.one[INT], b)
    )
    return graph.select(by_zero, minus_one, graph.select(by_minus_one, graph.neg(a), quotient))


def _remainder(graph: Graph, a: Node, b: Node) -> Node:
    if a.kind == FLOAT:
        raise UnsupportedError("A kernel cannot compute the primitive 'rem' of floats.")
    return graph.sub(a, graph.mul(_divide(graph, a, b), b))


def _shift(op: str, graph: Graph, a: Node, by: Node) -> Node:
    """As in XLA, a shift by a negative number or by over 31 moves every bit out."""
    within = graph.logic("and", by, graph.constant(31, INT))
    beyond = graph.zero[INT] if op == "shl" else graph.apply(op, INT, a, graph.constant(31, INT))
    return graph.select(graph.compare("eq", within, by), graph.apply(op, INT, a, within), beyond)


def _select(graph: Graph, which: Node, *cases: Node) -> Node:
    if which.kind == BOOL:
        return graph.select(which, cases[-1], cases[0])
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = graph.select(graph.compare("le", graph.constant(number, INT), which), case, chosen)
    return chosen


def _plain(op: str) -> Callable[..., Node]:
    return lambda graph, *args: graph.apply(op, args[0].kind, *args)


SCALAR: dict[str, Callable[..., Node]] = {
    "abs": Graph.abs,
    "add": Graph.add,
    "add_any": Graph.add,
    "and": lambda graph, a, b: graph.logic("and", a, b),
    "div": _divide,
    "eq": lambda graph, a, b: graph.compare("eq", a, b),
    "floor": _plain("floor"),
    "ge": lambda graph, a, b: graph.compare("le", b, a),
    "gt": lambda graph, a, b: graph.compare("lt", b, a),
    "le": lambda graph, a, b: graph.compare("le", a, b),
    "lt": lambda graph, a, b: graph.compare("lt", a, b),
    "max": lambda graph, a, b: graph.extreme("max", a, b),
    "min": lambda graph, a, b: graph.extreme("min", a, b),
    "mul": Graph.mul,
    "ne": lambda graph, a, b: graph.compare("ne", a, b),
    "neg": Graph.neg,
    "not": Graph.invert,
    "or": lambda graph, a, b: graph.logic("or", a, b),
    "population_count": _plain("popcount"),
    "rem": _remainder,
    "select_n": _select,
    "shift_left": functools.partial(_shift, "shl"),
    "shift_right_arithmetic": functools.partial(_shift, "ashr"),
    "sqrt": _plain("sqrt"),
    "sub": Graph.sub,
    "xor": _plain("xor"),
}


def _elementwise(graph: Graph, equation: Any, *arrays: Nodes) -> Nodes:
    return each(functools.partial(SCALAR[equation.primitive.name], graph), *arrays)


def _convert(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    kind = kind_of(equation.params["new_dtype"])
    if array.size and array.flat[0].kind == kind:
        return array
    return each(lambda x: graph.convert(x, kind), array)


def _bitcast(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    kind = kind_of(equation.params["new_dtype"])
    return each(lambda x: x if x.kind == kind else graph.apply("bitcast", kind, x), array)


def _round(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    if equation.params["rounding_method"] != lax.RoundingMethod.TO_NEAREST_EVEN:
        raise UnsupportedError("A kernel can compute the primitive 'round' only with ties to even.")
    return each(lambda x: graph.apply("rint", FLOAT, x), array)


def _integer_pow(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    def power(x: Node, exponent: int) -> Node:
        if exponent <= 0:
            return (
                graph.div(graph.one[x.kind], power(x, -exponent)) if exponent else graph.one[x.kind]
            )
        half = power(x, exponent // 2)
        return graph.mul(graph.mul(half, half), x if exponent % 2 else graph.one[x.kind])

    return each(lambda x: power(x, equation.params["y"]), array)


# Reductions.

_REDUCTIONS = {"sum": "add", "prod": "mul", "max": "max", "min": "min", "and": "and", "or": "or"}


def _rows(array: Nodes, axes: Any) -> list[list[Node]]:
    """The entries along some axes, for each index of the others."""
    length = math.prod(array.shape[axis] for axis in axes)
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    return moved.reshape(math.prod(moved.shape[: moved.ndim - len(axes)]), length).tolist()


def _reduce(op: str, graph: Graph, equation: Any, array: Nodes) -> Nodes:
    combine, result = functools.partial(SCALAR[op], graph), equation.outvars[0].aval
    if not array.size:
        if op in ("max", "min") or (op == "and" and result.dtype != bool):
            raise UnsupportedError(f"A kernel cannot take {equation.primitive.name!r} of nothing.")
        return constants(graph, np.full(result.shape, op in ("mul", "and")), result.dtype)
    rows = _rows(array, equation.params["axes"])
    return nodes([functools.reduce(combine, row) for row in rows], result.shape)


def _accumulate(op: str, graph: Graph, equation: Any, array: Nodes) -> Nodes:
    axis = equation.params["axis"]
    order = (slice(None),) * axis + (slice(None, None, -1 if equation.params["reverse"] else 1),)
    combine = np.frompyfunc(functools.partial(SCALAR[op], graph), 2, 1)
    return combine.accumulate(array[order], axis)[order]


def _arg_extreme(op: str, graph: Graph, equation: Any, array: Nodes) -> Nodes:
    """The first of the best entries. A NaN is better than any number."""

    def find(row: list[Node]) -> Node:
        best, place = row[0], graph.zero[INT]
        for number, entry in enumerate(row[1:], 1):
            is_better = graph.compare("lt", *((best, entry) if op == "max" else (entry, best)))
            if entry.kind == FLOAT and not graph.assume_finite:
                is_nan, was_number = (
                    graph.compare("ne", entry, entry),
                    graph.compare("eq", best, best),
                )
                is_better = graph.logic("or", is_better, graph.logic("and", is_nan, was_number))
            place = graph.select(is_better, graph.constant(number, INT), place)
            best = graph.extreme(op, best, entry)
        return place

    kind_of(equation.params["index_dtype"])
    rows = _rows(array, equation.params["axes"])
    return nodes(list(map(find, rows)), equation.outvars[0].aval.shape)


def _dot_general(graph: Graph, equation: Any, left: Nodes, right: Nodes) -> Nodes:
    summed, batched = equation.params["dimension_numbers"]
    result = equation.outvars[0].aval
    kind, batches = kind_of(result.dtype), math.prod(left.shape[axis] for axis in batched[0])
    if kind == BOOL or not (left.size and right.size):
        raise UnsupportedError("A kernel cannot take 'dot_general' of booleans or of nothing.")

    def matrices(side: int, array: Nodes) -> Nodes:
        """(batch, free, summed)"""
        free = [axis for axis in range(array.ndim) if axis not in (*batched[side], *summed[side])]
        length = math.prod(array.shape[axis] for axis in summed[side])
        array = each(lambda x: graph.convert(x, kind), array)
        return array.transpose(*batched[side], *free, *summed[side]).reshape(batches, -1, length)

    products = each(graph.mul, matrices(0, left)[:, :, None], matrices(1, right)[:, None])
    return nodes([functools.reduce(graph.add, row) for row in _rows(products, [3])], result.shape)


def _sorting_network(length: int) -> Iterator[tuple[int, int]]:
    """The comparisons of Batcher's odd-even merge sort."""
    for run in (2**power for power in range((length - 1).bit_length())):
        for gap in (run >> power for power in range(run.bit_length())):
            for start in range(gap % run, length - gap, 2 * gap):
                for low in range(start, min(start + gap, length - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap


def _sort(graph: Graph, equation: Any, *arrays: Nodes) -> list[Nodes]:
    if len(arrays) > 1 or equation.invars[0].aval.dtype != np.int32:
        raise UnsupportedError("A kernel can take the primitive 'sort' only of one integer array.")
    axis = equation.params["dimension"]
    moved, rows = np.moveaxis(arrays[0], axis, -1), _rows(arrays[0], [axis])
    for low, high in _sorting_network(moved.shape[-1]):
        for row in rows:
            row[low], row[high] = (graph.extreme(op, row[low], row[high]) for op in ("min", "max"))
    return [np.moveaxis(nodes([x for row in rows for x in row], moved.shape), -1, axis)]


# Moving entries about.


def _broadcast(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    shape = equation.params["shape"]
    lengths = dict(zip(equation.params["broadcast_dimensions"], array.shape, strict=True))
    return np.broadcast_to(array.reshape([lengths.get(x, 1) for x in range(len(shape))]), shape)


def _reshape(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    if (axes := equation.params.get("dimensions")) and equation.primitive.name == "reshape":
        array = array.transpose(axes)
    return array.reshape(equation.outvars[0].aval.shape)


def _slice(graph: Graph, equation: Any, array: Nodes) -> Nodes:
    params = equation.params
    strides = params["strides"] or [1] * array.ndim
    runs: Any = map(slice, params["start_indices"], params["limit_indices"], strides)
    return array[(*runs, ...)]


def _pad(graph: Graph, equation: Any, array: Nodes, fill: Nodes) -> Nodes:
    padded = filled(fill.item(), equation.outvars[0].aval.shape)
    sources, targets = [], []
    for axis, (before, _, between) in enumerate(equation.params["padding_config"]):
        places = before + (between + 1) * np.arange(array.shape[axis])
        sources.append(np.flatnonzero((places >= 0) & (places < padded.shape[axis])))
        targets.append(places[sources[-1]])
    padded[np.ix_(*targets)] = array[np.ix_(*sources)]
    return padded


def _iota(graph: Graph, equation: Any) -> Nodes:
    result = equation.outvars[0].aval
    return constants(graph, np.indices(result.shape)[equation.params["dimension"]], result.dtype)


def _empty(graph: Graph, equation: Any) -> Nodes:
    result = equation.outvars[0].aval
    return filled(graph.unset[kind_of(result.dtype)], result.shape)


def _windows(
    graph: Graph, array: Nodes, indices: Nodes, indexed: Any, batching: Any, sizes: Any
) -> Iterator[tuple[Any, list[Node], Node]]:
    """For each index of a gather or scatter: its place, its window's start, and whether it fits."""
    for place in np.ndindex(indices.shape[:-1]):
        starts, fits = [graph.zero[INT]] * array.ndim, graph.one[BOOL]
        for axis, index_axis in batching:
            starts[axis] = graph.constant(place[index_axis], INT)
        for axis, start in zip(indexed, indices[place], strict=True):
            starts[axis] = start
            within = graph.clamp_index(start, array.shape[axis] - sizes[axis])
            fits = graph.logic("and", fits, graph.compare("eq", start, within))
        yield place, starts, fits


def _gather(graph: Graph, equation: Any, array: Nodes, indices: Nodes) -> Nodes:
    params, result = equation.params, equation.outvars[0].aval
    numbers, sizes = params["dimension_numbers"], params["slice_sizes"]
    batching = [
        *zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    ]
    gathered = np.empty(result.shape, object)
    by_index = np.moveaxis(gathered, numbers.offset_dims, range(-len(numbers.offset_dims), 0))
    for place, starts, fits in _windows(
        graph, array, indices, numbers.start_index_map, batching, sizes
    ):
        window = read_slice(graph, array, starts, sizes)
        if params["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
            fill = constants(graph, params["fill_value"], result.dtype)
            window = each(functools.partial(graph.select, fits), window, fill)
        by_index[(*place, ...)] = window.reshape(by_index.shape[len(place) :])
    return gathered


def _scatter(op: str | None, graph: Graph, equation: Any, *operands: Nodes) -> Nodes:
    (array, indices, updates), numbers = operands, equation.params["dimension_numbers"]
    if op is None and equation.params["update_jaxpr"] and equation.params["update_jaxpr"].eqns:
        raise UnsupportedError("A kernel cannot compute a 'scatter' that applies a function.")
    window_axes = numbers.update_window_dims
    by_index = np.moveaxis(updates, window_axes, range(-len(window_axes), 0))
    lengths = (updates.shape[axis] for axis in window_axes)
    dropped = *numbers.inserted_window_dims, *numbers.operand_batching_dims
    sizes = [1 if axis in dropped else next(lengths) for axis in range(array.ndim)]
    batching = [
        *zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
    ]
    for place, starts, fits in _windows(
        graph, array, indices, numbers.scatter_dims_to_operand_dims, batching, sizes
    ):
        old, new = read_slice(graph, array, starts, sizes), by_index[(*place, ...)].reshape(sizes)
        if op:
            new = each(functools.partial(SCALAR[op], graph), old, new)
        if equation.params["mode"] != lax.GatherScatterMode.CLIP:
            new = each(functools.partial(graph.select, fits), new, old)
        array = write_slice(graph, array, new, starts)
    return array


def _dynamic_slice(graph: Graph, equation: Any, array: Nodes, *starts: Nodes) -> Nodes:
    return read_slice(graph, array, [x.item() for x in starts], equation.params["slice_sizes"])


def _dynamic_update_slice(
    graph: Graph, _: Any, array: Nodes, update: Nodes, *starts: Nodes
) -> Nodes:
    return write_slice(graph, array, update, [x.item() for x in starts])


def _split(graph: Graph, equation: Any, array: Nodes) -> list[Nodes]:
    return np.split(array, np.cumsum(equation.params["sizes"])[:-1], equation.params["axis"])


def _unstack(graph: Graph, equation: Any, array: Nodes) -> list[Nodes]:
    moved = np.moveaxis(array, equation.params["axis"], 0)
    return [moved[row, ...] for row in range(len(moved))]


RULES: dict[str, Rule] = {
    **dict.fromkeys(SCALAR, _elementwise),
    **{f"reduce_{name}": functools.partial(_reduce, op) for name, op in _REDUCTIONS.items()},
    **{
        f"cum{x}": functools.partial(_accumulate, _REDUCTIONS[x])
        for x in ("sum", "prod", "max", "min")
    },
    **{f"scatter-{op}": functools.partial(_scatter, op) for op in ("add", "mul", "max", "min")},
    "argmax": functools.partial(_arg_extreme, "max"),
    "argmin": functools.partial(_arg_extreme, "min"),
    "bitcast_convert_type": _bitcast,
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda _, equation, *arrays: np.concatenate(
        arrays, equation.params["dimension"]
    ),
    "convert_element_type": _convert,
    "copy": lambda _, __, array: array,
    "dot_general": _dot_general,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "empty": _empty,
    "empty2": _empty,
    "gather": _gather,
    "integer_pow": _integer_pow,
    "iota": _iota,
    "optimization_barrier": lambda _, __, *arrays: list(arrays),
    "pad": _pad,
    "reshape": _reshape,
    "reshard": lambda _, __, array: array,  # JAX adds these to what it traces under a mesh.
    "rev": lambda _, equation, array: np.flip(array, equation.params["dimensions"]),
    "round": _round,
    "scatter": functools.partial(_scatter, None),
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "squeeze": _reshape,
    "stack": lambda _, equation, *arrays: np.stack(arrays, equation.params["axis"]),
    "stop_gradient": lambda _, __, array: array,
    "tile": lambda _, equation, array: np.tile(array, equation.params["reps"]),
    "transpose": lambda _, equation, array: array.transpose(equation.params["permutation"]),
    "unstack": _unstack,
}
