"""The original's own API, called as the projects that use it call it."""

import importlib.util
import os
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import jaxenvs.compat.metaworld as metaworld
from jaxenvs.adapters import source
from jaxenvs.compat.metaworld import settings
from jaxenvs.compat.metaworld.types import decode_task
from jaxenvs.metaworld import BENCHMARKS
from tests.adapters.support import assert_same, client
from tests.compat.support import ACTIONS, ROOT, rand_vecs, reach

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]


def test_every_spelling_of_an_import_gives_the_same_classes(install):
    install()
    assert importlib.import_module("metaworld") is metaworld
    push = metaworld.ALL_V3_ENVIRONMENTS["push-v3"]
    old = "envs.mujoco.sawyer_xyz.v2"
    for module, name in [
        ("envs", "SawyerPushEnvV3"),
        ("envs.sawyer_push_v3", "SawyerPushEnvV3"),
        (old, "SawyerPushEnvV2"),
        (f"{old}.sawyer_push_v2", "SawyerPushEnvV2"),
    ]:
        assert getattr(importlib.import_module(f"metaworld.{module}"), name) is push
    assert metaworld.envs.mujoco.env_dict.ALL_V2_ENVIRONMENTS["push-v2"] is push
    assert issubclass(metaworld.envs.ALL_V2_ENVIRONMENTS_GOAL_HIDDEN["push-v2-goal-hidden"], push)
    names = {}
    exec("from metaworld.policies import *", names)
    assert names["SawyerPegInsertionSideV2Policy"] is names["ENV_POLICY_MAP"]["peg-insert-side-v3"]
    with pytest.raises(ModuleNotFoundError, match="use_one_hot"):
        importlib.import_module("metaworld.wrappers")
    with pytest.raises(ModuleNotFoundError, match="use_one_hot"):
        exec("from metaworld import OneHotWrapper")
    with pytest.raises(ModuleNotFoundError, match=r"jaxenvs\.metaworld\.rewards"):
        exec("from metaworld.envs import reward_utils")
    with pytest.raises(ModuleNotFoundError, match="12 numbers"):
        importlib.import_module("metaworld.envs.mujoco.sawyer_xyz.v1")


def test_install_refuses_to_mix_with_the_original(install, tmp_path):
    (tmp_path / "metaworld.py").touch()
    sys.path.insert(0, str(tmp_path))
    original = importlib.import_module("metaworld")
    with pytest.raises(RuntimeError, match=r"already imported.*before anything imports"):
        install(old_gym=True)
    assert sys.modules["metaworld"] is original and not settings.uses_old_gym()


def test_a_benchmarks_task_decides_the_start_and_whether_the_goal_shows():
    shown, hidden = metaworld.MT1("reach-v2", seed=3), metaworld.ML1("reach-v3", seed=3)
    env = shown.train_classes["reach-v2"]()
    for call in (env.reset, lambda: env.step(ACTIONS[0])):
        with pytest.raises(RuntimeError, match="set_task"):
            call()
    for task, start in list(zip(shown.train_tasks, rand_vecs(shown.train_tasks), strict=True))[:3]:
        env.set_task(task)
        np.testing.assert_allclose(env.reset()[0][-3:], start[3:], atol=1e-6)
        np.testing.assert_allclose(env.obj_init_pos, start[:3], atol=1e-6)
    env.set_task(hidden.train_tasks[2])
    assert not env.reset()[0][-3:].any() and not env.step(ACTIONS[0])[0][-3:].any()
    np.testing.assert_allclose(env._target_pos, start[3:], atol=1e-6)
    assert len({tuple(x) for x in rand_vecs(hidden.train_tasks + hidden.test_tasks)}) == 100


def test_an_unseeded_benchmark_follows_numpys_global_seed(monkeypatch):
    monkeypatch.setattr(metaworld, "_N_GOALS", 3)
    np.random.seed(5)
    unseeded, seeded = metaworld.MT10(), metaworld.MT10(seed=5)
    assert unseeded.train_tasks == seeded.train_tasks and len(seeded.train_tasks) == 30
    assert tuple(seeded.train_classes) == BENCHMARKS["MT10"] and not seeded.test_tasks


def test_a_tasks_data_is_never_executed(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    def task(rand_vec, protocol=4):
        data = {"rand_vec": rand_vec, "env_cls": Trap(), "partially_observable": False}
        return metaworld.Task("reach-v3", pickle.dumps(data, protocol))

    start = [0, 0.5, 0, 0.125, 0.75, 0.25]
    for rand_vec in (start, np.array(start), np.array(start, ">f4")):
        for protocol in (3, 4, 5):
            assert decode_task(task(rand_vec, protocol))[1].tolist() == start
    for rand_vec in (Trap(), np.array(start, object)):
        with pytest.raises(ValueError, match="The task"):
            decode_task(task(rand_vec))
    assert not (tmp_path / "made").exists()


def test_flags_and_a_seed_give_a_repeatable_stream_of_starts():
    def starts():
        env = metaworld.ALL_V2_ENVIRONMENTS["reach-v2"]()
        env._freeze_rand_vec, env._partially_observable = False, False
        env._set_task_called = env.seeded_rand_vec = True
        assert env.seed(4) == [4]
        return [(*env.reset()[0][-3:], *env.action_space.sample()) for _ in range(3)]

    assert starts() == starts() and len(set(starts())) == 3


def test_the_time_limit_can_be_set_on_an_environment_or_on_a_class():
    class Brief(type(reach())):
        max_path_length = 2

    env = reach()
    assert env.max_path_length == type(env).max_path_length == 500
    env.max_path_length = 2
    for each in (env, gym.wrappers.RecordEpisodeStatistics(Brief(seed=0))):
        each.reset()
        assert [each.step(action)[3] for action in ACTIONS[:2]] == [False, True]
        with pytest.raises(ValueError, match="Call reset"):
            each.step(ACTIONS[2])


def test_a_scripts_own_labels_are_stored():
    env = reach()
    assert (env.env_name, env.task_name) == ("reach-v3", "SawyerReachEnvV3")
    env.env_name, env.task_name, env._max_episode_steps = "mine", "first", 200
    env.set_task(metaworld.MT1("reach-v3").train_tasks[0])
    assert (env.env_name, env.task_name, env._max_episode_steps) == ("mine", "first", 200)


def test_old_gym_has_four_values_and_version_2s_names(install):
    install(old_gym=True)
    env, modern = reach(), gym.make("Meta-World/goal_observable", env_name="reach-v2", seed=0)
    env.max_path_length = 2
    assert_same(env.reset(), modern.reset()[0])
    for action in ACTIONS[:3]:
        obs, reward, done, info = env.step(action)
        expected = modern.step(action)
        assert_same((obs, reward, info), (*expected[:2], expected[4]))
        assert done is False
    saved = joints, (hand_target, _) = env.get_env_state()
    assert joints.qpos.shape == (16,) and hand_target.shape == (1, 3)
    env.reset()
    env.set_env_state(tuple(saved))
    np.testing.assert_allclose(
        env.step(ACTIONS[3])[0][:4], modern.step(ACTIONS[3])[0][:4], atol=1e-4
    )
    benchmark = metaworld.ML45(seed=0)
    names = list(benchmark.train_classes)
    assert names[23:27] == [
        "peg-insert-side-v2",
        "pick-place-wall-v2",
        "pick-out-of-hole-v2",
        "reach-v2",
    ]
    assert [task.env_name for task in benchmark.train_tasks[::50]] == names
    install()
    assert len(env.reset()) == len(pickle.loads(pickle.dumps(env)).reset()) == 39
    assert len(reach().reset()) == 2


def test_version_2s_names_can_go_with_five_values(install):
    install(v2=True)
    names, benchmark = metaworld.ML1.ENV_NAMES, metaworld.MT10(seed=0)
    assert len(names) == 50 and all(name.endswith("-v2") for name in names)
    assert benchmark.train_tasks[0].env_name == next(iter(benchmark.train_classes)) == "reach-v2"
    env = reach()
    assert (len(env.reset()), len(env.step(ACTIONS[0]))) == (2, 5)
    install()
    assert "reach-v3" in metaworld.ML1.ENV_NAMES
    assert_same(rand_vecs(metaworld.MT10(seed=0).train_tasks), rand_vecs(benchmark.train_tasks))


def test_under_version_2_a_wrapper_gives_the_attributes_inside(install):
    install(v2=True)
    env = reach()
    wrapped = gym.Wrapper(gym.wrappers.TimeLimit(env, 9))
    assert wrapped.model is env.model and wrapped.max_path_length == 500
    assert not hasattr(wrapped, "_target_pos") and not hasattr(wrapped, "misspelt")
    assert not hasattr(gym.Wrapper(gym.make("CartPole-v1")), "gravity")
    install()
    assert not hasattr(wrapped, "model")


@pytest.mark.integration
def test_old_gyms_wrappers_get_their_own_class_and_spaces(install):
    old = client("gym")
    spaces = old.spaces
    install(old_gym=True)
    env = reach()
    assert isinstance(env, old.Env) and old.Wrapper(env).unwrapped is env
    assert not isinstance(gym.make("Meta-World/MT1", env_name="reach-v3").unwrapped, old.Env)
    assert isinstance(env.action_space, spaces.Box) and spaces.flatdim(env.observation_space) == 39
    assert env.step(env.action_space.sample())[0] in env.observation_space
    twin = pickle.loads(pickle.dumps(env))
    assert_same(twin.action_space.sample(), env.action_space.sample())


def test_environments_share_programs_when_all_fifty_are_made_in_turn():
    first = metaworld.MT1("reach-v3").train_classes["reach-v3"]()
    for length in range(2, 52):
        source.Source("GoRight-v0", {"env_length": length})
    others = reach(), reach("hidden", seed=5), metaworld.make_mt_envs("reach-v3")
    assert all(other.jax_env is first.jax_env for other in others)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("env.data.contact", AttributeError, "get_env_state"),
        ("env.sim.data.geom_xpos", AttributeError, "_get_site_pos"),
        ("env.data.qpos[0] = 1", ValueError, "read-only"),
        ("env.data.site('goal').xpos = 0", AttributeError, "no effect"),
        ("env.data.mocap_pos = [0, 0, 9]", ValueError, "mocap_low"),
        ("env.data.mocap_quat = [1, 0, 0, 0]", ValueError, "points down"),
        ("env.do_simulation([1, 1], 5)", ValueError, "ctrl"),
        ("env.do_simulation([1, -1], 3)", ValueError, "multiple of 5"),
        ("env._set_pos_site('goal', [0, 0, 0])", NotImplementedError, "visual_targets"),
        ("env.mujoco_renderer = None", AttributeError, "MujocoRenderer"),
        ("env.compute_reward", AttributeError, "reward and the info"),
        ("env.model.site_rgba", AttributeError, "visual_targets=False"),
        ("env.model.opt = None", AttributeError, "object_mass_scale"),
        ("env.model.camera(0).mode = 1; env.render(True)", ValueError, "cam_mode"),
        ("env.model.vis.quality.shadowsize = 1; env.render(True)", ValueError, "shadowsize"),
        ("env.model.cam_mat0[0] = 0; env.render(True)", ValueError, "cam_mat0"),
        ("env.model = None", AttributeError, "no effect"),
        ("env._target_pos = None", AttributeError, "variation"),
        ("env._target_pos[0] = 1", ValueError, "read-only"),
        ("env._random_reset_space.low[0] = 1", ValueError, "read-only"),
        ("env.hand_init_pos = None", AttributeError, "task of your own"),
        ("env.random_init = False", AttributeError, "_freeze_rand_vec"),
        ("env._get_obs = None", AttributeError, "task of your own"),
        ("type('Mine', (type(env),), {'compute_reward': 0})", TypeError, "would not call"),
        ("metaworld.SawyerXYZEnv()", TypeError, "task of your own"),
        ("env._get_site_pos('leverStart')", KeyError, "rightEndEffector"),
        ("env.render()", ValueError, "render_mode"),
        ("env.render('rgb_array', 'corner9')", ValueError, "Did you mean"),
        ("env.render(True, resolution=(8, 8), width=8)", ValueError, "resolution"),
        ("env.sim.render(8, 8, segmentation=True)", ValueError, "render_segmentation"),
        ("env.model.cam_pos[6] = 0; env.render(True, 'gripperPOV')", ValueError, "View"),
        ("env.set_task(metaworld.MT1('push-v3').train_tasks[0])", ValueError, "push-v3"),
        ("env.set_env_state(([0], [0]))", ValueError, "qpos must be 16"),
        ("env.sample_tasks()", RuntimeError, "no list of tasks"),
        ("type(env)(lok='plain')", ValueError, "Did you mean 'look'"),
        ("metaworld.install(lok='plain')", ValueError, "Did you mean 'look'"),
        ("metaworld.MT1('push-v1')", ValueError, "12 numbers"),
        ("metaworld.MT10().train_classes['push-v1']", KeyError, "12 numbers"),
        ("metaworld.env_dict.ALL_V1_ENVIRONMENTS['push-v1']", KeyError, "-v2 or -v3"),
        ("metaworld.policies.SawyerReachV3Policy().get_action([0] * 49)", ValueError, "one-hot"),
    ],
)
def test_what_is_not_supported_names_the_alternative(code, error, words, install):
    with pytest.raises(error, match=words):
        exec(code, {"env": reach(), "metaworld": metaworld, "__name__": "script"})


WORKER = """
import multiprocessing, sys

def first_step(env):
    import metaworld
    made = metaworld.ALL_V2_ENVIRONMENTS_GOAL_OBSERVABLE["reach-v2-goal-observable"](seed=0)
    return metaworld.__name__, len(made.step([0] * 4)), made.reset()[-1] == env.reset()[-1]

if __name__ == "__main__":
    from metaworld.envs import ALL_V2_ENVIRONMENTS_GOAL_OBSERVABLE as classes
    env = classes["reach-v2-goal-observable"](seed=0)  # After this, a forked worker would raise.
    with multiprocessing.get_context(*sys.argv[1:]).Pool(1) as pool:
        print(*pool.apply(first_step, [env]))
"""


@pytest.mark.integration
@pytest.mark.parametrize(("flags", "context"), [([], ["forkserver"]), (["--spawn"], [])])
def test_an_unedited_script_and_its_workers_get_this_package(flags, context, tmp_path):
    (tmp_path / "script.py").write_text(WORKER)
    command = [sys.executable, "-m", metaworld.__name__, "--old-gym", *flags]
    command += [tmp_path / "script.py", *context]
    printed = subprocess.run(
        command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    assert printed.split() == [metaworld.__name__, "4", "True"]
