"""SAC, cloning and runs of several seeds, on small tasks whose answers are known."""

import json

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from gymnax.environments import environment, spaces
from scipy import integrate

import jaxenvs
from jaxenvs.core.environment import Env
from jaxenvs.train import checkpoint, load_policy, progress, results, resume, train
from jaxenvs.train.distributions import Squashed
from jaxenvs.train.pictures import convolve_by_product
from jaxenvs.train.replay import Replay, Transition
from jaxenvs.train.sac import Critics
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)
SMALL = {"num_envs": 16, "num_steps": 10, "hidden_sizes": [32, 32], "quiet": True}
SMALL_SAC = SMALL | {"algorithm": "sac", "minibatch_size": 64, "random_steps": 160}


@struct.dataclass
class State(environment.EnvState):
    at: jax.Array
    goal: jax.Array


class Point(Env):
    """Walks to a goal in three dimensions, so small that chance all but never finds it."""

    default_params = environment.EnvParams(max_steps_in_episode=10)

    def observation_space(self, params):
        box = spaces.Box(-9.0, 9.0, (3,))
        return spaces.Dict({"achieved_goal": box, "desired_goal": box})

    def action_space(self, params):
        return spaces.Box(-0.5, 0.5, (3,))

    def reset_env(self, key, params):
        state = State(jnp.int32(0), *jax.random.uniform(key, (2, 3), minval=-1))
        return self.get_obs(state), state

    def get_obs(self, state, params=None):
        return {"achieved_goal": state.at, "desired_goal": state.goal}

    def compute_reward(self, achieved_goal, desired_goal, info=None):
        return (jnp.abs(achieved_goal - desired_goal).max(-1) < 0.1) - 1.0

    def expert(self, obs):
        return (obs["desired_goal"] - obs["achieved_goal"]).clip(-0.5, 0.5)

    def step_env(self, key, state, action, params):
        state = State(state.time + 1, state.at + action, state.goal)
        reward = self.compute_reward(state.at, state.goal)
        return self.get_obs(state), state, reward, jnp.zeros((), bool), {"is_success": reward + 1}


class Stuck(Point):
    """Pays -1 at every step, so a return gives its episode's length."""

    def compute_reward(self, achieved_goal, desired_goal, info=None):
        return -jnp.ones(achieved_goal.shape[:-1])


class Levers(Env):
    """Lever 1 pays 1 and ends the episode. Lever 0 pays 0 in one task, and 0.6 in the other."""

    task_names = ("take", "wait")
    default_params = environment.EnvParams(max_steps_in_episode=3)

    def observation_space(self, params):
        return spaces.Discrete(2)

    def action_space(self, params):
        return spaces.Discrete(2)

    def reset_env(self, key, params):
        task = jax.random.randint(key, (), 0, 2)
        return task, State(jnp.int32(0), task, task)

    def step_env(self, key, state, action, params):
        reward = jnp.where(action == 1, 1, 0.6 * state.at)
        info = {"task_id": state.at, "success": action != state.at}
        return state.at, state.replace(time=state.time + 1), reward, action == 1, info


jaxenvs.register("Point-v0", Point)
jaxenvs.register("Stuck-v0", Stuck)
jaxenvs.register("Levers-v0", Levers)


@pytest.mark.integration
def test_hindsight_learns_a_goal_that_chance_does_not_find(tmp_path):
    settings = SMALL_SAC | {"total_steps": 4800, "discount": 0.8, "learning_rate": 3e-3}
    metrics = train("Point-v0", tmp_path, initial_temperature=0.01, replay_size=4800, **settings)
    assert metrics["curve"][0]["success_rate"] < 0.1 and metrics["success_rate"] > 0.9


@pytest.mark.integration
def test_discrete_values_bootstrap_through_truncation_and_each_task_has_a_temperature(tmp_path):
    settings = {"discount": 0.5, "initial_temperature": 1e-3, "exploration": 0.5}
    metrics = train("Levers-v0", tmp_path, total_steps=1600, **SMALL_SAC, **settings)
    assert metrics["success_rate"] == 1
    (run, arrays), policy = checkpoint.load(tmp_path), load_policy(tmp_path)
    critics = Critics(run.observations, run.actions, run.config.hidden_sizes)
    values = critics.apply(arrays["learner"]["critics"], jnp.arange(2), policy.obs_moments, None)
    np.testing.assert_allclose(values.mean(0), [[0.5, 1], [1.2, 1]], atol=0.05)
    assert len(set(arrays["learner"]["log_temperature"])) == 2


def test_a_clone_learns_the_experts_actions_within_their_bounds(tmp_path):
    settings = SMALL | {"total_steps": 8000, "learning_rate": 3e-3, "num_minibatches": 4}
    metrics = train("Point-v0", tmp_path, algorithm="clone", **settings)
    assert metrics["success_rate"] > 0.95
    obs = {"achieved_goal": jnp.zeros(3), "desired_goal": jnp.array([0.2, -0.9, 0])}
    np.testing.assert_allclose(load_policy(tmp_path)(KEY, obs), [0.2, -0.5, 0], atol=0.08)


@pytest.mark.parametrize(("settings", "limit", "length"), [(SMALL, 4, 4), (SMALL_SAC, 99, 10)])
@pytest.mark.integration
def test_an_episode_limit_cuts_training_and_not_evaluation(settings, limit, length, tmp_path):
    metrics = train("Stuck-v0", tmp_path, total_steps=480, episode_limit=limit, **settings)
    assert {point["return"] for point in metrics["curve"]} == {-length}
    assert metrics["return"] == -10


@pytest.mark.integration
def test_each_of_several_seeds_is_the_run_that_it_would_be_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "can_film", lambda env: False)
    settings = SMALL_SAC | {"total_steps": 480, "gradient_steps": 3, "replay_size": 320}
    alone = train("Levers-v0", tmp_path / "alone", seed=4, **settings)
    record = progress.Monitor.record

    def stop_after_one(monitor, sums):
        record(monitor, sums)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress.Monitor, "record", stop_after_one)
        train("Levers-v0", tmp_path / "three", seed=3, seeds=3, **settings)
    with pytest.raises(ValueError, match=r"holds 3 seeds.*seed-3"):
        load_policy(tmp_path / "three")
    three = resume(tmp_path / "three", quiet=True)

    together, single = (checkpoint.load(tmp_path / x)[1] for x in ("three/seed-4", "alone"))
    chex.assert_trees_all_close(together, single, atol=1e-4)
    assert [each["seed"] for each in three["seeds"]] == [3, 4, 5]
    assert three["seeds"][1]["curve"] == alone["curve"]
    assert three["return"] == np.median([each["return"] for each in three["seeds"]])
    firsts = [each["curve"][0]["return"] for each in three["seeds"]]
    assert three["curve"][0]["return"] == np.median(firsts) and len(set(firsts)) == 3
    assert json.loads((tmp_path / "three" / "metrics.json").read_text()) == three


@pytest.mark.integration
def test_tensorboard_gets_the_curve(tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    metrics = train("Levers-v0", tmp_path, total_steps=480, tensorboard=True, **SMALL)
    (path,) = (tmp_path / "tensorboard" / "seed-0").iterdir()
    rest, logged = path.read_bytes(), {}
    while rest:  # Each record is its length, a checksum, an event and a checksum.
        length = int.from_bytes(rest[:8], "little")
        event, rest = events.Event.FromString(rest[12 : 12 + length]), rest[16 + length :]
        logged |= {(x.tag, event.step): x.simple_value for x in event.summary.value}
    assert len(metrics["curve"]) == 3
    for point in metrics["curve"]:
        assert logged["return", point["steps"]] == pytest.approx(point["return"])
        assert ("success_rate/wait", point["steps"]) in logged


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Levers-v0 --algorithm dqn", "Unknown algorithm 'dqn'"),
        ("Levers-v0 --algorithm sac --set clip_range=0.1", "Unknown SAC setting 'clip_range'"),
        ("Levers-v0 --algorithm sac --set hindsight=0.5", "hindsight needs achieved_goal"),
        ("Levers-v0 --algorithm sac --set replay_size=10", "must be at least num_envs"),
        (f"Levers-v0 --algorithm sac --set replay_size={2 * 10**9}", "GB of memory"),
        ("Levers-v0 --algorithm clone", "no scripted expert"),
        ("MetaWorld/CW10 --steps 128000", "use --option params.steps_per_task=100."),
        ("Levers-v0 --seeds 0", "seeds must be a whole number"),
        (f"Levers-v0 --seeds 2 --seed {2**32 - 1}", "seeds can be at most 1"),
    ],
)
def test_what_cannot_be_trained_is_refused_and_leaves_nothing(arguments, message, tmp_path, capsys):
    assert exit_code("train", *arguments.split(), "--out", tmp_path / "run") == 1
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


@pytest.mark.integration
def test_a_run_near_zero_says_what_to_try_and_keeps_its_algorithm(tmp_path, capsys):
    command = ["train", "Point-v0", "--steps", "16", "--num-envs", "2", "--set", "num_steps=8"]
    assert exit_code(*command, "--out", tmp_path) == 0
    assert "--algorithm sac" in capsys.readouterr().out
    assert exit_code(*command, "--resume", "--algorithm", "sac", "--out", tmp_path) == 1
    assert "began with algorithm=ppo" in capsys.readouterr().err


def test_replay_keeps_the_newest_steps_and_takes_goals_from_later_in_the_same_episode():
    def steps(times):
        time = jnp.array(times)[:, None] + jnp.array([0.0, 100.0])
        obs, after = ({"achieved_goal": x, "desired_goal": -x} for x in (time - 1, time))
        terminated = time % 100 == 6
        return Transition(obs, time, -time, after, terminated, terminated | (time % 100 == 3), time)

    @jax.jit
    def drawn(replay):
        keys = jax.random.split(KEY, 2000)
        return jax.vmap(lambda key: replay.draw(key, 1.0, lambda a, b: (a - b, False)))(keys)

    replay = Replay.empty(jax.tree.map(lambda x: x[0, 0], steps([1])), worlds=2, length=7)
    replay = replay.add(steps([1, 2, 3, 4]))
    assert set(drawn(replay).draw.tolist()) == {1, 2, 3, 4, 101, 102, 103, 104}
    batch = drawn(replay.add(steps([5, 6, 7, 8])))
    pairs = set(zip(batch.draw.tolist(), batch.obs["desired_goal"].tolist(), strict=True))
    expected = {
        (2, 2),
        (2, 3),
        (3, 3),
        (4, 4),
        (4, 5),
        (4, 6),
        (5, 5),
        (5, 6),
        (7, 7),
        (7, 8),
        (8, 8),
    }
    assert pairs == expected | {(a + 100, b + 100) for a, b in expected} | {(6, -5), (106, -105)}
    scored = batch.draw - batch.next_obs["desired_goal"]
    np.testing.assert_array_equal(batch.reward, np.where(batch.terminated, -batch.draw, scored))


def test_replay_prefers_the_steps_before_the_object_moves():
    """Of 20 worlds, one moves its object, at the last of four steps."""
    after = jnp.zeros((4, 20)).at[3, 0].set(1)
    world, no = jnp.broadcast_to(jnp.arange(20), after.shape), jnp.zeros(after.shape, bool)
    obs, next_obs = ({"achieved_goal": x, "desired_goal": x} for x in (0 * after, after))
    steps = Transition(obs, world, after, next_obs, no, no, world)
    replay = Replay.empty(jax.tree.map(lambda x: x[0, 0], steps), worlds=20, length=4).add(steps)

    def share_of_mover(hindsight):
        def draw(key):
            return replay.draw(
                key, hindsight, lambda achieved, goal: (-1.0 * (achieved != goal), False)
            )

        return np.mean(jax.vmap(draw)(jax.random.split(KEY, 4000)).draw == 0)

    assert share_of_mover(0.0) == pytest.approx(0.05, abs=0.02)
    assert share_of_mover(0.8) == pytest.approx(0.6 * (1 - 0.95**16) + 0.4 * 0.05, abs=0.03)


def test_the_squashed_density_integrates_to_one():
    squashed = Squashed(jnp.array([0.5]), jnp.log(jnp.array([0.7])))
    draws, log_probs = jax.vmap(squashed.draw_with_log_prob)(jax.random.split(KEY, 5000))
    order = np.argsort(draws[:, 0])
    assert integrate.trapezoid(np.exp(log_probs)[order], draws[order, 0]) == pytest.approx(1, 0.01)


@pytest.mark.parametrize(("side", "stride"), [(4, 4), (3, 2)])
@pytest.mark.parametrize("size", [(8, 8), (9, 14), (2, 3)])
def test_the_product_is_the_convolution(side, stride, size):
    images = jax.random.normal(KEY, (2, *size, 3))
    plain = nn.Conv(5, (side, side), stride)
    expected, weights = plain.init_with_output(KEY, images)
    found = plain.clone(conv_general_dilated=convolve_by_product).apply(weights, images)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_ring_keeps_the_latest_steps_and_hindsight_stays_within_an_episode():
    ended = np.random.default_rng(0).random((35, 2)) < 0.2
    time = np.arange(35.0)[:, None] + [0, 100]
    goals = {"achieved_goal": time[..., None], "desired_goal": -np.ones((35, 2, 1))}
    steps = Transition(goals, time, time, goals, ended & False, ended, 0 * time)
    replay = Replay.empty(jax.tree.map(lambda x: jnp.asarray(x[0, 0]), steps), 2, 12)
    for first in range(0, 35, 5):
        replay = jax.jit(Replay.add)(
            replay, jax.tree.map(lambda x, at=first: x[at : at + 5], steps)
        )

    def draw(key):
        return replay.draw(key, 1.0, lambda achieved, desired: (0 * achieved[0], False))

    drawn = jax.jit(jax.vmap(draw))(jax.random.split(KEY, 4000))
    pairs = set(zip(drawn.draw.tolist(), drawn.obs["desired_goal"][:, 0].tolist(), strict=True))
    assert pairs == {
        (time[now, world], time[later, world])
        for world in range(2)
        for now in range(23, 35)
        for later in range(now, 35)
        if not ended[now:later, world].any()
    }
