"""The tuned engine from joint positions to forces, against the C engine and MJX."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenvs.physics.engine.collision.broad_phase import rank_pairs
from jaxenvs.physics.engine.collision.contacts import find_contacts
from jaxenvs.physics.engine.collision.shapes import place_geoms
from jaxenvs.physics.engine.dynamics import dynamics
from jaxenvs.physics.engine.kinematics import kinematics, root_frames, split_qpos
from jaxenvs.physics.engine.reader import make_model
from jaxenvs.physics.engine.scaling import scaled_tables
from jaxenvs.physics.engine.solver import newton
from jaxenvs.physics.engine.solver.constraints import add_weld, joint_limits
from jaxenvs.physics.engine.solver.contact_rows import contact_terms
from tests.physics.engine import scenes

pytestmark = pytest.mark.usefixtures("quick_compiles")

WORLDS = 64


def forward(scene, states, inputs, with_constraints=False):
    """The stages' results, with the world axis first."""
    model = make_model([scene])
    tables, tree = model.tables, model.tables.tree

    def run(state, inputs):
        pose = split_qpos(tree, state.qpos)
        kin = kinematics(tree, pose, root_frames(inputs.mocap_pos, inputs.mocap_quat))
        scaled = scaled_tables(model.layout, tables, inputs)
        dyn = dynamics(tables, kin, pose.position, state.qvel, inputs.ctrl, scaled.tree.inertia)
        placed = place_geoms(tables.geoms, kin.frames)
        quadratic = add_weld(tables.weld, kin, dyn, state.qvel, True)
        found = {"placed": placed, "mass": dyn.mass, "force": dyn.force}
        found |= {"weld_matrix": quadratic.matrix - dyn.mass}
        found |= {"weld_force": quadratic.force - dyn.force}
        if with_constraints:
            ranking = rank_pairs(model.layout, tables.geoms, placed)
            contacts = find_contacts(model, tables.geoms, ranking, placed, 0 * placed[0, 0])
            index = jnp.zeros_like(contacts.used)
            terms = contact_terms(model, tables.couplings, index, contacts, kin, state.qvel, inputs)
            limits = joint_limits(scaled.joints, pose.position, state.qvel, True)
            inertia = jnp.diagonal(dyn.mass).T
            qacc = newton.solve(quadratic, limits, None, terms, inertia, state.qacc_warmstart).qacc
            found |= {"qacc": qacc, "contacts": contacts.used}
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), found)

    return jax.device_get(jax.jit(run)(*jax.tree.map(np.transpose, (states, inputs))))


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
