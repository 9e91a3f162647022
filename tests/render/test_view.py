"""Cameras that the user places, their matrices, and point clouds."""

import pickle

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.render import Renderer, Snapshot, View, point_cloud
from tests.render.test_renderer import HEIGHT, MODEL, RENDERER, WIDTH, cast_by_mujoco, scattered

pytestmark = pytest.mark.usefixtures("quick_compiles")
WORLD = jax.tree.map(lambda x: x[0], scattered(1, seed=3))
SIZE = 120, 90


@pytest.fixture(scope="module")
def push():
    env, params = jaxenvs.make("MetaWorld/push-v3", backend="native")
    return env, params, env.reset(jax.random.key(0), params)[1]


@pytest.mark.parametrize("camera", RENDERER.cameras)
def test_a_named_cameras_view_is_where_mujoco_has_the_camera(camera):
    data = mujoco.MjData(MODEL)
    data.qpos, data.mocap_pos = WORLD.qpos, WORLD.mocap_pos
    mujoco.mj_forward(MODEL, data)
    for each in (camera, RENDERER.view(camera)):
        pose, half_height = RENDERER.locate(WORLD, each)
        np.testing.assert_allclose(pose[:3, 3], data.camera(camera).xpos, atol=1e-5)
        np.testing.assert_allclose(pose[:3, :3].ravel(), data.camera(camera).xmat, atol=1e-5)
        assert np.degrees(2 * np.arctan(half_height)) == pytest.approx(MODEL.camera(camera).fovy)


def test_each_world_is_seen_from_its_own_view():
    """The first is the model's camera. The floor, which is often drawn once, must move too."""
    positions = np.float32([[0, -1.6, 0.3], [1, -1.2, 0.9]])
    views = View(positions, positions + np.float32([0, 1, -0.3]), np.float32([45, 70]))
    depths = jax.vmap(lambda view: RENDERER.depth(WORLD, view, WIDTH, HEIGHT))(views)
    expected, _ = cast_by_mujoco(WORLD.qpos, WORLD.mocap_pos, "still")
    assert (np.abs(depths[0] - expected) > 1e-3).sum() <= 2
    alone = RENDERER.depth(WORLD, jax.tree.map(lambda x: x[1], views), WIDTH, HEIGHT)
    assert (np.abs(depths[1] - alone) > 1e-3).sum() <= 2
    assert (np.abs(depths[1] - depths[0]) > 0.01).mean() > 0.3


@pytest.mark.parametrize(
    ("view", "right", "up"),
    [
        (View((0, 0, 2), (0, 0, 0)), (1, 0, 0), (0, 1, 0)),
        (View((2, 0, 0), (0, 0, 0)), (0, 1, 0), (0, 0, 1)),
        (View((2, 0, 0), (0, 0, 0), up=(5, 0, -2)), (0, -1, 0), (0, 0, -1)),
        (View((2, 0, 0), quat=(3, 3, 3, 3)), (0, 1, 0), (0, 0, 1)),
    ],
)
def test_which_way_is_up(view, right, up):
    pose, _ = RENDERER.locate(WORLD, view)
    np.testing.assert_allclose(pose[:3, :2].T, [right, up], atol=1e-6)


@pytest.mark.parametrize(
    "camera",
    ["corner4", View((0.3, 0.2, 0.3), (0, 0, -0.2), 70, body="hand", tracking=True)],
    ids=["named", "riding"],
)
def test_points_lie_on_the_shapes_and_project_to_their_pixels(push, camera):
    env, params, state = push
    seen = env.render_all(state, params, camera, *SIZE, ["segmentation", "depth", "points"])
    points, names = np.asarray(seen["points"]), np.array(env.segment_names)[seen["segmentation"]]
    on_goal = points[names == "goal"] - env.get_obs(state)[-3:]
    assert len(on_goal) >= 2
    np.testing.assert_allclose(np.linalg.norm(on_goal, axis=1), 0.02, atol=1e-4)
    on_table = (names == "world") & (np.abs(points - [0, 0.6, 0]) < [0.6, 0.35, 0.05]).all(-1)
    assert on_table.sum() > 300
    np.testing.assert_allclose(points[on_table, 2], 0, atol=1e-4)

    intrinsics = np.asarray(env.intrinsics(state, params, camera, *SIZE))
    extrinsics = np.asarray(env.extrinsics(state, params, camera))
    local = points @ extrinsics[:3, :3].T + extrinsics[:3, 3]
    np.testing.assert_allclose(local, point_cloud(seen["depth"], intrinsics), atol=1e-3)
    pixels = local @ intrinsics.T / local[..., 2:]
    np.testing.assert_allclose(pixels[..., 1::-1], np.dstack(np.indices(SIZE[::-1])), atol=0.01)


@pytest.mark.slow
def test_one_cast_gives_what_three_do(push):
    env, params, state = push
    view = "gripperPOV", *SIZE
    together = env.render_all(state, params, *view)
    methods = {"rgb": env.render, "depth": env.render_depth}
    for kind, method in (methods | {"segmentation": env.render_segmentation}).items():
        assert np.isclose(together[kind], method(state, params, *view), atol=1e-4).mean() > 0.999


def test_a_traced_view_that_is_no_camera_sees_nothing():
    positions = np.float32([[0, -1.6, 0.3], [0, 0, 0]])
    views = View(positions, np.zeros((2, 3), np.float32), np.float32([0, 45]))
    assert (jax.vmap(lambda view: RENDERER.depth(WORLD, view, WIDTH, HEIGHT))(views) == 50).all()


def test_views_are_values():
    view = View([1, 2, 3], (0, 0, 0), body="hand")
    assert {view, pickle.loads(pickle.dumps(view))} == {view.replace(pos=np.arange(1, 4))}
    assert view not in (view.replace(fovy=46), view.replace(body=None), "hand")


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (View((0, 0, 1)), "either look_at or quat"),
        (View((0, 0, 1), (0, 0, 0), quat=(1, 0, 0, 0)), "either look_at or quat"),
        (View((0, 0, 1), quat=(1, 0, 0, 0), up=(0, 1, 0)), "up goes with look_at"),
        (View((0, 0, 1), quat=(0, 0, 0, 0)), "all zeros"),
        (View((0, 1), (0, 0, 0)), r"pos must have shape \(3,\)"),
        (View(np.ones((2, 3)), (0, 0, 0)), r"Use jax\.vmap"),
        (View((0, 0, np.nan), (0, 0, 0)), "must be finite"),
        (View((0, 0, 1), (0, 0, 1)), "its own position"),
        (View((0, 0, 1), (0, 0, 0), up=(0, 0, 1)), "line of sight"),
        (View((0, 0, 1), (0, 0, 0), 180), "between 0 and 180"),
        (View((0, 0, 1), (0, 0, 0), "wide"), "made of numbers"),
        (View((0, 0, 1), (0, 0, 0), body="hnd"), "Did you mean 'hand'"),
        (View((0, 0, 1), (0, 0, 0), tracking=True), "needs a body"),
    ],
)
def test_a_wrong_view_is_named(view, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RENDERER.check_view(view, 8, 8)


def test_a_camera_that_differs_between_scenes_is_drawn_but_has_no_one_view():
    scene = (
        '<mujoco><worldbody><camera name="top" pos="0 0 {}"/><geom size=".5"/></worldbody></mujoco>'
    )
    renderer = Renderer([mujoco.MjModel.from_xml_string(scene.format(z)) for z in (1, 2)])

    def middle(index):
        return renderer.depth(Snapshot([], np.zeros((0, 3)), scene_index=index), "top", 3, 3)[1, 1]

    np.testing.assert_allclose(jax.vmap(middle)(np.arange(2)), [0.5, 1.5], atol=1e-6)
    with pytest.raises(ValueError, match="not the same in every scene"):
        renderer.view("top")
