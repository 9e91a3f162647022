import sys

import pytest
import yaml
from typer.testing import CliRunner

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
