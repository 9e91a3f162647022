"""`python -m jaxenvs.compat`, and the finder under it."""

import importlib
import json
import subprocess
import sys
import types

import pytest

from jaxenvs.compat import finder, installation, runner
from tests.compat.support import ROOT

SCRIPT = """
import json, multiprocessing, sys
import gym

def look():
    import goright.env, rl_thor.envs
    from gym_rearrangement.envs import Rearrangement
    from metaworld.envs import ALL_V2_ENVIRONMENTS_GOAL_OBSERVABLE as classes
    return [
        gym.__name__,
        goright.env.__name__,
        type(rl_thor.envs.ITHOREnv()._simulator).__name__,
        issubclass(Rearrangement, gym.Env),
        isinstance(classes["reach-v2-goal-observable"](), gym.Env),
    ]

if __name__ == "__main__":
    env = gym.make("FetchRearrangement2-v1")
    env.reset()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(json.dumps([len(env.step([0] * 4)), type(env).__name__, look(), pool.apply(look)]))
"""


def run(monkeypatch, *words):
    """The flags that `install` got."""
    flags = {}
    for name in ("argv", "path"):
        monkeypatch.setattr(sys, name, list(getattr(sys, name)))
    sys.argv[1:] = map(str, words)
    runner.run_script("compat", "", installation.add_flags, flags.update)
    return flags


def test_a_script_gets_its_own_arguments_and_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.py").write_text(
        "import sys; print(__name__, __file__, sys.path[0], *sys.argv[1:])"
    )
    arguments = ["--", "--h", "1", "-m", "--replace-gym", "--help"]
    flags = run(monkeypatch, "--household", "s.py", *arguments)
    assert flags["household"] and not flags["replace_gym"]
    expected = ["__main__", str(tmp_path / "s.py"), str(tmp_path), *arguments]
    assert capsys.readouterr().out.split() == expected


def test_a_module_runs_too(monkeypatch, capsys):
    run(monkeypatch, "-m", "calendar", 2000, 2)
    assert "February 2000" in capsys.readouterr().out


@pytest.mark.parametrize(("words", "message"), [((), "Name a script"), (["no.py"], "not exist")])
def test_a_missing_script(words, message, monkeypatch, capsys):
    with pytest.raises(SystemExit):
        run(monkeypatch, *words)
    assert message in capsys.readouterr().err


def test_the_scripts_folder_stays_first_unless_it_has_an_original(install_all, tmp_path):
    sys.path.insert(0, str(tmp_path))
    finder.serve("rl_thor")
    assert sys.path[0] == str(tmp_path)
    (tmp_path / "goright.py").touch()
    importlib.invalidate_caches()
    finder.serve("goright")
    assert sys.path[1] == str(tmp_path) and sys.path[0].endswith("goright")


@pytest.mark.parametrize("package", ["goright", "gym_rearrangement", "rl_thor"])
def test_every_listed_module_is_ours_and_any_other_says_so(package, install_all):
    install_all()
    for name in finder._original(package).modules:
        module = importlib.import_module(f"{package}.{name}")
        assert module is sys.modules[f"jaxenvs.compat.{package}.{name}"]
    with pytest.raises(ModuleNotFoundError, match=f"jaxenvs does not provide {package}.other"):
        importlib.import_module(f"{package}.other")


def test_an_installed_gym_is_replaced_only_on_request(install_all, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "gym"]:
        monkeypatch.delitem(sys.modules, name)
    (tmp_path / "gym.py").touch()
    sys.path.insert(0, str(tmp_path))
    install_all()
    assert importlib.import_module("gym").__file__ == str(tmp_path / "gym.py")
    with pytest.raises(RuntimeError, match="gym is already imported"):
        install_all(replace_gym=True)
    del sys.modules["gym"]
    install_all(replace_gym=True)
    for name in finder._original("gym").modules:
        assert isinstance(importlib.import_module(f"gym.{name}"), types.ModuleType)
    from gym.wrappers.time_limit import TimeLimit

    assert TimeLimit.__module__.startswith("jaxenvs.compat.gym")
    with pytest.raises(ModuleNotFoundError, match=r"does not provide gym\.vector"):
        from gym import vector  # noqa: F401


def test_gym_is_served_where_there_is_only_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "gym", raising=False)
    (tmp_path / "gym").mkdir()
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert finder.gym_if_absent() == ["gym"]


@pytest.mark.integration
def test_a_script_and_its_worker_get_every_original(tmp_path, quick_compiles):
    (tmp_path / "script.py").write_text(SCRIPT)
    flags = ["--replace-gym", "--old-gym", "--household"]
    command = [sys.executable, "-m", "jaxenvs.compat", *flags, tmp_path / "script.py"]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    seen = ["jaxenvs.compat.gym", "jaxenvs.compat.goright.env", "HouseholdSimulator", True, True]
    assert json.loads(printed) == [4, "TimeLimit", seen, seen]
