"""Where objects and goals are drawn."""

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs

RESETS = 1000
# gym-rearrangement's cells: (index + 0.5) * 13 + index ** 2 centimetres from (105, 50).
CELLS = {(x, y) for x in (1115, 1255, 1415) for y in (565, 705, 865)}

pytestmark = pytest.mark.usefixtures("quick_compiles")


def starts(env_id, resets=RESETS, **options):
    env, params = jaxenvs.make(env_id, **options)
    keys = jax.random.split(jax.random.key(0), resets)
    obs, state = jax.device_get(jax.jit(jax.vmap(env.reset, (0, None)))(keys, params))
    objects, goals = (obs[key].reshape(resets, -1, 3) for key in ("achieved_goal", "desired_goal"))
    return env, state, objects, goals


def cells(positions):
    return {tuple(xy) for xy in np.rint(1000 * positions[:, :2]).astype(int).tolist()}


def assert_nothing_overlaps_or_falls(env, state):
    model = env.scenes[0].model
    data, table = mujoco.MjData(model), model.body("table").geomadr[0]
    for qpos in state.physics.qpos:
        mujoco.mj_resetData(model, data)
        data.qpos = qpos
        mujoco.mj_forward(model, data)
        assert (data.contact.geom == table).any(1).all() and data.contact.dist.min() > -5e-4
        data.mocap_pos, data.mocap_quat = data.body("hand").xpos, data.body("hand").xquat
        mujoco.mj_step(model, data, 40)
        assert np.abs(data.qpos - qpos)[9:].max() < 5e-4


@pytest.mark.parametrize(
    "count", [4, 6, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))]
)
def test_rearrangement_starts(count):
    env, state, objects, goals = starts(f"FetchRearrangement{count}-v1")
    assert state.observation.shape == (RESETS, 10 + 15 * count)
    for at, to in zip(map(cells, objects), map(cells, goals), strict=True):
        assert len(at) == len(to) == count and at | to <= CELLS
        assert count == 6 or not at & to
    for positions in (objects, goals):
        _, visits = np.unique(positions[:, -1], axis=0, return_counts=True)
        assert len(visits) == 9 and visits.min() > 75
    assert_nothing_overlaps_or_falls(env, state)


def test_pick_and_place_starts():
    env, state, objects, goals = starts("FetchPickAndPlace-v2")
    under_gripper = np.array([1.3419, 0.7491, 0.4249])
    objects, goals = objects[:, 0] - under_gripper, goals[:, 0] - under_gripper
    for offsets in (objects, goals):
        np.testing.assert_allclose(offsets[:, :2].min(0), -0.15, atol=2e-3)
        np.testing.assert_allclose(offsets[:, :2].max(0), 0.15, atol=2e-3)
    assert np.linalg.norm(objects[:, :2], axis=1).min() == pytest.approx(0.1, abs=1e-3)
    heights = goals[goals[:, 2] > 1e-4, 2]
    assert len(heights) / RESETS == pytest.approx(0.5, abs=0.05)
    assert (heights.mean(), heights.max()) == pytest.approx((0.225, 0.45), abs=0.02)
    assert_nothing_overlaps_or_falls(env, state)


@pytest.mark.parametrize("fix_goal", [True, [[1.2, 0.7, 0.4249], [1.415, 0.565, 0.4249]]])
def test_a_fixed_goal_stays_while_starts_vary(fix_goal):
    _, _, objects, goals = starts("FetchRearrangement2-v1", 100, fix_goal=fix_goal)
    assert (goals == (goals[0] if fix_goal is True else np.float32(fix_goal))).all()
    assert len(np.unique(objects, axis=0)) > 20
    assert np.linalg.norm(objects[:, :, None] - goals[:, None], axis=-1).min() > 0.07
