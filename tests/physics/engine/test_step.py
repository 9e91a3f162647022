"""Whole steps of the tuned engine, against the C engine and against itself."""

import copy
import dataclasses
import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxenvs
from jaxenvs import kernel
from jaxenvs.physics import Inputs, PhysicsState, Scene, make_stepper
from jaxenvs.physics.engine.solver import newton
from jaxenvs.physics.interface import STATE_FIELDS
from tests.physics.engine import scenes
from tests.physics.engine.scenes import c_steps, rummage, world

WORLDS = 120  # not a whole number of blocks
FIRST = np.zeros(WORLDS, np.int32)


def tuned(*mix, **options):
    return make_stepper(mix, "mjx", **options)


@functools.cache
def batched(*mix):
    """A compiled step whose results are NumPy's, since JAX compiles every new way to index."""
    step = jax.jit(jax.vmap(tuned(*mix)))
    return lambda *operands: jax.device_get(step(*operands))


def assert_follows(state, expected, median=1e-4):
    """Nearly every world agrees closely; in the rest, rounding may move a contact's onset."""
    error = np.abs(state.qvel - expected.qvel).max(1) / (1 + np.abs(expected.qvel).max(1))
    assert np.median(error) < median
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


@pytest.mark.integration
@pytest.mark.parametrize(
    "bench", [scenes.pyramidal_workbench, scenes.hull_workbench, scenes.stiff_workbench]
)
def test_pyramidal_cones_hulls_and_dry_friction_follow_the_c_engine(bench):
    scene = bench()
    state, report = batched(scene)(FIRST, *rummage(scene, WORLDS))
    expected, expected_report = c_steps(scene, *rummage(scene, WORLDS))
    assert_follows(state, expected)
    assert (report.touch == expected_report.touch).mean() > 0.98


@pytest.mark.slow
def test_xla_steps_a_mix_of_scenes_with_and_without_hulls_and_dry_friction():
    mix = scenes.stiff_workbench(), scenes.hull_workbench(), scenes.other_workbench()
    own = [rummage(scene, WORLDS) for scene in mix]
    step = jax.jit(jax.vmap(tuned(*mix, fused=False)))
    for index, (scene, operands) in enumerate(zip(mix, own, strict=True)):
        result = jax.device_get(step(FIRST + index, *padded(operands, own[0])))
        assert_follows(result[0], padded(c_steps(scene, *operands), result)[0])


def test_a_world_does_not_depend_on_its_neighbours(stepped):
    is_kept = np.arange(WORLDS) % 5 == 0
    order = np.where(is_kept, np.arange(WORLDS), 0)
    operands = world(rummage(scenes.workbench(), WORLDS), order)
    result = batched(scenes.workbench())(FIRST, *operands)
    jax.tree.map(np.testing.assert_array_equal, *world((result, stepped), is_kept))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("field", [*STATE_FIELDS, *list(Inputs.__annotations__)[:-1]])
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


def test_a_mix_of_scenes_steps_each_as_it_is_stepped_alone(stepped, quick_compiles):
    check_mix(lambda mix, *operands: batched(*mix)(*operands), stepped)


@pytest.mark.integration
def test_xlas_own_program_steps_a_mix_too(stepped, monkeypatch):
    # So narrow that the worlds which need more iterations must wait their turn.
    monkeypatch.setattr(newton, "NARROWEST_QUEUE", 8)

    def step(mix, *operands):
        lowered = jax.jit(jax.vmap(tuned(*mix, fused=False))).lower(*operands)
        assert "custom_call" not in lowered.as_text()
        return jax.device_get(lowered.compile()(*operands))

    check_mix(step, stepped)


@pytest.mark.parametrize(("threads", "worlds"), [(1, WORLDS), (4, WORLDS), (2, 37), (2, 1)])
def test_a_result_depends_on_no_order_batch_size_or_thread_count(stepped, threads, worlds):
    order = np.random.default_rng(worlds).permutation(WORLDS)[:worlds]
    some = world((FIRST, *rummage(scenes.workbench(), WORLDS)), order)
    result = jax.jit(jax.vmap(tuned(scenes.workbench(), threads=threads)))(*some)
    jax.tree.map(np.testing.assert_array_equal, result, world(stepped, order))


def test_a_second_program_or_batch_size_traces_no_physics_again(stepped, monkeypatch):
    monkeypatch.setattr(kernel, "to_graph", lambda *_, **__: pytest.fail("traced again"))
    same = dataclasses.replace(scenes.workbench())
    some = world((FIRST, *rummage(scenes.workbench(), WORLDS)), slice(100))
    result = jax.jit(jax.vmap(tuned(same)))(*some)
    jax.tree.map(np.testing.assert_array_equal, result, world(stepped, slice(100)))


def check_pendulum(step):
    operands = rummage(scenes.pendulum(), 40)
    state, _ = step(FIRST[:40], *operands)
    np.testing.assert_allclose(state.qvel, c_steps(scenes.pendulum(), *operands)[0].qvel, atol=1e-5)


def test_an_exported_program_runs_without_this_process():
    def step(*operands):
        exported = jax.export.export(jax.jit(jax.vmap(tuned(scenes.pendulum()))))(*operands)
        assert "custom_call" not in exported.mlir_module()
        return exported.call(*operands)

    check_pendulum(step)


def test_it_runs_unbatched_nested_scanned_and_sharded():
    scene = scenes.pendulum()
    step, (states, inputs) = tuned(scene), rummage(scene, 6)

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


@pytest.mark.integration
def test_it_stays_in_float32_when_x64_is_on():
    operands = FIRST, *rummage(scenes.workbench(), WORLDS)
    with jax.enable_x64():
        step = jax.jit(jax.vmap(tuned(scenes.workbench())))
        for platform in ("cpu", "cuda"):
            exported = jax.export.export(step, platforms=[platform])(*operands)
            assert "xf64>" not in exported.mlir_module()


def test_it_runs_when_x64_is_on_in_every_thread():
    jax.config.update("jax_enable_x64", True)
    try:
        check_pendulum(jax.jit(jax.vmap(tuned(scenes.pendulum()))))
    finally:
        jax.config.update("jax_enable_x64", False)


def test_it_lowers_for_accelerators_without_libraries_or_matrix_units():
    mix = [scenes.workbench(), scenes.other_workbench()]
    step = jax.jit(jax.vmap(tuned(*mix)))
    exported = jax.export.export(step, platforms=["cuda", "tpu"])(FIRST, *rummage(mix[0], WORLDS))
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
    # The C engine finds a cylinder's contact by iteration, and by default stops short of ours.
    exact = copy.copy(scene.model)
    exact.opt.ccd_iterations, exact.opt.ccd_tolerance = 200, 1e-13
    expected = c_steps(dataclasses.replace(scene, model=exact), states, inputs)[0]
    # The squeezed puck's spin misses 1e-4 by 3%, also in double precision and fully converged.
    assert_follows(state, expected, median=1.5e-4 if task == "pick-place" else 1e-4)
    assert not report.overflow.any()


@pytest.mark.parametrize("fused", [True, False])
def test_a_pair_that_comes_from_beyond_the_ranking_is_found_in_time(fused):
    """A block flies along a floor, which is its one nearest pair, and meets a wall in mid-step."""
    xml = """<mujoco><option timestep="0.0025" cone="elliptic"/>
    <default><geom type="box" contype="0" conaffinity="0"/></default><worldbody>
    <geom name="floor" size="1 1 .1" pos="0 0 -.1"/><geom name="wall" size=".1 1 1" pos=".13 0 0"/>
    <body name="target" mocap="true" pos="-1 0 1"/>
    <body name="hand" pos="-1 0 1"><joint type="slide"/><geom size=".01 .01 .01"/></body>
    <body pos="0 0 .023"><freejoint/><geom name="block" size=".02 .02 .02"/></body></worldbody>
    <contact><pair geom1="floor" geom2="block"/><pair geom1="wall" geom2="block"/></contact>
    <equality><weld body1="target" body2="hand"/></equality></mujoco>"""
    model = mujoco.MjModel.from_xml_string(xml)
    scene = Scene(model, 5, (), (), (), max_pairs=1, max_contacts=8)
    velocity = np.float32([0, 3, 0, 0, 0, 0, 0])
    state = PhysicsState(np.float32(model.qpos0), velocity, 0 * velocity)
    one = np.float32(1)
    inputs = Inputs(np.zeros(0), np.float32([[-1, 0, 1]]), np.float32([[1, 0, 0, 0]]), one, one)
    stepped, report = jax.jit(tuned(scene, fused=fused))(0, state, inputs)
    expected = scenes.c_step(scene, state, inputs)[0]
    assert expected.qvel[1] < 2 and not report.overflow
    np.testing.assert_allclose(stepped.qvel, expected.qvel, atol=0.01)
