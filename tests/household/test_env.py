"""The compiled environment against the bridge: its actions, its scorer and its observation."""

import chex
import jax
import numpy as np
import pytest

import jaxenvs
from envs_thor_bridge import PRESETS, ITHOREnv, gymnasium_env
from jaxenvs.core.rollout import Agent, advance, begin
from jaxenvs.household import KINDS, OBJECT_COLUMNS, Household
from jaxenvs.household.rules.room_state import OPEN
from tests.household.support import EVERY_ACTION, Scene, config, kitchen

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)
CONFIG = config("SliceAndCookPotato", action_groups=EVERY_ACTION)


@pytest.fixture(scope="module")
def env():
    return Household(config_override=CONFIG, num_rooms=3)


@pytest.fixture(scope="module")
def step(env):
    return jax.jit(lambda state, action: env.step_env(KEY, state, action, env.default_params))


def bridge_in(metadata, override, monkeypatch):
    """The bridge, with the rules in NumPy in Unity's place."""

    class Simulator:
        is_running, frame = True, np.zeros((300, 300, 3), np.uint8)

        def __init__(self, *args, **kwargs):
            self.send = Scene(metadata).send

        def load(self, scene):
            return self.send("Done")

    monkeypatch.setattr(gymnasium_env, "Simulator", Simulator)
    return ITHOREnv(config_override=override, observation="objects")


@pytest.mark.integration
@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_an_episode_is_the_same_through_the_bridge(env, step, monkeypatch, noise):
    rng = np.random.default_rng(0)
    obs, state = env.reset(jax.random.key(int(10 * noise)))
    bridge = bridge_in(env.metadata(state), CONFIG, monkeypatch)
    assert bridge.action_names == env.action_names
    chex.assert_trees_all_close(bridge.reset()[0], obs, atol=2e-3)
    scorer, total = bridge.task.bind(env.metadata(state)), env.advancement(state)
    assert total < bridge.task.max_advancement
    for _ in range(120):
        action = rng.integers(env.num_actions) if rng.random() < noise else env.expert(obs, state)
        obs, state, reward, terminated, info = step(state, np.int32(action))
        their_obs, their_reward, their_end, _, their_info = bridge.step(
            {"action_index": int(action)}
        )
        assert (reward, terminated) == (their_reward, their_end)
        assert info["action_success"] == (their_info["task_advancement"] is not None)
        assert env.advancement(state) == scorer.advancement(env.metadata(state))
        assert bridge.observation_space.contains(their_obs)
        chex.assert_trees_all_close(their_obs, obs, atol=2e-3)
        total += reward
        if terminated:
            break
    assert noise or total == bridge.task.max_advancement + 10


def test_the_list_starts_with_what_the_task_needs(env):
    obs, _ = env.reset_to(kitchen())
    assert [KINDS[kind] for kind in obs["object_types"][:2]] == ["Potato", "Apple"]
    potato, apple = (dict(zip(OBJECT_COLUMNS, row, strict=True)) for row in obs["objects"][:2])
    assert [potato[x] for x in ("item", "right", "ahead")] == pytest.approx([1, 0.2, 1.2])
    assert (potato["pickup_target"], apple["pickup_target"], apple["item"]) == (0, 1, 0)


def test_the_observation_follows_an_edited_state(env):
    def holding_the_apple(**pose):
        state = env.reset_to(kitchen(**pose))[1]
        return env.send(state, "PickupObject", objectId="Apple", forceAction=True)

    state, moved = holding_the_apple(), holding_the_apple(x=0.5, yaw=90)
    edited = state.replace(world=state.world.moved(x=0.5, yaw=90))
    chex.assert_trees_all_close(env.get_obs(edited), env.get_obs(moved), atol=1e-6)
    in_reach = [x["objectId"] for x in env.metadata(edited)["objects"] if x["visible"]]
    assert "Fridge" in in_reach and "Potato" not in in_reach

    opened = edited.world.flagged(edited.world.kind == KINDS.index("Fridge"), on=OPEN)
    assert KINDS.index("Egg") not in env.get_obs(edited)["object_types"]
    assert KINDS.index("Egg") in env.get_obs(edited.replace(world=opened))["object_types"]


def test_the_observation_of_an_event_keeps_unitys_word_on_sight(env):
    event = kitchen()
    event["objects"][9] |= {"visible": True, "isInteractable": True}  # behind the agent
    state = env.set_metadata(env.reset_to(event)[1], event)
    assert KINDS.index("SinkBasin") in env.get_obs(state)["object_types"]
    assert KINDS.index("SinkBasin") not in env.get_obs(env.send(state, "Done"))["object_types"]


def test_later_events_may_bring_more_slices_than_this_world_cuts(env):
    first, scene = kitchen(), Scene(kitchen())
    scorer, (_, state) = env._tasks[0].bind(first), env.reset_to(first)
    event = scene.send("SliceObject", objectId="Potato", forceAction=True)
    piece = scene["Potato|PotatoSliced_0"] | {"objectId": "Potato|PotatoSliced_7", "isCooked": True}
    for objects, score in [(event["objects"], 2), ([*event["objects"], piece], 8)]:
        state = env.set_metadata(state, later := event | {"objects": objects})
        assert state.advancement == scorer.advancement(later) == score
        assert scorer.advancement(env.metadata(state)) == score
    with pytest.raises(ValueError, match="reset_to"):
        env.set_metadata(state, first | {"sceneName": "FloorPlan2"})


@pytest.mark.integration
def test_continuous_actions_with_coordinates_match_the_bridge_in_moves(monkeypatch):
    modifiers = {"discrete_actions": False, "target_closest_object": False}
    override = config(("Pickup", {"picked_up_object_type": "Apple"}), action_modifiers=modifiers)
    env = Household(config_override=override, num_rooms=1)
    bridge, (_, state) = bridge_in(kitchen(), override, monkeypatch), env.reset_to(kitchen())
    bridge.reset()
    step = jax.jit(lambda state, action: env.step_env(KEY, state, action, env.default_params))

    def action(name, amount, point=(0.5, 0.5)):
        parts = env.action_names.index(name), np.float32(amount), np.float32(point)
        return dict(zip(env.action_space().spaces, parts, strict=True))

    _, _, reward, terminated, _ = step(state, action("PickupObject", 0, (0.5, 0.775)))
    assert (reward, terminated) == (11, True)
    for move in [("MoveLeft", 0.6), ("RotateRight", 0.1), ("LookDown", 0), ("MoveForward", 1)]:
        obs, state, *_ = step(state, action(*move))
        chex.assert_trees_all_close(bridge.step(action(*move))[0], obs, atol=2e-3)


@pytest.mark.integration
def test_pictures_show_what_is_ahead(env):
    _, state = env.reset_to(kitchen())
    pictures = env.render_all(state, width=64, height=64)
    row = int(32 + 32 * (1.575 - 0.97) / 1.1)
    assert env.segment_names[pictures["segmentation"][row, 32]] == "Apple"
    assert pictures["depth"][row, 32] == pytest.approx(1.06, abs=0.02)
    potato = np.nonzero(pictures["segmentation"] == env.segment_names.index("Potato"))[1]
    assert potato.min() > 32
    both = env.render(state, height=64)
    np.testing.assert_array_equal(both[:, :64], pictures["rgb"])
    assert both.shape == (64, 128, 3)


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_the_expert_solves_each_preset(preset):
    env, params = jaxenvs.make(f"Household/{preset}-v0", split="test", num_rooms=16)

    agent = Agent(lambda key, obs, state, memory: (env.expert(obs, state), memory))
    worlds = begin(env, params, agent, jax.random.split(KEY, 64))
    _, steps = advance(env, params, agent, worlds, 256, autoreset=False)
    assert steps.info["success"].any(0).mean() >= 0.95
