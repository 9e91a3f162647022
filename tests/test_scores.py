"""What solves an episode, and what one that diverges gets, wherever episodes are scored."""

import json

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from gymnax.environments import environment, spaces

import jaxenvs
from jaxenvs import adapters, demonstrations, metaworld
from jaxenvs.compat.metaworld.evaluation import evaluation, metalearning_evaluation
from jaxenvs.core.environment import Env
from jaxenvs.core.evaluation import describe
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.train import evaluate, train
from jaxenvs.train.results import as_json
from tests.adapters.support import client
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)


@struct.dataclass
class Luck(environment.EnvState):
    luck: jax.Array


class Passing(Env):
    """Its flag is set at the third of four steps, and at the last if its luck is under a half."""

    default_params = environment.EnvParams(4)

    def __init__(self, success_at=None, flag="success", diverges_at=-1):
        self.flag, self.diverges_at = flag, diverges_at
        if success_at:
            self.success_at = success_at

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (1,), jnp.float32)

    observation_space = action_space

    def get_obs(self, state, params=None, key=None):
        return state.luck[None]

    def render(self, state, params=None, camera=None, width=4, height=4):
        return jnp.full((height, width, 3), 60 * state.time, jnp.uint8)

    def reset_env(self, key, params):
        state = Luck(jnp.int32(0), jax.random.uniform(key))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        state = state.replace(time=state.time + 1)
        flag = (state.time == 3) | ((state.time == 4) & (state.luck < 0.5))
        info = {self.flag: flag.astype(float), "diverged": state.time == self.diverges_at}
        return self.get_obs(state), state, jnp.float32(-1), jnp.zeros((), bool), info


@pytest.fixture(scope="module", autouse=True)
def passing(private_registry):
    jaxenvs.register("Passing-v0", Passing)


def still(key, obs):
    return jnp.zeros(1)


LAST = {"success_at": "last step"}
RULES = [
    (LAST, 0.5),
    (LAST | {"action_repeat": 2}, 0.5),
    ({"flag": "is_success"}, 0.5),
    ({"flag": "is_success", "success_at": "any step"}, 1),
    ({}, 1),
    ({"action_repeat": 2}, 1),
    ({"diverges_at": 4}, 0),
]


@pytest.mark.parametrize(("options", "rate"), RULES, ids=str)
def test_evaluating_and_collecting_ask_what_solves_an_episode(options, rate, tmp_path):
    result = evaluate(*jaxenvs.make("Passing-v0", **options), still, KEY, 400)
    written = demonstrations.record(
        tmp_path / "a.npz", "Passing-v0", 400, options=options, policy="random"
    )
    assert result["success_rate"] == pytest.approx(rate, abs=0.08 * (rate == 0.5))
    assert written.successes / 400 == pytest.approx(rate, abs=0.08 * (rate == 0.5))


def test_only_successes_are_solved_at_the_last_step():
    demos = demonstrations.collect(
        "Passing-v0", 20, options=LAST, policy="random", only_successes=True
    )
    assert demos.success[:, -1].all() and demos.metadata["success_at"] == "last step"


def test_play_judges_and_shows_the_last_step(tmp_path, capsys):
    from PIL import Image

    out = tmp_path / "a.png"
    arguments = "--episodes", 12, "--option", "success_at=last step"
    assert exit_code("play", "passing-V0", "--out", out, *arguments) == 0
    printed = capsys.readouterr().out
    assert ", success" in printed and ", no success" in printed and "Wrote 60 frames" in printed
    with Image.open(out) as video:
        video.seek(video.n_frames - 1)
        assert video.convert("RGB").getpixel((0, 0)) == (240, 240, 240)


def test_the_training_curve_judges_the_last_step(tmp_path):
    settings = {"total_steps": 2048, "num_envs": 128, "num_steps": 16, "hidden_sizes": [4]}
    metrics = train("Passing-v0", tmp_path, env_options=LAST, quiet=True, **settings)
    assert metrics["curve"][-1]["success_rate"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.integration
@pytest.mark.parametrize(("options", "rate"), RULES, ids=str)
@pytest.mark.parametrize("repeat", [1, 2])
def test_braxs_success_adds_up_to_a_rate(options, rate, repeat):
    training = client("brax.envs").training
    env = adapters.BraxEnv("Passing-v0", **options)
    wrapped = training.wrap(env, env.episode_length, repeat)
    evaluated = training.EvalWrapper(wrapped)
    state = evaluated.reset(jax.random.split(jax.random.PRNGKey(0), 400))
    for _ in range(2 * env.episode_length // repeat):  # into a second episode
        state = jax.jit(evaluated.step)(state, jnp.zeros((400, 1)))
    for sums in (state.info["eval_metrics"].episode_metrics, state.info["episode_metrics"]):
        assert set(sums["success"].tolist()) <= {0, 1}
        assert sums["success"].mean() == pytest.approx(rate, abs=0.08 * (rate == 0.5))
        assert (sums["diverged"] == ("diverges_at" in options)).all()


def test_each_family_says_what_solves_it():
    assert jaxenvs.make("FetchSlide-v4", action_repeat=2)[0].success_at == "last step"
    for env_id in ("MetaWorld/reach-v3", "GoRight-v0", "Household/PickupPotato-v0"):
        assert jaxenvs.make(env_id)[0].success_at == "any step"


class Closer(built_in_tasks()["reach-v3"]):
    """A user's task whose rewards are all below zero."""

    name, lowest_reward = "closer", -2.0

    def score(self, w):
        return super().score(w)._replace(reward=-jnp.linalg.norm(w.tcp - w.goal))


@pytest.mark.parametrize(
    ("env_id", "options", "lowest"),
    [
        ("GoRight-v0", {}, -500),
        ("FetchReach-v4", {}, -50),
        ("FetchReachDense-v4", {"action_repeat": 2}, -250),
        ("MetaWorld/reach-v3", {}, 0),
        ("MetaWorld/custom", {"tasks": [Closer]}, -1000),
    ],
    ids=str,
)
def test_a_policy_of_nans_gets_the_lowest_return(env_id, options, lowest):
    env, params = jaxenvs.make(env_id, **options)
    result = evaluate(env, params, lambda *_: jnp.full(env.action_space().shape, np.nan), KEY, 4)
    assert (result.success_rate, result.mean_return) == (0, lowest)
    assert (result.episodes, result.diverged) == (4, 4)
    assert "4 diverged" in describe(result.as_dict())


def test_a_step_that_diverges_pays_for_the_rest_of_the_episode_in_gymnasium():
    env = gym.make("FetchReach-v4")
    env.reset(seed=0)
    rewards = [env.step(np.full(4, x))[1] for x in (0, 0, np.nan)]
    assert rewards == [-1, -1, -48]


def test_with_no_lowest_return_a_diverged_episode_has_minus_infinity():
    result = evaluate(*jaxenvs.make("Passing-v0", diverges_at=2), still, KEY, 4)
    assert (result["return"], result["diverged"]) == (-np.inf, 4)
    assert json.loads(as_json(result.as_dict()))["return"] is None


def test_metaworlds_protocol_gives_nothing_to_an_episode_that_diverges_late():
    env, params = jaxenvs.make("MetaWorld/reach-v3")

    def policy(key, obs, time):
        return jnp.where(time < 70, env.expert(obs), np.nan), time + 1

    result = metaworld.evaluate(env, params.replace(max_steps_in_episode=75), policy, KEY, memory=0)
    assert result.has_diverged.all() and not result.success.any()
    assert not (result.returns_until_success.any() or result.full_returns.any())


class SolvesOneGoal:
    """Reaches in the first world, and stands still in the others."""

    def __init__(self, envs, idle=0.0):
        self.envs, self.idle = envs, idle

    def eval_action(self, obs):
        actions = np.full((len(obs), 4), self.idle)
        goal = np.asarray(self.envs.envs[0].state.observation[-3:])
        actions[0] = np.append(25 * (goal - obs[0, :3]), 0)
        return actions

    def adapt_action(self, obs):
        return np.zeros((len(obs), 4)), {}

    def ignore(self, *arguments):
        pass

    init = reset = step = adapt = ignore


def test_every_goal_weighs_the_same_in_the_originals_protocols():
    envs = gym.make_vec("jaxenvs/ML1-train", env_name="reach-v3", seed=0, meta_batch_size=10)
    envs.set_attr("max_steps_in_episode", 200)
    agent = SolvesOneGoal(envs)
    assert metalearning_evaluation(agent, envs, 1, adaptation_episodes=1)[0] == 0.1
    rate, _, _, returns = evaluation(agent, envs, 20)
    assert rate == 0.1 and len(returns["reach-v3"]) == 20
    with pytest.warns(UserWarning, match="9 episodes diverged"):
        assert evaluation(SolvesOneGoal(envs, np.nan), envs, 10)[0] == 0.1
