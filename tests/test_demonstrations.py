import json

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs._cli import main

TASKS = ["reach-v3", "drawer-open-v3"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("demos") / "new folder" / "demos.npz"
    with pytest.raises(SystemExit) as stopped:
        options = ["--option", f"tasks={json.dumps(TASKS)}", "--option", "goals=fixed"]
        main(["collect", "MetaWorld/custom", "--episodes", "3", "--out", str(path), *options])
    assert stopped.value.code == 0
    return path


def test_the_tasks_take_turns_and_the_experts_succeed(written):
    demos = demonstrations.load(written)
    assert demos.metadata["task_names"] == TASKS
    assert demos.task_ids.tolist() == [0, 1, 0]
    assert demos.lengths.tolist() == [500] * 3
    assert demos.observations.shape == (3, 501, 39)
    assert demos.success.any(1).all()


def test_replaying_the_actions_gives_the_stored_steps(written):
    demos = demonstrations.load(written)
    env, params = jaxenvs.make("MetaWorld/reach-v3", goals="fixed")
    key = jax.random.key(0)
    obs, state = env.reset(key, params)
    for t in range(5):
        np.testing.assert_allclose(obs, demos.observations[0, t], atol=1e-5)
        obs, state, reward, *_ = env.step(key, state, demos.actions[0, t], params)
        assert reward == pytest.approx(demos.rewards[0, t], abs=1e-4)


def test_an_existing_file_is_kept(written, capsys):
    before = written.read_bytes()
    with pytest.raises(SystemExit) as stopped:
        main(["collect", "MetaWorld/reach-v3", "--out", str(written)])
    assert stopped.value.code == 1
    assert "--overwrite" in capsys.readouterr().err
    assert written.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"metadata": json.dumps({"format": "jaxenvs-demonstrations", "format_version": 2})},
            "version 2",
        ),
        ({"metadata": np.array([{}], object)}, "damaged"),
        ({"other": 1}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    np.savez(tmp_path / "other.npz", **content)
    with pytest.raises(ValueError, match=message):
        demonstrations.load(tmp_path / "other.npz")


@pytest.mark.parametrize(
    ("env_id", "episodes", "message"),
    [("GoRight-v0", 1, "no scripted expert"), ("MetaWorld/reach-v3", 10**7, "One file holds")],
)
def test_impossible_requests_are_refused(env_id, episodes, message):
    with pytest.raises(ValueError, match=message):
        demonstrations.collect(env_id, episodes)
