"""The original Meta-World's ids and keywords, and its own code run on them."""

import json
import pickle
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from jaxenvs.adapters import Gym3Env
from jaxenvs.metaworld import BENCHMARKS
from tests.adapters.support import assert_same, client

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (12, 4)).astype(np.float32)


def reach(**options):
    return gym.make("Meta-World/MT1", env_name="reach-v3", **{"seed": 0} | options)


def two_tasks(**options):
    tasks = ["reach-v3", "door-open-v3"]
    return gym.make_vec("Meta-World/custom-mt-envs", envs_list=tasks, seed=0, **options)


def meta_reach(split="test", **options):
    options = {"env_name": "reach-v3", "meta_batch_size": 2, "seed": 0} | options
    return gym.make_vec(f"Meta-World/ML1-{split}", **options)


def goals_of(env):
    return {tuple(goal) for _, goal in env.get_checkpoint()[1]["goals"]}


class ScriptedAgent:
    """The original's scripted policies, in the form that its evaluation takes."""

    def __init__(self, envs):
        policies = client("metaworld.policies").ENV_POLICY_MAP
        self.policies = [policies[name]() for name in envs.get_attr("env_name")]

    def eval_action(self, observations):
        pairs = zip(self.policies, observations, strict=True)
        return np.stack([policy.get_action(obs[:39]) for policy, obs in pairs])

    def reset(self, env_mask):
        pass


def test_check_env():
    check_env(reach().unwrapped, skip_render_check=True)


@pytest.mark.integration
def test_a_seed_gives_the_originals_goals_in_its_order():
    theirs, ours = client("metaworld").make_mt_envs("reach-v3", seed=4), reach(seed=4)
    assert ours.observation_space.dtype == theirs.observation_space.dtype
    for _ in range(4):
        np.testing.assert_allclose(ours.reset()[0][-3:], theirs.reset()[0][-3:], atol=1e-6)
    assert theirs.step(ACTIONS[0])[4].keys() <= ours.step(ACTIONS[0])[4].keys()


@pytest.mark.integration
def test_goal_observable_keeps_the_originals_one_goal():
    classes = client("metaworld.env_dict").ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
    goal = classes["reach-v3-goal-observable"](seed=2).reset()[0][-3:]
    for name in ("reach-v3", "reach-v3-goal-observable"):
        env = gym.make("Meta-World/goal_observable", env_name=name, seed=2)
        np.testing.assert_allclose([env.reset()[0][-3:] for _ in range(2)], [goal] * 2, atol=1e-6)


def one_goal(kind="observable", name="reach-v3"):
    return gym.make(f"Meta-World/goal_{kind}", env_name=name, seed=2).unwrapped


def goals_seen(env, resets):
    return [tuple(env.reset()[0][36:39]) for _ in range(resets)]


def test_thawing_draws_new_goals_and_freezing_keeps_the_last():
    env = one_goal()
    (listed,) = set(goals_seen(env, 3))
    env._freeze_rand_vec, env.seeded_rand_vec = False, True
    saved, fresh = env.get_state(), goals_seen(env, 5)
    assert len({listed, *fresh}) == 6
    env._freeze_rand_vec = True
    assert goals_seen(env, 2) == fresh[-1:] * 2
    np.testing.assert_allclose(env._last_rand_vec[3:], fresh[-1], atol=1e-6)
    env._last_rand_vec = [0, 0.6, 0.02, 0.05, 0.85, 0.2]
    np.testing.assert_allclose(goals_seen(env, 1), [[0.05, 0.85, 0.2]], atol=1e-6)
    env.set_state(saved)
    assert goals_seen(env, 5) == fresh
    assert tuple(env.sample_tasks()[0][36:39]) == listed and env._freeze_rand_vec


def test_a_thawed_benchmark_leaves_its_list_of_goals():
    env = reach(num_goals=2)
    env.set_wrapper_attr("_freeze_rand_vec", False)
    assert len(set(goals_seen(env, 5))) == 5
    with pytest.raises(AttributeError, match="toggle_sample_tasks_on_reset"):
        env.set_wrapper_attr("_last_rand_vec", np.zeros(6))


@pytest.mark.integration
@pytest.mark.parametrize("is_seeded", [False, True])
def test_thawed_goals_are_the_originals(is_seeded):
    classes = client("metaworld.env_dict").ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
    runs = []
    for env in (classes["reach-v3-goal-observable"](seed=2), one_goal()):
        env._freeze_rand_vec, env.seeded_rand_vec = False, is_seeded
        np.random.seed(7)
        runs.append(goals_seen(env, 8))
    np.testing.assert_allclose(*runs, atol=1e-6)


def test_the_goal_can_be_shown_and_hidden():
    shown, env = one_goal(), one_goal("hidden", "reach-v3-goal-hidden")
    assert not env.reset()[0][-3:].any()
    first, _ = shown.reset()
    env._partially_observable = False
    assert_same(env.expert(first), shown.expert(first))
    obs = env.step(ACTIONS[0])[0]
    assert_same(obs, shown.step(ACTIONS[0])[0])
    assert obs in env.observation_space and env.reset()[0][-3:].any()
    shown._partially_observable = True
    assert not shown.step(ACTIONS[0])[0][-3:].any()


def test_each_world_of_a_vector_has_its_own_flags():
    envs = gym.make_vec("Meta-World/MT1", 2, env_name="reach-v3", task_select="pseudorandom")
    envs.set_attr("_partially_observable", [False, True])
    envs.set_attr("_freeze_rand_vec", [False, True])
    (first, _), (second, _) = envs.reset(), envs.reset()
    assert first[:, -3:].any(1).tolist() == [True, False]
    assert (first != second).any(1).tolist() == [True, False]
    envs.set_attr("curr_path_length", [499, 0])
    assert envs.step(np.zeros((2, 4)))[3].tolist() == [True, False]
    assert envs.get_attr("curr_path_length") == (500, 1)
    envs.call("sample_tasks")
    assert envs.get_attr("_partially_observable") == (False, False)
    hidden = meta_reach()
    assert first not in hidden.observation_space
    hidden.set_attr("_partially_observable", [False, True])
    assert first in hidden.observation_space


@pytest.mark.integration
def test_whatever_the_original_stores_is_settable_here_or_refused_or_inert():
    """No attribute of the original's 50 classes is stored here without an effect that it has."""
    unread = "action_rot_scale active_discrete_goal current_seed discrete_goal_space discrete_goals"
    unread += " goal_space obj_space goal_and_obj_space hand_and_obj_space num_resets prev_obs"
    unread += " target_reward target_rewards _last_stable_obs"
    internal = "__dict__ _did_see_sim_exception _obs_obj_max_len door_qpos_adr door_qvel_adr"
    folder = Path(client("metaworld").__file__).parent
    files = [folder / "sawyer_xyz_env.py", *(folder / "envs").glob("*.py")]
    names = set(re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", "".join(map(Path.read_text, files))))
    env = one_goal()
    taking_effect = {"width", "height", "action_space"} | set(dir(type(env)))
    for name in names - taking_effect - {*unread.split(), *internal.split()}:
        with pytest.raises(AttributeError, match=name):
            setattr(env, name, object())


@pytest.mark.integration
@pytest.mark.parametrize("method", ["gymnasium", "exponential"])
def test_keywords_do_what_the_originals_wrappers_do(method):
    wrappers = client("metaworld.wrappers")
    ours = reach(
        use_one_hot=True,
        env_id=1,
        num_tasks=3,
        recurrent_info_in_obs=True,
        reward_normalization_method=method,
        reward_alpha=0.1,
        normalize_observations=True,
    )
    theirs = wrappers.RNNBasedMetaRLWrapper(wrappers.OneHotWrapper(reach(), 1, 3))
    if method == "gymnasium":
        theirs = gym.wrappers.NormalizeReward(theirs)
    else:
        theirs = wrappers.NormalizeRewardsExponential(0.1, theirs)
    theirs = gym.wrappers.NormalizeObservation(theirs)
    assert ours.observation_space == theirs.observation_space
    for _ in range(2):
        # Gymnasium keeps its moments in single precision.
        np.testing.assert_allclose(ours.reset()[0], theirs.reset()[0], atol=2e-3)
        for action in ACTIONS:
            (obs, reward, *_), expected = ours.step(action), theirs.step(action)
            np.testing.assert_allclose(obs, expected[0], atol=2e-3)
            assert reward == pytest.approx(expected[1])


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_the_vector_matches_sync_vector_env(mode):
    options = {"reward_normalization_method": "gymnasium", "recurrent_info_in_obs": True}
    ours = gym.make_vec(
        "Meta-World/MT1", 2, env_name="reach-v3", seed=0, autoreset_mode=mode, **options
    )
    theirs = gym.vector.SyncVectorEnv([lambda: reach(**options)] * 2, autoreset_mode=mode)
    for envs in (ours, theirs):
        envs.set_attr("max_path_length", [3, 4])
    assert_same(ours.reset(seed=1), theirs.reset(seed=1), 1e-5)
    for action in ACTIONS:
        actions = np.stack([action, -action])
        assert_same(ours.step(actions), theirs.step(actions), 1e-4)


@pytest.mark.integration
def test_the_originals_evaluation_runs_its_scripted_policies():
    envs = two_tasks(use_one_hot=True)
    assert envs.reset()[0][:, 39:].tolist() == [[1, 0], [0, 1]]
    evaluation = client("metaworld.evaluation").evaluation
    rate, mean_return, by_task, _ = evaluation(ScriptedAgent(envs), envs, num_episodes=2)
    assert (rate, by_task) == (1, {"reach-v3": 1, "door-open-v3": 1}) and mean_return > 0
    assert envs.get_attr("terminate_on_success") == (False, False)


@pytest.mark.slow
def test_the_originals_evaluation_on_mt10():
    envs = gym.make_vec("Meta-World/MT10", use_one_hot=True, seed=0)
    evaluation = client("metaworld.evaluation").evaluation
    rate, _, by_task, _ = evaluation(ScriptedAgent(envs), envs, num_episodes=5)
    assert by_task.keys() == set(BENCHMARKS["MT10"]) and rate >= 0.8, by_task


@pytest.mark.integration
def test_the_originals_meta_evaluation_holds_each_goal_through_its_trial():
    envs, starts = meta_reach(max_episode_steps=3), []

    class Agent:
        def init(self):
            starts.append(set())

        def eval_action(self, observations):
            assert not observations[:, -3:].any()
            starts[-1].add(tuple(state.variation.tobytes() for state in envs.get_attr("state")))
            return np.zeros((2, 4))

        def adapt_action(self, observations):
            return self.eval_action(observations), {}

        reset = step = adapt = lambda *_: None

    evaluate = client("metaworld.evaluation").metalearning_evaluation
    rate, mean_return, _ = evaluate(Agent(), envs, num_evals=3, adaptation_episodes=2)
    assert rate == 0 and mean_return > 0
    assert [len(trial) for trial in starts] == [1, 1, 1] and len(set.union(*starts)) == 3


@pytest.mark.integration
def test_task_names_are_the_originals_classes():
    classes = client("metaworld.env_dict").ALL_V3_ENVIRONMENTS
    envs = gym.make_vec("Meta-World/MT50", use_one_hot=True)
    assert envs.get_attr("env_name") == BENCHMARKS["MT50"]
    assert envs.get_attr("task_name") == tuple(classes[n].__name__ for n in BENCHMARKS["MT50"])
    assert envs.observation_space.shape == (50, 89)
    assert envs.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP


def test_layouts():
    tasks = BENCHMARKS["ML10-test"]
    envs = gym.make_vec("Meta-World/ML10-test", seed=0)
    assert envs.get_attr("env_name") == tuple(np.repeat(tasks, 4))
    assert all(envs.get_attr("terminate_on_success"))
    assert gym.make_vec("Meta-World/MT10", 20).get_attr("env_name") == BENCHMARKS["MT10"] * 2
    train, test = ([goals_of(env) for env in meta_reach(split).envs] for split in ("train", "test"))
    assert [len(own) for own in train] == [25, 25] and len(set.union(*train, *test)) == 100
    assert len(goals_of(meta_reach(total_tasks_per_cls=6).envs[0])) == 3
    assert len(goals_of(reach(num_goals=70).unwrapped)) == 70
    lists = {"train_envs": ["push-v3"], "test_envs": ["reach-v3"], "meta_batch_size": 2}
    envs = gym.make_vec("Meta-World/custom-ml-envs", split="test", **lists)
    assert envs.get_attr("env_name") == ("reach-v3",) * 2


@pytest.mark.parametrize("name", ["reward_func_version", "reward_function_version"])
def test_both_spellings_of_the_reward_version(name):
    assert reach(**{name: "v1"}).unwrapped.jax_env.reward_function_version == "v1"


@pytest.mark.integration
def test_checkpoints_and_pickles_continue():
    envs, other = meta_reach(), meta_reach(seed=9)
    envs.call("sample_tasks")
    other.call("load_checkpoint", json.loads(json.dumps(envs.call("get_checkpoint"))))
    assert_same(other.call("sample_tasks"), envs.call("sample_tasks"))
    env = reach(normalize_observations=True)
    env.reset()
    env.step(ACTIONS[0])
    twin = pickle.loads(pickle.dumps(env))
    assert_same((twin.step(ACTIONS[1]), twin.reset()), (env.step(ACTIONS[1]), env.reset()))


def test_a_damaged_goal_checkpoint_is_refused_and_changes_nothing():
    env = reach(num_goals=2).unwrapped
    text, before = (
        json.dumps([reach(num_goals=2, seed=1).unwrapped.get_checkpoint()]),
        env.get_checkpoint(),
    )
    ((name, own),) = json.loads(text)
    old = {key: own[key] for key in ("generator", "goals", "goal", "turn", "sample_tasks_on_reset")}
    faults = [
        {"goals": []},
        {"goal": [1, [0] * 6]},
        {"goal": [0, [0]]},
        {"turn": 2},
        {"generator": 1},
    ]
    damaged = [
        None,
        own,
        [(name, 5)],
        [(name, own | {"version": 1})],
        [(name, own | {"version": 3})],
    ]
    damaged += [[(name, old | {"version": 1} | fault)] for fault in faults]
    damaged += [[(name, {key: own[key] for key in own if key != lost})] for lost in own]
    damaged.append(json.loads(text.replace("0.8", "0.9", 1)))
    for checkpoints in damaged:
        with pytest.raises(ValueError, match="goal checkpoint"):
            env.load_checkpoint(checkpoints)
    assert env.get_checkpoint() == before
    env.load_checkpoint(json.loads(text))
    assert env.get_checkpoint()[1]["checksum"] == own["checksum"]


def test_a_state_of_another_task_is_refused():
    env, other = reach().unwrapped, reach().unwrapped
    env.reset()
    other.reset()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(other.jax_env, "task_names", ("push-v3",))
        saved = other.get_state()
    with pytest.raises(ValueError, match=r"push-v3.* does not fit"):
        env.set_state(saved)


def test_a_chosen_start_the_expert_and_termination_on_success():
    env = reach(terminate_on_success=True).unwrapped
    obs, _ = env.reset(options={"variation": [0, 0.6, 0.02, 0.05, 0.85, 0.2]})
    np.testing.assert_allclose(obs[-3:], [0.05, 0.85, 0.2], atol=1e-6)
    total, terminated = 0, False
    while not terminated and env.curr_path_length < 200:
        obs, reward, terminated, _, info = env.step(env.expert(obs))
        total += reward
    assert terminated and info["episode"]["r"] == pytest.approx(total)
    assert info["episode"]["l"] == env.curr_path_length
    env.reset()
    *_, truncated, info = env.step(np.full(4, np.nan))
    assert truncated and info["diverged"]


@pytest.mark.integration
def test_gym3_restores_a_benchmark_through_an_episodes_end():
    env = Gym3Env(two_tasks(max_episode_steps=3))
    saved, runs = env.callmethod("get_state"), []
    for _ in range(2):
        env.callmethod("set_state", saved)
        runs.append([(env.act(np.stack([action] * 2)), env.observe()) for action in ACTIONS])
    assert_same(*runs)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gym.make("Meta-World/MT1"), "needs the keyword `env_name`"),
        (lambda: gym.make("Meta-World/MT1", env_name="reach-v2"), "Did you mean 'reach-v3'"),
        (lambda: reach(use_onehot=True), "Did you mean 'use_one_hot'"),
        (lambda: reach(reward_func_version="v1", reward_function_version="v2"), "disagree"),
        (lambda: reach(camera_name="corner9"), "corner2"),
        (lambda: reach(use_one_hot=True, env_id=3, num_tasks=2), "num_tasks"),
        (lambda: two_tasks(num_envs=3), "multiple of the 2 tasks"),
        (lambda: two_tasks().set_attr("task_id", 2), "task_id"),
        (lambda: two_tasks().set_attr("task_id", 1), "list of goals decides task_id"),
        (lambda: reach().set_wrapper_attr("goal_id", 3), "list of goals decides"),
        (lambda: one_goal().set_wrapper_attr("_last_rand_vec", [0, 1]), "6 finite numbers"),
        (lambda: meta_reach(meta_batch_size=51), "50 goals"),
    ],
)
def test_wrong_keywords(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_every_benchmark_id_gives_the_originals_class_and_takes_wrapper_options():
    from jaxenvs.compat.metaworld import SawyerXYZEnv

    options = {"env_name": "reach-v3", "seed": 1, "backend": "native"}
    env = gym.make("jaxenvs/MT1", action_repeat=2, use_one_hot=True, **options).unwrapped
    plain = gym.make("jaxenvs/MT1", **options).unwrapped
    assert type(env) is type(plain) is SawyerXYZEnv
    assert env.seed(3) == plain.seed(3) == [3] and env.model.camera_name2id("corner") == 1
    obs, _ = env.reset()
    np.testing.assert_allclose(obs[:39], plain.reset()[0], atol=1e-6)
    saved, action = env.get_env_state(), env.expert(obs)
    obs, reward, *_ = env.step(action)
    assert reward == pytest.approx(sum(plain.step(action)[1] for _ in range(2)), rel=1e-4)
    np.testing.assert_allclose(env.tcp_center, plain.tcp_center, atol=1e-5)
    env.set_env_state(saved)
    np.testing.assert_allclose(env.step(action)[0], obs, atol=1e-6)
    assert env.curr_path_length == 4
    with pytest.raises(ValueError, match="the id decides"):
        env._partially_observable = True


@pytest.mark.integration
def test_a_benchmark_takes_cameras_and_its_pictures_stay_upright():
    options = {"envs_list": ["reach-v3"], "seed": 0, "cameras": ["corner"], "image_size": 24}
    with pytest.raises(ValueError, match="keep_observation"):
        gym.make_vec("jaxenvs/custom-mt-envs", use_one_hot=True, **options)
    drawn = {"render_mode": "rgb_array", "camera_name": "corner", "width": 24, "height": 24}
    envs = gym.make_vec(
        "jaxenvs/custom-mt-envs", use_one_hot=True, keep_observation=True, **options, **drawn
    )
    envs.reset()
    obs = envs.step(np.ones((1, 4), np.float32))[0]
    assert obs in envs.observation_space and obs["observation"].shape == (1, 40)
    (picture,) = envs.render()
    assert (picture == obs["corner_image"][0]).mean() > 0.98
    envs.envs[0].model.cam_pos[1, 2] += 1e-6
    assert (envs.render()[0] == picture).mean() > 0.9
    envs.envs[0].model.cam_pos[1, 2] += 0.3
    assert (envs.render()[0] == picture).mean() < 0.8
