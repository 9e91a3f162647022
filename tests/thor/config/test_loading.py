import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from envs_thor_bridge import ConfigError, ITHOREnv, NoTaskBlueprintError
from jaxenvs.thor.config.loading import load_config
from jaxenvs.thor.config.schema import Config
from tests.thor.launcher import PLACE_MUG, tasks

YAML = """\
# Café
max_episode_steps: 7
scene_randomization:
controller_parameters:
  x_display: 1
  frame_width: 64
tasks:
  globally_excluded_scenes: [FloorPlan2]
  task_blueprints:
    - task_type: Open
      args: {opened_object_type: Fridge}
      scenes: [Kitchen, FloorPlan201]
    - task_type:
        fridge:
          properties: {objectType: Fridge, isOpen: true}
      scenes: FloorPlan1
"""


def test_the_packaged_default_works_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = ITHOREnv()
    assert [b.task.name for b in env.task_blueprints] == ["PlaceIn", "PlaceWithMoveableRecepIn"]
    assert len(env.task_blueprints[0].scenes) == 120
    assert (env.config.seed, env.config.action_modifiers.stationary_placement) == (1, True)
    assert env.observation_space["env_obs"].shape == (300, 300, 3)
    assert env.action_space["action_index"].n == 14


def test_an_override_merges_mappings_and_replaces_lists(tmp_path):
    (tmp_path / "environment_config.yaml").write_text(YAML, encoding="utf-8")
    override = {"controller_parameters": {"frame_height": 48}}
    env = ITHOREnv(config_folder_path=tmp_path, config_override=override)
    assert env.observation_space["env_obs"].shape == (48, 64, 3)
    assert (env.config.seed, env.config.max_episode_steps) == (0, 7)
    assert len(env.task_blueprints[0].scenes) == 30
    assert env.task_blueprints[0].scenes[:2] == ["FloorPlan1", "FloorPlan10"]
    assert env.task_blueprints[1].task.max_advancement == 1
    env = ITHOREnv(tmp_path, {"tasks": tasks(scenes=["FloorPlan2", "FloorPlan3"])})
    assert [b.scenes for b in env.task_blueprints] == [["FloorPlan3"]]


def test_names_match_in_any_letter_case(tmp_path):
    (tmp_path / "typed.yaml").write_text(
        """
        Seed: 3
        Controller_Parameters: {PLATFORM: cloudrendering, Frame_Width: 64}
        TASKS:
          globally_excluded_scenes: floorplan2_PHYSICS
          Task_Blueprints:
            - Task_Type: PLACEIN
              ARGS: {Placed_Object_Type: mug, receptacle_type: Countertop}
              Scenes: KITCHEN
        """
    )
    override = {"seed": 2**40, "controller_parameters": {"FRAME_HEIGHT": 48}}
    env = ITHOREnv(tmp_path / "typed.yaml", override, observation="Frame")
    assert (env.config.seed, env.config.controller_parameters.platform) == (2**40, "CloudRendering")
    assert env.observation_space["env_obs"].shape == (48, 64, 3)
    (blueprint,) = env.task_blueprints
    assert (blueprint.task.name, blueprint.args) == ("PlaceIn", PLACE_MUG)
    assert len(blueprint.scenes) == 29
    assert blueprint.task.description == "Put Mug in one CounterTop"
    config = load_config(None, {"PRESET": "openbook", "Max_Episode_Steps": 9})
    assert (config.preset, config.max_episode_steps) == ("OpenBook", 9)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "clean.yaml").write_text(YAML, encoding="utf-8")
    (tmp_path / "saved.yaml").write_text(YAML, encoding=encoding, newline="\r\n")
    assert ITHOREnv(tmp_path / "saved.yaml").config == ITHOREnv(tmp_path / "clean.yaml").config


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"sead": 1}, "top level: Unknown key 'sead'. Did you mean 'seed'"),
        ({"action_groups": {"slice_action": True}}, "action_groups: .*mean 'slice_actions'"),
        (
            {"controller_parameters": {"platform": "Cloud_rendering"}},
            "platform: .*'CloudRendering'",
        ),
        (
            {"controller_parameters": {"frame_width": 0}},
            r"controller_parameters\.frame_width: .* 0",
        ),
        ({"tasks": tasks("PlaceInn")}, r"blueprints\[0\]: task_type: .*mean 'PlaceIn'"),
        ({"tasks": tasks(scenes="Kitchn")}, r"blueprints\[0\]\.scenes: .*mean 'Kitchen'"),
        (
            {"tasks": tasks(receptacle_type="Counter_top")},
            r"\[0\]: args.receptacle_type: .*'CounterTop'",
        ),
        ({"tasks": tasks(receptacle="Sofa")}, "Did you mean 'receptacle_type'"),
        ({"tasks": tasks("Open")}, "Open needs opened_object_type"),
        ({"tasks": tasks({"a": {"properties": {"isHot": True}}})}, r"\[0\]: a.properties.isHot"),
        ({"tasks": {"globally_excluded_scenes": "Kitchen", **tasks()}}, "removes them all"),
        ({"preset": "MultiTask8"}, "preset: .*mean 'MultiTask4'"),
        ({"version": 2}, "version"),
        ({"seed": 2, "SEED": 3}, "'seed' and 'SEED' are the same key"),
        ({"tasks": tasks(Receptacle_Type="Sofa")}, "receptacle_type is given twice"),
        ({"action_discrete_param_values": {"head_movement_degrees": 22.25}}, "multiple of 0.1"),
        ({"action_discrete_param_values": {"head_movement_degrees": 91}}, "90"),
        ({"action_discrete_param_values": {"movement_magnitude": 25}}, "equal to 5"),
    ],
)
def test_a_mistake_is_named_with_its_place(override, message):
    with pytest.raises(ConfigError, match=message):
        ITHOREnv(config_override=override)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("", NoTaskBlueprintError, "task_blueprints"),
        ("seed: 1\nseed: 2", ConfigError, "(?s)'seed' is repeated.*line 2"),
        ("seed: [", ConfigError, "not valid YAML"),
        ("- seed", ConfigError, "must hold a mapping"),
        ("sed: 1", ConfigError, r"bad\.yaml, top level"),
        ("#" * 2**21, ConfigError, "1 MiB"),
    ],
    ids=range(6),
)
def test_a_bad_file(tmp_path, text, error, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(error, match=message):
        ITHOREnv(tmp_path / "bad.yaml")


def settings_that_are_no_switch(section=Config, path=()):
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from settings_that_are_no_switch(field.annotation, (*path, name))
        elif field.annotation is not bool:
            yield (*path, name)


@pytest.mark.parametrize("word", ["yes", "off"])
def test_a_truth_value_is_never_taken_for_a_number(tmp_path, word):
    for path in settings_that_are_no_switch():
        (tmp_path / "bad.yaml").write_text(": {".join(path) + f": {word}" + "}" * (len(path) - 1))
        with pytest.raises(ConfigError, match=f"{'.'.join(path)}: This is not a switch"):
            load_config(tmp_path / "bad.yaml")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("max_episode_steps: 0100", 100),
        ("max_episode_steps: 1e3", 1000),
        ("max_episode_steps: 1_000", 1000),
        ("seed: 0x10", 16),
        ("version: '1'", 1),
        ("no_task_advancement_reward: yes", True),
        ("controller_parameters: {x_display: 1:0}", "1:0"),
        ("controller_parameters: {visibility_distance: 1.000}", 1),
        ("controller_parameters: {<<: {frame_width: 1}, frame_width: 064}", 64),
    ],
)
def test_a_value_is_read_as_a_person_would(tmp_path, line, value):
    (tmp_path / "good.yaml").write_text(line)
    found = load_config(tmp_path / "good.yaml")
    for key in re.findall(r"([a-z_]+):", line)[:2]:
        found = getattr(found, key)
    assert found == value


def doubled(pattern, times, first="[x]"):
    """A list of anchors, each of which uses the last one twice."""
    rest = (f"&a{n + 1} " + pattern.replace("@", f"*a{n}") for n in range(times))
    return f"[&a0 {first}, {', '.join(rest)}]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: " + doubled("[@, @]", 28, f"[{'x' * 200}]"), "aliases written out"),
        ("seed: " + doubled("{<<: [@, @]}", 14, f"{{k: {'x' * 200}}}"), "aliases written out"),
        ("seed: " + doubled("[@, @]", 12), "seed: Input should be a valid integer"),
        ("seed: " + doubled("[@]", 200), "32 levels"),
        ("seed: &loop [*loop]", "32 levels"),
        ("seed:\n" + "- " * 5000, "32 levels"),
        ("seed: 2024-13-45", "seed: .*'2024-13-45'"),
        ("seed: " + "9" * 5000, "seed: "),
        ("seed: !!int x", "(?s)no int.*line 1"),
        ("seed: !!bool x", "(?s)no bool.*line 1"),
        ("seed: !!python/name:os.system", "not valid YAML"),
        ("version:\u00a01\nseed: 1", "no-break spaces"),
        ("!!seq x: 1", "not valid YAML"),
        ("max_episode_steps: 1:30", "max_episode_steps: .*'1:30'"),
        ("max_episode_steps: 1.000", "1.000 is ambiguous"),
        ("{on: 1, yes: 2}", "'yes' is repeated"),
        ("preset: PickupPotato" + "o" * 5000, "(?s)Unknown preset.*Did you mean"),
    ],
    ids=range(17),
)
def test_an_unwieldy_file_gets_a_short_error(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=message) as caught:
        ITHOREnv(tmp_path / "bad.yaml")
    assert len(str(caught.value)) < 1100


def test_an_override_that_holds_itself():
    override = {}
    override["tasks"] = override
    with pytest.raises(ConfigError, match="config_override is nested"):
        ITHOREnv(config_override=override)


def test_the_manuals_example(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/environments/household-tasks.md").read_text(
        encoding="utf-8"
    )
    (tmp_path / "example.yaml").write_text(re.search("(?s)```yaml(.*?)```", manual)[1])
    assert [len(b.scenes) for b in ITHOREnv(tmp_path / "example.yaml").task_blueprints] == [29, 31]
