"""Runs a traced program again, with some of its equations replaced."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jax.extend.core import Literal

Rule = Callable[[Any, list[Any]], list[Any]]  # from an equation and its operands to its results


def variables(atoms: Sequence[Any]) -> list[Any]:
    """Those of an equation's operands that are not literal numbers."""
    return [atom for atom in atoms if not isinstance(atom, Literal)]


def read(values: Mapping[Any, Any], atoms: Sequence[Any]) -> list[Any]:
    return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]


def run_equations(equations: Sequence[Any], values: dict[Any, Any], rule: Rule) -> None:
    """Add the equations' results to `values`."""
    for equation in equations:
        results = rule(equation, read(values, equation.invars))
        values.update(zip(equation.outvars, results, strict=True))


def evaluate(program: Any, args: Sequence[Any], rule: Rule) -> list[Any]:
    """The results of a closed jaxpr."""
    jaxpr = program.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *args], strict=True))
    run_equations(jaxpr.eqns, values, rule)
    return read(values, jaxpr.outvars)


def unchanged(equation: Any, operands: list[Any]) -> list[Any]:
    """The rule that replaces nothing."""
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return results if primitive.multiple_results else [results]
