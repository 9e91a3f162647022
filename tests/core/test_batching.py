import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenvs.core.transforms import batching
from jaxenvs.core.transforms.batching import (
    any_world,
    grouped_switch,
    per_world,
    replace_where,
    select,
)
from jaxenvs.core.transforms.xla import Platform

pytestmark = pytest.mark.usefixtures("quick_compiles")


def test_select_takes_whole_trees():
    first, second = {"a": jnp.ones(2), "b": 1}, {"a": jnp.zeros(2), "b": 0}
    picked = jax.vmap(select, (0, None, None))(jnp.array([True, False]), first, second)
    assert jax.tree.map(np.ndarray.tolist, jax.device_get(picked)) == {
        "a": [[1, 1], [0, 0]],
        "b": [1, 0],
    }


def test_per_world_merges_nested_vmaps_into_one_call():
    batches = []

    def on_host(x, scale):
        batches.append(len(x))
        return x * scale[:, None]

    scaled = per_world(lambda x, scale: jax.pure_callback(on_host, x, x, scale))
    x, scales = jnp.arange(24.0).reshape(2, 3, 4), jnp.array([1.0, 10.0, 100.0])
    out = jax.jit(jax.vmap(jax.vmap(scaled), (0, None)))(x, scales)
    np.testing.assert_array_equal(out, x * scales[:, None])
    np.testing.assert_array_equal(scaled(x[0, 0], 2.0), 2 * x[0, 0])
    assert batches == [6, 1]


@pytest.mark.parametrize("flagged", [False, True])
def test_any_world_keeps_a_cond_a_real_branch(flagged):
    taken = []

    def world(flag):
        jax.lax.cond(any_world(flag), lambda: jax.debug.callback(taken.append, 1), lambda: None)

    jax.jit(jax.vmap(jax.vmap(world)))(jnp.zeros((2, 3), bool).at[1, 2].set(flagged))
    jax.effects_barrier()
    assert len(taken) == flagged


def test_replace_where_changes_the_flagged_worlds_alone():
    def replace(flag, value):
        return replace_where(flag, value, lambda x: -x, value)

    values, replace = np.arange(1, 51).reshape(5, 10), jax.jit(jax.vmap(jax.vmap(replace)))
    for share in (0, 0.1, 0.5, 1):
        flags = np.random.default_rng(0).random(values.shape) < share
        np.testing.assert_array_equal(replace(flags, values), np.where(flags, -values, values))


BRANCHES = [lambda x, n=n: {"sum": x.sum() + n, "scaled": x * n} for n in range(5)]


@pytest.fixture(params=["costly", "cheap", "cheap, on an accelerator"])
def are_cheap(request, monkeypatch):
    if "accelerator" in request.param:
        monkeypatch.setattr(batching, "platform", lambda: Platform.CUDA)
    return request.param != "costly"


@pytest.mark.parametrize("worlds", [1, 7, 64])
def test_grouped_switch_equals_switch(worlds, are_cheap):
    grouped = jax.jit(jax.vmap(lambda i, x: grouped_switch(i, BRANCHES, x, are_cheap=are_cheap)))
    plain = jax.jit(jax.vmap(lambda i, x: jax.lax.switch(i, BRANCHES, x)))
    rng = np.random.default_rng(worlds)
    x = rng.integers(100, size=(worlds, 3))
    mixes = [rng.integers(-1, 7, worlds) for _ in range(20)]
    for index in [*mixes, np.zeros(worlds, int), np.full(worlds, 4)]:
        jax.tree.map(np.testing.assert_array_equal, grouped(index, x), plain(index, x))


def test_grouped_switch_unbatched_and_nested():
    def pick(index, x):
        return grouped_switch(index, BRANCHES, x)["scaled"]

    index = jnp.array([[4, 0, 2], [2, 2, 1]])
    np.testing.assert_array_equal(jax.vmap(jax.vmap(pick), (0, None))(index, jnp.ones(3)), index)
    assert pick(3, jnp.float32(2)) == 6


def test_a_world_pays_for_its_own_branch_only():
    seen = [[] for _ in range(4)]

    def branch(number):
        def on_host(x):
            seen[number].extend(x.tolist())
            return x

        return per_world(lambda x: jax.pure_callback(on_host, x, x))

    branches = [branch(number) for number in range(4)]
    index = np.random.default_rng(0).integers(3, size=256)
    jax.block_until_ready(jax.vmap(lambda i: grouped_switch(i, branches, i))(index))
    assert [set(operands) for operands in seen] == [{0}, {1}, {2}, set()]
    assert sum(map(len, seen)) <= 1.25 * len(index)


def test_grouped_switch_skips_worlds_that_are_not_needed(are_cheap):
    def pick(index, needed):
        x = jnp.float32(10)
        return grouped_switch(index, BRANCHES, x, are_cheap=are_cheap, needed=needed)["sum"]

    index = jnp.array([4, 0, 2, 2, 1])
    assert jax.vmap(pick)(index, index == 2).tolist() == [0, 0, 12, 12, 0]
    assert not jax.vmap(pick, (0, None))(index, False).any()


@pytest.mark.parametrize(("platform", "loops"), [("cpu", True), ("cuda", False), ("tpu", False)])
def test_an_accelerator_takes_cheap_branches_without_a_loop(platform, loops):
    switch = jax.jit(jax.vmap(lambda i, x: grouped_switch(i, BRANCHES, x, are_cheap=True)))
    exported = jax.export.export(switch, platforms=[platform])(jnp.arange(8), jnp.ones(8))
    assert ("stablehlo.while" in exported.mlir_module()) == loops
