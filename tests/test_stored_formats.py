"""Files that a release wrote keep opening. Never write those in data/ again: add a new version."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest

from jaxenvs import demonstrations, fetch, train

pytestmark = pytest.mark.usefixtures("quick_compiles")
DATA = Path(__file__).with_name("data")
REACH = {"env_name": "reach-v3", "num_goals": 2, "seed": 0}


def test_checkpoint_version_1_acts_and_resumes(tmp_path):
    shutil.copy(DATA / "checkpoint-v1.msgpack", tmp_path / "checkpoint.msgpack")
    action = train.load_policy(tmp_path)(jax.random.key(0), np.linspace(0, 1, 39))
    np.testing.assert_allclose(action, [0.005924, -0.012754, -0.022113, 0.000476], atol=1e-5)
    assert train.resume(tmp_path, total_steps=24, quiet=True)["steps"] == 24


def test_demonstrations_version_1():
    demos = demonstrations.load(DATA / "demonstrations-v1.npz")
    assert demos.metadata["env_id"] == "MetaWorld/reach-v3"
    assert demos.actions.shape == (1, 500, 4)
    assert demos.rewards[0, -1] == 10


def test_question_dataset_version_1(tmp_path):
    h5py = pytest.importorskip("h5py")
    fetch.write_contact_sheet(DATA / "questions-v1.h5", tmp_path / "sheet.png")
    with h5py.File(DATA / "questions-v1.h5") as file:
        question, answer = file["question"][0, 0], file["answer"][0, 0]
    assert fetch.questions.question_text(question) == "Is the red object a circle or a rectangle?"
    assert fetch.questions.answer_text(answer) == "rectangle"


@pytest.mark.parametrize(
    ("family", "env_id", "options", "action", "expected"),
    [
        ("goright", "GoRight-v0", {}, 1, [4.0296, 0.1992, 0.0878]),
        ("fetch", "FetchPickAndPlace-v2", {}, np.full(4, 0.5), [1.3944, 0.6478, 0.4249]),
        ("metaworld", "Meta-World/MT1", REACH, np.full(4, 0.5), [0.0119, 0.6073, 0.2020]),
    ],
)
def test_adapter_state_version_1(family, env_id, options, action, expected):
    env = gym.make(env_id, **options).unwrapped
    env.reset(seed=5)
    env.set_state((DATA / f"state-{family}-v1.msgpack").read_bytes())
    obs = gym.spaces.flatten(env.observation_space, env.step(action)[0])
    np.testing.assert_allclose(obs[:3], expected, atol=1e-3)


def test_goal_checkpoint_version_1():
    env = gym.make("Meta-World/MT1", **REACH | {"seed": 9}).unwrapped
    env.load_checkpoint(json.loads((DATA / "goals-v1.json").read_text()))
    np.testing.assert_allclose(env.reset()[0][-3:], [0.0889, 0.8522, 0.1537], atol=1e-4)
