"""The ray caster on scenes of its own, against MuJoCo's ray casting and kinematics."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenvs.render import Marker, Renderer, Snapshot
from tests.render import opengl

WIDTH, HEIGHT = 45, 31  # odd, and no multiple of a tile
FAR = 50
SEEN_GROUPS = mujoco.MjvOption().geomgroup
SCENE = """
<mujoco><worldbody>
  <geom type="plane" size="3 2 1" pos="0 0 -.7" euler="5 0 0" rgba="0 0 1 1"/>
  <geom type="box" size="9 9 .01" pos="0 0 -.2" rgba="1 1 1 0"/>
  <geom type="box" size="9 9 .01" pos="0 0 -.1" group="3"/>
  <camera name="still" pos="0 -1.6 .3" xyaxes="1 0 0 0 .3 1"/>
  <body name="eye"><freejoint/><inertial mass="1" diaginertia="1 1 1" pos="0 0 0"/>
    <camera name="flying" pos=".01 .02 0" euler="10 20 30" fovy="100"/></body>
  <body name="box"><freejoint/><geom type="box" size=".4 .1 .2" rgba="1 0 0 1"/></body>
  <body name="can"><freejoint/><geom type="cylinder" size=".2 .15" pos=".1 0 0"/></body>
  <body name="wire"><freejoint/><geom type="capsule" size=".01 1.5"/></body>
  <body name="stand" mocap="true" euler="0 30 0"><geom size=".15"/>
    <body name="arm" pos=".1 0 .1" euler="20 0 0">
      <joint type="slide" axis="1 1 0" ref=".1"/><joint axis="0 1 1" pos=".1 0 .05" ref="25"/>
      <geom type="capsule" size=".08" fromto="0 0 0 .4 0 .1"/>
      <body name="hand" pos=".4 0 .1" euler="0 0 50">
        <joint type="slide" axis="0 0 1"/><joint type="ball" pos=".1 .1 0"/>
        <geom type="box" size=".1 .2 .05"/>
        <camera name="following" mode="track" pos="0 0 1.2"/></body></body></body>
</worldbody></mujoco>
"""
MODEL = mujoco.MjModel.from_xml_string(SCENE)
RENDERER = Renderer([MODEL])


def scattered(count, seed=0):
    random = np.random.default_rng(seed)
    qpos = random.uniform(-0.7, 0.7, (count, MODEL.nq)).astype(np.float32)
    mocap_pos = random.uniform(-0.5, 0.5, (count, 1, 3)).astype(np.float32)
    return Snapshot(qpos, mocap_pos, np.zeros((count, 0, 3)), np.zeros(count, int))


def cast_by_mujoco(qpos, mocap_pos, camera):
    data = mujoco.MjData(MODEL)
    data.qpos, data.mocap_pos = qpos, mocap_pos
    mujoco.mj_forward(MODEL, data)
    eye, turn = data.camera(camera).xpos, data.camera(camera).xmat.reshape(3, 3)
    pixel = 2 * np.tan(np.radians(MODEL.camera(camera).fovy[0]) / 2) / HEIGHT
    depth, body = np.full((HEIGHT, WIDTH), float(FAR)), np.full((HEIGHT, WIDTH), -1)
    geom = np.zeros(1, np.int32)
    for row, column in np.ndindex(HEIGHT, WIDTH):
        ray = turn @ [(column - (WIDTH - 1) / 2) * pixel, ((HEIGHT - 1) / 2 - row) * pixel, -1]
        distance = mujoco.mj_ray(MODEL, data, eye, ray, SEEN_GROUPS, True, -1, geom)
        if geom[0] >= 0:
            depth[row, column], body[row, column] = distance, MODEL.geom_bodyid[geom[0]]
    names = [MODEL.body(index).name for index in range(MODEL.nbody)]
    return depth, np.array([*names, "background"])[body]


def is_clear(qpos, mocap_pos, camera):
    """Whether the camera is above the floor and outside every shape, where the two differ."""
    spec = mujoco.MjSpec.from_string(SCENE)
    spec.worldbody.add_body(mocap=True, name="probe").add_geom(size=[0.03] * 3, name="probe")
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos, data.mocap_pos[0] = qpos, mocap_pos[0]
    mujoco.mj_forward(model, data)
    data.mocap_pos[1] = data.camera(camera).xpos
    mujoco.mj_forward(model, data)
    probe = model.geom("probe").id
    seen = [x for x in range(probe) if model.geom_rgba[x, 3] and model.geom_group[x] < 3]
    return all(mujoco.mj_geomDistance(model, data, geom, probe, 1, None) > 0 for geom in seen)


@pytest.mark.integration
def test_a_large_batch_equals_single_worlds_in_memory_that_does_not_grow():
    def compiled(count):
        draw = jax.vmap(jax.vmap(lambda world: RENDERER.rgb(world, "still", 84, 84)))
        worlds = jax.tree.map(lambda x: x.reshape(1, *x.shape), scattered(count))
        return jax.jit(draw).lower(worlds).compile(), worlds

    draw, worlds = compiled(1025)  # The last block overlaps the one before.
    pictures = np.asarray(draw(worlds))[0]
    assert draw.memory_analysis().temp_size_in_bytes < pictures.nbytes + 16e6
    for index in (0, 500, 1024):
        alone = RENDERER.rgb(jax.tree.map(lambda x, i=index: x[0, i], worlds), "still", 84, 84)
        assert (np.abs(pictures[index].astype(int) - alone) > 3).any(-1).sum() <= 2
    assert (pictures[0] != pictures[1]).any()


@pytest.mark.parametrize(
    "camera", ["flying", pytest.param("following", marks=pytest.mark.integration)]
)
def test_every_kind_of_shape_and_joint_agrees_with_mujocos_rays(camera, quick_compiles):
    """The flying camera is among the shapes, so many pass beside and behind it."""
    worlds = scattered(24)
    view = (camera, WIDTH, HEIGHT)
    depths = jax.vmap(lambda world: RENDERER.depth(world, *view))(worlds)
    clear = [i for i in range(24) if is_clear(worlds.qpos[i], worlds.mocap_pos[i], camera)]
    assert len(clear) >= 15
    depth, names = zip(
        *(cast_by_mujoco(worlds.qpos[i], worlds.mocap_pos[i], camera) for i in clear), strict=True
    )
    assert set(np.unique(names)) == set(RENDERER.segment_names)
    assert (np.abs(np.asarray(depths)[clear] - depth) > 1e-3).sum() <= 3
    if camera == "flying":
        ids = np.asarray(jax.vmap(lambda world: RENDERER.segmentation(world, *view))(worlds))
        assert (np.array(RENDERER.segment_names)[ids[clear]] != names).sum() <= 3


def from_above(shapes, rest="", camera=""):
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco>{rest}<worldbody><camera name="top" pos="0 0 1" {camera}/>{shapes}</worldbody>
        </mujoco>"""
    )


def draw(model, method="rgb"):
    snapshot = Snapshot(model.qpos0, np.zeros((0, 3)))
    return np.asarray(getattr(Renderer([model]), method)(snapshot, "top", 90, 10))


def test_what_is_seen_and_its_colour_are_as_in_mujocos_own_scene(quick_compiles):
    materials = '<material name="red" rgba="1 0 0 1"/><material name="clear" rgba="1 0 0 0"/>'
    looks = [
        'geom material="red"',
        'geom material="red" rgba="0 1 0 1"',
        'geom material="red" rgba="0 1 0 0"',
        'geom material="clear"',
        'geom material="clear" rgba="0 0 1 1"',
        'geom rgba="1 1 0 1" group="2"',
        'geom rgba="1 1 0 1" group="3"',
        'site material="red"',
        'site material="red" group="3"',
    ]
    places = (np.arange(9) - 4) * 2 * np.tan(np.pi / 8)  # ten pixels apart
    shapes = (
        f'<{look} type="box" size=".3 .3 .01" pos="{x} 0 0"/>'
        for look, x in zip(looks, places, strict=True)
    )
    model = from_above("".join(shapes), f"<asset>{materials}</asset>")
    data, scene = mujoco.MjData(model), mujoco.MjvScene(model, 20)
    mujoco.mj_forward(model, data)
    view = mujoco.MjvOption(), None, mujoco.MjvCamera(), mujoco.mjtCatBit.mjCAT_ALL
    mujoco.mjv_updateScene(model, data, *view, scene)
    picture = draw(model)
    expected = np.tile(picture[0, 0] / picture[0, 0].max(), (9, 1))  # the sky
    for shape in scene.geoms[: scene.ngeom]:
        expected[np.abs(places - shape.pos[0]).argmin()] = shape.rgba[:3]
    assert scene.ngeom == 5
    seen = picture[5, 5::10]
    np.testing.assert_allclose(seen / seen.max(1, keepdims=True), expected, atol=0.01)


def test_each_body_has_a_segment_of_its_own():
    bodies = "".join(
        f'<body {name}><geom size="1"/></body>' for name in ("", "", 'name="background"')
    )
    names = Renderer([from_above(bodies)]).segment_names
    assert names == ("background", "body 1", "body 2", "background")


@pytest.mark.parametrize(
    "camera",
    [
        'projection="orthographic" fovy="2"',
        'resolution="90 10" sensorsize=".09 .01" focal=".02 .02" principal=".01 0"',
        'mode="trackcom"',
    ],
)
def test_only_the_camera_that_would_be_wrong_is_refused(camera):
    renderer = Renderer([from_above('<geom size="1"/><camera name="plain"/>', camera=camera)])
    renderer.check_view("plain", 8, 8)
    with pytest.raises(ValueError, match="camera 'top' must be"):
        renderer.check_view("top", 8, 8)


def test_textures_and_tendons_are_refused_where_they_would_be_seen():
    asset = """<asset><texture name="t" type="2d" builtin="checker" width="2" height="2"/>
        <material name="m" texture="t"/></asset>"""
    model = from_above('<geom type="plane" size="1 1 1" material="m"/>', asset)
    with pytest.raises(ValueError, match="texture on the body 'world'"):
        draw(model)
    jax.eval_shape(lambda: Renderer([model]).depth(Snapshot([], np.zeros((0, 3))), "top", 8, 8))
    parts = (
        '<site name="a"/><body><joint name="j"/><geom size="1"/><site name="b" pos="1 0 0"/></body>'
    )
    cord = '<tendon><spatial group="{}"><site site="a"/><site site="b"/></spatial></tendon>'
    with pytest.raises(ValueError, match="cannot draw a tendon"):
        Renderer([from_above(parts, cord.format(0))])
    Renderer([from_above(parts, cord.format(3))])
    Renderer([from_above(parts, '<tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>')])


@opengl.needs_osmesa
def test_sites_groups_and_the_back_of_a_plane_agree_with_mujocos_renderer(tmp_path):
    model = from_above(
        """<geom type="plane" size=".3 2 1" pos="-1 0 .5" euler="180 0 0"/>
        <body name="hidden"><geom size=".4" group="3"/></body>
        <body name="marked"><site type="cylinder" size=".3 .1" pos="1 0 0"/></body>"""
    )
    job = model, model.qpos0, np.zeros((0, 3)), {}, ["top"]
    (theirs,) = opengl.draw(tmp_path, [job], 90, 10)
    assert set(np.unique(theirs["names"])) == {"background", "marked", "world"}
    ours = np.array(Renderer([model]).segment_names)[draw(model, "segmentation")]
    assert (ours != theirs["names"][0]).sum() <= 4


@pytest.fixture(scope="module")
def marked(quick_compiles):
    """Pictures from above of markers on a white table, a metre below the camera."""
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><worldbody><camera name="top" pos="0 0 1" fovy="90"/>
        <geom type="plane" size="0 0 1" rgba="1 1 1 1"/></worldbody></mujoco>"""
    )
    markers = [
        Marker("ball", (1, 0, 0, 1), 0.2),
        Marker("tile", (0, 1, 0, 1), 0.2, "box", half_height=0.001),
        Marker("disc", (0, 0, 1, 1), 0.2, "cylinder", half_height=0.001),
    ]
    renderer = Renderer([model], [markers])
    return lambda *places: np.asarray(
        renderer.rgb(Snapshot(np.zeros(0), np.zeros((0, 3)), np.array(places)), "top", 100, 100)
    )


def where_only(picture, channel):
    return np.argwhere((picture > 0).sum(-1) * (picture[..., channel] > 0) == 1)


def test_markers_have_their_place_shape_and_colour(marked):
    picture = marked((0, 0, 0), (-0.5, 0.5, 0), (0.5, -0.3, 0))
    ball, tile, disc = (where_only(picture, channel) for channel in range(3))
    np.testing.assert_allclose(tile.mean(0), (24.5, 24.5), atol=0.1)  # +y is up, +x is right
    np.testing.assert_allclose(disc.mean(0), (64.5, 74.5), atol=0.1)
    assert len(tile) == 400
    assert len(disc) == pytest.approx(100 * np.pi, rel=0.03)
    assert len(ball) == pytest.approx(100 * np.pi / (1 - 0.2**2), rel=0.03)
    assert np.ptp(picture[tuple(ball.T)][:, 0]) > 80, "a ball is shaded"


def test_a_marker_at_nan_is_hidden_and_leaves_the_rest(marked):
    others = (-0.5, 0.5, 0), (0.5, -0.3, 0)
    hidden = marked((np.nan,) * 3, *others)
    np.testing.assert_array_equal(hidden, marked((0, 0, -5), *others))
    assert len(where_only(hidden, 1)) == 400


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (("stil", 8, 8), "Did you mean 'still'"),
        (("still", 0, 8), "width must be a whole number"),
        (("still", 8, 8.5), "height must be a whole number"),
        (("still", 5000, 8), "at most 4096"),
    ],
)
def test_a_wrong_view_is_named(view, message):
    with pytest.raises(ValueError, match=message):
        RENDERER.rgb(Snapshot(MODEL.qpos0, np.zeros((1, 3))), *view)


def test_a_wrong_snapshot_or_model_is_named():
    with pytest.raises(ValueError, match=r"Use jax\.vmap"):
        RENDERER.rgb(scattered(2), "still", 8, 8)
    with pytest.raises(ValueError, match="snapshot has shapes"):
        RENDERER.rgb(Snapshot(jnp.zeros(3), np.zeros((1, 3))), "still", 8, 8)
    with pytest.raises(ValueError, match="scene_index 1"):
        RENDERER.rgb(Snapshot(MODEL.qpos0, np.zeros((1, 3)), scene_index=1), "still", 8, 8)
    for geoms, message in [
        ('<geom type="hfield" hfield="hills"/>', "not the mjGEOM_HFIELD"),
        (
            '<flexcomp name="rope" dim="1" count="3 1 1"><edge equality="true"/></flexcomp>',
            "a flex",
        ),
        ('<geom size="1"/>' * 512, "up to 511 shapes"),
    ]:
        hills = '<asset><hfield name="hills" nrow="2" ncol="2" size="1 1 1 1"/></asset>'
        with pytest.raises(ValueError, match=message):
            Renderer([from_above(geoms, hills)])
