import json
import os
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import yaml

import envs_thor_bridge
from jaxenvs.host import StaleStateError
from jaxenvs.train.config import configure
from jaxenvs.train.layout import Layout
from jaxenvs.train.object_slots import Slots
from tests.command_line import exit_code
from tests.thor.launcher import tasks

OPEN_FRIDGE = tasks("Open", opened_object_type="Fridge")
KEYS = jax.random.split(jax.random.key(0), 3)


def test_a_batch_with_one_world_finishing_and_one_crashing(stand_in):
    env, params = envs_thor_bridge.make(None, stand_in.config(tasks=OPEN_FRIDGE), num_envs=3)
    move, open_ = (env.action_names.index(name) for name in ("MoveRight", "OpenObject"))
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))
    with env:
        _, first = jax.vmap(env.reset)(KEYS)
        state = jax.block_until_ready(step(KEYS, first, jnp.full(3, move), params))[1]
        os.kill(env.worlds.envs[2].unwrapped._simulator._pipes.unity_proc.pid, signal.SIGKILL)
        obs, state, reward, terminated, truncated, info = step(
            KEYS, state, jnp.array([move, open_, move]), params
        )
        with pytest.raises(StaleStateError):
            jax.vmap(env.step)(KEYS, first, {"action_index": jnp.zeros(3, int)})
        assert len(stand_in.survivors) == 3
    assert reward.tolist() == [0, 11, 0]
    assert terminated.tolist() == info["success"].tolist() == [False, True, False]
    assert truncated.tolist() == info["simulator_restarted"].tolist() == [False, False, True]
    assert state.time.tolist() == [2, 0, 0]
    # The red channel shows how far right the agent is.
    assert obs["env_obs"][:, 1, 0, 0].tolist() == [158, 128, 128]
    assert info["final_observation"]["env_obs"][:, 1, 0, 0].tolist() == [158, 143, 143]
    assert jax.vmap(env.observation_space(params).contains)(obs).all()


@pytest.mark.integration
def test_a_jitted_scan_of_ten_thousand_steps(stand_in):
    env, params = envs_thor_bridge.make(None, stand_in.config(max_episode_steps=100))
    params = params.replace(max_steps_in_episode=2500)
    actions = jax.random.randint(KEYS[0], (10_000,), 4, 8)

    @jax.jit
    def run(key):
        def advance(state, action):
            _, state, _, _, truncated, _ = env.step(key, state, action, params)
            return state, truncated

        return jax.lax.scan(advance, env.reset(key, params)[1], actions)[1]

    with env:
        assert np.flatnonzero(run(KEYS[0])).tolist() == [2499, 4999, 7499, 9999]
    sent = [command["action"] for command in stand_in.commands() if "degrees" in command]
    assert sent == [env.action_names[index] for index in actions.tolist()]


@pytest.mark.integration
def test_continuous_actions_with_coordinates(stand_in):
    config = stand_in.config(
        action_modifiers={"discrete_actions": False, "target_closest_object": False}
    )
    env, params = envs_thor_bridge.make(config_override=config)
    with env:
        action = dict(env.action_space(params).sample(KEYS[0]))
        _, state = env.reset(KEYS[0])
        action |= {"action_index": 8, "target_object_coordinates": jnp.array([0.125, 0.25])}
        _, state, reward, *_ = env.step(KEYS[0], state, action)
        info = env.step(KEYS[0], state, action)[-1]
    assert (reward, info["action_success"], info["task_advancement"]) == (1, False, 1)


@pytest.mark.integration
def test_repeated_failures_end_the_whole_pool(stand_in):
    stand_in.set(faults={"LookUp": "crash", "LookDown": "stall"})
    env, _ = envs_thor_bridge.make(None, stand_in.config({"max_restarts": 0}), num_envs=3)
    _, state = jax.vmap(env.reset)(KEYS)
    with pytest.raises(envs_thor_bridge.SimulatorError, match="told to crash"):
        jax.vmap(env.step)(KEYS, state, jnp.array([0, 7, 6]))
    assert len(stand_in.pids) == 3


@pytest.mark.integration
def test_the_train_command_learns_from_frames(stand_in, tmp_path):
    config = stand_in.config({"frame_width": 36, "frame_height": 36}, tasks=OPEN_FRIDGE)
    (tmp_path / "thor.yaml").write_text(yaml.safe_dump(config | {"max_episode_steps": 2}))
    arguments = f"train THOR --config {tmp_path}/thor.yaml --out {tmp_path}/run --steps 512"
    settings = "--set num_steps=32 --set learning_rate=0.003 --set eval_episodes=20 --set epochs=2"
    assert exit_code(*arguments.split(), *settings.split()) == 0
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    # Random play opens the fridge within two steps about one time in seven.
    assert metrics["success_rate"] > 0.8


def test_a_learner_can_put_its_objects_in_slots(stand_in):
    config = configure("THOR", {"object_slots": True})
    goal = tasks("PlaceIn", placed_object_type="Mug", receptacle_type="CounterTop")
    env, params = envs_thor_bridge.make(None, stand_in.config(tasks=goal), observation="objects")
    with env:
        layout = Layout.of(env, params, config)
        slots = Slots.of(jax.tree.map(lambda x: x[None], env.reset(KEYS[0])[0]), layout.items)
    assert slots.columns["item"][0, :2].tolist() == [1, 2]


@pytest.mark.integration
def test_a_random_walk_is_the_same_as_in_gymnasium(stand_in):
    """The bridge decodes less of each reply, and Unity answers some commands with a patch."""
    stand_in.set(patched=["Done", "LookUp"])
    groups = ("slice", "break", "use_up", "liquid_manipulation", "push_pull", "drop")
    config = stand_in.config(
        tasks=tasks("PlaceCleanedIn", placed_object_type="Mug", receptacle_type="CounterTop"),
        action_groups={f"{group}_actions": True for group in groups},
    )
    env, params = envs_thor_bridge.make(None, config)
    with env, envs_thor_bridge.ITHOREnv(None, config) as plain:
        _, state = env.reset(KEYS[0])
        plain.reset()
        rewards = set()
        for action in np.random.default_rng(0).integers(len(env.action_names), size=300):
            obs, state, reward, _, info = env.step_env(KEYS[0], state, action, params)
            expected_obs, expected_reward, *_, expected = plain.step({"action_index": action})
            assert reward == expected_reward
            assert info["action_success"] == expected["metadata"]["lastActionSuccess"]
            np.testing.assert_array_equal(obs["env_obs"], expected_obs["env_obs"])
            rewards.add(expected_reward)
    assert len(rewards) > 2
    assert stand_in.commands(stand_in.pids[0]) == stand_in.commands(stand_in.pids[1])


def test_sources_hold_the_file_as_plain_json(stand_in, tmp_path):
    (tmp_path / "tasks.yaml").write_text(
        "tasks: {task_blueprints: [{scenes: Kitchen, task_type:"
        " {1: {properties: {objectType: !!set {Mug, Apple}, isPickedUp: true}}}}]}"
    )
    launch = {"controller_parameters": stand_in.config()["controller_parameters"]}
    with envs_thor_bridge.make(tmp_path / "tasks.yaml", launch)[0] as env:
        (blueprint,) = env.sources["tasks.yaml"]["tasks"]["task_blueprints"]
    assert blueprint["task_type"]["1"]["properties"]["objectType"] == ["Apple", "Mug"]
    assert envs_thor_bridge.ITHOREnv().sources == {}
