"""Cuts a derivative's program into small loops for XLA:CPU, as `stored` does by hand in the step.

Left alone, XLA recomputes shared terms, so each value worth storing gets a loop of its own. The
loops are grouped into kernels of a few dozen, as LLVM takes many minutes over one of a thousand.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.interpreters.partial_eval import dce_jaxpr

from jaxenvs.core.derivatives import Vector
from jaxenvs.core.xla import LONGEST_CPU_SUM, in_one_kernel, stored
from jaxenvs.physics.engine.algebra import Array, total
from jaxenvs.physics.engine.derivative.programs import (
    evaluate,
    read,
    run_equations,
    unchanged,
    variables,
)

# A value is stored if it takes more operations than the first and is read twice, or the second.
_MOST_REPEATED, _MOST_FUSED = 4, 48
_LOOPS_PER_KERNEL = 40
_VIEWS = {"broadcast_in_dim", "reshape", "slice", "split", "squeeze", "transpose", "unstack"}
_JOINS = {"concatenate", "pad", "stack"}
_EXTREMES = {"reduce_max", "reduce_min"}
_SUMS = {"argmax", "gather", "reduce", "reduce_sum", *_EXTREMES}
_BARRIER, _OPAQUE = "optimization_barrier", "jaxenvs_linear_map"


class _Loop(NamedTuple):
    """Equations that are computed together, from stored variables to others."""

    equations: list[Any]
    given: list[Any]
    wanted: list[Any]

    @property
    def is_opaque(self) -> bool:
        return self.equations[0].primitive.name == _OPAQUE


def in_small_kernels(compute: Callable[[], Vector]) -> Vector:
    """`compute()`, whose only control flow is inside a `linear_map`."""
    nested = jax.make_jaxpr(compute)()
    program = jax.make_jaxpr(lambda: evaluate(nested, (), _inline))()
    jaxpr, _ = dce_jaxpr(program.jaxpr, [True] * len(program.out_avals), instantiate=True)
    values, loops = dict(zip(jaxpr.constvars, program.consts, strict=True)), _loops(jaxpr)
    readers = Counter([*variables(jaxpr.outvars), *(x for loop in loops for x in loop.given)])
    for is_opaque, group in itertools.groupby(loops, lambda loop: loop.is_opaque):
        run = list(group)
        for first in range(0, len(run), _LOOPS_PER_KERNEL):
            own = run[first : first + _LOOPS_PER_KERNEL]
            readers.subtract(x for loop in own for x in loop.given)
            if is_opaque:
                run_equations([loop.equations[0] for loop in own], values, unchanged)
                continue
            wanted = [x for loop in own for x in loop.wanted if readers[x]]
            results = in_one_kernel(functools.partial(_run_loops, own, dict(values), wanted))
            values.update(zip(wanted, results, strict=True))
    return read(values, jaxpr.outvars)


def _inline(equation: Any, operands: list[Any]) -> list[Any]:
    match equation.primitive.name:
        case "jit":
            return evaluate(equation.params["jaxpr"], operands, _inline)
        case "custom_jvp_call":
            return evaluate(equation.params["call_jaxpr"], operands, _inline)
        case "xla_metadata_value":
            return operands
    return unchanged(equation, operands)


def _worth_storing(jaxpr: Any) -> set[Any]:
    kept, reads, work = set(variables(jaxpr.outvars)), _reads(jaxpr), Counter[Any]()
    for equation in jaxpr.eqns:
        # An extreme's derivative looks for the equal operand, which must not be rounded anew.
        if equation.primitive.name in (_OPAQUE, *_EXTREMES):
            kept.update(variables(equation.invars))
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if name == _OPAQUE:
            continue
        operations = sum(work[x] for x in variables(equation.invars))
        operations += 0 if name in (_BARRIER, *_VIEWS) else _MOST_REPEATED if name in _JOINS else 1
        is_sum = name in _SUMS and equation.invars[0].aval.size != equation.outvars[0].aval.size
        for result in equation.outvars:
            most = 0 if name == _BARRIER else _MOST_REPEATED if reads[result] > 1 else _MOST_FUSED
            if is_sum or operations > most or result in kept:
                kept.add(result)
            else:
                work[result] = operations
    return kept


def _reads(jaxpr: Any) -> Counter[Any]:
    """About how many times each value would be computed if it were not stored."""
    reads = Counter(variables(jaxpr.outvars))
    for equation in reversed(jaxpr.eqns):
        name, results = equation.primitive.name, equation.outvars
        for operand in variables(equation.invars):
            is_repeated = name not in _JOINS and results[0].aval.size > operand.aval.size
            reads[operand] += is_repeated + (
                sum(reads[x] for x in results) if name in _VIEWS else 1
            )
    return reads


def _loops(jaxpr: Any) -> list[_Loop]:
    kept, done, loops = _worth_storing(jaxpr), set(jaxpr.constvars), []
    source = {x: place for place, equation in enumerate(jaxpr.eqns) for x in equation.outvars}
    for equation in jaxpr.eqns:
        is_opaque = equation.primitive.name == _OPAQUE
        wanted = [x for x in equation.outvars if is_opaque or x in kept]
        places, given, pending = set[int](), dict[Any, None](), list(wanted)
        while pending:
            if (variable := pending.pop()) in done:
                given[variable] = None  # a set that keeps its order, and so the program its text
            elif source[variable] not in places:
                places.add(source[variable])
                pending += variables(jaxpr.eqns[source[variable]].invars)
        if wanted:
            loops.append(_Loop([jaxpr.eqns[x] for x in sorted(places)], list(given), wanted))
            done.update(wanted)
    return loops


def _run_loops(loops: Sequence[_Loop], values: dict[Any, Any], wanted: list[Any]) -> Vector:
    for loop in loops:
        own = {x: values[x] for x in loop.given}
        run_equations(loop.equations, own, _for_cpu)
        values.update((x, stored(own[x])) for x in loop.wanted)
    return read(values, wanted)


def _for_cpu(equation: Any, operands: list[Any]) -> list[Any]:
    match equation.primitive.name:
        case "optimization_barrier":
            return operands
        case "reduce_sum":
            return [_sum(operands[0], tuple(equation.params["axes"]))]
        case "pad":
            return [_pad(operands[0], operands[1], equation.params["padding_config"])]
    return unchanged(equation, operands)


def _sum(terms: Array, axes: tuple[int, ...]) -> Array:
    length = math.prod(terms.shape[axis] for axis in axes)
    if length == 1:
        return terms.squeeze(axes)
    if length <= LONGEST_CPU_SUM:
        return total(terms, axes)
    *others, last = sorted(axes)
    return _sum(stored(total(terms, last)), tuple(others)) if others else total(terms, last)


def _pad(array: Array, fill: Array, widths: Sequence[tuple[int, int, int]]) -> Array:
    """A single row is placed by a mask, as a loop with many pads in it has as many branches."""
    padded = [axis for axis, width in enumerate(widths) if any(width)]
    if any(array.shape[axis] != 1 for axis in padded):
        return lax.pad(array, fill, widths)
    for axis in padded:
        before, after, _ = widths[axis]
        shape = (*array.shape[:axis], before + 1 + after, *array.shape[axis + 1 :])
        is_row = lax.broadcasted_iota(jnp.int32, shape, axis) == before
        array = lax.select(is_row, jnp.broadcast_to(array, shape), lax.broadcast(fill, shape))
    return array
