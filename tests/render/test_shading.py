"""Shadows, textures and anti-aliasing."""

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.render import Look, Renderer, Snapshot, View, point_cloud
from jaxenvs.render.projection import extrinsic_matrix, intrinsic_matrix
from jaxenvs.render.raycast import pairs
from jaxenvs.render.raycast.batch import SUN
from jaxenvs.render.raycast.shading import Shader
from tests.render.test_renderer import MODEL, RENDERER, SEEN_GROUPS, from_above, scattered

pytestmark = pytest.mark.usefixtures("quick_compiles")
SIDE = 48
BROWN = (0.6, 0.4, 0.2, 1)
WOODEN = from_above(
    """<geom type="plane" size="0 0 1" rgba=".6 .4 .2 1"/>
    <body name="board" mocap="true"><geom type="box" size=".2 .2 .01" rgba=".6 .4 .2 1"/></body>"""
)


@pytest.mark.integration
def test_shadows_fall_where_mujocos_rays_to_the_sun_are_stopped(monkeypatch):
    """Their edges are soft, so they are held to rays that agree across the sun's width."""
    monkeypatch.setattr(Shader, "_light", lambda _, __, ___, sun: (255 * sun).astype(np.int32))
    renderer, worlds = Renderer([MODEL]), scattered(8, seed=1)
    view = View((1.0, 1.4, 1.3), (0, 0.2, -0.4), 50)

    def draw(world):
        seen = renderer.draw(world, view, SIDE, SIDE, ["rgb", "depth"], look="studio")
        pose, half_height = renderer.locate(world, view)
        matrices = intrinsic_matrix(half_height, SIDE, SIDE), extrinsic_matrix(pose)
        return seen["rgb"][..., 0] / 255, point_cloud(seen["depth"], *matrices), seen["depth"]

    shares, points, depths = jax.device_get(jax.jit(jax.vmap(draw))(worlds))
    suns = SUN + 0.06 * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0.5], [0, -1, -0.5]])
    data, geom, dark, lit = mujoco.MjData(MODEL), np.zeros(1, np.int32), [], []
    for world in range(len(shares)):
        data.qpos, data.mocap_pos = worlds.qpos[world], worlds.mocap_pos[world]
        mujoco.mj_forward(MODEL, data)
        is_shape = depths[world] < 50
        for share, point in zip(shares[world][is_shape], points[world][is_shape], strict=True):
            ray = point - np.float64(view.pos)
            mujoco.mj_ray(MODEL, data, np.float64(view.pos), ray, SEEN_GROUPS, True, -1, geom)
            own = MODEL.geom_bodyid[geom[0]]
            stopped = [
                mujoco.mj_ray(MODEL, data, np.float64(point), sun, SEEN_GROUPS, True, own, geom) > 0
                for sun in suns
            ]
            if len(set(stopped)) == 1:
                (dark if stopped[0] else lit).append(share)
    assert len(dark) > 500 and len(lit) > 5000
    assert np.mean(np.array(dark) < 0.1) > 0.99
    assert np.mean(np.array(lit) > 0.5) > 0.998


@pytest.fixture(scope="module")
def wood():
    """Pictures of a board on a floor, from cameras that are moved along x, as the board is."""
    renderer = Renderer([WOODEN], finishes={BROWN: "wood"})

    def draw(camera, board):
        world = Snapshot(np.zeros(0), jax.numpy.array([[board, 0, -0.01 + 1e-3]]))
        view = View((camera, 0, 0.48), (camera, 0, 0), 90)  # 2 cm to a pixel
        return renderer.draw(world, view, SIDE, SIDE, ["rgb"], look=Look(textures=True))["rgb"]

    draw = jax.jit(jax.vmap(draw))
    return lambda *rows: np.asarray(draw(*np.float32(rows)))[..., 0].astype(float)


def apart(a, b):
    return np.abs(a - b).mean()


def test_a_texture_stays_on_its_body(wood):
    still, moved = wood([0, 0], [0, 0.04])
    board = np.s_[16:32, 16:32]
    assert apart(moved[16:32, 18:34], still[board]) < apart(moved[board], still[board]) / 3
    np.testing.assert_array_equal(moved[:10], still[:10])


def test_a_moving_camera_sees_the_floor_pass(wood):
    """With equal cameras the floor's pattern is drawn once, and here once for each world."""
    still, moved = wood([0, 0.04], [0, 0])
    assert apart(moved[:10, :-2], still[:10, 2:]) < apart(moved[:10], still[:10]) / 2
    np.testing.assert_allclose(still, wood([0, 0], [0, 0])[1], atol=1)


@pytest.mark.slow
def test_antialiasing_averages_colours_and_nothing_else():
    world = jax.tree.map(lambda x: x[0], scattered(1))
    smooth = RENDERER.draw(world, "still", 20, 12, look=Look(antialias=3))
    fine = np.asarray(RENDERER.rgb(world, "still", 60, 36))
    np.testing.assert_allclose(smooth["rgb"], fine.reshape(12, 3, 20, 3, 3).mean((1, 3)), atol=1)
    ids = RENDERER.segmentation(world, "still", 20, 12)
    np.testing.assert_array_equal(smooth["segmentation"], ids)


@pytest.mark.integration
def test_a_shared_backdrop_changes_no_picture():
    """Worlds with one camera share the floor's shading. Moving the last camera ends that."""
    renderer = Renderer([MODEL], finishes={(0, 0, 1, 1): "floor", (1, 0, 0, 1): "wood"})

    def draw(world, height):
        view = View((1.0, 1.4, height), (0, 0.2, -0.4), 80)
        return renderer.draw(world, view, SIDE, SIDE, ["rgb"], look="studio")["rgb"]

    draw, worlds = jax.jit(jax.vmap(draw)), scattered(6)
    shared, apart = (draw(worlds, np.float32([1] * 5 + [last])) for last in (1, 2))
    np.testing.assert_allclose(shared[:5], np.int32(apart[:5]), atol=1)
    assert (shared[5] != apart[5]).mean() > 0.5


def test_sets_of_shapes_give_back_each_member_once():
    flags = np.random.default_rng(0).random((2, 70, 5)) < 0.2

    def found(flags):
        def work(tile, shape):
            return jax.numpy.where(np.arange(70) == shape[:, None], tile[:, None] + 2, 1)

        return pairs.over_sets(pairs.sets_of_flags(flags), 16, work, np.ones((10, 70), np.int32))

    expected = np.where(flags.swapaxes(1, 2).reshape(10, 70), np.arange(10)[:, None] + 2, 1)
    np.testing.assert_array_equal(jax.jit(found)(flags), expected)


def test_a_wrong_look_is_named():
    world = jax.tree.map(lambda x: x[0], scattered(1))
    for message, call in {
        "Did you mean 'studio'": lambda: RENDERER.draw(world, "still", 8, 8, look="stdio"),
        "at most 2048, not 3000": lambda: RENDERER.draw(world, "still", 3000, 8, look="film"),
        "antialias can be at most 4": lambda: Look(antialias=5),
        "Unknown finish 'oak'": lambda: Renderer([WOODEN], finishes={BROWN: "oak"}),
        "Did you mean 'depth'": lambda: RENDERER.draw(world, "still", 8, 8, ["dept"]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
