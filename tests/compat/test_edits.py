"""An edit that the original would act on either acts here, or raises."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import jaxenvs.compat.metaworld as metaworld
from jaxenvs.compat.metaworld import env_dict, policies
from tests.compat.support import ACTIONS, rand_vecs, reach

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]
REACH = metaworld.ALL_V3_ENVIRONMENTS["reach-v3"]
GOAL = [0.05, 0.85, 0.25]
replaced_names = pytest.mark.parametrize(
    "name", ["compute_reward", "_get_pos_goal", "TARGET_RADIUS", "_HAND_SPACE", "tcp_center"]
)


def worlds(count=2, **options):
    return gym.make_vec("jaxenvs/MT1", count, env_name="reach-v3", seed=0, **options)


@replaced_names
def test_a_subclass_or_a_mixin_is_refused_where_it_is_written(name):
    with pytest.raises(TypeError, match=f"Mine has its own {name}"):
        type("Mine", (REACH,), {name: 0.1})
    with pytest.raises(TypeError, match=f"Mixin has its own {name}"):
        type("Mine", (type("Mixin", (), {name: 0.1}), REACH), {})


@replaced_names
@pytest.mark.parametrize("owner", [REACH, metaworld.SawyerXYZEnv])
def test_a_later_assignment_to_a_class_stops_old_and_new_environments(name, owner, monkeypatch):
    env, envs = reach(), worlds()
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, 0.1, raising=False)
        for call in (lambda: env.step(ACTIONS[0]), env.reset, reach, envs.reset):
            with pytest.raises(TypeError, match=f"{owner.__name__} has its own {name}"):
                call()
    assert env.step(ACTIONS[0])[1] == reach().step(ACTIONS[0])[1]


@replaced_names
def test_an_assignment_to_an_instance_is_refused(name):
    with pytest.raises(AttributeError, match=name):
        setattr(reach(), name, 0.1)


def test_an_attribute_set_before_the_constructor_is_refused():
    class Early(REACH):
        def __init__(self):
            self.TARGET_RADIUS = 0.1
            super().__init__()

    with pytest.raises(TypeError, match="TARGET_RADIUS"):
        Early()


def test_a_subclass_may_override_step_and_add_what_it_likes():
    class Sparse(type(reach())):
        label = "mine"

        def step(self, action):
            obs, _, *flags, info = super().step(action)
            return obs, info["success"] - 1, *flags, info

    assert Sparse(seed=0).step(ACTIONS[0])[1] == -1


@pytest.mark.parametrize("name", ["step", "max_path_length"])
@pytest.mark.parametrize("owner", [REACH, metaworld.SawyerXYZEnv])
def test_what_only_a_bare_environment_follows_is_refused_in_a_vector(name, owner, monkeypatch):
    monkeypatch.setattr(owner, name, 5)
    with pytest.raises(TypeError, match=f"its own {name}"):
        worlds().reset()


def test_a_time_limit_on_the_base_class_acts(monkeypatch):
    monkeypatch.setattr(metaworld.SawyerXYZEnv, "max_path_length", 1)
    assert reach().step(ACTIONS[0])[3]


def test_a_world_of_a_vector_cannot_be_wrapped_or_patched():
    envs = worlds()
    envs.reset()
    with pytest.raises(AttributeError, match="Wrap the vector"):
        envs.envs[0].step = print
    envs.envs[0] = gym.Wrapper(envs.envs[0])
    with pytest.raises(TypeError, match="Wrap the vector"):
        envs.step(ACTIONS[:2])


def test_a_start_edited_in_place_is_the_next_episodes():
    env = reach()
    env._last_rand_vec[3:] = GOAL
    with pytest.raises(RuntimeError, match="needs a reset"):
        env.step(ACTIONS[0])
    for each in (copy.deepcopy(env), env):
        np.testing.assert_allclose(each.reset()[0][-3:], GOAL, atol=1e-6)
    mine = env._last_rand_vec = env._last_rand_vec.copy()
    mine[5] = 0.1
    assert env.reset()[0][-1] == env.step(ACTIONS[0])[0][-1] == pytest.approx(0.1)


def test_a_start_that_the_reset_would_replace_cannot_be_edited():
    envs = worlds()
    envs.reset()
    envs.get_attr("_last_rand_vec")[1][3:] = GOAL
    with pytest.raises(AttributeError, match="toggle_sample_tasks_on_reset"):
        envs.reset()


@pytest.mark.parametrize("task_select", ["random", "pseudorandom"])
def test_tasks_edited_in_place_are_the_ones_drawn(task_select):
    env = gym.make("jaxenvs/MT1", env_name="reach-v3", seed=0, task_select=task_select).unwrapped
    env.reset()
    del env.tasks[2:]
    expected = {np.float32(start[-1]) for start in rand_vecs(env.tasks)}
    for each in (pickle.loads(pickle.dumps(env)), env):
        assert {each.sample_tasks()[0][-1] for _ in range(12)} == expected
    mine = env.tasks = list(env.tasks)
    mine.pop()
    assert len({env.sample_tasks(seed=seed)[0][-1] for seed in range(6)}) == 1
    mine.clear()
    with pytest.raises(ValueError, match="empty"):
        env.reset()


def test_a_class_put_into_a_table_is_the_benchmarks(monkeypatch):
    mine = metaworld.ALL_V3_ENVIRONMENTS_GOAL_HIDDEN["reach-v3-goal-hidden"]
    for table in (env_dict.ALL_V3_ENVIRONMENTS, env_dict.MT10_V3):
        monkeypatch.setitem(table, "reach-v3", mine)
    for benchmark in (metaworld.MT1("reach-v3"), metaworld.MT10()):
        assert benchmark.train_classes["reach-v3"] is mine
    for name in ("reach-v3", "MT10"):
        with pytest.raises(TypeError, match="reach-v3 was replaced"):
            metaworld.make_mt_envs(name)


def test_a_task_taken_from_a_table_leaves_the_benchmark(monkeypatch):
    kept = {name: kind for name, kind in env_dict.MT10_V3.items() if name != "push-v3"}
    monkeypatch.setattr(env_dict, "MT10_V3", kept)
    assert {task.env_name for task in metaworld.MT10().train_tasks} == kept.keys()
    with pytest.raises(TypeError, match="push-v3 was replaced or removed"):
        metaworld.make_mt_envs("MT10")


def test_the_packages_own_settings(monkeypatch):
    monkeypatch.setattr(metaworld, "_N_GOALS", 3)
    tasks = metaworld.MT1("reach-v3", seed=0).train_tasks
    np.testing.assert_allclose(
        rand_vecs(metaworld.make_mt_envs("reach-v3", seed=0).tasks), rand_vecs(tasks), atol=1e-6
    )
    monkeypatch.setitem(metaworld._ML_OVERRIDE, "partially_observable", False)
    env = reach("hidden")
    env.set_task(metaworld.ML1("reach-v3").train_tasks[0])
    assert env.reset()[0][-3:].any()
    with pytest.raises(ValueError, match="_ML_OVERRIDE"):
        metaworld.make_ml_envs("reach-v3")


@pytest.mark.parametrize("part", ["_parse_obs", "_desired_pos", "_grab_effort"])
def test_a_part_of_a_policy_cannot_be_replaced(part):
    policy = type("Mine", (policies.SawyerPushV3Policy,), {part: print})()
    with pytest.raises(TypeError, match=f"{part}.*get_action"):
        policy.get_action(np.ones(39))
