"""Every built-in scene's kernel against XLA's own program, forward and in both derivatives."""

import dataclasses
import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.core.transforms.xla import Platform, tracing_for
from jaxenvs.physics import Inputs, PhysicsState, make_stepper
from jaxenvs.physics.engine import blocks, kernels
from jaxenvs.physics.engine.buckets import Bucket
from jaxenvs.physics.engine.step import step
from tests.physics.engine import scenes

KEY = jax.random.key(0)
WORLDS, STEPS = 32, 100  # of each scene
FETCH = [f"Fetch{name}-v4" for name in ("Reach", "Push", "Slide", "PickAndPlace")]
FETCH += ["FetchPickAndPlace-v2", *(f"FetchRearrangement{count}-v1" for count in (1, 2, 3, 4, 6))]
integration, slow = pytest.mark.integration, pytest.mark.slow


@functools.cache
def recorded(env_id):
    """The scenes, and what the stepper is given at some moment of a noisy expert's episodes."""
    env, params = jaxenvs.make(env_id, backend="native")
    seen, native, tasks = [], env._stepper, len(env.scenes)

    def spy(*operands):
        seen.append(operands)
        return native(*operands)

    def episode(key, world):
        own = params.replace(task_id=world % tasks) if tasks > 1 else params

        def act(carry, key):
            action = env.expert(carry[0]) + 0.2 * jax.random.normal(key, (4,))
            return env.step_env(key, carry[1], action, own)[:2], seen[-1]

        moments = jax.lax.scan(act, env.reset(key, own), jax.random.split(key, STEPS))[1]
        return jax.tree.map(lambda x: x[world // tasks * STEPS // WORLDS], moments)

    env._stepper, worlds = spy, np.arange(WORLDS * tasks)
    return env.scenes, jax.device_get(
        jax.jit(jax.vmap(episode))(jax.random.split(KEY, len(worlds)), worlds)
    )


def by_both(env_id, function):
    """`function(stepper, index, state, inputs)` by a kernel and by XLA, and each world's scene."""
    mix, operands = recorded(env_id)
    dofs = jnp.array([scene.model.nv for scene in mix])

    def own_dofs(stepper, index, *operands):
        """XLA steps a scene's padding as loose dofs, which stay at zero but have slopes."""
        state, report = stepper(index, *operands)
        is_own = np.arange(len(state.qvel)) < dofs[index]
        return state.replace(qvel=state.qvel * is_own), report

    steppers = (
        functools.partial(own_dofs, make_stepper(mix, "mjx", fused=x)) for x in (True, False)
    )
    found = [jax.jit(jax.vmap(functools.partial(function, x)))(*operands) for x in steppers]
    return *jax.device_get(found), operands[0]


def errors_by_scene(found, expected, index, floor):
    a, b = (
        np.hstack([x.reshape(len(x), -1) for x in jax.tree.leaves(y)]) for y in (found, expected)
    )
    assert np.isfinite(a).all()
    error = np.linalg.norm(a - b, axis=1) / (floor + np.linalg.norm(b, axis=1))
    return np.array([error[index == scene] for scene in np.unique(index)])


@pytest.mark.parametrize(
    "env_id",
    [
        pytest.param("MetaWorld/pick-place-v3", marks=integration),
        *(pytest.param(x, marks=integration) for x in ("MetaWorld/MT50", *FETCH[2:5])),
        *(pytest.param(x, marks=slow) for x in (*FETCH[:2], *FETCH[5:])),
    ],
)
def test_a_kernel_steps_as_xlas_program_does(env_id):
    (state, report), (expected, expected_report), index = by_both(env_id, lambda f, *x: f(*x))
    errors = errors_by_scene(state.qvel, expected.qvel, index, floor=1)
    # Both stop within the solver's tolerance, and in a few worlds rounding moves a contact's onset.
    assert np.median(errors, 1).max() < 1e-3
    assert np.quantile(errors, 0.8, axis=1).max() < 5e-3
    assert (
        np.quantile(errors_by_scene(state.qpos, expected.qpos, index, 1), 0.8, axis=1).max() < 2e-5
    )
    assert (report.touch != expected_report.touch).sum() <= 0.01 * report.touch.size
    np.testing.assert_array_equal(report.overflow, expected_report.overflow)


def pattern(tree):
    return jax.tree.map(lambda x: np.cos(np.arange(x.size, dtype="f")).reshape(x.shape), tree)


def reverse(stepper, index, state, inputs):
    return jax.vjp(lambda *x: stepper(index, *x)[0].qvel, state, inputs)[1](pattern(state.qvel))


def forward(stepper, index, *operands):
    return jax.jvp(lambda *x: stepper(index, *x)[0].qvel, operands, pattern(operands))[1]


@pytest.mark.parametrize(
    ("env_id", "mode"),
    [
        pytest.param(x, mode, marks=integration if "place-v3" in x and mode is reverse else slow)
        for x in ("MetaWorld/pick-place-v3", "MetaWorld/MT50", *FETCH)
        for mode in (reverse, forward)
    ],
)
def test_a_kernel_has_the_derivative_of_xlas_program(env_id, mode):
    errors = errors_by_scene(*by_both(env_id, mode), floor=1e-3)
    assert np.median(errors, 1).max() < 1e-2
    assert (errors < 0.05).mean() > 0.85


@integration
def test_xlas_derivative_on_a_cpu_is_the_same_in_a_large_batch():
    mix, operands = recorded("MetaWorld/pick-place-v3")
    many = jax.tree.map(lambda x: x[np.arange(50 * WORLDS) % WORLDS], operands)
    found, expected = (
        jax.jit(jax.vmap(functools.partial(reverse, make_stepper(mix, "mjx", fused=fused))))(*many)
        for fused in (False, True)
    )
    assert np.median(errors_by_scene(found, expected, many[0], floor=1e-3)) < 1e-2


def test_a_kernel_reads_no_entry_of_a_list_that_it_left_unfilled(monkeypatch):
    scene = scenes.workbench()
    operands = np.zeros(64, np.int32), *scenes.rummage(scene, 64)
    results = []
    for junk in (-3e38, 7e20):
        monkeypatch.setattr(
            blocks.lax, "empty", lambda *x, junk=junk: jnp.full(x[0], junk).astype(x[1])
        )
        monkeypatch.setattr(kernels, "_SOURCE", f"{kernels._SOURCE} with {junk}")
        results.append(jax.jit(jax.vmap(make_stepper([scene], "mjx")))(*operands))
    jax.tree.map(np.testing.assert_array_equal, *results)


def test_any_change_to_a_scene_gives_another_kernel():
    def identity(scene):
        return kernels.program(Bucket((scene,)), step, PhysicsState, Inputs).identity

    scene, xml = scenes.workbench(), scenes.workbench_xml()
    changes = {
        "substeps": 2,
        "max_contacts": 8,
        "max_pairs": 3,
        "object_bodies": (),
        "object_pairs": (),
    }
    others = [dataclasses.replace(scene, **{name: value}) for name, value in changes.items()]
    others.append(scenes.from_xml(xml.replace('friction="0.7 0.7', 'friction="0.701 0.701')))
    assert identity(scenes.from_xml(xml)) == identity(scene)
    assert len({identity(each) for each in (scene, *others)}) == 1 + len(others)


@pytest.mark.integration
def test_a_tpu_looks_entries_up_without_gathering_them_one_by_one():
    mix = scenes.workbench(), scenes.other_workbench()
    operands = np.zeros(61, np.int32), *scenes.rummage(mix[0], 61)

    def scalars_gathered(platform):
        traced = jax.jit(jax.vmap(make_stepper(mix, "mjx"))).trace(*operands)
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        return re.findall(r'stablehlo\.gather".*: \(tensor<\S*>, tensor<(?:\d+x)+61x\d+xi32>', text)

    assert scalars_gathered("cuda") and not scalars_gathered("tpu")

    def run(platform):
        with tracing_for(platform):
            return jax.jit(functools.partial(Bucket(mix).run, step))(*operands)[0].qvel

    assert np.quantile(np.abs(run(Platform.TPU) - run(Platform.CPU)).max(1), 0.9) < 1e-3
