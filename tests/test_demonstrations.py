import json

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs import demonstrations
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")

TASKS = ["reach-v3", "drawer-open-v3"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("demos") / "new folder" / "demos.npz"
    options = ["--option", f"tasks={json.dumps(TASKS)}", "--option", "goals=fixed"]
    assert exit_code("collect", "MetaWorld/custom", "--episodes", 3, "--out", path, *options) == 0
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
    assert exit_code("collect", "MetaWorld/reach-v3", "--out", written) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert written.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"metadata": json.dumps({"format": "jaxenvs-demonstrations", "format_version": 3})},
            "version 3",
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
