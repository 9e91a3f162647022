"""The vector environment, held to Gymnasium's own."""

import os
import pickle
import select
import signal

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.vector import AutoresetMode

from jaxenvs.adapters import GymnasiumVectorEnv
from tests.adapters.support import assert_same, cartpoles


def pair(mode):
    options = {"num_envs": 3, "max_episode_steps": 4}
    theirs = {"vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}}
    return (
        gym.make_vec("GoRight-v0", autoreset_mode=mode, **options),
        gym.make_vec("GoRight-v0", **theirs, **options),
    )


@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_matches_sync_vector_env_step_for_step(mode):
    ours, theirs = pair(mode)
    assert type(ours) is GymnasiumVectorEnv and ours.metadata["autoreset_mode"] == mode
    for name in ("observation_space", "action_space", "single_observation_space"):
        assert getattr(ours, name) == getattr(theirs, name)

    def reset(mask):
        assert_same(*(envs.reset(options={"reset_mask": mask}) for envs in (ours, theirs)))

    assert_same(ours.reset(seed=7), theirs.reset(seed=7))
    endings = set()
    for time, actions in enumerate(np.random.default_rng(0).integers(2, size=(24, 3))):
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        endings.add(int(result[3].sum()))
        if mode == AutoresetMode.DISABLED and result[3].any():
            reset(result[3])
        if time == 10:
            reset(np.array([False, True, False]))
    assert endings == {0, 1, 2, 3}
    assert_same(ours.reset(seed=[1, None, 2]), theirs.reset(seed=[1, None, 2]))


def test_call_get_attr_and_set_attr():
    envs = gym.make_vec("GoRight-v0", 3, render_mode="ansi")
    envs.reset(seed=10)
    assert envs.np_random_seed == (10, 11, 12)
    envs.set_attr("label", ["a", "b", "c"])
    envs.set_attr("max_steps_in_episode", [1, 2, 3])
    assert envs.get_attr("label") == ("a", "b", "c")
    assert envs.get_attr("max_steps_in_episode") == (1, 2, 3)
    assert envs.get_attr("env_length") == (11, 11, 11)
    assert envs.step([1, 0, 1])[3].tolist() == [True, False, False]
    envs.envs[2].step(1)
    assert [text.index("A") for text in envs.call("render")] == [2, 1, 3]
    with pytest.raises(AttributeError, match="missing"):
        envs.get_attr("missing")
    with pytest.raises(ValueError, match="3 worlds, but 2 values"):
        envs.set_attr("label", [1, 2])


def test_gymnasiums_vector_wrappers_run_on_it():
    envs = gym.make_vec("GoRight-v0", 3, max_episode_steps=2)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.wrappers.vector.FlattenObservation(envs))
    envs.reset(seed=0)
    envs.step(np.array([1, 1, 0]))
    obs, *_, info = envs.step(np.array([1, 0, 0]))
    assert obs.shape == (3, 4) and info["episode"]["r"].tolist() == [-2, -1, 0]


def test_results_are_the_callers_own_and_a_pickle_continues():
    envs = gym.make_vec("GoRight-v0", 3, max_episode_steps=2)
    envs.reset(seed=0)
    twin = pickle.loads(pickle.dumps(envs))
    for _ in range(5):
        result = envs.step([1, 1, 1])
        assert_same(result, twin.step([1, 1, 1]))
        for array in (*result[0].values(), *result[1:4]):
            array[:] = 0


def test_misuse_raises_plain_errors():
    envs, _ = pair(AutoresetMode.DISABLED)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0, 0])
    with pytest.raises(ValueError, match="list of 3"):
        envs.reset(seed=[1, 2])
    with pytest.raises(ValueError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.ones(2, bool)})
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(3,\), not \(2,\)"):
        envs.step([0, 0])
    for _ in range(4):
        envs.step([0, 0, 0])
    with pytest.raises(ResetNeeded, match="reset_mask"):
        envs.step([0, 0, 0])
    envs.close()
    with pytest.raises(ClosedEnvironmentError):
        envs.step([0, 0, 0])
    with pytest.raises(ValueError, match="number of worlds"):
        gym.make_vec("GoRight-v0", 0)
    with pytest.raises(ValueError, match="SameStep"):
        gym.make_vec("GoRight-v0", autoreset_mode="same_step")


@pytest.mark.filterwarnings("ignore")
def test_async_workers_must_not_be_forked():
    envs = gym.make_vec("GoRight-v0", 2, "async", vector_kwargs={"context": "fork"})
    with pytest.raises(RuntimeError, match='"context": "spawn"'):
        envs.reset()
    envs.close(terminate=True)


@pytest.mark.integration
def test_async_workers_can_be_spawned():
    envs = gym.make_vec("GoRight-v0", 1, "async", vector_kwargs={"context": "spawn"})
    assert_same(envs.reset(seed=0)[0], gym.make_vec("GoRight-v0", 1).reset(seed=0)[0])
    envs.close()


@pytest.mark.integration
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("is_inherited", [False, True])
def test_a_forked_process_raises_where_it_would_hang(is_inherited):
    envs, (reader, writer) = gym.make_vec("GoRight-v0", 7), os.pipe()
    if (child := os.fork()) == 0:
        try:
            (envs if is_inherited else gym.make_vec("GoRight-v0", 7)).reset()
        except RuntimeError as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    message = os.read(reader, 1000) if select.select([reader], [], [], 30)[0] else b"It hung."
    os.close(reader)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    assert b"spawn" in message


def test_a_host_environment_restarts_in_the_same_step():
    host = cartpoles()
    with pytest.raises(ValueError, match="SAME_STEP"):
        GymnasiumVectorEnv(host, 2)
    with pytest.raises(ValueError, match="num_envs=2, not 3"):
        GymnasiumVectorEnv(host, 3)
    envs = GymnasiumVectorEnv(host, 2, autoreset_mode=AutoresetMode.SAME_STEP)
    envs.reset(seed=0)
    steps = [envs.step([1, 1]) for _ in range(15)]
    obs, _, terminated, _, info = next(step for step in steps if step[2].any())
    world = terminated.argmax()
    assert abs(info["final_obs"][world][2]) > 0.2 and abs(obs[world]).max() <= 0.05
    for call in (envs.envs[0].reset, lambda: envs.envs[0].step(1)):
        with pytest.raises(ValueError, match="move together"):
            call()
    envs.close()
