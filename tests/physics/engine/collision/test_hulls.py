"""A hull against each shape, beside the C engine's contact points."""

import functools

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.core.transforms.xla import Platform, tracing_for
from jaxenvs.physics import Scene
from jaxenvs.physics.engine.collision.colliders import COLLIDERS, collider_for
from jaxenvs.physics.engine.collision.shapes import Hull, Shape
from jaxenvs.physics.engine.hull_tables import hull_size
from jaxenvs.physics.engine.reader import make_model
from tests.physics import meshes

pytestmark = pytest.mark.usefixtures("quick_compiles")

MARGIN, COUNT = 0.001, 100
# The last has a ridge, which may lie flat though neither of its faces does.
HULLS = [meshes.pebble(64), meshes.prism(32), meshes.brick(4), meshes.prism(3, half_height=0.03)]
OTHERS = {
    "box": 'type="box" size=".03 .004 .05"',
    "plane": 'type="plane" size="1 1 1"',
    "sphere": 'size=".02"',
    "capsule": 'type="capsule" size=".01 .04"',
    "cylinder": 'type="cylinder" size=".025 .02"',
    "hull": 'type="mesh" mesh="other"',
}


@functools.cache
def setting(other):
    """A fixed shape with a pair for each of the hulls, the engine's tables, and its collider."""
    assets = [meshes.asset(f"m{i}", x) for i, x in enumerate(HULLS)]
    assets.append(meshes.asset("other", np.r_[meshes.prism(5), [[0, 0, 0.035]]]))
    count = range(len(HULLS))
    geoms = "".join(f'<geom name="{i}" type="mesh" mesh="m{i}"/>' for i in count)
    pairs = "".join(f'<pair geom1="other" geom2="{i}" margin="{MARGIN}"/>' for i in count)
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><option ccd_tolerance="1e-9" ccd_iterations="200"/>
        <default><geom contype="0" conaffinity="0"/></default><asset>{"".join(assets)}</asset>
        <worldbody><geom name="other" {OTHERS[other]}/><body><freejoint/>{geoms}</body></worldbody>
        <contact>{pairs}</contact></mujoco>"""
    )
    tables = make_model([Scene(model, 1, (), (), (), max_pairs=4, max_contacts=16)])
    return model, tables, jax.jit(COLLIDERS[collider_for(model, model.geom_type[:2])])


def contacts(other, hull, tilt):
    """Ours and the C engine's, in rows of distance, point and normal, at shallow random poses."""
    model, tables, collider = setting(other)
    rng, data, geom = np.random.default_rng(0), mujoco.MjData(model), hull + 1
    frames, expected = [], []
    while len(frames) < COUNT:
        quat = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]])[rng.integers(3)]
        way = rng.normal((0, 0, 4 * (other == "plane")))
        data.qpos[3:], way = quat + rng.normal(0, tilt, 4), way / np.linalg.norm(way)
        # Bisect for the place along this way at which the shapes are as deep as is wanted.
        wanted, reach = rng.uniform(-0.002, 0.0003), 0.1
        for halving in range(1, 12):
            data.qpos[:3] = way * reach
            mujoco.mj_kinematics(model, data)
            is_near = mujoco.mj_geomDistance(model, data, 0, geom, 0.01, None) < wanted
            reach += 0.1 / 2**halving * (1 if is_near else -1)
        mujoco.mj_collision(model, data)
        own = np.flatnonzero((data.contact.geom == geom).any(1))
        if len(own):
            expected.append(
                np.c_[data.contact.dist, data.contact.pos, data.contact.frame[:, :3]][own]
            )
            frames.append(np.r_[np.c_[data.xmat[1].reshape(3, 3), data.xpos[1]], np.eye(4)[3:]])
    geoms, shapes = tables.tables.geoms, []
    for index, body in ((0, np.tile(np.eye(4), (COUNT, 1, 1))), (geom, np.array(frames))):
        placed = np.float32(body @ geoms.frame[:, :, index, 0]).T[:, :3, None]
        extent = np.tile(geoms.extent[:, index, None], COUNT)
        which = np.full((1, COUNT), geoms.hull[index, 0])
        shapes.append(
            Shape(placed[:3], extent[:3], placed[3], extent[3], Hull(tables.hulls, which))
        )
    with tracing_for(Platform.CPU):
        distance, point, normal = jax.device_get(
            collider(*shapes, np.full((1, COUNT), MARGIN, "f"))
        )
    found = np.concatenate([distance[None], point, np.broadcast_to(normal, point.shape)])
    return [rows[rows[:, 0] < MARGIN] for rows in found[:, :, 0].T], expected


def errors(ours, theirs):
    """In depth, in the normal, in the number of points, and from one of theirs to our nearest."""
    if not len(ours):
        return np.inf, np.inf, len(theirs), np.inf
    apart = np.linalg.norm(ours[:, None, 1:4] - theirs[:, 1:4], axis=2)
    depth = abs(ours[:, 0].min() - theirs[:, 0].min())
    turn = np.abs(ours[0, 4:] - theirs[0, 4:]).max()
    return depth, turn, abs(len(ours) - len(theirs)), apart.min(0).max()


@pytest.mark.integration
@pytest.mark.parametrize(
    "other", [pytest.param(x, marks=[pytest.mark.slow] * (x == "hull")) for x in OTHERS]
)
def test_a_hull_meets_each_shape_as_in_the_c_engine(other):
    found = [
        [errors(*both) for both in zip(*contacts(other, hull, tilt), strict=True)]
        for hull in range(len(HULLS))
        for tilt in (10, 0.02, 1e-4)
    ]
    depth, normal, count, apart = np.moveaxis(found, -1, 0)
    assert depth.max() < 1.1e-3 and (depth < 5e-5).mean() > 0.97
    assert (normal < 0.02).mean() > 0.94 and (count == 0).mean() > 0.94
    # Of a patch with more than four corners, the C engine may pick others.
    assert (apart < 1e-3).mean() > 0.85 and (apart[::3] < 1e-3).mean() > 0.95


def test_a_hull_has_no_vertex_that_only_rounding_pushes_out():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    assert hull_size(np.float32(meshes.brick(9) @ turn).astype(float)) == 8
