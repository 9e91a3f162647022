"""Whole steps of the tuned engine, against the C engine and against itself."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxenvs
from jaxenvs.physics._tuned import _blocks, _stepper, make_stepper
from tests.physics import tuned_scenes as scenes
from tests.physics.tuned_scenes import c_steps, rummage, world

WORLDS = 120  # not a whole number of blocks
FIRST = np.zeros(WORLDS, np.int32)


@functools.cache
def batched(*mix):
    return jax.jit(jax.vmap(make_stepper(mix)))


def assert_follows(state, expected):
    """Nearly every world agrees closely; in the rest, rounding may move a contact's onset."""
    error = np.abs(state.qvel - expected.qvel).max(1) / (1 + np.abs(expected.qvel).max(1))
    assert np.median(error) < 1e-4
    assert np.quantile(error, 0.9) < 2e-3
    assert np.quantile(np.abs(state.qpos - expected.qpos).max(1), 0.9) < 2e-5


@pytest.fixture(scope="module")
def stepped():
    return batched(scenes.workbench())(FIRST, *rummage(scenes.workbench(), WORLDS))


def test_a_step_follows_the_c_engine(stepped):
    state, report = stepped
    expected, expected_report = c_steps(scenes.workbench(), *rummage(scenes.workbench(), WORLDS))
    assert_follows(state, expected)
    assert (report.touch == expected_report.touch).mean() > 0.98
    assert (report.touch.mean(0) > 0.05).all() and (report.touch.mean(0) < 0.98).all()
    assert not report.overflow.any()


@pytest.mark.parametrize("scale", ["mass_scale", "friction_scale"])
def test_a_scale_acts_as_it_does_in_the_c_engine(stepped, scale):
    states, inputs = rummage(scenes.workbench(), WORLDS)
    inputs = inputs.replace(**{scale: getattr(inputs, scale) / 4})
    state, _ = batched(scenes.workbench())(FIRST, states, inputs)
    assert_follows(state, c_steps(scenes.workbench(), states, inputs)[0])
    assert np.median(np.abs(state.qvel - stepped[0].qvel).max(1)) > 0.02


def test_a_world_does_not_depend_on_its_neighbours(stepped):
    is_kept = np.arange(WORLDS) % 5 == 0
    order = np.where(is_kept, np.arange(WORLDS), 0)
    operands = world(rummage(scenes.workbench(), WORLDS), order)
    result = batched(scenes.workbench())(FIRST, *operands)
    jax.tree.map(np.testing.assert_array_equal, *world((result, stepped), is_kept))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("field", ["qpos", "qvel", "ctrl", "mocap_pos", "mass_scale"])
def test_a_broken_world_comes_back_broken_and_alone(stepped, field, value):
    states, inputs = jax.tree.map(np.copy, rummage(scenes.workbench(), WORLDS))
    is_broken = np.arange(WORLDS) % 7 == 0
    getattr(states if hasattr(states, field) else inputs, field)[is_broken] = value
    result = batched(scenes.workbench())(FIRST, states, inputs)
    assert not np.isfinite(result[0].qvel[is_broken]).all(1).any()
    jax.tree.map(np.testing.assert_array_equal, *world((result, stepped), ~is_broken))


def test_too_many_contacts_are_reported():
    scene = scenes.workbench()
    states, inputs = jax.tree.map(np.copy, rummage(scene, WORLDS))
    model, data = scenes.load(scene, *world((states, inputs), 0))
    mujoco.mj_kinematics(model, data)
    # Sink both objects and the fixture into the hand.
    hand = data.body("hand").xpos
    for body in scene.object_bodies:
        first = model.jnt_qposadr[model.body_jntadr[body]]
        states.qpos[0, first : first + 3] = hand
    inputs.mocap_pos[0, 1] = hand - [0, 0, 0.03]
    state, report = batched(scene)(FIRST, states, inputs)
    assert report.overflow.tolist() == [True] + [False] * (WORLDS - 1)
    assert np.isfinite(state.qvel).all()


def padded(tree, like):
    def pad(x, wide):
        return np.pad(x, [(0, 0), *((0, a - b) for a, b in zip(wide.shape[1:], x.shape[1:]))])  # noqa: B905

    return jax.tree.map(pad, tree, like)


def check_mix(step, stepped):
    """Worlds of three scenes, shuffled, each get their own scene's physics."""
    mix = scenes.workbench(), scenes.pendulum(), scenes.other_workbench()
    own = [rummage(scene, WORLDS) for scene in mix]
    index = np.random.default_rng(1).integers(0, 3, WORLDS).astype(np.int32)
    operands = world(scenes.stack([padded(x, own[0]) for x in own]), (index, np.arange(WORLDS)))
    result = step(mix, index, *operands)
    for number, scene in enumerate(mix):
        expected = c_steps(scene, *world(own[number], index == number))
        state, report = world(result, index == number)
        expected, expected_report = padded(expected, result)
        assert_follows(state, expected)
        assert (report.touch == expected_report.touch).mean() > 0.95
        assert not state.qpos[:, scene.model.nq :].any()
        assert not state.qvel[:, scene.model.nv :].any()
    assert_follows(*world((result[0], stepped[0]), index == 0))


def test_a_mix_of_scenes_steps_each_as_it_is_stepped_alone(stepped):
    check_mix(lambda mix, *operands: batched(*mix)(*operands), stepped)


@pytest.mark.slow
def test_the_program_for_accelerators_gives_the_same_results(stepped, monkeypatch):
    monkeypatch.setattr(_stepper, "CPU", _blocks.ACCELERATOR)
    check_mix(lambda mix, *operands: jax.jit(jax.vmap(make_stepper(mix)))(*operands), stepped)


def test_it_runs_unbatched_nested_scanned_and_sharded():
    scene = scenes.pendulum()
    step, (states, inputs) = make_stepper([scene]), rummage(scene, 6)

    def twice(state, inputs):
        return jax.lax.scan(lambda s, _: (step(0, s, inputs)[0], None), state, length=2)[0]

    expected = c_steps(dataclasses.replace(scene, substeps=2 * scene.substeps), states, inputs)[0]
    nested = jax.tree.map(lambda x: x.reshape(2, 3, *x.shape[1:]), (states, inputs))
    spec, mesh = PartitionSpec("x"), Mesh(np.array(jax.devices()[:1]), ("x",))
    sharded = jax.shard_map(
        jax.vmap(jax.vmap(twice)), mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False
    )
    qvel = jax.jit(sharded)(*nested).qvel
    np.testing.assert_allclose(qvel.reshape(6, 1), expected.qvel, atol=1e-5)
    alone = step(0, *world((states, inputs), 4))[0]
    np.testing.assert_allclose(alone.qvel, c_steps(scene, states, inputs)[0].qvel[4], atol=1e-5)


def test_it_stays_in_float32_when_x64_is_on():
    operands = FIRST, *rummage(scenes.workbench(), WORLDS)
    with jax.enable_x64():
        lowered = jax.jit(jax.vmap(make_stepper([scenes.workbench()]))).lower(*operands)
    assert "xf64>" not in lowered.as_text()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_it_lowers_for_accelerators_without_libraries_or_matrix_units(platform):
    mix = [scenes.workbench(), scenes.other_workbench()]
    step = jax.jit(jax.vmap(make_stepper(mix)))
    exported = jax.export.export(step, platforms=[platform])(FIRST, *rummage(mix[0], WORLDS))
    text = exported.mlir_module()
    assert "stablehlo.while" in text
    for unwanted in ("custom_call", "dot_general", "inlineable"):
        assert unwanted not in text


def expert_states(name, worlds=32, steps=100):
    """A task's scene, and what its stepper is given while a noisy expert acts."""
    env, params = jaxenvs.make(name, backend="native")
    seen, native = [], env._stepper

    def record(index, state, inputs):
        seen.append((state, inputs))
        return native(index, state, inputs)

    def act(carry, key):
        obs, state = carry
        action = env.expert(obs) + 0.1 * jax.random.normal(key, (4,))
        return env.step_env(key, state, jnp.clip(action, -1, 1), params)[:2], seen[-1]

    def episode(key):
        return jax.lax.scan(act, env.reset(key, params), jax.random.split(key, steps))[1]

    env._stepper = record
    recorded = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), worlds))
    thinned = jax.tree.map(lambda x: np.concatenate(np.asarray(x)[:, 9::10]), recorded)
    return env.scenes[0], *thinned


@pytest.mark.slow
@pytest.mark.parametrize("task", ["pick-place", "door-open", "basketball", "stick-pull"])
def test_it_follows_the_c_engine_while_an_expert_works(task):
    scene, states, inputs = expert_states(f"MetaWorld/{task}-v3")
    state, report = batched(scene)(np.zeros(len(states.qpos), np.int32), states, inputs)
    assert_follows(state, c_steps(scene, states, inputs)[0])
    assert not report.overflow.any()
