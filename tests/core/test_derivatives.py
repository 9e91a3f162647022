import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenvs.core.transforms.batching import grouped_switch, per_world, replace_where
from jaxenvs.core.transforms.derivatives import known, norm, with_derivative, without_derivative

X = np.linspace(0.5, 2, 18, dtype=np.float32).reshape(6, 3)


def on_host(function):
    """Something that JAX cannot differentiate."""
    return per_world(lambda x, *rest: jax.pure_callback(function, x, x, *rest))


def plain(x, shift):
    return {"sums": jnp.cumsum(x**2), "count": shift + 1}


def opaque(x, shift):
    def function(x, shift):
        return {"sums": on_host(lambda x: np.cumsum(x**2, 1))(x), "count": shift + 1}

    def forward(args, tangents):
        return [on_host(lambda x, t: np.cumsum(2 * x * t, 1))(args[0], *tangents)]

    def backward(args, cotangents):
        pull = on_host(lambda x, c: 2 * x * np.cumsum(c[:, ::-1], 1)[:, ::-1])
        return [pull(args[0], *cotangents)]

    return with_derivative(function, forward, backward)(x, shift)


def twice(f):
    return lambda x: jax.lax.scan(lambda x, _: (f(x), None), x, length=2)[0]


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.vmap(jax.grad(lambda x: f(x)[1])),
        lambda f: jax.grad(lambda x: jax.vmap(jax.jit(f))(x).sum()),
        lambda f: jax.jit(jax.vmap(jax.jacrev(twice(f)))),
        lambda f: jax.jit(jax.jacfwd(twice(jax.vmap(f)))),
        lambda f: lambda x: jax.jvp(jax.vmap(f), [x], [x[::-1]]),
        lambda f: jax.jit(jax.jacrev(jax.checkpoint(jax.vmap(f)))),
    ],
)
def test_a_given_derivative_works_under_every_transformation(transform):
    ours, theirs = (transform(lambda x, f=f: f(x, 1)["sums"])(X) for f in (opaque, plain))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_second_derivative_is_refused():
    with pytest.raises(TypeError, match="first derivatives only"):
        jax.hessian(lambda x: opaque(x, 1)["sums"][2])(X[0])


def test_a_refusal_is_for_what_is_differentiated_only():
    def loss(weight, x):
        return weight * without_derivative({"x": x}, "No.")["x"]

    assert jax.grad(jax.jit(loss), 0)(2.0, 3.0) == 3
    with pytest.raises(TypeError, match="No"):
        jax.grad(jax.jit(loss), 1)(2.0, 3.0)


def test_a_length_has_a_gradient_of_zero_at_zero():
    np.testing.assert_array_equal(jax.grad(norm)(jnp.zeros(3)), 0)
    np.testing.assert_allclose(jax.grad(norm)(jnp.array([3e-9, 0, -4e-9])), [0.6, 0, -0.8], 1e-5)


def test_a_known_value_takes_the_derivative_of_its_expression():
    assert jax.value_and_grad(lambda x: known(7.0, x**2))(3.0) == (7, 6)


@pytest.mark.parametrize("are_cheap", [False, True])
@pytest.mark.parametrize("jacobian", [jax.jacrev, jax.jacfwd])
def test_a_grouped_switch_has_the_derivative_of_each_worlds_own_branch(are_cheap, jacobian):
    branches = [lambda x: x**2, lambda x: jnp.sqrt(x - 1), lambda x: jnp.ones_like(x)]
    index = np.array([0, 2, 0, 1, 1, 2])  # The first world would give a NaN in the second branch.
    switch = jacobian(lambda x, i: grouped_switch(i, branches, x, are_cheap=are_cheap))
    expected = [jacobian(branches[i])(x) for x, i in zip(X, index, strict=True)]
    np.testing.assert_allclose(jax.jit(jax.vmap(switch))(X, index), expected, rtol=1e-5)


def test_a_replaced_value_has_no_gradient():
    flags = np.arange(6) % 2 == 0
    replace = jax.vmap(lambda flag, x: replace_where(flag, 3 * x, jnp.sin, x))
    gradient = jax.grad(lambda x: replace(flags, x).sum())(X)
    np.testing.assert_array_equal(gradient, np.where(flags[:, None], 0 * X, 3))
