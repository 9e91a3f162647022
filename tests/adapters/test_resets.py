"""Which task each world of a batch starts in, and the `info` that says so."""

import gymnasium as gym
import numpy as np
import pytest

from jaxenvs.adapters import Gym3Env, GymnasiumEnv, GymnasiumVectorEnv, ImageEnv
from tests.adapters.support import client

pytestmark = pytest.mark.usefixtures("quick_compiles")
MIX = {"tasks": ("reach-v3", "push-v3", "door-open-v3"), "max_episode_steps": 1}


def tasks_of_episodes(worlds, mode, episodes=3):
    envs = GymnasiumVectorEnv("MetaWorld/custom", worlds, autoreset_mode=mode, **MIX)
    tasks = [envs.reset(seed=0)[1]["task_id"].tolist()]
    while len(tasks) < episodes:
        for _ in range(1 + (mode == "NextStep")):
            info = envs.step(np.zeros((worlds, 4)))[-1]
        assert info["_task_id"].all()
        tasks.append(info["task_id"].tolist())
    assert envs.reset(seed=1)[1]["task_id"].tolist() == tasks[0]
    return tasks


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_worlds_take_the_tasks_in_turn(mode):
    assert tasks_of_episodes(4, mode) == [[0, 1, 2, 0]] * 3
    assert tasks_of_episodes(2, mode) == [[0, 1], [2, 0], [1, 2]]


def test_a_task_that_is_chosen_stays():
    envs = GymnasiumVectorEnv("MetaWorld/custom", 4, **MIX, **{"params.task_id": 1})
    assert envs.reset(seed=0)[1]["task_id"].tolist() == [1] * 4


def test_gym3s_first_infos_name_the_tasks():
    infos = Gym3Env("MetaWorld/custom", 4, **MIX).get_info()
    assert [info["task_id"] for info in infos] == [0, 1, 2, 0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: GymnasiumEnv("GoRight-v0"),
        lambda: gym.make("jaxenvs/MT1", env_name="reach-v3"),
        lambda: ImageEnv(gym.make("FetchReach-v4", action_repeat=2), 8),
    ],
)
def test_a_resets_info_has_the_steps_keys_and_types(make):
    env = make()
    first = env.reset(seed=0)[1]
    later = env.step(env.action_space.sample())[-1]
    assert {k: (type(x), np.shape(x)) for k, x in first.items()} == {
        k: (type(x), np.shape(x)) for k, x in later.items()
    }
    assert not first["success"]
    assert first.get("distance_threshold") == later.get("distance_threshold")


@pytest.mark.integration
def test_minaris_collector_records_the_infos(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gym.make("jaxenvs/reach-v3", max_episode_steps=2)
    env = client("minari").DataCollector(env, record_infos=True)
    env.reset(seed=0)
    for _ in range(2):
        env.step(np.zeros(4, np.float32))
    with pytest.warns(UserWarning):  # of the author and such
        episode = env.create_dataset("reach-v0")[0]
    assert episode.infos["task_id"].tolist() == [0, 0, 0]
