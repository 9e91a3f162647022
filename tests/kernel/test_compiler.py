"""Kernels against XLA: random programs, and each primitive at its edges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxenvs import kernel
from jaxenvs.kernel import codegen, machine
from jaxenvs.kernel.emit import emit
from tests.kernel import random_programs
from tests.kernel.support import assert_same, in_kernel, in_xla, program_of

pytestmark = pytest.mark.usefixtures("quick_compiles")
EDGES = np.array([0.0, -0.0, 1, -1, 0.5, 2, -2, 3, 1e-20, np.inf, -np.inf, np.nan], np.float32)


@pytest.mark.parametrize(
    "seed",
    [
        *range(15),
        *(pytest.param(seed, marks=pytest.mark.integration) for seed in range(15, 40)),
        *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(40, 200)),
    ],
)
def test_a_random_program_gives_xlas_results_to_the_bit(seed, monkeypatch):
    monkeypatch.setenv("JAXENVS_LANES", ("16", "8", "4", "1", "16")[seed % 5])
    function, operands = random_programs.function(seed), random_programs.operands(seed, 37)
    found, expected = in_kernel(function, *operands), in_xla(function, *operands)
    for world in range(37):
        own = [x[world] for x in found]
        try:
            assert_same(own, [x[world] for x in expected])
        except AssertionError:
            # XLA:CPU itself writes in place where it must not, in a few of these programs. It is
            # right when it runs one primitive at a time, which is too slow for every world.
            with jax.disable_jit():
                assert_same(own, function(*(jnp.asarray(x[world]) for x in operands)))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        *((name, -100, 100) for name in ("sin", "cos", "arctan", "tanh", "ceil", "round")),
        *((name, -1, 1) for name in ("arcsin", "arccos", "tan", "log1p", "expm1", "tanh")),
        ("exp", -87, 88),
        ("log", 0, 3),
        ("log", 0, 1e30),
        ("sqrt", 0, 100),
    ],
)
def test_an_elementary_function_is_exact_to_a_few_ulps(name, low, high):
    x = np.r_[np.random.default_rng(0).uniform(low, high, 4000), EDGES].astype(np.float32)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(float))
    atol = 1e-7 if name in ("sin", "cos") else 0
    np.testing.assert_allclose(in_kernel(getattr(jnp, name), x), expected, rtol=4e-7, atol=atol)


@pytest.mark.parametrize(("name", "rtol"), [("arctan2", 4e-7), ("power", 1e-5), ("hypot", 4e-7)])
def test_a_function_of_two_numbers_is_right_at_its_edges_too(name, rtol):
    edges = np.array(np.meshgrid(EDGES, EDGES)).reshape(2, -1)
    x, y = np.c_[np.random.default_rng(0).uniform(-5, 5, (2, 2000)), edges].astype(np.float32)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x, y)
    np.testing.assert_allclose(in_kernel(getattr(jnp, name), x, y), expected, rtol=rtol, atol=1e-37)


def test_integers_wrap_saturate_and_divide_as_in_xla():
    edges = np.array([0, 1, -1, 7, -7, 31, 32, 2**31 - 1, -(2**31)], np.int32)
    a, b = (x.ravel() for x in np.meshgrid(edges, edges))
    x = np.resize(np.r_[EDGES, 3e9, -3e9, 2.7, -2.7].astype(np.float32), len(a))

    def function(a, b, x):
        shifts = lax.shift_left(a, b), lax.shift_right_arithmetic(a, b)
        return a + b, a * b, lax.div(a, b), lax.rem(a, b), abs(a), ~a, *shifts, x.astype(np.int32)

    assert_same(in_kernel(function, a, b, x), in_xla(function, a, b, x))


def test_entries_move_as_in_xla():
    x = np.random.default_rng(0).integers(-9, 9, (5, 2, 3, 4)).astype(np.float32)

    def function(x):
        padded = lax.pad(x, 7.0, [(1, 0, 0), (-1, 2, 1), (0, -2, 2)])
        order = jnp.abs(x).astype(np.int32) % 4
        along = jnp.take_along_axis(x, order, 2), jnp.sort(order, 1), lax.cummax(x, 2, reverse=True)
        products = jnp.einsum("abc,adc->dab", x, x), x**3, (x + 20) ** 0, x[:, :0].sum(1)
        return padded, *along, *products, jnp.tile(x[:, ::2, 1:], (2, 1, 2)), x.argmin(1), x > 0

    assert_same(in_kernel(function, x), in_xla(function, x))


def test_a_loop_that_a_lane_never_enters_cannot_hang_it():
    def function(x):
        def halve():  # which never ends for zero
            return lax.while_loop(lambda x: x % 2 == 0, lambda x: x // 2, x)

        return lax.cond(x != 0, halve, lambda: x - 1)

    x = np.arange(40, dtype=np.int32)
    assert_same(in_kernel(function, x), in_xla(function, x))


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (jax.scipy.special.erf, "'erf'"),
        (jnp.sort, "'sort'"),
        (lambda x: x % 2, "'rem'"),
        (lambda x: x.at[0].apply(jnp.sin), "'scatter'"),
        (lambda x: x.astype(np.float16), "float16"),
        (lambda x: jax.debug.print("{}", x) or x, "'debug_"),
        (lambda x: jnp.ones((4096, 4096)) * x[0], "4,194,304 scalar operations"),
    ],
)
def test_what_a_kernel_cannot_compute_is_named(function, named):
    with pytest.raises(kernel.UnsupportedError, match=named):
        program_of(function, np.ones((1, 3), np.float32))


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-darwin"])
def test_a_kernel_compiles_for_arm(triple):
    arm = machine.Machine(triple, "generic", "+neon", lanes=4, cell_words=4)
    for seed in range(3):
        program, _ = program_of(random_programs.function(seed), *random_programs.operands(seed, 1))
        text = emit(program.graph(), arm.lanes, 4 * arm.cell_words).text
        code = codegen.to_code(text, *arm[:3], optimise=False)
        # Where the header of an ELF or a Mach-O file names its processor.
        assert code[18:20] == b"\xb7\0" if "linux" in triple else code[4:8] == b"\x0c\0\0\x01"
