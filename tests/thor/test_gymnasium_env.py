import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import envs_thor_bridge as thor
from envs_thor_bridge import ITHOREnv
from tests.thor.launcher import tasks

ENV_ID = "rl_thor/ITHOREnv-v0.1"
CONTINUOUS = {"discrete_actions": False, "target_closest_object": False}


def play(env, *names):
    return [env.step({"action_index": env.action_names.index(name)}) for name in names]


@pytest.mark.parametrize("modifiers", [{}, CONTINUOUS])
def test_check_env(stand_in, modifiers):
    config = stand_in.config(action_modifiers=modifiers)
    build = (
        gym.make(ENV_ID, config_override=config).unwrapped if modifiers else ITHOREnv(None, config)
    )
    with build as env:
        check_env(env)


def test_a_failed_action_counts_as_a_step_and_is_not_scored(stand_in):
    with ITHOREnv(config_override=stand_in.config()) as env:
        info = env.reset()[1]
        steps = play(
            env, "PutDownObject", "PickupObject", "PickupObject", "MoveForward", "MoveForward"
        )
    assert (info["task_type"], info["scene"], info["task_advancement"]) == (
        "PlaceIn",
        "FloorPlan1",
        0,
    )
    assert [step[1] for step in steps] == [0, 1, 0, 0, 0]
    assert [step[4]["task_advancement"] for step in steps] == [None, 1, None, 1, 1]
    assert [step[4]["episode_step"] for step in steps] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("sparse", "rewards"), [(False, [1, 0, 11]), (True, [0, 0, 11])])
def test_completion_pays_ten_more(stand_in, sparse, rewards):
    config = stand_in.config(
        tasks=tasks("Break", broken_object_type="Mug"),
        action_groups={"break_actions": True},
        no_task_advancement_reward=sparse,
        max_episode_steps=3,
    )
    with ITHOREnv(config_override=config) as env:
        env.reset()
        steps = play(env, "PickupObject", "LookUp", "BreakObject")
    assert [step[1] for step in steps] == rewards
    assert [step[2:4] for step in steps] == [(False, False), (False, False), (True, True)]


def test_slicing_and_cooking_through_the_client(stand_in):
    config = stand_in.config(
        tasks=tasks("SliceAndCookPotato"),
        action_groups={"slice_actions": True, "drop_actions": True},
        action_modifiers={"target_closest_object": False},
    )
    script = [("SliceObject", 7), ("PickupObject", 6), ("SliceObject", 7), ("DropHeldObject", 0)]
    script += [("PickupObject", 13), ("PutDownObject", 10), ("ToggleObjectOn", 10)]
    with ITHOREnv(config_override=config) as env:
        info, rewards = env.reset()[1], []
        for name, column in script:
            point = [(column + 0.5) / len(info["metadata"]["objects"]), 0]
            action = {
                "action_index": env.action_names.index(name),
                "target_object_coordinates": point,
            }
            _, reward, terminated, _, info = env.step(action)
            rewards.append(reward)
    assert (rewards, terminated) == ([0, 1, 1, 0, 1, 1, 14], True)


@pytest.mark.parametrize("alpha", [False, True])
def test_frames_are_upright_and_of_the_configured_size(stand_in, alpha):
    stand_in.set(alpha=alpha)
    config = stand_in.config({"frame_width": 320, "frame_height": 304, "field_of_view": 60})
    with ITHOREnv(config_override=config) as env:
        frame = env.reset()[0]["env_obs"]
        np.testing.assert_array_equal(env.render(), frame)
    assert frame.shape == (304, 320, 3)
    assert (frame[0, 0].tolist(), frame[1, 0].tolist()) == ([255, 255, 255], [128, 128, 0])
    assert frame.flags.writeable and frame.flags.c_contiguous
    expected = {"action": "Initialize", "fieldOfView": 60, "gridSize": 0.25, "snapToGrid": False}
    assert expected.items() <= stand_in.commands()[-1].items()


@pytest.mark.integration  # The client waits a second for such a build.
@pytest.mark.parametrize(
    ("name", "platform"), [("unity", "CloudRendering"), ("thor-CloudRendering-f0825767", None)]
)
def test_a_local_cloud_rendering_build_draws_at_full_quality(stand_in, name, platform):
    stand_in.set(cloud=True)
    stand_in.executable = stand_in.executable.rename(stand_in.folder / name)
    with ITHOREnv(config_override=stand_in.config({"platform": platform})) as env:
        assert env.reset()[0]["env_obs"][1, 0].tolist() == [128, 128, 0]


def test_unusable_scenes_are_dropped_and_a_seed_always_gives_the_same_one(stand_in, caplog):
    blueprint = tasks(scenes=["FloorPlan1", "FloorPlan2", "FloorPlan201", "FloorPlan301"])
    with ITHOREnv(config_override=stand_in.config(tasks=blueprint)) as env:
        first, again = ([env.reset(seed=s)[1]["scene"] for s in range(12)] for _ in range(2))
        obs, info = env.reset(options={"Forced_Scene": "floorplan30", "forced_task_idx": 0})
        with pytest.raises(ValueError, match="Did you mean 'forced_scene'"):
            env.reset(options={"force_scene": "FloorPlan1"})
        with pytest.raises(thor.NoCompatibleSceneError, match="no object can be the item"):
            env.reset(options={"forced_scene": "FloorPlan301"})
    assert first == again
    assert caplog.text.count("FloorPlan201 is left out of blueprint 0") == 1
    assert set(first) == {"FloorPlan1", "FloorPlan2"}
    assert (obs["scene_obs"], info["scene"]) == (29, "FloorPlan30")
    loads = [command.get("sceneName") for command in stand_in.commands()]
    assert 1 <= loads.count("FloorPlan201_physics") <= 2  # Once more if Unity started in it.


def test_a_task_that_starts_solved_has_no_scene(stand_in):
    graph = {"fridge": {"properties": {"objectType": "Fridge", "isOpen": False}}}
    env = ITHOREnv(config_override=stand_in.config(tasks=tasks(graph)))
    with pytest.raises(thor.NoCompatibleSceneError, match="starts out solved"):
        env.reset()


def test_a_random_layout_that_starts_solved_does_not_cost_the_scene(stand_in):
    graph = {"plate": {"properties": {"objectType": "Plate", "visible": True}}}
    config = stand_in.config(tasks=tasks(graph), scene_randomization={"random_agent_spawn": True})
    with ITHOREnv(config_override=config) as env:
        assert [env.reset(seed=seed)[1]["task_advancement"] for seed in range(6)] == [0] * 6
    assert [command["action"] for command in stand_in.commands()].count("Teleport") > 6


def test_randomisation_runs_in_order_and_follows_the_seed(stand_in):
    kinds = ["agent_spawn", "object_spawn", "object_materials", "object_colors", "lighting"]
    config = stand_in.config(scene_randomization={f"random_{kind}": True for kind in kinds})
    runs = []
    with ITHOREnv(config_override=config) as env:
        for seed in (None, 1, 2):  # The configuration's seed is 1.
            env.reset(seed=seed)
            runs.append(stand_in.commands()[-6:])
    assert runs[0] == runs[1] != runs[2]
    assert [command["action"] for command in runs[0]] == [
        *("GetReachablePositions", "Teleport", "InitialRandomSpawn"),
        *("RandomizeMaterials", "RandomizeLighting", "RandomizeColors"),
    ]


def test_the_wrappers(stand_in):
    inner = ITHOREnv(config_override=stand_in.config())
    env = thor.ChannelFirstObservationWrapper(thor.SingleTaskWrapper(inner))
    with thor.SimpleActionSpaceWrapper(thor.NormalizeActionWrapper(env)) as env:
        env.reset()
        obs = env.step(3)[0]
    assert env.action_space == gym.spaces.Discrete(14)
    assert obs in env.observation_space
    assert obs[:, 1, 0].tolist() == [143, 128, 0]
    assert inner.observation_space["env_obs"].shape == (12, 16, 3)
    with pytest.raises(ValueError, match="needs one, not 2"):
        thor.SingleTaskWrapper(ITHOREnv())

    inner = ITHOREnv(config_override={"action_modifiers": CONTINUOUS})
    action = thor.NormalizeActionWrapper(inner).action({"target_object_coordinates": [-1, 0.5]})
    assert action["target_object_coordinates"].tolist() == [0, 0.75]
    assert inner.action_space["target_object_coordinates"].low.tolist() == [0, 0]
    with pytest.raises(ValueError, match="discrete_actions"):
        thor.SimpleActionSpaceWrapper(inner)


def test_the_sb3_id_is_channel_first(stand_in):
    with gym.make(f"{ENV_ID}_sb3_ready", config_override=stand_in.config()) as env:
        assert env.reset()[0]["env_obs"].shape == (3, 12, 16)


@pytest.mark.parametrize("platform", ["CloudRendering", "Linux64"])
def test_the_platform_and_display_reach_the_client(monkeypatch, platform):
    client = pytest.importorskip("envs_thor_bridge.unity.client", exc_type=ImportError)
    seen = {}

    def offline(**options):
        seen.update(options)
        raise ValueError("Invalid commit_id")

    monkeypatch.setattr(client, "Controller", offline)
    env = ITHOREnv(None, {"controller_parameters": {"platform": platform, "x_display": ":7"}})
    with pytest.raises(thor.SimulatorError, match=r"needs the internet.*thor doctor"):
        env.reset()
    assert (seen["platform"].name(), seen["x_display"]) == (platform, ":7")
