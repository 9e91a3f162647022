"""`import rl_thor`, with the stand-in in Unity's place. Expected draws are RL-THOR's at 5907c98."""

import importlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from PIL import Image

from jaxenvs.compat.rl_thor.agents.agents import RandomAgent
from jaxenvs.compat.rl_thor.agents.callbacks import BaseCallback, RecordVideoCallback
from jaxenvs.compat.rl_thor.envs import ITHOREnv, ai2thor_envs, wrappers
from jaxenvs.compat.rl_thor.envs.actions import EnvActionName
from jaxenvs.compat.rl_thor.envs.sim_objects import SimObjectType
from jaxenvs.compat.rl_thor.envs.tasks import tasks as task_classes
from jaxenvs.compat.rl_thor.envs.tasks.tasks import ALL_TASKS, CustomGraphTask, TaskType
from jaxenvs.thor.config import loading
from tests.thor.conftest import home, stand_in  # noqa: F401
from tests.thor.launcher import tasks

ENV_ID = "rl_thor/ITHOREnv-v0.1"
SMALL = {"controller_parameters": {"frame_width": 32, "frame_height": 24}}


@pytest.fixture
def unity(stand_in, install_all, tmp_path, monkeypatch):  # noqa: F811
    """A working directory whose configuration is RL-THOR's default, on the stand-in."""
    config = yaml.safe_load(loading._PACKAGED.read_text())
    config["controller_parameters"] = stand_in.config()["controller_parameters"]
    monkeypatch.chdir(tmp_path)
    Path("config").mkdir()
    Path("config/environment_config.yaml").write_text(yaml.dump(config | {"max_episode_steps": 5}))
    install_all()
    importlib.import_module("rl_thor")
    return stand_in


@pytest.fixture
def household(install_all, quick_compiles):
    install_all(household=True)


def act(env, name):
    (index,) = (i for i, each in env.action_idx_to_name.items() if each == name)
    return env.step({"action_index": index})


def test_the_readmes_loop_draws_the_originals_scene(unity):
    from rl_thor.envs import ITHOREnv

    env = ITHOREnv()
    obs, info = env.reset()
    assert (obs["task_obs"], obs["scene_obs"], info["scene"]) == (0, 12, "FloorPlan13")
    assert (env.task_idx, env.current_scene) == (0, "FloorPlan13")
    assert env.current_task_type is task_classes.PlaceIn and env.task.maximum_advancement == 4
    assert info["task_description"] == env.task.text_description()
    terminated = truncated = False
    while not (terminated or truncated):
        obs, _, terminated, truncated, info = env.step(env.action_space.sample())
    assert env.step_count == 5 and env.last_info is info
    assert (env.last_frame == obs["env_obs"]).all()
    assert [env.reset()[1]["scene"] for _ in range(3)] == [
        "FloorPlan27",
        "FloorPlan26",
        "FloorPlan19",
    ]
    env.close()


def test_the_readmes_overrides_and_attributes_through_wrappers(unity):
    override = {"max_episode_steps": 200, "scene_randomization": {"random_object_materials": True}}
    override["tasks"] = tasks(TaskType.PICKUP, picked_up_object_type=SimObjectType.MUG)
    path = "config/environment_config.yaml"
    made = gym.make(f"{ENV_ID}_sb3_ready", config_folder_path=path, config_override=override)
    with wrappers.SingleTaskWrapper(wrappers.SimpleActionSpaceWrapper(made)) as env:
        assert env.reset()[0].shape == (3, 12, 16) and env.config.max_episode_steps == 200
        env.set_wrapper_attr("step_count", 199)
        assert env.step(0)[3]
        with pytest.raises(AttributeError, match="wrapper"):
            env.set_wrapper_attr("reward_handler", None)
    assert {"action": "RandomizeMaterials"} in unity.commands()
    assert not hasattr(gym.make("jaxenvs/GoRight-v0"), "env_length")


def test_a_task_of_ones_own_and_commands_through_the_controller(unity, monkeypatch):
    class HoldMug(CustomGraphTask):
        def __init__(self):
            graph = {"mug": {"properties": {"objectType": "Mug", "isPickedUp": True}}}
            super().__init__(graph, "Hold it")

    monkeypatch.setitem(ALL_TASKS, "Hold", HoldMug)
    with ITHOREnv(config_override={"tasks": tasks("Hold")}) as env:
        info = env.reset()[1]
        assert (info["task_type"], info["task_description"]) == ("HoldMug", "Hold it")
        _, reward, terminated, _, info = act(env, EnvActionName.PICKUP_OBJECT)
        mug = info["metadata"]["target_object_id"]
        assert (reward, terminated) == (11, True) and mug.startswith("Mug")
        env.reset()
        assert env.controller.step("PickupObject", objectId=mug)
        assert act(env, "RotateLeft")[1:3] == (11, True)


def test_a_tasks_own_preparation_and_score_act(unity, monkeypatch):
    class PutBack(task_classes.Pickup):
        def _reset_preprocess(self, controller):
            scene = controller.last_event.metadata
            mug = next(obj for obj in scene["objects"] if obj["objectType"] == "Mug")
            controller.step("PickupObject", objectId=mug["objectId"])
            return scene["sceneName"].startswith("FloorPlan2")

        def compute_task_advancement(self, event, controller_action, scene_objects_dict=None):
            held, _, info = super().compute_task_advancement(event, controller_action)
            return -3 * held, not held, info

    monkeypatch.setitem(ALL_TASKS, "PutBack", PutBack)
    blueprints = tasks("PutBack", ["FloorPlan1", "FloorPlan2"], picked_up_object_type="Mug")
    override = {"tasks": blueprints, "action_groups": {"drop_actions": True}}
    with ITHOREnv(config_override=override) as env:
        infos = [env.reset()[1] for _ in range(6)]
        assert {(x["scene"], x["task_advancement"]) for x in infos} == {("FloorPlan2", -3)}
        assert act(env, "RotateLeft")[1:3] == (0, False)
        assert act(env, "DropHeldObject")[1:3] == (13, True)


def test_blueprints_can_be_edited_and_lose_their_unusable_scenes(unity):
    with ITHOREnv(config_override={"tasks": tasks()}) as env:
        (blueprint,) = env.task_blueprints
        blueprint.scenes = {"FloorPlan2", "FloorPlan201"}
        assert {env.reset()[1]["scene"] for _ in range(8)} == blueprint.scenes == {"FloorPlan2"}
        with pytest.raises(ai2thor_envs.ForcedSceneFailedReset, match="FloorPlan301"):
            env.reset(options={"forced_scene": "FloorPlan301"})
        blueprint.task_args["placed_object_type"] = "Pillow"
        with pytest.raises(ai2thor_envs.NoCompatibleSceneError, match="no scene left"):
            env.reset()


def test_an_agent_plays_episodes_and_calls_its_callback(unity):
    class Log(BaseCallback):
        calls = ""

        def on_reset(self):
            self.calls += "r"

        def on_step(self, *step):
            self.calls += "s"

        def on_close(self):
            self.calls += "c"

    agent = RandomAgent(ITHOREnv(config_override={"tasks": tasks()}), Log(), seed=0)
    _, steps, *_, truncated, info = agent.run_episode(nb_episodes=3, total_max_steps=7)
    agent.close()
    assert (steps, truncated, info["episode_step"]) == (7, False, 2)
    assert agent.callback.calls == "rsssssrssc"


@pytest.mark.filterwarnings("ignore:.*fps")
def test_a_video_has_a_frame_for_each_step(tmp_path):
    pytest.importorskip("imageio")
    callback = RecordVideoCallback(tmp_path / "new" / "video.gif")
    for level in (0, 100, 200):
        callback.on_step({"env_obs": np.full((4, 4, 3), level, np.uint8)}, 0, False, False, {})
    callback.on_close()
    with Image.open(tmp_path / "new" / "video.gif") as video:
        assert video.n_frames == 3


def test_names_are_the_originals():
    assert ALL_TASKS[TaskType.RELAX_ON_SOFA] is task_classes.PrepareWatchingTVTask
    assert (TaskType.PLACE_3_IN_FILLED_SINK, TaskType.WATCH_TV) == ("Place3InFilledSink", "WatchTV")
    assert (SimObjectType.TV_STAND, SimObjectType.CD) == ("TVStand", "CD")
    by_name = task_classes.PlaceNSameIn(n=2, receptacle_type="Plate", placed_object_type="Apple")
    assert task_classes.PlaceNSameIn("Apple", "Plate", 2).graph == by_name.graph


@pytest.mark.integration
def test_the_readmes_loop_in_the_household(household):
    env = ITHOREnv(config_override=SMALL | {"max_episode_steps": 20})
    frames = [env.reset()[0]["env_obs"]]
    terminated = truncated = False
    env.action_space.seed(0)
    while not (terminated or truncated):
        obs, _, terminated, truncated, _ = env.step(env.action_space.sample())
        assert obs in env.observation_space
        frames.append(obs["env_obs"])
    env.close()
    assert len(frames) == 21 and len(np.unique(frames, axis=0)) > 3


@pytest.mark.integration
@pytest.mark.parametrize("varied", [None, "random_agent_spawn", "random_object_spawn"])
def test_a_household_scene_is_one_room_unless_it_is_randomised(household, varied):
    randomization = {varied: True} if varied else {}
    override = SMALL | {"preset": "PickupPotato", "scene_randomization": randomization}
    env = ITHOREnv(config_override=override)
    first, second = (env.reset()[1]["metadata"] for _ in range(2))
    assert (first["agent"] == second["agent"]) == (varied is None)
    assert (first["sceneName"] == second["sceneName"]) == (varied != "random_object_spawn")
    other = env.reset(options={"forced_scene": "FloorPlan2"})[1]["metadata"]
    assert other["sceneName"] != first["sceneName"]


@pytest.mark.integration
def test_the_households_objects_can_be_pointed_at_and_its_task_finished(household):
    modifiers = {"target_closest_object": False, "force_action": True}
    env = ITHOREnv(
        config_override=SMALL | {"preset": "PickupPotato", "action_modifiers": modifiers}
    )
    env.reset()
    pickup = env.action_names.index("PickupObject")

    def point_everywhere():
        for point in np.mgrid[0.05:1:0.1, 0.05:1:0.1].reshape(2, -1).T:
            yield env.step({"action_index": pickup, "target_object_coordinates": point})[4]
        env.controller.step("RotateRight")

    infos = (info["metadata"] for _ in range(4) for info in point_everywhere())
    taken = next(metadata for metadata in infos if metadata["lastActionSuccess"])
    assert taken["inventoryObjects"][0]["objectId"] == taken["target_object_id"]
    objects = env.reset()[1]["metadata"]["objects"]
    potato = next(obj["objectId"] for obj in objects if obj["objectType"] == "Potato")
    assert env.controller.step(action="PickupObject", objectId=potato, forceAction=True)
    assert env.step({"action_index": 4, "target_object_coordinates": [0, 0]})[1:3] == (11, True)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("env.config = None", AttributeError, "config_override"),
        ("env.current_scene = 'FloorPlan2'", AttributeError, "forced_scene"),
        ("env.task = None", AttributeError, "task"),
        ("env.action_idx_to_name[0] = 'LookUp'", TypeError, "assignment"),
        ("env.reward_handler", AttributeError, "a wrapper"),
        ("type('Mine', (ITHOREnv,), {'_randomize_scene': print})()", TypeError, "Mine has"),
        ("type('Mine', (task_classes.WatchTV,), {'get_reward_handler': 0})()", TypeError, "Mine"),
        ("ITHOREnv('absent.yaml')", (OSError, ValueError), "absent.yaml"),
        ("ITHOREnv(None, {'tasks': tasks('Dust')})", task_classes.UnknownTaskTypeError, "Dust"),
        ("wrappers.SingleTaskWrapper(env)", wrappers.MoreThanOneTaskBlueprintError, "not 2"),
        ("import rl_thor.envs.tasks.items", ModuleNotFoundError, "not provide .* CustomGraphTask"),
    ],
)
def test_what_cannot_act_raises(code, error, words, install_all):
    install_all()
    with pytest.raises(error, match=words):
        exec(code, globals() | {"env": ITHOREnv()})
