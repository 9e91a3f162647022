import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import envs_thor_bridge
from jaxenvs.cli.thor import app


@pytest.fixture
def machine(monkeypatch):
    """What is wrong with each platform, in place of asking this machine's X servers."""
    pytest.importorskip("ai2thor")
    from ai2thor import platform

    errors = {"Linux64": [], "CloudRendering": []}
    for name in errors:
        monkeypatch.setattr(getattr(platform, name), "validate", lambda _, name=name: errors[name])
    return errors


def doctor(tmp_path, config, *flags):
    (tmp_path / "thor.yaml").write_text(yaml.safe_dump({"preset": "OpenBook", **config}))
    result = CliRunner().invoke(app, ["doctor", "--config", str(tmp_path / "thor.yaml"), *flags])
    return result.exit_code, result.output


def test_a_healthy_machine_launches(machine, stand_in, tmp_path):
    code, output = doctor(tmp_path, stand_in.config(), "--launch")
    assert (code, [line.split()[0] for line in output.splitlines()]) == (0, ["ok"] * 4)
    stand_in.set(faults={"launch": "exit"})
    code, output = doctor(tmp_path, stand_in.config(), "--launch")
    assert code == 1 and "told to exit" in output


@pytest.mark.parametrize(
    ("platform", "advice"), [("Linux64", "ai2thor-xorg"), ("CloudRendering", "libvulkan1")]
)
def test_no_graphics_and_no_build(machine, tmp_path, platform, advice):
    machine[platform].append("Nothing to draw on")
    code, output = doctor(tmp_path, {"controller_parameters": {"platform": platform}})
    assert code == 1 and advice in output
    assert "not downloaded yet" in output and f"thor-{platform}-" in output


def test_a_missing_package(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "envs_thor_bridge.unity.client", raising=False)
    monkeypatch.setitem(sys.modules, "ai2thor.controller", None)
    code, output = doctor(tmp_path, {})
    assert code == 1 and ".[thor]" in output


def test_a_wrong_configuration(tmp_path):
    code, output = doctor(tmp_path, {"sed": 1})
    assert code == 1 and "Did you mean 'seed'" in output


def test_windows_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    monkeypatch.delitem(sys.modules, "envs_thor_bridge.unity.client", raising=False)
    monkeypatch.setitem(sys.modules, "fcntl", None)
    code, output = doctor(tmp_path, {}, "--launch")
    assert code == 1 and output.count("not on Windows. Use WSL 2") == len(output.splitlines()) == 2
    result = CliRunner().invoke(app, ["export", str(tmp_path / "scenes")])
    assert result.exit_code == 1 and "WSL 2" in result.output
    assert not (tmp_path / "scenes").exists()
    for start in (envs_thor_bridge.make, envs_thor_bridge.ITHOREnv().reset):
        with pytest.raises(envs_thor_bridge.SimulatorError, match="WSL 2"):
            start()


def test_a_display_that_raises_and_a_damaged_build_are_findings(machine, tmp_path, monkeypatch):
    from ai2thor import build, platform

    def validate(request):
        raise ConnectionResetError("hung up")

    monkeypatch.setattr(platform.OSXIntel64, "validate", validate)
    releases = str(tmp_path / ".ai2thor" / "releases")
    Path(build.Build("OSXIntel64", build.COMMIT_ID, False, releases).base_dir).mkdir(parents=True)
    code, output = doctor(tmp_path, {"controller_parameters": {"platform": "OSXIntel64"}})
    assert code == 1 and "hung up" in output and "is damaged" in output
