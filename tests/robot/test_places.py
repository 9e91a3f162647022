"""`place` and `locate`."""

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.physics import turn
from jaxenvs.physics.rotations import quat_multiply

KEY = jax.random.key(0)
pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("quick_compiles")]


def started(env_id, **options):
    env, params = jaxenvs.make(env_id, backend="native", **options)
    return env, params, env.reset(KEY, params)[1]


def played(env, params, state, policy, steps):
    start = jax.tree.map(lambda x: x[None], (env.get_obs(state), state))
    return jaxenvs.rollout(env, params, policy, KEY, 1, steps, start=start)


def test_the_expert_pushes_a_moved_puck_to_a_moved_goal_under_jit():
    env, params, state = started("MetaWorld/push-v3")
    poses = {"goal": np.r_[0.3, 0.7, 0.02], "puck": np.r_[0.1, 0.6], "hand": np.r_[0, 0.5, 0.3]}
    state = jax.jit(env.place)(state, poses)
    obs = env.get_obs(state)
    np.testing.assert_allclose(np.r_[obs[:3], obs[4:6]], [0, 0.5, 0.3, 0.1, 0.6], atol=1e-4)
    np.testing.assert_allclose([obs[-3:], env.locate(state, "goal")], [poses["goal"]] * 2, 1e-5)
    np.testing.assert_allclose(env.locate(state, "puck")[:3], obs[4:7], atol=1e-6)
    run = played(
        env, params.replace(max_steps_in_episode=150), state, lambda _, x: env.expert(x), 150
    )
    solved_at = run.info["final_observation"][run.info["success"] > 0][:, 4:7]
    assert len(solved_at) and np.linalg.norm(solved_at - poses["goal"], axis=1).max() <= 0.05
    assert not run.end[1].goal_shift.any()  # The next episode has its own goal.


@pytest.mark.parametrize(
    ("env_id", "spot", "control"),
    [
        pytest.param(env_id, spot, control, marks=[pytest.mark.slow] * (control != quick))
        for env_id, spot, quick in [
            ("MetaWorld/reach-v3", (0.3, 0.7, 0.3), "joints"),
            ("FetchPush-v4", (1.2, 0.9, 0.6), "pose"),
        ]
        for control in ("position", "pose", "joints")
    ],
)
def test_a_placed_hand_stays(env_id, spot, control):
    env, params, state = started(env_id, control=control)
    pose = np.r_[spot, quat_multiply(np.array(turn("z", 0.5)), np.array(turn("y", np.pi / 2)))]
    pose = pose[:3] if control == "position" else pose
    state = env.place(state, {"hand": pose})
    np.testing.assert_allclose(env.locate(state, "hand")[: len(pose)], pose, atol=1e-3)
    end = played(env, params, state, lambda *_: np.zeros(env.num_actions), 20).end[1]
    now = env.locate(jax.tree.map(lambda x: x[0], end), "hand")
    np.testing.assert_allclose(now[: len(pose)], pose, atol=0.012)


def test_a_hand_out_of_reach_diverges():
    env, params, state = started("MetaWorld/reach-v3")
    state = env.place(state, {"hand": (0, 3, 0.2)})
    assert env.step(KEY, state, np.zeros(4), params)[-1]["diverged"]


def test_fixtures_and_joints_move():
    env, _, state = started("MetaWorld/drawer-open-v3")
    names = env._stages[0].places.names
    fixture, joint = names[0], names[-1]
    spot = env.locate(state, fixture) + np.r_[0.1, 0, 0]
    moved = env.get_obs(env.place(state, {fixture: spot, joint: -0.05}))
    np.testing.assert_allclose((moved - env.get_obs(state))[4:7], [0.1, -0.05, 0], atol=1e-5)


@pytest.mark.slow
def test_wrappers_draw_the_new_goal():
    viewing = {"cameras": "corner4", "image_size": 32, "goal_image": True, "frame_stack": 2}
    env, params, state = started("MetaWorld/push-v3", **viewing)
    before = env.step(KEY, state, np.zeros(4), params)[0]
    after = env.step(KEY, env.place(state, {"goal": (0.2, 0.6, 0.02)}), np.zeros(4), params)[0]
    assert all((before[name] != after[name]).any() for name in before)


def test_fetchs_objects_and_goals():
    env, params, state = started("FetchPush-v4")
    spot = np.r_[1.2, 0.6, 0.425]
    state = env.place(state, {"object0": spot, "goal": spot})
    obs, _, reward, *_ = env.step(KEY, state, np.zeros(4), params)
    np.testing.assert_allclose([obs["achieved_goal"], obs["desired_goal"]], [spot] * 2, atol=1e-3)
    assert reward == 0


@pytest.mark.parametrize(
    ("env_id", "poses", "message"),
    [
        ("MetaWorld/push-v3", {"puk": (0, 0.6)}, "'puck'"),
        ("MetaWorld/push-v3", {"puck": (0, 0.6, 0, 1)}, "x and y, a position"),
        ("MetaWorld/push-v3", {"goal": (0, 0.6)}, r"shape \(3,\)"),
        ("MetaWorld/push-v3", {"hand": np.ones(7)}, "fingers stay down"),
        ("MetaWorld/push-v3", {"hand": np.ones(3), "joints": np.ones(7)}, "one or the other"),
        ("MetaWorld/MT10", {"puck": (0, 0.6)}, "door-open-v3"),
        ("FetchPush-v4", {"hand_target": (0, 0, 0)}, "'object0'"),
    ],
)
def test_what_cannot_be_placed_is_refused(env_id, poses, message):
    env, params = jaxenvs.make(env_id, backend="native")
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(lambda: env.place(env.reset(KEY, params)[1], poses))
