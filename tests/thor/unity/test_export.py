import yaml
from typer.testing import CliRunner

from jaxenvs.cli.thor import app
from jaxenvs.household.rooms.scene_files import find_scenes, load_scene


def test_exported_scenes_load_and_are_not_replaced(stand_in, tmp_path):
    (tmp_path / "thor.yaml").write_text(yaml.safe_dump(stand_in.config()))
    command = ["export", str(tmp_path / "scenes"), "--config", str(tmp_path / "thor.yaml")]
    command += ["--scene", "FloorPlan2", "--scene", "FloorPlan301"]
    assert CliRunner().invoke(app, command).exit_code == 0
    paths = find_scenes(tmp_path / "scenes")
    assert list(paths) == ["FloorPlan2", "FloorPlan301"]
    scene = load_scene(paths["FloorPlan2"], "FloorPlan2")
    assert "Mug" in [obj["objectType"] for obj in scene["objects"]]
    assert "overwrite" in str(CliRunner().invoke(app, command).exception)
