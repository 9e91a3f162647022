"""The ray caster on scenes of its own, against MuJoCo's ray casting and kinematics."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenvs.render import Marker, Renderer, Snapshot

WIDTH, HEIGHT = 45, 31  # odd, and no multiple of a tile
FAR = 50
SCENE = """
<mujoco><worldbody>
  <geom type="plane" size="3 2 1" pos="0 0 -.7" euler="5 0 0" rgba="0 0 1 1"/>
  <geom type="box" size="9 9 .01" pos="0 0 -.2" rgba="1 1 1 0"/>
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
      <body name="hand" pos=".4 0 .1" euler="0 0 50"><geom type="box" size=".1 .2 .05"/>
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
        distance = mujoco.mj_ray(MODEL, data, eye, ray, None, True, -1, geom)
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
    seen = [geom for geom in range(probe) if model.geom_rgba[geom, 3]]
    return all(mujoco.mj_geomDistance(model, data, geom, probe, 1, None) > 0 for geom in seen)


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


@pytest.mark.parametrize("camera", ["flying", "following"])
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
    for geoms, message in [
        ('<geom type="ellipsoid" size="1 2 3"/>', "not the mjGEOM_ELLIPSOID"),
        ('<body><joint type="ball" name="hip"/><geom size="1"/></body>', "ball joint 'hip'"),
        ('<geom size="1"/>' * 512, "up to 511 shapes"),
    ]:
        model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{geoms}</worldbody></mujoco>")
        with pytest.raises(ValueError, match=message):
            Renderer([model])
