"""Each stage of the tuned engine, against the C engine's and MJX's own."""

import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenvs.physics.engine.collision.boxes import box_box
from jaxenvs.physics.engine.collision.broad_phase import may_touch, rank_pairs
from jaxenvs.physics.engine.collision.capsules import capsule_box, capsule_capsule
from jaxenvs.physics.engine.collision.contacts import find_contacts, select
from jaxenvs.physics.engine.collision.shapes import Shape, place_geoms
from jaxenvs.physics.engine.dynamics import dynamics
from jaxenvs.physics.engine.kinematics import kinematics, root_frames, split_qpos
from jaxenvs.physics.engine.reader import make_model
from jaxenvs.physics.engine.solver import linear, newton
from jaxenvs.physics.engine.solver.constraints import add_weld, joint_limits
from jaxenvs.physics.engine.solver.contact_rows import contact_terms
from tests.physics.engine import scenes

WORLDS = 64


def forward(scene, states, inputs, with_constraints=False):
    """The stages' results, with the world axis first."""
    model = make_model([scene])
    tables, tree = model.tables, model.tables.tree

    def run(state, inputs):
        pose = split_qpos(tree, state.qpos)
        kin = kinematics(tree, pose, root_frames(inputs.mocap_pos, inputs.mocap_quat))
        inertia = tree.inertia[0] + inputs.mass_scale * tree.inertia[1]
        dyn = dynamics(tables, kin, pose.position, state.qvel, inputs.ctrl, inertia)
        placed = place_geoms(tables.geoms, kin.frames)
        quadratic = add_weld(tables.weld, kin, dyn, state.qvel, True)
        found = {"placed": placed, "mass": dyn.mass, "force": dyn.force}
        found |= {"weld_matrix": quadratic.matrix - dyn.mass}
        found |= {"weld_force": quadratic.force - dyn.force}
        if with_constraints:
            ranking = rank_pairs(model.layout, tables.geoms, placed)
            contacts = find_contacts(model.layout, ranking, placed)
            index = jnp.zeros_like(contacts.used)
            terms = contact_terms(model, tables.couplings, index, contacts, kin, state.qvel, inputs)
            limits = joint_limits(tables.joints, pose.position, state.qvel, inputs.mass_scale, True)
            inertia = jnp.diagonal(dyn.mass).T
            qacc = newton.solve(quadratic, limits, terms, inertia, state.qacc_warmstart).qacc
            found |= {"qacc": qacc, "contacts": contacts.used}
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), found)

    return jax.jit(run)(*jax.tree.map(np.transpose, (states, inputs)))


def smooth_results(model, data, mass, jacobian, weight, aref):
    jacobian, weight = jacobian.reshape(-1, model.nv)[:6], weight[:6]
    geoms = np.union1d(model.pair_geom1, model.pair_geom2)[1:]  # the plane is moved down
    return {
        "centers": data.geom_xpos[geoms],
        "axes": data.geom_xmat[geoms].reshape(-1, 3, 3),
        "mass": mass,
        "force": data.qfrc_smooth,
        "weld_matrix": (jacobian.T * weight) @ jacobian,
        "weld_force": (jacobian.T * weight) @ aref[:6],
    }


def assert_smooth_stages_match(found, expected):
    placed = np.asarray(found["placed"])[..., 1:]
    found = found | {"centers": placed[:, 3, :3].swapaxes(1, 2), "axes": placed[:, :3, :3].T}
    found["axes"] = np.moveaxis(found["axes"], -1, 0)
    for name, value in expected.items():
        tolerance = 2e-3 if name.startswith("weld") else 2e-5 if name == "force" else 1e-6
        np.testing.assert_allclose(found[name], value, rtol=1e-4, atol=tolerance, err_msg=name)


def test_kinematics_dynamics_and_the_weld_match_the_c_engine():
    scene, expected = scenes.workbench(), []
    operands = scenes.rummage(scene, WORLDS)
    for index in range(WORLDS):
        model, data = scenes.load(scene, *scenes.world(operands, index))
        mujoco.mj_forward(model, data)
        mass = np.zeros((model.nv, model.nv))
        for row, unit in zip(mass, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        results = smooth_results(model, data, mass, data.efc_J, data.efc_D, data.efc_aref)
        expected.append(jax.tree.map(np.array, results))
    assert_smooth_stages_match(forward(scene, *operands), scenes.stack(expected))


@pytest.mark.slow
def test_the_stages_match_those_of_mjx():
    from mujoco import mjx

    # MJX has no margins on boxes, and no frictionless contacts with the elliptic cone.
    xml = scenes.workbench_xml().replace('margin="0.002" gap="0.001"', "")
    scene = scenes.from_xml(xml.replace('condim="1"', 'condim="3"'))
    states, inputs = scenes.rummage(scene, WORLDS)
    inputs = inputs.replace(mass_scale=np.ones(WORLDS, "f"), friction_scale=np.ones(WORLDS, "f"))
    inputs = inputs.replace(mocap_quat=inputs.mocap_quat.copy())
    inputs.mocap_quat[:, 1] = 1, 0, 0, 0  # MJX does not carry a mocap body's children along
    # MJX's weld lacks the C engine's centripetal term, so the arm is compared at rest.
    states = states.replace(qvel=states.qvel * (scene.model.dof_treeid > 0))
    model, blank = mjx.put_model(scene.model), mjx.make_data(scene.model)

    def run(state, inputs):
        data = blank.replace(qpos=state.qpos, qvel=state.qvel, ctrl=inputs.ctrl)
        data = mjx.forward(
            model, data.replace(mocap_pos=inputs.mocap_pos, mocap_quat=inputs.mocap_quat)
        )
        rows = data._impl.efc_J, data._impl.efc_D, data._impl.efc_aref
        return smooth_results(scene.model, data, mjx.full_m(model, data), *rows), data.qacc

    expected, mjx_qacc = jax.jit(jax.vmap(run))(states, inputs)
    found = forward(scene, states, inputs, with_constraints=True)
    assert_smooth_stages_match(found, expected)

    def c_qacc(index):
        model, data = scenes.load(scene, *scenes.world((states, inputs), index))
        mujoco.mj_forward(model, data)
        return data.qacc

    def error(a, b):
        return np.abs(a - b).max(1) / (10 + np.abs(b).max(1))

    # MJX has contact manifolds of its own, so it is a reference only where it agrees with C.
    exact = np.array([c_qacc(index) for index in range(WORLDS)])
    is_comparable = (error(mjx_qacc, exact) < 1e-2) & (found["contacts"] > 0)
    assert is_comparable.sum() >= 5
    assert error(found["qacc"], mjx_qacc)[is_comparable].max() < 2e-2
    assert np.quantile(error(found["qacc"], exact), 0.9) < 1e-3


SIZES = {"box": (0.03, 0.02, 0.05), "capsule": (0.01, 0.04, 0), "sphere": (0.02, 0, 0)}


@functools.cache
def jitted(collider):
    return jax.jit(collider)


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


def test_the_broad_phase_keeps_every_pair_that_touches_now_or_later():
    scene = scenes.workbench()
    model, (states, inputs) = make_model([scene]), scenes.rummage(scene, WORLDS)
    later = scenes.c_steps(scene, states, inputs)[0]
    geoms, listed = np.union1d(scene.model.pair_geom1, scene.model.pair_geom2), model.tables.geoms

    @jax.jit
    def run(qpos, later_qpos, inputs):
        roots, tree = root_frames(inputs.mocap_pos, inputs.mocap_quat), model.tables.tree
        frames = jax.lax.map(
            lambda q: place_geoms(listed, kinematics(tree, split_qpos(tree, q), roots).frames),
            jnp.stack([qpos, later_qpos]),
        )
        ranking = rank_pairs(model.layout, listed, frames[0])
        return ranking.geoms, may_touch(ranking, frames[1])

    ranked, is_near = map(
        np.array, run(states.qpos.T, later.qpos.T, jax.tree.map(np.transpose, inputs))
    )
    for index in range(WORLDS):
        c_model, data = scenes.load(scene, *scenes.world((later, inputs), index))
        mujoco.mj_forward(c_model, data)
        kept = [set(pair) for pair in geoms[ranked[:, is_near[:, index], index]].T]
        assert all(set(c.geom) in kept for c in data.contact if c.efc_address >= 0)
    assert is_near.mean() < 0.7


def test_the_contacts_fill_the_slots_in_order():
    distance = np.random.default_rng(0).normal(1, 1, (48, 40)).astype(np.float32)

    @jax.jit
    def run(distance):
        chosen = select(distance)
        return chosen.sources(np.arange(8)[:, None]), chosen.ends[-1]

    source, count = map(np.array, run(distance))
    np.testing.assert_array_equal(count, (distance < 0).sum(0))
    assert count.min() < 8 < count.max()
    for index, column in enumerate(distance.T):
        np.testing.assert_array_equal(source[: count[index], index], np.flatnonzero(column < 0)[:8])


def test_a_badly_scaled_system_is_solved_accurately():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(32, 8, 12)) * 10 ** rng.uniform(-3, 1, (32, 8, 1))
    matrix, vector = root @ root.swapaxes(1, 2), root[:, :, 0]
    diagonal = np.einsum("wii->wi", matrix) / 100
    expected = np.linalg.solve(matrix + diagonal[:, None] * np.eye(8), vector[..., None])[..., 0]
    solved = jax.jit(linear.solve)(*(np.float32(x.T) for x in (matrix, diagonal, vector))).T
    np.testing.assert_allclose(solved * diagonal**0.5, expected * diagonal**0.5, atol=1e-5)
