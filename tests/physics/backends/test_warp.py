"""The Warp backend, on whatever device there is, beside the C engine.

Warp compiles its kernels on first use, which takes minutes, and keeps them in its own cache.
"""

import importlib.util
import subprocess
import sys
from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld.benchmarks import mix
from jaxenvs.metaworld.stage import stage_of
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.physics import Inputs, make_stepper
from jaxenvs.physics.backends.warp import buffer_sizes

KEY = jax.random.key(0)
GRID = (2, 3)  # worlds, under two vmaps
PICK, DRAWER = ("pick-place-v3",), ("drawer-open-v3",)


def needs_warp(test):
    is_missing = importlib.util.find_spec("warp") is None
    skip = pytest.mark.skipif(is_missing, reason="The warp extra is not installed")
    return pytest.mark.integration(skip(test))


@cache
def compiled(backend, tasks):
    env = mix("mix", tasks, backend=backend, use_one_hot=True)

    def step(key, obs, state, params, noise):
        return env.step(key, state, env.expert(obs) + noise, params)

    return env, *(jax.jit(jax.vmap(jax.vmap(function))) for function in (env.reset, step))


def play(backend, steps, tasks=PICK, edit=lambda state: state, noise=0.0, **settings):
    """The expert's steps, as a dict of arrays (steps, worlds, ...). Settings are per world."""

    def per_world(value, dtype):
        return np.broadcast_to(np.asarray(value, dtype), np.prod(GRID)).reshape(GRID)

    env, reset, step = compiled(backend, tasks)
    params = jax.tree.map(
        lambda default, value: per_world(value, jnp.asarray(default).dtype),
        env.default_params,
        env.default_params.replace(**{"goal_id": range(6), **settings}),
        is_leaf=lambda x: isinstance(x, list | range),
    )
    keys = jax.random.split(KEY, GRID)
    obs, state = reset(keys, params)
    state, records = edit(state), []
    for _ in range(steps):
        obs, state, *_, info = step(keys, obs, state, params, per_world(noise, np.float32))
        records.append(jax.device_get({**info, "obs": obs, "time": state.time}))
    return jax.tree.map(lambda *xs: np.stack([x.reshape(6, *x.shape[2:]) for x in xs]), *records)


def drift(ours, theirs):
    """The largest distance along any axis between the hands or the objects, for each world."""
    return np.abs(ours["obs"] - theirs["obs"])[..., [0, 1, 2, 4, 5, 6]].max((0, 2))


@cache
def lifting(backend):
    """Worlds 0 to 3 differ only in their puck: plain, heavy, light and slippery."""
    return play(
        backend,
        70,
        goal_id=[0, 0, 0, 0, 1, 2],
        object_mass_scale=[1, 10, 0.3, 1, 1, 1],
        object_friction_scale=[1, 1, 1, 0.005, 1, 1],
    )


@needs_warp
def test_the_expert_grasps_and_places_as_in_the_c_engine(capfd):
    ours, theirs, plain = lifting("warp"), lifting("native"), [0, 4, 5]
    assert capfd.readouterr().out == ""
    assert ours["success"][:, plain].any(0).all() and ours["grasp_success"][:, plain].any(0).all()
    assert not (ours["overflow"].any() or ours["diverged"].any())
    assert drift(ours, theirs)[plain].max() < 0.005
    assert (ours["grasp_success"] == theirs["grasp_success"])[:, plain].mean() > 0.97


@needs_warp
def test_each_world_restarts_at_its_own_time_limit():
    run = play("warp", 8, max_steps_in_episode=[4, 500] * 3)
    assert run["time"][:, 0].tolist() == [1, 2, 3, 0] * 2
    assert run["time"][-1].tolist() == [0, 8] * 3
    np.testing.assert_allclose(run["obs"][4:, 0], run["obs"][:4, 0], atol=1e-5)


@needs_warp
def test_mass_and_friction_scale_in_each_world():
    ours = lifting("warp")
    plain, heavy, light, _ = ours["obs"][44, :4, 2]  # in mid-lift
    assert plain - heavy > 5e-4, "a heavy puck holds the hand down"
    assert (plain - heavy) / (light - plain) == pytest.approx(9 / 0.7, rel=0.5)
    assert ours["obs"][54, 3, 6] < ours["obs"][54, 0, 6] - 0.05, "a slippery one slides out"
    assert drift(ours, lifting("native"))[1:3].max() < 0.005


@needs_warp
def test_worlds_that_diverge_restart_and_leave_the_others_alone(capfd):
    def spoil(state):
        qpos = state.physics.qpos.at[0, 0].set(jnp.nan)
        qvel = state.physics.qvel.at[0, 1].set(1e9)
        return state.replace(physics=state.physics.replace(qpos=qpos, qvel=qvel))

    clean = play("warp", 4)
    scales, noise = [1, 1, 1, -1, 1, 1], [0, 0, np.nan, 0, 0, 0]
    run = play("warp", 4, edit=spoil, noise=noise, object_mass_scale=scales)
    assert capfd.readouterr().out == ""
    assert run["diverged"][0].tolist() == [True] * 4 + [False] * 2
    assert run["time"][-1].tolist() == [3, 3, 0, 0, 4, 4]
    assert np.isfinite(run["obs"]).all() and not run["overflow"].any()
    np.testing.assert_allclose(run["obs"][:, 4:], clean["obs"][:, 4:], atol=1e-5)


@pytest.mark.slow
@needs_warp
def test_a_mix_gives_each_world_its_own_scene():
    task_id = [0, 1, 1, 0, 1, 1]
    ours, theirs = (play(name, 12, PICK + DRAWER, task_id=task_id) for name in ("warp", "native"))
    assert ours["task_id"][0].tolist() == task_id
    assert not (ours["overflow"].any() or ours["diverged"].any())
    assert drift(ours, theirs).max() < 0.002


@needs_warp
def test_buffers_grow_with_the_batch_and_report_overflow(capfd):
    stage = stage_of(built_in_tasks()[PICK[0]])
    scene = replace(stage.scene, max_contacts=1, max_pairs=4)  # a puck at rest has one
    worlds = 4 * buffer_sizes(scene, 1)["naconmax"]
    targets = np.array([stage.task.hand_start])
    inputs = Inputs(np.array([-1.0, 1.0]), targets, stage.mocap_quat, 1.0, 1.0)
    rest = jax.tree.map(np.float32, stage.rest)
    qpos = np.tile(rest.qpos, (worlds, 1))
    stepper = make_stepper([scene], "warp")
    step = jax.jit(jax.vmap(lambda qpos: stepper(0, rest.replace(qpos=qpos), inputs)))
    stepped, report = step(qpos)
    assert not report.overflow.any()
    # A puck without its contacts would have fallen 0.9 mm.
    np.testing.assert_allclose(stepped.qpos[:, 11], qpos[:, 11], atol=2e-4)

    qpos[1, 7:12] = 0.035, -0.028, *targets[0] - (0, 0, 0.02)  # between closed fingers
    assert np.flatnonzero(step(qpos)[1].overflow).tolist() == [1]
    assert capfd.readouterr().out == ""


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "warp", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[warp\]"'):
        jaxenvs.make("MetaWorld/reach-v3", backend="warp")


@pytest.mark.slow
@needs_warp
def test_one_world_steps_in_a_new_process_without_printing():
    script = """if True:
        import jax, jaxenvs
        env, params = jaxenvs.make("MetaWorld/pick-place-v3", backend="warp")
        key = jax.random.key(0)
        first, state = env.reset(key, params)
        obs, *_, info = env.step(key, state, jax.numpy.ones(4), params)
        assert obs[2] > first[2] and not info["diverged"]
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == ""
