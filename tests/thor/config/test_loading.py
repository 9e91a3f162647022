import re
from pathlib import Path

import pytest

from envs_thor_bridge import ConfigError, ITHOREnv, NoTaskBlueprintError
from tests.thor.launcher import tasks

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
            {"tasks": tasks(receptacle_type="Countertop")},
            r"\[0\]: args.receptacle_type: .*'CounterTop'",
        ),
        ({"tasks": tasks(receptacle="Sofa")}, "Did you mean 'receptacle_type'"),
        ({"tasks": tasks("Open")}, "Open needs opened_object_type"),
        ({"tasks": tasks({"a": {"properties": {"isHot": True}}})}, r"\[0\]: a.properties.isHot"),
        ({"tasks": {"globally_excluded_scenes": "Kitchen", **tasks()}}, "removes them all"),
        ({"preset": "MultiTask8"}, "preset: .*mean 'MultiTask4'"),
        ({"version": 2}, "version"),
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


def test_the_manuals_example(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "thor.md").read_text(encoding="utf-8")
    (tmp_path / "example.yaml").write_text(re.search("(?s)```yaml(.*?)```", manual)[1])
    assert [len(b.scenes) for b in ITHOREnv(tmp_path / "example.yaml").task_blueprints] == [29, 31]
