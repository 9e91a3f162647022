"""Each collider, against the C engine's contact points."""

import functools

import jax
import mujoco
import numpy as np
import pytest
from scipy.spatial import ConvexHull

from jaxenvs.physics.engine.collision.boxes import box_box
from jaxenvs.physics.engine.collision.capsules import capsule_box, capsule_capsule
from jaxenvs.physics.engine.collision.colliders import COLLIDERS, collider_for
from jaxenvs.physics.engine.collision.cylinders import cylinder_box, cylinder_box_patches
from jaxenvs.physics.engine.collision.round_cylinders import capsule_cylinder, cylinder_cylinder
from jaxenvs.physics.engine.collision.shapes import PLANE_HALF_SIZE, Shape

pytestmark = pytest.mark.usefixtures("quick_compiles")

MARGIN = 0.001
CYLINDER, BOX = int(mujoco.mjtGeom.mjGEOM_CYLINDER), int(mujoco.mjtGeom.mjGEOM_BOX)
ONE_POINT = mujoco.MjModel.from_xml_string(
    '<mujoco><option><flag multiccd="disable"/></option></mujoco>'
)
SIZES = {"box": (0.03, 0.02, 0.05), "capsule": (0.01, 0.04, 0), "sphere": (0.02, 0, 0)}
SIZES["cylinder"] = (0.025, 0.02, 0)


@functools.cache
def jitted(collider):
    run = jax.jit(collider)
    return lambda *operands: jax.device_get(run(*operands))


def c_contacts(kinds, poses, margin, one_point=False):
    """For each pose: the shapes, and the C engine's distances, points and normals."""
    bodies = "".join(
        f'<body><freejoint/><geom type="{kind}" size="{x} {y} {z}" margin="{margin / 2}"/></body>'
        for kind in kinds
        for x, y, z in [SIZES[kind]]
    )
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    if one_point:
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD
    data, shapes, contacts = mujoco.MjData(model), [], []
    for pose in poses:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pair = []
        for kind, matrix, center in zip(kinds, data.geom_xmat, data.geom_xpos, strict=True):
            x, y, z = SIZES[kind]
            extents = {"box": ((x, y, z), 0), "cylinder": ((x, x, y), 0)}
            size, radius = extents.get(kind, ((0, 0, y), x))
            pair.append(Shape(*map(np.float32, (matrix.reshape(3, 3).T, size, center, radius))))
        shapes.append(tuple(pair))
        contacts.append(np.c_[data.contact.dist, data.contact.pos, data.contact.frame[:, :3]])
    return jax.tree.map(lambda *x: np.stack(x, -1)[..., None, :], *shapes), contacts


def at_random_poses(collider, kinds, tilt):
    """Our candidates and the C engine's contacts, in rows of distance, point and normal."""
    rng, count = np.random.default_rng(0), 2048
    poses = np.zeros((count, 2, 7))
    poses[:, 1, :3] = rng.uniform(-1, 1, (count, 3)) * sum(max(SIZES[k]) for k in kinds) * 0.8
    upright = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]])[rng.integers(0, 3, (count, 2))]
    poses[:, :, 3:] = upright + rng.normal(0, tilt, (count, 2, 4))
    # Only when it gives a cylinder one point is its normal that of least depth.
    one_point = "cylinder" in kinds and collider is not cylinder_box_patches
    shapes, expected = c_contacts(kinds, poses.reshape(count, 14), MARGIN, one_point)
    distance, point, normal = jitted(collider)(*shapes, np.full((1, count), MARGIN, np.float32))
    found = np.concatenate([distance[None], point, np.broadcast_to(normal, point.shape)])
    return found[:, :, 0].T, expected


@pytest.mark.parametrize("tilt", [10, 0.03, 1e-4])
@pytest.mark.parametrize(
    ("collider", "kinds"),
    [
        (box_box, ("box", "box")),
        (capsule_box, ("capsule", "box")),
        (capsule_box, ("sphere", "box")),
        (capsule_capsule, ("capsule", "capsule")),
        (capsule_capsule, ("sphere", "capsule")),
    ],
)
def test_colliders_give_the_c_engines_points(collider, kinds, tilt):
    found, expected = at_random_poses(collider, kinds, tilt)

    def agree(ours, theirs):
        ours = ours[ours[:, 0] < MARGIN]
        apart = np.abs(ours[:, None] - theirs[None]) / [1e-5, *[2e-4] * 3, *[1e-2] * 3]
        return len(ours) == len(theirs) and (not len(ours) or apart.max(2).min(0).max() < 1)

    shallow = [i for i, c in enumerate(expected) if len(c) and c[:, 0].min() > -0.008]
    apart = [i for i, c in enumerate(expected) if not len(c)]
    assert len(shallow) > 50
    # A capsule that lies along an edge gets its second point, or not, by the last digits.
    least = 0.9 if collider is capsule_box and tilt < 1e-3 else 0.97
    assert np.mean([agree(found[i], expected[i]) for i in shallow]) > least
    assert all(agree(found[i], expected[i]) for i in apart)


@pytest.mark.parametrize("tilt", [10, 0.03, 1e-4])
@pytest.mark.parametrize(
    ("collider", "kinds"),
    [
        (cylinder_box, ("cylinder", "box")),
        (cylinder_box_patches, ("cylinder", "box")),
        (capsule_cylinder, ("capsule", "cylinder")),
        (capsule_cylinder, ("sphere", "cylinder")),
        (cylinder_cylinder, ("cylinder", "cylinder")),
    ],
)
def test_a_cylinder_meets_each_shape_as_in_the_c_engine(collider, kinds, tilt):
    errors = []
    for ours, theirs in zip(*at_random_poses(collider, kinds, tilt), strict=True):
        if not len(theirs):
            assert ours[:, 0].min() > MARGIN - 2e-5
        elif -0.004 < theirs[:, 0].min() < MARGIN - 1e-4:
            deepest, expected = (x[x[:, 0].argmin()] for x in (ours, theirs))
            touching = ours[ours[:, 0] < MARGIN, 1:4]
            apart = np.linalg.norm(touching - expected[1:4], axis=1).min(initial=1)
            error = np.abs(deepest - expected)
            errors.append([error[0], error[4:].max(), apart])
    assert len(errors) > 100
    distance, normal, point = np.quantile(errors, 0.95, axis=0)
    # Two rims that cut into each other have several normals that are nearly as good.
    most = (2e-4, 0.06) if collider is cylinder_cylinder else (1e-4, 0.02)
    assert distance < most[0] and normal < most[1]
    # Where a patch touches, the C engine's one point may be anywhere in it.
    assert point < (SIZES["cylinder"][0] if tilt < 1e-3 else 0.005)


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ((0, 0, -0.069), [(x, y, -0.0195) for x, y in ((0.025, 0), (-0.025, 0))]),
        ((0.054, 0, 0), [(0.0245, 0, z) for z in (-0.02, 0.02)]),
    ],
)
def test_a_cylinder_touches_at_the_ends_of_a_patch(box, expected):
    shapes, _ = c_contacts(("cylinder", "box"), [[0, 0, 0, 1, 0, 0, 0, *box, 1, 0, 0, 0]], 0)
    shapes = jax.tree.map(lambda x: np.repeat(x, 2048, -1), shapes)
    distance, point, _ = jitted(cylinder_box)(*shapes, np.zeros((1, 2048), np.float32))
    touches = distance[:, 0, 0] < 0
    np.testing.assert_allclose(distance[touches, 0, 0], -0.001, atol=1e-6)
    points = point[:, touches, 0, 0].T
    np.testing.assert_allclose(points.mean(0), np.mean(expected, 0), atol=1e-5)
    assert np.abs(points[:, None] - expected).max(2).min(0).max() < 1e-5


def test_a_tilted_cap_keeps_as_many_points_as_in_the_c_engine_and_as_wide_a_patch(monkeypatch):
    monkeypatch.setitem(SIZES, "box", (0.1, 0.1, 0.05))
    rng, count = np.random.default_rng(0), 2048
    poses = np.tile([0, 0, 0, 1, 0, 0, 0, 0, 0, -0.0699, 1, 0, 0, 0], (count, 1))
    poses[:, 4:7] = rng.normal(0, (0.005, 0.005, 1), (count, 3))
    shapes, expected = c_contacts(("cylinder", "box"), poses, 0)
    collider = jitted(cylinder_box_patches)
    distance, point, _ = collider(*shapes, np.zeros((1, count), np.float32))
    found = [x[touches] for x, touches in zip(point[:, :, 0].T, distance[:, 0].T < 0, strict=True)]

    def area(points):
        return ConvexHull(points[:, :2]).volume

    assert list(map(len, found)) == list(map(len, expected))
    ratios = [area(x) / area(y[:, 1:]) for x, y in zip(found[:200], expected, strict=False)]
    assert min(ratios) > 0.9 and np.median(ratios) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("tilt", [0, 1e-3, 0.02])
@pytest.mark.parametrize("collider", [cylinder_box, cylinder_box_patches])
def test_an_edge_along_a_cylinders_side_touches_at_one_point(collider, tilt):
    """As a finger strikes a puck."""
    rng, count = np.random.default_rng(0), 2048
    heading, reach = rng.uniform(0.2, 1.3, count), 0.025 - rng.uniform(1e-4, 3e-3, count)
    poses = np.tile([0, 0, 0, 1, 0, 0, 0, 0.03, 0.02, 0.04, 1, 0, 0, 0], (count, 1))
    poses[:, 4:6] = rng.normal(0, tilt / 2, (count, 2))
    poses[:, 7:9] += (reach * [np.cos(heading), np.sin(heading)]).T
    shapes, expected = c_contacts(("cylinder", "box"), poses, 0)
    distance, point, _ = jitted(collider)(*shapes, np.zeros((1, count), np.float32))
    assert (distance[:, 0] < 0).sum(0).tolist() == list(map(len, expected))
    touching = np.concatenate(expected)
    ours = point[:, :, 0].T[distance[:, 0].T < 0]
    np.testing.assert_allclose(ours[:, :2], touching[:, 1:3], atol=5e-4)
    if tilt:
        assert np.quantile(np.abs(ours[:, 2] - touching[:, 3]), 0.9) < 2e-3


def test_a_cylinder_stands_on_a_plane_at_the_c_engines_three_points():
    geom = '<geom type="cylinder" size="0.025 0.02"/>'
    body = f'<body pos="0 0 0.019" euler="0.4 0.3 0"><freejoint/>{geom}</body>'
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><geom type="plane" size="1 1 1"/>{body}</worldbody></mujoco>'
    )
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    shapes = (
        Shape(data.geom_xmat[1].reshape(3, 3).T, [0.025, 0.025, 0.02], data.geom_xpos[1], 0),
        Shape(np.eye(3), PLANE_HALF_SIZE, [0, 0, -PLANE_HALF_SIZE[2]], 0),
    )
    shapes = [Shape(*(np.tile(np.float32(x)[..., None, None], 2048) for x in s)) for s in shapes]
    distance, point, _ = jitted(cylinder_box)(*shapes, np.zeros((1, 2048), np.float32))
    ours = point[:, distance[:, 0, 0] < 0, 0, 0].T
    assert len(ours) == data.ncon == 3
    assert np.abs(ours[:, None] - data.contact.pos).max(2).min(0).max() < 2e-5


def test_equal_boxes_stacked_exactly_touch_at_four_corners():
    shapes, expected = c_contacts(
        ("box", "box"), [[0, 0, 0, 1, 0, 0, 0, 0, 0, 0.099, 1, 0, 0, 0]], 0
    )
    shapes = jax.tree.map(lambda x: np.repeat(x, 2048, -1), shapes)
    distance = jitted(box_box)(*shapes, np.zeros((1, 2048), np.float32)).distance[:, 0, 0]
    np.testing.assert_allclose(distance[distance < 0], expected[0][:, 0], atol=1e-6)
    assert len(expected[0]) == 4


@pytest.mark.parametrize("depth", [0.002, 0.007, 0.012])
@pytest.mark.parametrize("lean", [-0.02, 0.02])
def test_a_cylinder_that_is_through_a_thin_box_still_touches_at_its_deeper_end(
    depth, lean, monkeypatch
):
    monkeypatch.setitem(SIZES, "box", (0.003, 0.015, 0.045))  # a finger's pad
    pose = [0, 0, 0, 1, 0, 0, 0, 0.028 - depth, 0, 0.035, 1, 0, lean, 0]
    shapes, ((theirs,),) = c_contacts(("cylinder", "box"), [pose], 0, one_point=True)
    collider = COLLIDERS[collider_for(ONE_POINT, np.array([CYLINDER, BOX]))]
    distance, point, _ = collider(*shapes, np.zeros((1, 1), np.float32))
    np.testing.assert_allclose(distance.item(), theirs[0], atol=1e-5)
    np.testing.assert_allclose(point.ravel(), theirs[1:4], atol=1e-3)
