"""One world behind Gymnasium's interface, and the ids that lead to it."""

import copy
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import gymnax
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnax.wrappers import LogWrapper
from matplotlib import pyplot

import jaxenvs
from jaxenvs.adapters import GymnasiumEnv, OldGymEnv
from jaxenvs.core import gymnasium_ids
from jaxenvs.wrappers import FlattenObservation
from tests.adapters.support import assert_same, client

BUILT_IN = [name for name in jaxenvs.ids() if name.startswith(("GoRight", "MetaWorld/", "Fetch"))]
pytestmark = pytest.mark.filterwarnings("ignore:.*infinity")


def gymnasium_id(env_id):
    return f"jaxenvs/{env_id.rpartition('/')[2]}"


def play(env, actions):
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if steps[-1][2] or steps[-1][3]:
            steps.append(env.reset())
    return steps


def test_every_id_is_registered_and_the_originals_names_too():
    assert {gymnasium_id(env_id) for env_id in BUILT_IN} <= gym.registry.keys()
    originals = [env_id for env_id in BUILT_IN if "/" not in env_id]
    originals += [f"Meta-World/{name}" for name in ("MT1", "MT50", "ML45-test", "goal_hidden")]
    assert all(gym.spec(env_id).entry_point.startswith("jaxenvs.") for env_id in originals)


@pytest.mark.integration
def test_importing_leaves_a_taken_name_alone_and_loads_no_adapter():
    script = """
import sys, warnings, gymnasium as gym
gym.register("GoRight-v0", "theirs:GoRight")
with warnings.catch_warnings(record=True) as caught:
    import jaxenvs
(warning,) = caught
assert "'jaxenvs/GoRight-v0'" in str(warning.message)
assert gym.spec("GoRight-v0").entry_point == "theirs:GoRight"
assert "jaxenvs" in gym.spec("jaxenvs/GoRight-v0").entry_point
assert "jaxenvs.adapters" not in sys.modules
sys.modules.update(gym3=None, brax=None, stable_baselines3=None)
from jaxenvs.adapters import *
assert Gym3Env("GoRight-v0", 2).ac_space.eltype.n == 2
for name, extra in [("BraxEnv", "[brax]"), ("SB3VecEnv", "[sb3]")]:
    try:
        getattr(jaxenvs.adapters, name)
    except ImportError as error:
        assert extra in str(error)
    else:
        sys.exit(name)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("ours_first", [False, True])
def test_losing_ids_to_another_package_is_reported_once(ours_first, monkeypatch):
    monkeypatch.setattr(gymnasium_ids, "_reported_packages", set())
    names = ["Contested-v0", "Disputed-v0"]
    claims = [
        lambda name: gym.register(name, "theirs.envs:Env"),
        lambda name: gymnasium_ids.register_in_gymnasium(name, 5),
    ]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for claim in claims[:: -1 if ours_first else 1]:
            for name in names:
                claim(name)
    for name in names:
        assert gym.registry.pop(name).entry_point == "theirs.envs:Env"
        del gym.registry[f"jaxenvs/{name}"]
    messages = [str(each.message) for each in caught]
    if ours_first:
        assert any("Overriding environment Contested-v0" in message for message in messages)
    else:
        (message,) = [message for message in messages if "jaxenvs" in message]
        assert "'theirs'" in message and "'jaxenvs/Contested-v0'" in message


@pytest.mark.integration
def test_importing_the_original_afterwards_is_reported():
    script = [sys.executable, "-c", "import jaxenvs, metaworld"]
    client("metaworld")
    errors = subprocess.run(script, capture_output=True, text=True, check=True).stderr
    assert "Overriding environment Meta-World/MT1" in errors


@pytest.mark.parametrize(
    "env_id",
    ["GoRight-v0", "MetaWorld/reach-v3", "FetchRearrangement6-v1", "FetchPickAndPlaceDense-v2"],
)
def test_the_registered_time_limit_is_the_environments(env_id):
    env = gym.make(gymnasium_id(env_id))
    assert env.spec.max_episode_steps == env.unwrapped.jax_env.default_params.max_steps_in_episode


def test_check_env():
    check_env(gym.make("GoRight-v0").unwrapped)


@pytest.mark.slow
@pytest.mark.parametrize("env_id", BUILT_IN)
def test_check_env_on_every_id(env_id):
    options = {"env_name": "push-v3"} if env_id.endswith(("MT1", "L1-train", "L1-test")) else {}
    size = {"width": 16, "height": 16}
    check_env(gym.make(gymnasium_id(env_id), **options, **size).unwrapped)


def test_it_steps_as_the_functional_environment_does():
    env = gym.make("GoRight-v0").unwrapped
    env.reset(seed=0)
    for action in [1] * 14 + [0]:
        expected = env.jax_env.step_env(None, env.state, action, env.params)
        obs, reward, *_ = env.step(action)
        assert_same(obs, {key: np.asarray(expected[0][key]) for key in obs})
        assert reward == expected[2]
        assert all(array.flags.writeable for array in obs.values())


def test_seeds():
    env = gym.make("GoRight-v0")
    first, second = env.reset(seed=3)[0], env.reset()[0]
    assert first["position"] != second["position"]
    assert_same((env.reset(seed=3)[0], env.reset()[0]), (first, second))
    assert_same(gym.make("GoRight-v0", seed=3).reset()[0], first)


@pytest.mark.parametrize("limit", [3, 502])
def test_the_time_limit_truncates_and_nothing_resets(limit):
    env = gym.make("GoRight-v0", max_episode_steps=limit, has_state_offset=False)
    env.reset(seed=0)
    steps = [env.step(1) for _ in range(limit + 1)]
    assert [step[3] for step in steps].index(True) == limit - 1
    assert not any(step[2] for step in steps)
    assert steps[-1][0]["position"] == min(limit + 1, 10)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_alike_and_apart(clone):
    env = gym.make("GoRight-v0", max_episode_steps=4)
    clone(env).reset()
    env.reset(seed=1)
    env.step(1)
    twin = clone(env)
    assert_same(play(twin, [1] * 9), play(env, [1] * 9))


def test_render_modes():
    def started(mode, **view):
        env = gym.make("GoRight-v0", render_mode=mode, **view)
        env.reset(seed=0)
        env.step(1)
        return env

    assert started("ansi").render().startswith("|.A.")
    picture = started("rgb_array").render()
    assert picture.shape == (96, 352, 3) and picture.dtype == np.uint8
    assert len(started("rgb_array_list").render()) == 2
    before = pyplot.get_fignums()
    human = started("human")
    np.testing.assert_array_equal(pyplot.gcf().axes[0].images[0].get_array(), picture)
    assert human.render() is None
    human.close()
    assert pyplot.get_fignums() == before


def test_misuse_raises_plain_errors():
    env = GymnasiumEnv("GoRight-v0", render_mode="ansi")
    for call in (lambda: env.step(1), env.render, env.get_state):
        with pytest.raises(ResetNeeded, match="reset"):
            call()
    env.reset()
    for action, words in [([1], r"shape \(\), not \(1,\)"), (2, "0 to 1"), ("a", "numbers")]:
        with pytest.raises(ValueError, match=words):
            env.step(action)
    with pytest.raises(ValueError, match="no variations"):
        env.reset(options={"variation": [0.0]})
    env.close()
    env.close()
    for call in (lambda: env.step(1), env.reset, env.render):
        with pytest.raises(ClosedEnvironmentError, match="after close"):
            call()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"render_mode": "depth_array"}, "render_mode"),
        ({"camera_name": "corner"}, "camera_name"),
        ({"width": 0}, "width"),
        ({"env_lenght": 5}, "Did you mean 'env_length'"),
        ({"status_intensities": [0, 1, 2]}, "status_intensities"),
    ],
)
def test_wrong_options(options, words):
    with pytest.raises(ValueError, match=words):
        gym.make("GoRight-v0", **options)


def test_a_gymnax_environment_terminates():
    env = GymnasiumEnv(gymnax.make("CartPole-v1"), seed=0)
    env.reset()
    assert any(env.step(1)[2] for _ in range(30))
    assert not hasattr(env, "compute_reward")
    for wrapped in (LogWrapper(env.jax_env), FlattenObservation(LogWrapper(env.jax_env))):
        with pytest.raises(TypeError, match="LogWrapper does not wrap"):
            GymnasiumEnv(wrapped)


def test_old_gym():
    env = OldGymEnv(gym.make("GoRight-v0", max_episode_steps=2))
    env.seed(5)
    assert_same(env.reset(), gym.make("GoRight-v0").reset(seed=5)[0])
    (_, _, early, first), (obs, reward, done, info) = env.step(1), env.step(1)
    assert (early, done, reward, info["TimeLimit.truncated"]) == (False, True, -1, True)
    assert "TimeLimit.truncated" not in first and obs in env.observation_space
    assert env.render("rgb_array").shape == (96, 352, 3)
    assert env.num_prize_indicators == 2
