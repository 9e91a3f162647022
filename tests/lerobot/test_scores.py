"""LeRobot's evaluator reads successes, ends and tasks as `jaxenvs.evaluate` does."""

import jax
import numpy as np
import pytest
from lerobot.envs import make_env

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs.core import registry
from jaxenvs.lerobot.benchmark import Benchmark, Task
from jaxenvs.lerobot.configs import DatasetConfig
from jaxenvs.lerobot.vector_env import TaskVectorEnv
from tests.demonstrations.support import Walk
from tests.lerobot.support import evaluate, of_episodes, record

pytestmark = pytest.mark.integration
TASKS = ["reach-v3", "drawer-open-v3", "button-press-v3"]
MIX = {"tasks": TASKS, "goals": "set", "params.max_steps_in_episode": 110}


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    return record(tmp_path_factory.mktemp("mix") / "demos", "MetaWorld/custom", 3, options=MIX)


@pytest.fixture(scope="module")
def fetch(tmp_path_factory):
    return record(tmp_path_factory.mktemp("fetch") / "demos", "FetchReach-v4")


def test_the_expert_solves_the_tasks_that_it_tries_with_the_returns_of_evaluate(mix, tmp_path):
    env, params = jaxenvs.make("MetaWorld/custom", **MIX)
    expert = jax.jit(jax.vmap(env.expert, (0, None)))

    def act(batch, step):
        task = env.task_descriptions.index(batch["task"][0])
        return expert(batch["observation.environment_state"].numpy(), task) * (task != 1)

    # The last batch has an episode to spare.
    films = {"videos_dir": tmp_path, "max_episodes_rendered": 1}
    results = evaluate(DatasetConfig(dataset=mix), act, 3, batch_size=2, **films)
    rates = {name: x["pc_success"] for name, x in results["per_group"].items()}
    assert rates == {"reach-v3": 100, "drawer-open-v3": 0, "button-press-v3": 100}
    assert (results["overall"]["n_success"], results["overall"]["n_episodes"]) == (6, 9)
    assert len(list(tmp_path.rglob("*.mp4"))) == 3

    # The seeds 1000 to 1002 take the first three goals, as `evaluate` does.
    def policy(key, obs):
        return env.expert(obs, 2)

    ours = jaxenvs.evaluate(env, params.replace(task_id=2), policy, jax.random.key(0), 3)
    theirs = of_episodes(results, "sum_reward")["button-press-v3"]
    np.testing.assert_allclose(theirs, ours.returns_until_success.ravel(), rtol=1e-3)
    assert len(set(theirs)) == 3


def test_fetch_is_judged_at_its_last_step(fetch, caplog):
    env, _ = jaxenvs.make("FetchReach-v4")
    expert, steps = jax.jit(jax.vmap(env.expert)), []

    def act(batch, step):
        steps.append(step)
        goal = batch["observation.desired_goal"].numpy()
        action = np.array(
            expert({"observation": batch["observation.state"].numpy(), "desired_goal": goal})
        )
        if step >= 40:  # The second world leaves the goal that it has reached.
            action[1] = [0, 0, 1, 0]
        return action

    results = evaluate(DatasetConfig(dataset=fetch), act, 2)
    assert list(of_episodes(results, "success").values()) == [[True, False]]
    assert list(of_episodes(results, "max_reward").values()) == [[0, 0]]  # Both got there.
    assert steps == list(range(50))
    assert "cut short" not in caplog.text
    evaluate(DatasetConfig(dataset=fetch), act, 2, max_episode_steps=20)
    assert "cut short" in caplog.text


@pytest.mark.slow
def test_an_episode_depends_on_its_seed_alone_even_in_a_worker(fetch):
    def goals(seeds, **flags):
        config = DatasetConfig(dataset=fetch, **flags)
        ((env,),) = (x.values() for x in make_env(config, len(seeds), True).values())
        assert env.use_async_envs == bool(flags)
        found = env.reset(seed=seeds)[0]["observation.desired_goal"]
        env.close()
        return found

    first, second = goals([7, 8])
    assert (first != second).all()
    np.testing.assert_allclose(goals([9, 8, 7], use_native_batch=False)[1:], [second, first], 1e-6)


def test_a_rule_for_collecting_is_warned_of_and_can_be_lifted(mix, caplog):
    def limit(**options):
        env = make_env(DatasetConfig(dataset=mix, task="reach-v3", options=options))
        assert list(env) == ["reach-v3"]
        return env["reach-v3"][0].call("_max_episode_steps")[0]

    assert limit(**{"params.max_steps_in_episode": None}) == 500
    assert "unlike the usual task" not in caplog.text
    assert limit() == 110
    assert "params.max_steps_in_episode=110" in caplog.text


@pytest.mark.slow
def test_tasks_are_chosen_by_name_and_keep_their_one_hot(tmp_path):
    folder = record(tmp_path / "demos", "MetaWorld/custom", 2, options=MIX | {"use_one_hot": True})
    assert list(make_env(DatasetConfig(dataset=folder))) == TASKS[:2]  # which have episodes
    ((name, envs),) = make_env(DatasetConfig(dataset=folder, task=TASKS[2])).items()
    whole = envs[0].reset()[0]["observation.environment_state"]
    assert (name, whole[0, 39:].tolist()) == (TASKS[2], [0, 0, 1])
    with pytest.raises(ValueError, match="another order"):
        DatasetConfig(dataset=folder, options={"tasks": TASKS[::-1]})


@pytest.mark.parametrize(("diverges_at", "solved"), [(-1, True), (2, False)])
def test_a_step_that_diverges_solves_nothing(diverges_at, solved):
    walk = Walk(diverges_at=diverges_at)  # Its flag is set at the third step.
    name = "observation.state"
    benchmark = Benchmark(walk, walk.default_params, {}, lambda x, _: {name: x}, {name: (3,)})
    env = TaskVectorEnv(benchmark, Task(0, "Walk"), 1)
    env.reset(seed=[0])
    *_, (_, _, terminated, truncated, info) = (env.step(np.ones((1, 1))) for _ in range(3))
    assert (info["is_success"], terminated) == (solved, solved)
    assert (info["metrics"]["diverged"], truncated) == (not solved, not solved)


def test_discrete_actions_are_refused(tmp_path):
    def timed(**options):
        env = jaxenvs.make("GoRight-v0")[0]
        env.steps_per_second = 4
        return env

    registry.register("Timed", timed)
    short = {"options": {"params.max_steps_in_episode": 2}, "policy": "random"}
    demonstrations.record(tmp_path / "demos", "Timed", 1, format="lerobot", **short)
    with pytest.raises(ValueError, match="takes continuous actions"):
        DatasetConfig(dataset=tmp_path / "demos")
