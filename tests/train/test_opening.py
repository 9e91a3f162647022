"""Opening a run imports nothing, is never on another task, and overwrites no training."""

import json
import pickle
import sys
from pathlib import Path

import pytest

import jaxenvs
import jaxenvs.adapters
from jaxenvs import demonstrations, train
from jaxenvs.core import registry
from jaxenvs.goright import GoRight
from jaxenvs.storage.sources import named_modules, without_modules
from jaxenvs.train import checkpoint, environment
from tests.command_line import exit_code

SMALL = {"total_steps": 16, "num_envs": 2, "num_steps": 8, "hidden_sizes": [4], "quiet": True}
SMALL |= {"eval_episodes": 2, "num_minibatches": 2}
SHORT = {"params.max_steps_in_episode": 3}
MODULE = "import jaxenvs\njaxenvs.register('Mine-v0', 'jaxenvs.goright:GoRight')\n"


@pytest.fixture(autouse=True)
def without_videos(quick_compiles, monkeypatch):
    monkeypatch.setattr("jaxenvs.train.results.can_film", lambda env: False)


@pytest.mark.integration
def test_a_runs_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    train.train("GoRight-v0", "~/run", env_options=SHORT, **SMALL)
    assert train.resume("~/run", quiet=True)["steps"] == checkpoint.load(tmp_path / "run")[0].steps
    assert train.load_policy("~/run").deterministic


@pytest.mark.integration
def test_a_run_imports_only_what_the_user_names(tmp_path, monkeypatch, capsys):
    (tmp_path / "my_envs.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    run, video = tmp_path / "run", tmp_path / "a.gif"
    train.train("my_envs:Mine-v0", run, env_options=SHORT, **SMALL)

    def in_new_process(*arguments):
        sys.modules.pop("my_envs", None)
        registry._entries.pop("Mine-v0", None)
        return exit_code(*arguments)

    play = "play", "Mine-v0", "--policy", run, "--out", video
    for command in (("eval", run), ("train", "--resume", "--out", run), play):
        assert in_new_process(*command) == 1
        assert "--import my_envs" in capsys.readouterr().err and "my_envs" not in sys.modules
        assert in_new_process(*command, "--import", "my_envs") == 0
    assert in_new_process("train", "my_envs:Mine-v0", "--resume", "--out", run) == 0


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("MetaWorld/custom", {"tasks": ["reach-v3", "this:mine"]}),
        ("MetaWorld/MT1", {"env_name": "this:mine"}),
        ("other:this:Mine-v1", {}),
    ],
)
def test_a_dataset_imports_nothing(env_id, options):
    assert not named_modules(*without_modules(env_id, options))
    with pytest.raises(ValueError, match="opening a file imports nothing"):
        demonstrations.Replay({"env_id": env_id, "options": options})
    assert "this" not in sys.modules


def test_a_run_starts_no_program_that_the_user_does_not_name(tmp_path):
    config = tmp_path / "tasks.yaml"
    config.write_text("controller_parameters: {local_executable_path: player}")
    named = {environment.PROGRAM: "player"}
    for stored in (named, {"config_path": str(config)}):
        with pytest.raises(ValueError, match="opening a file runs nothing"):
            environment.check_no_stored_program("THOR", stored, given={})
        environment.check_no_stored_program("THOR", stored, given=named)
    environment.check_no_stored_program("THOR", {}, given={"config_path": str(config)})


def test_an_edited_file_is_noticed(tmp_path):
    path = tmp_path / "tasks.json"

    def from_file(config_path=path):
        env = GoRight()
        env.sources = {"tasks.json": json.loads(Path(config_path).read_text())}
        return env

    jaxenvs.register("FromFile-v0", from_file)
    path.write_text('{"tasks": [{"object": "Mug"}]}')
    train.train("FromFile-v0", tmp_path / "run", env_options=SHORT, **SMALL)
    demos = demonstrations.collect("FromFile-v0", 1, options=SHORT, policy="random")
    before = jaxenvs.adapters.GymnasiumEnv("FromFile-v0")
    before.reset(seed=0)
    assert jaxenvs.adapters.GymnasiumEnv("FromFile-v0").jax_env is before.jax_env

    pickled = pickle.dumps(before)

    path.write_text('{"tasks": [{"object": "Potato"}]}')
    after = jaxenvs.adapters.GymnasiumEnv("FromFile-v0")
    after.reset(seed=0)
    for attempt in (
        lambda: train.resume(tmp_path / "run", total_steps=32),
        lambda: train.load_env(tmp_path / "run"),
        lambda: demonstrations.collect("FromFile-v0", 1, policy=tmp_path / "run"),
        lambda: demonstrations.Replay(demos.metadata),
        lambda: pickle.loads(pickled),
        lambda: after.set_state(before.get_state()),
    ):
        with pytest.raises(ValueError, match=r"tasks\.0\.object was 'Mug', and is 'Potato'"):
            attempt()
    chosen, _ = train.load_env(tmp_path / "run", config_path=str(path))
    assert chosen.sources == {"tasks.json": {"tasks": [{"object": "Potato"}]}}


@pytest.mark.integration
def test_a_seed_that_trained_on_is_not_overwritten(tmp_path):
    # Layers this wide deadlock two cores, if both seeds' weights are drawn under `vmap`.
    wide = SMALL | {"hidden_sizes": [128, 128]}
    metrics = train.train("GoRight-v0", tmp_path, seeds=2, env_options=SHORT, **wide)
    assert [point["steps"] for point in metrics["curve"]] == [16]
    train.resume(tmp_path, total_steps=32, quiet=True)
    train.resume(tmp_path / "seed-0", total_steps=48, quiet=True)
    for total_steps in (None, 160):
        with pytest.raises(FileExistsError, match="seed-0 has trained on by itself, to 48 steps"):
            train.resume(tmp_path, total_steps=total_steps, quiet=True)
    assert [checkpoint.load(x)[0].steps for x in (tmp_path / "seed-0", tmp_path)] == [48, 32]


def test_an_id_is_only_text_in_the_plot(tmp_path):
    jaxenvs.register("Cost$x_$-v0", GoRight)
    train.train("Cost$x_$-v0", tmp_path, **SMALL)  # too short for a whole episode, too
    assert (tmp_path / "learning_curve.png").stat().st_size
