"""Running a function of one world on a batch, as a kernel and by XLA."""

import jax
import numpy as np

from jaxenvs import kernel
from jaxenvs.core.transforms.xla import by_platform


def one_world(operands):
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), operands)


def program_of(function, *operands):
    """The program, and the shapes of its results for the batch."""
    types = one_world(operands)
    jaxpr, results = jax.make_jaxpr(function, return_shape=True)(*types)
    like = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((len(operands[0]), *x.shape), x.dtype), results
    )
    graph = kernel.to_graph(jaxpr)
    return kernel.Program(lambda: graph, kernel.sizes(types), kernel.sizes(results)), like


def jitted(programs, like, threads=2):
    """A function of the index and the operands."""

    def run(index, *operands):
        return kernel.call(programs, threads, index, operands, like)

    return jax.jit(lambda *operands: by_platform(run, like, *operands))


def in_kernel(function, *operands, threads=2):
    program, like = program_of(function, *operands)
    index = np.zeros(len(operands[0]), np.int32)
    return jax.device_get(jitted([program], like, threads)(index, *operands))


def in_xla(function, *operands):
    """One world after another, so that no loop or branch is masked."""
    return jax.device_get(jax.jit(lambda x: jax.lax.map(lambda x: function(*x), x))(operands))


def assert_same(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)
