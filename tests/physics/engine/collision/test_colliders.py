"""Each collider, against the C engine's contact points."""

import functools

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.physics.engine.collision.boxes import box_box
from jaxenvs.physics.engine.collision.capsules import capsule_box, capsule_capsule
from jaxenvs.physics.engine.collision.shapes import Shape

pytestmark = pytest.mark.usefixtures("quick_compiles")

SIZES = {"box": (0.03, 0.02, 0.05), "capsule": (0.01, 0.04, 0), "sphere": (0.02, 0, 0)}


@functools.cache
def jitted(collider):
    run = jax.jit(collider)
    return lambda *operands: jax.device_get(run(*operands))


def c_contacts(kinds, poses, margin):
    """For each pose: the shapes, and the C engine's distances, points and normals."""
    bodies = "".join(
        f'<body><freejoint/><geom type="{kind}" size="{x} {y} {z}" margin="{margin / 2}"/></body>'
        for kind in kinds
        for x, y, z in [SIZES[kind]]
    )
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    data, shapes, contacts = mujoco.MjData(model), [], []
    for pose in poses:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pair = []
        for kind, matrix, center in zip(kinds, data.geom_xmat, data.geom_xpos, strict=True):
            size = SIZES[kind]
            size, radius = (size, 0) if kind == "box" else ((0, 0, size[1]), size[0])
            pair.append(Shape(*map(np.float32, (matrix.reshape(3, 3).T, size, center, radius))))
        shapes.append(tuple(pair))
        contacts.append(np.c_[data.contact.dist, data.contact.pos, data.contact.frame[:, :3]])
    return jax.tree.map(lambda *x: np.stack(x, -1)[..., None, :], *shapes), contacts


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
    rng, count, margin = np.random.default_rng(0), 2048, 0.001
    poses = np.zeros((count, 2, 7))
    poses[:, 1, :3] = rng.uniform(-1, 1, (count, 3)) * sum(max(SIZES[k]) for k in kinds) * 0.8
    upright = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]])[rng.integers(0, 3, (count, 2))]
    poses[:, :, 3:] = upright + rng.normal(0, tilt, (count, 2, 4))
    shapes, expected = c_contacts(kinds, poses.reshape(count, 14), margin)
    distance, point, normal = jitted(collider)(*shapes, np.full((1, count), margin, np.float32))
    found = np.concatenate([distance[None], point, np.broadcast_to(normal, point.shape)])[:, :, 0].T

    def agree(ours, theirs):
        ours = ours[ours[:, 0] < margin]
        apart = np.abs(ours[:, None] - theirs[None]) / [1e-5, *[2e-4] * 3, *[1e-2] * 3]
        return len(ours) == len(theirs) and (not len(ours) or apart.max(2).min(0).max() < 1)

    shallow = [i for i, c in enumerate(expected) if len(c) and c[:, 0].min() > -0.008]
    apart = [i for i, c in enumerate(expected) if not len(c)]
    assert len(shallow) > 50
    # A capsule that lies along an edge gets its second point, or not, by the last digits.
    least = 0.9 if collider is capsule_box and tilt < 1e-3 else 0.97
    assert np.mean([agree(found[i], expected[i]) for i in shallow]) > least
    assert all(agree(found[i], expected[i]) for i in apart)


def test_equal_boxes_stacked_exactly_touch_at_four_corners():
    shapes, expected = c_contacts(
        ("box", "box"), [[0, 0, 0, 1, 0, 0, 0, 0, 0, 0.099, 1, 0, 0, 0]], 0
    )
    shapes = jax.tree.map(lambda x: np.repeat(x, 2048, -1), shapes)
    distance = jitted(box_box)(*shapes, np.zeros((1, 2048), np.float32)).distance[:, 0, 0]
    np.testing.assert_allclose(distance[distance < 0], expected[0][:, 0], atol=1e-6)
    assert len(expected[0]) == 4
