import pytest

from envs_thor_bridge import ITHOREnv
from jaxenvs.thor.config.scenes import SCENES

FIRST_SCENES = {"Kitchen": 1, "LivingRoom": 201, "Bedroom": 301, "Bathroom": 401}
BENCHMARK = {
    "Kitchen": "PrepareMeal WashCutlery CleanUpKitchen",
    "LivingRoom": "RelaxOnSofa ClearDiningTable CleanUpLivingRoom",
    "Bedroom": "ReadBookInBed DoHomework CleanUpBedroom",
    "Bathroom": "SetupBath CleanToilets CleanUpBathroom",
}


def scenes_of(room):
    return [f"FloorPlan{FIRST_SCENES[room] + n}" for n in range(30)]


@pytest.mark.parametrize(
    ("preset", "blueprints", "extra_actions"),
    [
        ("MultiTask4", 4, "CloseObject OpenObject"),
        ("MultiTaskFull", 12, "CloseObject OpenObject ToggleObjectOn ToggleObjectOff SliceObject"),
        ("BreakBowl", 1, "ThrowHeldObject"),
        ("PickupPotato", 1, ""),
        ("ReadBookInBedSimple", 1, "CloseObject OpenObject ToggleObjectOn ToggleObjectOff"),
    ],
)
def test_presets(preset, blueprints, extra_actions):
    env = ITHOREnv(config_override={"preset": preset})
    assert [len(b.scenes) for b in env.task_blueprints] == [1] * blueprints
    assert set(env.action_names[8:]) == {"PickupObject", "PutDownObject", *extra_actions.split()}
    assert (env.config.max_episode_steps, env.config.seed) == (256, 0)


def test_there_are_thirty_scenes_of_each_room():
    assert [scene for room in FIRST_SCENES for scene in scenes_of(room)] == SCENES


@pytest.mark.parametrize("room", BENCHMARK)
def test_a_benchmark_task_has_a_dozen_scenes_or_more_and_all_are_of_its_room(room):
    for preset in BENCHMARK[room].split():
        env = ITHOREnv(config_override={"preset": preset, "preset_num_scenes": 30})
        (blueprint,) = env.task_blueprints
        assert len(blueprint.scenes) >= 12, preset
        assert set(blueprint.scenes) <= set(scenes_of(room)), preset
