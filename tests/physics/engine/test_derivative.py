"""The tuned engine's derivatives, against central differences of the C engine."""

import functools

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.physics import make_stepper
from tests.physics.engine import scenes
from tests.physics.engine.scenes import rummage, world

pytestmark = pytest.mark.usefixtures("quick_compiles")
WORLDS = 32
FIELDS = ("qpos", "qvel", "ctrl", "mocap_pos", "mocap_quat", "mass_scale", "friction_scale")


def stepper(*mix, index=0, fused=None):
    step = make_stepper(mix, "mjx", fused=fused)
    return jax.vmap(lambda state, inputs: step(index, state, inputs)[0])


def random_like(tree, seed):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), tree)


def inner(a, b):
    """Each world's inner product of two trees."""
    products = jax.tree.map(lambda x, y: (np.float64(x) * y).reshape(len(x), -1).sum(1), a, b)
    return sum(jax.tree.leaves(products))


def weights_for(states):
    return random_like(states, 0).replace(qacc_warmstart=np.zeros_like(states.qvel))


def c_slopes(scene, operands, direction, weights, width=1e-7):
    """Each world's slope of its weighted next state, along a direction."""

    def weighted(sign):
        moved = jax.tree.map(lambda x, d: x + sign * width * np.float64(d), operands, direction)
        for w in range(WORLDS):
            model, data = scenes.load(scene, *world(moved, w))
            model.opt.tolerance = 1e-15
            mujoco.mj_step(model, data, scene.substeps)
            yield data.qpos @ weights.qpos[w] + data.qvel @ weights.qvel[w]

    return (np.array([*weighted(1)]) - np.array([*weighted(-1)])) / (2 * width)


def along(field, operands):
    """A random direction in which one field alone changes."""
    return jax.tree.map_with_path(
        lambda path, x: x * (path[-1].name == field), random_like(operands, 1)
    )


def pulled(step, operands, weights):
    return jax.device_get(jax.jit(lambda x, w: jax.vjp(step, *x)[1](w))(operands, weights))


@functools.cache
def gradients(scene):
    operands = rummage(scene, WORLDS)
    return pulled(stepper(scene), operands, weights_for(operands[0]))


def assert_slopes(ours, expected):
    error = np.abs(ours - expected) / (np.abs(expected) + 1e-3 * np.abs(expected).mean() + 1e-9)
    assert np.median(error) < 5e-3
    assert (error < 0.05).mean() > 0.8


@pytest.mark.parametrize("field", FIELDS)
def test_a_gradient_through_contact_is_that_of_the_c_engine(field):
    scene = scenes.workbench()
    operands = rummage(scene, WORLDS)
    direction = along(field, operands)
    expected = c_slopes(scene, operands, direction, weights_for(operands[0]))
    assert np.abs(expected).mean() > 1e-3
    assert_slopes(inner(gradients(scene), direction), expected)


@pytest.mark.parametrize(
    "bench",
    [
        pytest.param(scenes.stiff_workbench, marks=pytest.mark.integration),
        pytest.param(scenes.hull_workbench, marks=pytest.mark.slow),
    ],
)
def test_so_is_a_gradient_through_dry_friction_or_hulls(bench):
    scene = bench()
    operands = rummage(scene, WORLDS)
    for field in ("qpos", "qvel", "mass_scale"):
        direction = along(field, operands)
        expected = c_slopes(scene, operands, direction, weights_for(operands[0]))
        assert_slopes(inner(gradients(scene), direction), expected)


def test_the_warm_start_has_no_gradient():
    assert not gradients(scenes.workbench())[0].qacc_warmstart.any()


@pytest.mark.parametrize(
    "scene", [scenes.pendulum, pytest.param(scenes.workbench, marks=pytest.mark.slow)]
)
def test_forward_and_reverse_mode_agree(scene):
    operands = rummage(scene(), WORLDS)
    direction = random_like(operands, 2)
    tangent = jax.jit(lambda x, d: jax.jvp(stepper(scene()), x, d)[1])(operands, direction)
    forward = inner(jax.device_get(tangent), weights_for(operands[0]))
    np.testing.assert_allclose(forward, inner(gradients(scene()), direction), rtol=0.01)


@pytest.mark.parametrize(
    "scene", [scenes.pendulum, pytest.param(scenes.workbench, marks=pytest.mark.slow)]
)
def test_the_program_for_accelerators_has_the_same_gradient(scene):
    operands = rummage(scene(), WORLDS)
    direction = random_like(operands, 2)
    expected = inner(gradients(scene()), direction)
    found = pulled(stepper(scene(), fused=False), operands, weights_for(operands[0]))
    assert_slopes(inner(found, direction), expected)


@pytest.mark.integration
def test_the_gradient_of_a_mix_lowers_for_accelerators():
    step = stepper(scenes.workbench(), scenes.other_workbench())
    gradient = jax.jit(jax.grad(lambda *operands: step(*operands).qvel.sum(), (0, 1)))
    operands = rummage(scenes.workbench(), WORLDS)
    text = jax.export.export(gradient, platforms=["cuda", "tpu"])(*operands).mlir_module()
    assert "stablehlo.while" in text
    for unwanted in ("custom_call", "dot_general", "inlineable"):
        assert unwanted not in text
