"""Solid meshes, ellipsoids and margins from MJCF files."""

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import Outcome, Task, Variations, motions, parts
from jaxenvs.physics import Mesh
from jaxenvs.physics.scene import parts as shapes
from tests.metaworld.mjcf.fragments import in_a_task
from tests.physics import meshes

pytestmark = pytest.mark.filterwarnings("error")

TABLE = '<geom type="box" size=".7 .4 .46" pos="0 .6 -.46"/>'
DROPPED = '<body name="b" pos="0 .6 .06" euler="20 10 0"><freejoint/><geom {}/></body>'
OPTIONS = '<compiler angle="degree"/><option timestep="0.0025" cone="elliptic"/>'
RING = meshes.ring(12, 6, 0.03, 0.01)


def obj(vertices, faces):
    lines = [f"v {x} {y} {z}" for x, y, z in vertices] + [f"f {a} {b} {c}" for a, b, c in faces + 1]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("geom", "mesh"),
    [
        ('type="mesh" mesh="m" pos=".01 0 0" euler="0 30 0"', 'scale="1 .8 1.2" refpos=".1 0 0"'),
        ('type="mesh" mesh="m"', 'maxhullvert="9"'),
        ('type="mesh" mesh="m" margin=".004"', ""),
        ('type="ellipsoid" size=".03 .02 .01" euler="0 30 0"', ""),
    ],
)
def test_it_falls_onto_the_table_as_in_mujoco(geom, mesh, write, tmp_path):
    # The facets are uneven, since MuJoCo breaks a tie between points by the mesh's frame.
    vertices = meshes.pebble(30)
    (tmp_path / "m.obj").write_text(obj(vertices, meshes.hull_faces(vertices)))
    path = write(
        TABLE + DROPPED.format(geom), f'<asset><mesh file="m.obj" {mesh}/></asset>{OPTIONS}'
    )
    with pytest.warns(UserWarning, match="solver settings"):
        ours = in_a_task(parts.from_mjcf(path, "b")).scene().model
    ends = []
    for model in (mujoco.MjModel.from_xml_path(str(path)), ours):
        model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-12
        data = mujoco.MjData(model)
        mujoco.mj_step(model, data, 400)
        ends.append(data.qpos[-7:])
    np.testing.assert_allclose(ends[0][:3], ends[1][:3], atol=2e-4)
    np.testing.assert_allclose(ends[0][3:], ends[1][3:], atol=1e-2)
    assert 0 < ends[0][2] < 0.06


def test_a_solid_mesh_is_drawn_with_its_own_triangles(write):
    geom = '<geom type="mesh" mesh="m" rgba="1 0 0 1"/>'
    part = parts.from_mjcf(write(geom, f"<asset>{meshes.asset('m', *RING)}</asset>"))
    model = in_a_task(part).full_model()
    assert model.mesh_facenum.tolist() == [len(RING[1])]
    assert model.geom_rgba[model.geom_dataid == 0].tolist() == [[1, 0, 0, 1]]


def lifting(path):
    """A task in which the expert picks up the file's body."""

    class Lift(Task):
        name, held = "lift-v0", "b"
        variations = Variations((-0.1, 0.55), (0.1, 0.7))

        def parts(self):
            return [parts.from_mjcf(path)]

        def place(self, variation):
            return {"b": variation}

        def goal(self, w):
            return (0, 0.6, 0.2)

        def objects(self, w):
            return [w.pos("b"), w.quat("b")]

        def score(self, w):
            return Outcome(w.obj[2], w.touching & (w.obj[2] > 0.1), 0, 0, 0, 0, 0)

        def expert(self, o):
            lift = motions.move(o, o.goal, motions.CLOSE)
            return motions.carry(o, motions.offset(o.obj, z=0.03), lift)

    return {"tasks": [Lift], "goals": "fresh"}


def prism_file(write, sides):
    geom = '<geom type="mesh" mesh="m" condim="4" friction="1 .1 .002" mass=".1"/>'
    mesh = meshes.asset("m", meshes.prism(sides, radius=0.02))
    return write(
        f'<body name="b" pos="0 .6 .02"><freejoint/>{geom}</body>', f"<asset>{mesh}</asset>"
    )


@pytest.mark.integration
@pytest.mark.parametrize("tuned", [{}, pytest.param({"fused": False}, marks=pytest.mark.slow)])
def test_the_tuned_engine_picks_up_a_hull_of_64_vertices_as_the_c_engine_does(tuned, write):
    task, ends = lifting(prism_file(write, 32)), []
    for options, expected in ((tuned, "mjx"), ({"backend": "native"}, "native")):
        env, params = jaxenvs.make("MetaWorld/custom", **options, **task)
        policy = lambda key, obs, env=env: env.expert(obs)  # noqa: E731
        steps = jaxenvs.rollout(env, params, policy, jax.random.key(0), 8, 100)
        assert env.backend == expected and not steps.info["overflow"].any()
        assert steps.info["success"][-1].all()
        ends.append(steps.obs[-1, :, 4:7])
    np.testing.assert_allclose(*ends, atol=5e-3)  # The fingers may close on another facet.


def test_a_larger_hull_goes_to_the_c_engine_with_a_warning(write):
    task = lifting(prism_file(write, 33))
    with pytest.warns(UserWarning, match='hull of 66 vertices.*maxhullvert.*"native"'):
        assert jaxenvs.make("MetaWorld/custom", **task)[0].backend == "native"
    with pytest.raises(ValueError, match="hull of 66 vertices"):
        jaxenvs.make("MetaWorld/custom", backend="mjx", **task)


@pytest.mark.integration
def test_plain_mjx_names_the_pair_that_it_cannot_collide(write):
    task = lifting(prism_file(write, 4))
    with pytest.raises(ValueError, match=r"Plain MJX.*CYLINDER.*MESH"):
        env, params = jaxenvs.make("MetaWorld/custom", backend="mjx", tuned=False, **task)
        jaxenvs.rollout(env, params, None, jax.random.key(0), 1, 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("absent.stl", None),
        ("empty.stl", b""),
        ("short.stl", bytes(80) + b"\x10\0\0\0" + bytes(70)),
        ("words.obj", b"not a mesh"),
        ("flat.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 3\nf 2 4 3"),
        ("beyond.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 9"),
    ],
)
def test_a_bad_mesh_file_is_named(name, content, write, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    stem = name.split(".")[0]
    path = write(f'<geom type="mesh" mesh="{stem}"/>', f'<asset><mesh file="{name}"/></asset>')
    with pytest.raises(ValueError, match=f"(?s)cannot read .*part.xml.*{stem}"):
        parts.from_mjcf(path)


def test_a_mesh_past_the_limit_is_refused(write, monkeypatch):
    with pytest.raises(ValueError, match=r"200,001 vertices.*limit is 200,000"):
        Mesh(np.zeros((200_001, 3)))
    monkeypatch.setattr(shapes, "LARGEST_MESH", 100)
    path = write(
        '<geom name="g" type="mesh" mesh="m"/>', f"<asset>{meshes.asset('m', *RING)}</asset>"
    )
    with pytest.raises(ValueError, match="'g' has 72 vertices and 144 triangles"):
        parts.from_mjcf(path)


@pytest.mark.parametrize(
    ("vertices", "faces", "words"),
    [
        (np.eye(3), (), "four or more"),
        (np.full((4, 3), np.nan), (), "finite"),
        (meshes.brick() * (1, 1, 0), (), "flat"),
        (meshes.brick(), [(0, 1, 8)], "from 0 to 7"),
        (meshes.brick(), [(0, 1, 2, 3)], "three indices"),
    ],
)
def test_a_bad_mesh_is_refused(vertices, faces, words):
    with pytest.raises(ValueError, match=words):
        Mesh(vertices, faces)
