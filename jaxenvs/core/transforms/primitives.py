"""The one place that adds to JAX's tables of rules, and only for primitives of our own."""

from collections.abc import Callable, Mapping
from typing import Any

from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

Rule = Callable[..., Any]


def define_primitive(
    name: str,
    run: Rule,
    types: Rule,
    lowerings: Mapping[str | None, Rule],
    *,
    jvp: Rule | None = None,
    transpose: Rule | None = None,
    batch: Rule | None = None,
) -> Primitive:
    """A primitive that gives a list of results.

    Args:
        run: Computes them outside `jit`.
        types: Gives their shapes and types.
        lowerings: By platform, with None for any other.
    """
    primitive = Primitive(f"jaxenvs_{name}")
    primitive.multiple_results = True
    primitive.def_impl(run)
    primitive.def_abstract_eval(types)
    for platform, lowering in lowerings.items():
        mlir.register_lowering(primitive, lowering, platform=platform)
    tables: list[Any] = [ad.primitive_jvps, ad.primitive_transposes, batching.primitive_batchers]
    for table, rule in zip(tables, (jvp, transpose, batch), strict=True):
        if rule is not None:
            table[primitive] = rule
    return primitive
