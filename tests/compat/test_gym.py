"""Our old Gym. With OLD_GYM set to a folder that holds Gym 0.21, these tests run on that."""

import importlib
import os
import sys

import numpy as np
import pytest

if folder := os.environ.get("OLD_GYM"):
    sys.path.insert(0, folder)
gym = importlib.import_module("gym" if folder else "jaxenvs.compat.gym")


class Counter(gym.Env):
    action_space = gym.spaces.Box(0, 4, (1,))
    observation_space = gym.spaces.Dict({key: gym.spaces.Box(0, 99, (1,)) for key in "ba"})
    _secret = public = 7

    def __init__(self, end=99):
        self.end = end

    def reset(self):
        self.count = 0
        return {"a": np.zeros(1), "b": np.zeros(1)}

    def step(self, action):
        self.count += 1
        return {"a": np.array([self.count]), "b": action}, 1.0, self.count >= self.end, {}

    def render(self, mode="human", size=1):
        return mode, size

    def seed(self, seed=None):
        return [seed]


gym.register("Counter-v0", entry_point=Counter, max_episode_steps=2, kwargs={"end": 5})
gym.register("Endless-v0", entry_point=Counter)
ONE = np.ones(1)


@pytest.mark.parametrize(("options", "is_truncated"), [({}, True), ({"end": 2}, False)])
def test_make_adds_the_time_limit(options, is_truncated):
    env = gym.make("Counter-v0", **options)
    for _ in range(2):
        env.reset()
        assert env.step(ONE)[2:] == (False, {})
        assert env.step(ONE)[2:] == (True, {"TimeLimit.truncated": is_truncated})
    assert env.spec.max_episode_steps == env._max_episode_steps == 2
    assert env.spec._kwargs == {"end": 5} | options and gym.spec("Counter-v0")._kwargs == {"end": 5}
    assert str(env) == "<TimeLimit<Counter<Counter-v0>>>"


@pytest.mark.parametrize("env_id", ["Counter-v0", "Endless-v0"])
def test_a_step_needs_a_reset(env_id):
    with pytest.raises(Exception, match=r"reset\(\)"):
        gym.make(env_id).step(ONE)


def test_the_registry():
    assert "Counter-v0" in gym.envs.registry.env_specs
    assert "Counter-v0" in [spec.id for spec in gym.envs.registry.all()]
    with pytest.raises(gym.error.UnregisteredEnv, match="Abacus-v0"):
        gym.make("Abacus-v0")
    with pytest.warns(UserWarning, match="Endless-v0"):
        gym.register("Endless-v0", entry_point=Counter)


def test_a_wrapper_passes_calls_and_public_attributes_inwards():
    inner = Counter()
    env = gym.Wrapper(gym.Wrapper(inner))
    assert env.unwrapped is inner and isinstance(env, gym.Env)
    assert env.public == 7 and not hasattr(env, "_secret")
    assert env.seed(3) == [3] and env.render("rgb_array", size=2) == ("rgb_array", 2)
    inner.action_space = gym.spaces.Discrete(2)
    assert env.action_space.n == 2
    env.action_space = gym.spaces.Discrete(3)
    assert (env.action_space.n, inner.action_space.n) == (3, 2)


def test_the_usual_wrappers():
    wrappers = gym.wrappers
    env = wrappers.ClipAction(wrappers.RescaleAction(Counter(end=2), -1, 1))
    env = wrappers.TransformObservation(wrappers.FlattenObservation(env), lambda obs: obs * 10)
    env = wrappers.RecordEpisodeStatistics(wrappers.TransformReward(env, lambda r: r / 2))
    env.reset()
    obs, reward, _, info = env.step(np.array([0.5]))
    assert (obs.tolist(), reward, info) == ([10, 30], 0.5, {})
    obs, _, _, info = env.step(np.array([9.0]))
    assert (obs.tolist(), info["episode"]["r"], info["episode"]["l"]) == ([20, 40], 1, 2)
    assert (list(env.return_queue), list(env.length_queue), env.episode_count) == ([1], [2], 1)
    filtered = wrappers.FilterObservation(Counter(), ["b"])
    assert list(filtered.reset()) == list(filtered.observation_space.spaces) == ["b"]


def test_a_seed_gives_old_gyms_numbers():
    generator, seed = gym.utils.seeding.np_random(3)
    assert (seed, generator.randint(1000, size=3).tolist()) == (3, [427, 23, 173])


def test_the_logger_has_a_level(capsys, monkeypatch):
    monkeypatch.setattr(gym.logger, "MIN_LEVEL", gym.logger.WARN)
    gym.logger.info("%d", 1)
    gym.logger.set_level(gym.logger.INFO)
    gym.logger.info("%d", 2)
    assert capsys.readouterr().err == "INFO: 2\n"
