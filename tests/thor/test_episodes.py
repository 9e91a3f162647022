"""Each preset is played to its end, by its scorer alone and by the whole environment."""

from itertools import pairwise

import pytest

from envs_thor_bridge import PRESETS, ITHOREnv
from tests.thor import house
from tests.thor.episodes import EPISODES, STRIDE, VERBS
from tests.thor.room import Room

QUICK = ("PrepareMeal", "ReadBookInBed")


def blueprint_of(preset):
    (blueprint,) = ITHOREnv(config_override={"preset": preset}).task_blueprints
    return blueprint


def test_every_preset_of_one_task_has_an_episode():
    assert set(PRESETS) - set(EPISODES) == {"MultiTask4", "MultiTaskFull"}


@pytest.mark.parametrize("preset", EPISODES)
def test_the_scorer_follows_the_episode(preset):
    blueprint = blueprint_of(preset)
    room = Room(house.scene(blueprint.scenes[0])["objects"])
    scorer = blueprint.task.bind(blueprint.task.set_up(room.metadata, room.send))
    for step in EPISODES[preset]:
        if step.verb != "start":
            room.send(VERBS[step.verb][1], objectId=step.target, moveMagnitude=STRIDE)
        assert room.metadata["lastActionSuccess"], step
        assert scorer.advancement(room.metadata) == step.advancement, step
    assert scorer.max_advancement == max(step.advancement for step in EPISODES[preset])


@pytest.mark.parametrize("preset", EPISODES)
def test_the_preset_has_the_actions_that_solve_it(preset):
    needed = {VERBS[step.verb][0] for step in EPISODES[preset][1:]}
    assert needed <= set(ITHOREnv(config_override={"preset": preset}).action_names)


@pytest.mark.parametrize(
    "preset",
    [p if p in QUICK else pytest.param(p, marks=pytest.mark.integration) for p in EPISODES],
)
@pytest.mark.parametrize("whole", [True, False], ids=["gymnasium", "as-for-jax"])
def test_the_environment_follows_the_episode(preset, whole, stand_in, monkeypatch):
    monkeypatch.setattr(ITHOREnv, "_shows_metadata", whole)
    stand_in.set(room=house.scene(blueprint_of(preset).scenes[0])["objects"])
    config = {
        "preset": preset,
        "controller_parameters": stand_in.config()["controller_parameters"],
        "action_modifiers": {"target_closest_object": False},
        "action_discrete_param_values": {"movement_magnitude": STRIDE},
    }
    steps = EPISODES[preset]
    goal = max(step.advancement for step in steps)
    with ITHOREnv(config_override=config) as env:
        info = env.reset()[1]
        assert info["task_advancement"] == steps[0].advancement
        for before, step in pairwise(steps):
            # The stand-in's frame has a column for each object.
            ids = [obj["objectId"] for obj in info["metadata"]["objects"]]
            x = (ids.index(step.target) + 0.5) / len(ids) if step.target else 0
            index = env.action_names.index(VERBS[step.verb][0])
            _, reward, terminated, truncated, info = env.step(
                {"action_index": index, "target_object_coordinates": [x, 0]}
            )
            is_complete = step.advancement == goal
            assert info["task_advancement"] == step.advancement, step
            assert (terminated, truncated) == (is_complete, False), step
            assert reward == step.advancement - before.advancement + 10 * is_complete, step
