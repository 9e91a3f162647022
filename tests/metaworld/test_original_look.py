"""`look="original"`. tests/parity compares its pictures with the original's own."""

import copy
import importlib.util
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS, MetaWorld
from jaxenvs.metaworld.original_look import gallery, pictures
from jaxenvs.metaworld.original_look.counterparts import COUNTERPARTS
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.render import View
from tests.render.opengl import needs_osmesa

pytestmark = pytest.mark.usefixtures("quick_compiles")

TASKS = ("pick-place-v3", "window-open-v3")
SIZE = {"width": 80, "height": 60}
VIEW = View((0.45, 0.4, 0.6), look_at=(0, 0.72, 0.08), fovy=40)


def needs_original(test):
    is_missing = importlib.util.find_spec("metaworld") is None
    return needs_osmesa(pytest.mark.skipif(is_missing, reason="metaworld is not installed")(test))


def make(**options):
    return jaxenvs.make("MetaWorld/custom", tasks=TASKS, look="original", **options)


@cache
def started():
    """A mix, a world of each of its tasks, and their pictures."""
    env, params = make()
    reset = jax.vmap(lambda task: env.reset(jax.random.key(3), params.replace(task_id=task))[1])
    states = jax.device_get(jax.jit(reset)(np.arange(len(TASKS))))
    return env, states, drawn(env, states)


def drawn(env, states, kinds=("rgb", "depth", "segmentation"), **options):
    draw = jax.vmap(lambda state: env.render_all(state, None, VIEW, kinds=kinds, **SIZE, **options))
    return jax.device_get(draw(states))


def world(states, index):
    return jax.tree.map(lambda x: x[index], states)


def test_every_task_has_a_counterpart():
    assert set(COUNTERPARTS) == set(BENCHMARKS["MT50"])


def test_a_task_that_the_original_lacks_is_refused():
    class Altered(built_in_tasks()["reach-v3"]):
        has_rim = False

    with pytest.raises(ValueError, match="'reach-v3' is not one of them"):
        MetaWorld([Altered], look="original")


def test_a_missing_package_is_named_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "sys", SimpleNamespace(path=[str(tmp_path)], meta_path=[]))
    with pytest.raises(ImportError, match="pip install --no-deps metaworld"):
        make()
    (tmp_path / "metaworld" / "assets" / "sawyer_xyz").mkdir(parents=True)
    with pytest.raises(ImportError, match=r"xml cannot be read.* --no-deps"):
        make()


@needs_original
def test_missing_opengl_is_named_with_its_remedy(monkeypatch):
    monkeypatch.setattr(pictures, "_painter_of", pictures._painter_of.__wrapped__)
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(RuntimeError, match=r"libosmesa6.*With MUJOCO_GL=disable: \w+Error"):
        make()


@needs_original
def test_the_assets_are_found_while_another_module_has_the_name(tmp_path, monkeypatch):
    folder = gallery.scenes_folder()
    monkeypatch.setitem(sys.modules, "metaworld", jaxenvs)
    (tmp_path / "metaworld.py").touch()  # as `install` leaves one for workers
    monkeypatch.syspath_prepend(tmp_path)
    assert gallery.scenes_folder() == folder


@needs_original
def test_in_every_task_the_originals_bodies_are_posed_as_ours():
    env, _ = jaxenvs.make("MetaWorld/MT50", look="original")
    theirs, random = gallery.gallery_of(gallery.scenes_folder()), np.random.default_rng(0)
    for stage, staging in zip(env._stages, env._original_pictures._stagings, strict=True):
        ours = mujoco.MjData(stage.model)
        ours.qpos, ours.mocap_pos = (
            random.normal(size=x.shape) for x in (ours.qpos, ours.mocap_pos)
        )
        mujoco.mj_kinematics(stage.model, ours)
        data = staging.posed(ours.qpos, ours.mocap_pos)
        joints = theirs.exhibits[COUNTERPARTS[stage.task.name].scene].joints
        our_poses = np.c_[ours.xpos, ours.xmat][stage.model.jnt_bodyid]
        their_poses = np.c_[data.xpos, data.xmat][theirs.model.jnt_bodyid[joints]]
        gaps = np.abs(our_poses[:, None] - their_poses).max(-1).min(1)
        assert gaps.max() < 0.005, stage.task.name
        fixtures = np.abs(ours.mocap_pos[1:, None] - data.xpos).max(-1).min(1)
        assert (fixtures == 0).all(), stage.task.name


@needs_original
def test_depth_and_segmentation_agree_with_the_ray_casters():
    env, states, theirs = started()
    ours, names = drawn(env, states, look="plain"), np.array(env.segment_names)
    assert {k: (x.shape, x.dtype) for k, x in theirs.items()} == {
        k: (x.shape, x.dtype) for k, x in ours.items()
    }
    gap = np.abs(theirs["depth"] - ours["depth"])
    assert np.median(gap) < 1e-4 and (gap < 1e-3).mean() > 0.7
    for index, name in [(0, "puck"), (0, "goal"), (1, "window")]:
        here, there = (names[x["segmentation"][index]] == name for x in (ours, theirs))
        assert (here & there).sum() > 0.5 * (here | there).sum(), name
    assert "window" not in names[theirs["segmentation"][0]]

    marker = theirs["rgb"][0][names[theirs["segmentation"][0]] == "goal"].mean(0)
    assert marker[2] > 3 * marker[0]
    sky = env.render_all(world(states, 0), None, View((0, 0, 2), (0, 0, 3)), **SIZE)
    assert (sky["depth"] == 50).all() and not sky["segmentation"].any()


@needs_original
def test_jit_scan_and_views_that_differ_give_the_pictures_of_single_calls():
    env, states, together = started()
    views = jax.vmap(lambda x: VIEW.replace(fovy=x))(np.float32([40, 70]))

    def draw(_, state):
        return None, jax.vmap(lambda view: env.render(state, None, view, **SIZE))(views)

    _, scanned = jax.jit(lambda states: jax.lax.scan(draw, None, states))(states)
    np.testing.assert_allclose(scanned[:, 0], together["rgb"], atol=10)
    wide = env.render(world(states, 1), None, VIEW.replace(fovy=70), **SIZE)
    np.testing.assert_allclose(scanned[1, 1], wide, atol=10)


@needs_original
def test_without_visual_targets_only_the_marker_is_gone():
    env, states, marked = started()
    hidden, _ = make(visual_targets=False)
    unmarked = drawn(hidden, states)
    is_marker = marked["segmentation"] == env.segment_names.index("goal")
    np.testing.assert_array_equal(unmarked["depth"] != marked["depth"], is_marker)
    elsewhere = states.replace(variation=states.variation + np.float32([0, 0, 0, 0.05, 0, 0]))
    np.testing.assert_array_equal(drawn(hidden, elsewhere)["rgb"], unmarked["rgb"])


@needs_original
def test_threads_and_a_copy_get_their_own_pictures():
    env, states, together = started()
    envs = [env, copy.deepcopy(env)]

    def draw(index):
        state = world(states, index % 2)
        return envs[index // 2].render(state, None, VIEW, **SIZE)

    with ThreadPoolExecutor(4) as pool:
        alone = np.array(list(pool.map(draw, range(4))))
    np.testing.assert_allclose(alone, np.tile(together["rgb"], (2, 1, 1, 1)), atol=10)


@needs_original
def test_a_renderer_that_was_killed_is_reported_and_then_replaced():
    env, states, together = started()
    os.kill(env._original_pictures._painter._process._child.pid, signal.SIGKILL)
    with pytest.raises(Exception, match="renderer stopped as it drew"):
        drawn(env, states)
    np.testing.assert_array_equal(drawn(env, states)["rgb"], together["rgb"])


@needs_original
def test_the_middle_of_a_scene_is_the_median_of_its_own_shapes():
    env, states, _ = started()
    state = world(states, 0)
    scene = mujoco.MjModel.from_xml_path(str(gallery.scenes_folder() / "sawyer_pick_place_v3.xml"))
    data = mujoco.MjData(scene)
    data.qpos, data.mocap_pos = state.physics.qpos, state.mocap_pos[:1]
    mujoco.mj_kinematics(scene, data)
    expected = np.median(data.geom_xpos, axis=0)
    np.testing.assert_allclose(env._original_pictures.middle(state), expected, atol=1e-6)


@needs_original
def test_the_camera_can_be_randomised_and_the_colours_are_refused():
    env, states, together = started()
    state, params = world(states, 0), env.default_params
    shaken = env.render(state, params.replace(camera_jitter=1.0), VIEW, **SIZE)
    assert np.abs(shaken - together["rgb"][0].astype(int)).mean() > 3
    for name in ("colour_jitter", "texture_jitter", "light_jitter"):
        with pytest.raises(ValueError, match=f"{name}.*original"):
            env.render(state, params.replace(**{name: 0.5}), VIEW, **SIZE)
