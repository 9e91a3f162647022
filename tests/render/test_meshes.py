"""Meshes and ellipsoids in the ray caster, against MuJoCo's rays and its renderer."""

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.render import Renderer, Snapshot, renderer
from jaxenvs.render.raycast.batch import SUN
from jaxenvs.render.raycast.meshes import form_of
from jaxenvs.render.raycast.shading import Shader
from tests.physics import meshes
from tests.render import opengl

pytestmark = pytest.mark.usefixtures("quick_compiles")
SIDE, NO_MOCAP = 60, np.zeros((0, 3))
RING, GEM = meshes.asset("ring", *meshes.ring(16, 8)), meshes.asset("gem", meshes.pebble(20) * 9)


def scene(*geoms):
    bodies = "".join(
        f'<body name="b{i}"><freejoint/><geom {geom}/></body>' for i, geom in enumerate(geoms)
    )
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><asset>{RING}{GEM}</asset><worldbody><geom type="plane" size="3 3 1"/>
        <camera name="eye" pos="0 -1.3 1.3" xyaxes="1 0 0 0 1 1.2"/>{bodies}</worldbody></mujoco>"""
    )


MIXED = scene(
    'type="mesh" mesh="ring" pos=".1 0 0" euler="30 0 0"',
    'type="mesh" mesh="gem"',
    'type="box" size=".1 .2 .15"',
)
PLAIN = scene(*['type="box" size=".1 .2 .15"'] * 3)
EGG = scene('type="ellipsoid" size=".3 .2 .1"', 'type="mesh" mesh="ring"', 'size=".1"')


def scattered(count):
    random = np.random.default_rng(0)
    places = random.uniform((-0.4, -0.4, 0.2), (0.4, 0.4, 0.5), (count, 3, 3))
    return np.float32(np.dstack([places, random.normal(size=(count, 3, 4))]).reshape(count, -1))


def by_rays(model, qpos):
    """Depths, bodies, and whether the sun reaches the point, from MuJoCo's rays."""
    data, geom = mujoco.MjData(model), np.zeros(1, np.int32)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    eye, turn = data.cam_xpos[0], data.cam_xmat.reshape(3, 3)
    offsets = (np.arange(SIDE) - (SIDE - 1) / 2) * 2 * np.tan(np.pi / 8) / SIDE
    found = []
    for ray in (turn @ (x, -y, -1) for y in offsets for x in offsets):
        depth = mujoco.mj_ray(model, data, eye, ray, None, True, -1, geom)
        body, point = model.geom_bodyid[geom[0]], eye + depth * ray
        is_lit = mujoco.mj_ray(model, data, point, np.float64(SUN), None, True, body, geom) < 0
        found.append((depth, model.body(body).name, is_lit))
    return [np.reshape(each, (SIDE, SIDE)) for each in zip(*found, strict=True)]


@pytest.mark.integration
def test_a_mix_with_and_without_meshes_agrees_with_mujocos_rays():
    models, qpos, index = [MIXED, PLAIN, EGG], scattered(6), np.arange(6) % 3
    drawer = Renderer(models)

    def draw(qpos, index):
        world = Snapshot(qpos, NO_MOCAP, NO_MOCAP, index)
        return drawer.draw(world, "eye", SIDE, SIDE, ["depth", "segmentation"])

    seen = jax.device_get(jax.jit(jax.vmap(draw))(qpos, index))
    for world, model in enumerate(models[i] for i in index):
        depth, names, _ = by_rays(model, qpos[world])
        # An ellipsoid is drawn as triangles, which lie a little inside it.
        tolerance, most = (1e-2, 15) if model is EGG else (1e-3, 2)
        assert (np.abs(seen["depth"][world] - depth) > tolerance).sum() <= most
        assert (np.array(drawer.segment_names)[seen["segmentation"][world]] != names).sum() <= most
        assert (names == "b0").sum() > 50


@pytest.mark.slow
def test_a_mesh_has_the_light_and_the_shadow_of_the_box_that_it_copies():
    corners = meshes.asset("brick", meshes.brick() * 10)
    pictures = []
    for geom in ('type="mesh" mesh="brick"', 'type="box" size=".3 .2 .15"'):
        model = mujoco.MjModel.from_xml_string(
            f"""<mujoco><asset>{corners}</asset><worldbody><geom type="plane" size="3 3 1"/>
            <camera name="eye" pos="1.5 0 1.3" xyaxes="0 1 0 -1 0 1.2"/>
            <geom {geom} pos="0 0 .4" euler="20 30 40" rgba="1 .5 0 1"/></worldbody></mujoco>"""
        )
        world = Snapshot(np.zeros(0), NO_MOCAP)
        draw = Renderer([model]).draw
        looks = ("plain", "studio")
        pictures.append([draw(world, "eye", SIDE, SIDE, ["rgb"], look=x)["rgb"] for x in looks])
    apart = np.abs(np.subtract(*np.array(pictures, int))).max(-1)
    assert (apart[0] > 2).mean() < 0.002
    assert (apart[1] > 12).mean() < 0.01


@pytest.mark.integration
def test_a_convex_meshs_shadow_falls_where_mujocos_rays_are_stopped(monkeypatch):
    monkeypatch.setattr(Shader, "_light", lambda _, __, ___, sun: (255 * sun).astype(np.int32))
    model, qpos = scene(*['type="mesh" mesh="gem"'] * 3), scattered(3)
    drawer = Renderer([model])

    def draw(qpos):
        return drawer.draw(Snapshot(qpos, NO_MOCAP), "eye", SIDE, SIDE, ["rgb"], look="studio")

    shares = np.asarray(jax.jit(jax.vmap(draw))(qpos)["rgb"][..., 0]) / 255
    is_lit = np.array([by_rays(model, each)[2] for each in qpos])
    assert (~is_lit).sum() > 200
    assert (shares[~is_lit] < 0.55).mean() > 0.97 and (shares[is_lit] > 0.45).mean() > 0.98


@opengl.needs_osmesa
def test_meshes_agree_with_mujocos_renderer(tmp_path):
    (qpos,) = scattered(1)
    site = 'size=".01"/><site type="mesh" mesh="gem" pos=".1 0 0" euler="0 40 0"'
    model = scene('type="mesh" mesh="ring"', 'type="mesh" mesh="gem"', site)
    (theirs,) = opengl.draw(tmp_path, [(model, qpos, NO_MOCAP, {}, ["eye"])], SIDE, SIDE)
    drawer = Renderer([model])
    seen = drawer.draw(Snapshot(qpos, NO_MOCAP), "eye", SIDE, SIDE, ["depth", "segmentation"])
    assert (np.array(drawer.segment_names)[seen["segmentation"]] == theirs["names"]).mean() > 0.995
    assert (np.abs(seen["depth"] - theirs["depth"]) < 2e-3).mean() > 0.99


def test_a_fine_mesh_is_coarsened_but_keeps_its_shape():
    corners = form_of(*meshes.ring(200, 60)).corners
    assert 2000 < len(corners) <= 4096
    off_surface = np.hypot(np.linalg.norm(corners[..., :2], axis=-1) - 0.3, corners[..., 2]) - 0.1
    assert np.abs(off_surface).max() < 0.002


def test_too_many_triangles_are_refused(monkeypatch):
    monkeypatch.setattr(renderer, "MOST_TRIANGLES", 100)
    with pytest.raises(ValueError, match="up to 100 triangles, not 292"):
        Renderer([MIXED])


@pytest.mark.integration
def test_solids_and_their_meshes_are_where_mujoco_has_them():
    drawer, qpos, data = Renderer([PLAIN, MIXED]), scattered(1)[0], mujoco.MjData(MIXED)
    solids = jax.device_get(drawer.solids(Snapshot(qpos, NO_MOCAP, scene_index=1)))
    data.qpos = qpos
    mujoco.mj_forward(MIXED, data)
    np.testing.assert_allclose(solids.offset[:3, 3, 3], data.geom_xpos[3], atol=1e-5)
    assert drawer.meshes(0) == {} and list(drawer.meshes(1)) == [1, 2]
    pose, ring = solids.offset[..., 1], MIXED.mesh_vert[: MIXED.mesh_vertnum[0]]
    ours = (drawer.meshes(1)[1] * solids.size[:, 1]).reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]
    theirs = ring @ data.geom_xmat[1].reshape(3, 3).T + data.geom_xpos[1]
    assert np.linalg.norm(ours[:, None] - theirs, axis=2).min(0).max() < 1e-5
    grown = drawer.solids(Snapshot(qpos, NO_MOCAP, scene_index=1, sizes={"b2": 2.0}))
    np.testing.assert_allclose(grown.size[:, 3], [0.2, 0.4, 0.3], 1e-6)
