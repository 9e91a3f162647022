"""A policy gets in LeRobot's evaluator what it got from LeRobot's loader."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas
import pytest
from lerobot.datasets import LeRobotDataset
from lerobot.envs import make_env
from lerobot.utils.feature_utils import dataset_to_policy_features

from jaxenvs.adapters.batch import Batch
from jaxenvs.core.checks import key_from_seed
from jaxenvs.lerobot.configs import DatasetConfig, MetaWorldConfig
from tests.demonstrations.support import SIDE_VIEW
from tests.lerobot.support import evaluate, record

pytestmark = pytest.mark.integration
STEPS = 6
MIX = {
    "env_id": "MetaWorld/custom",
    "episodes": 2,
    "noise": 0.3,
    "options": {
        "tasks": ["reach-v3", "drawer-open-v3"],
        "instructions": {"drawer-open-v3": "Tire le tiroir"},
        "visual_targets": False,
        "params.camera_jitter": 0.5,
        "params.max_steps_in_episode": STEPS,
    },
    "cameras": {"scene": "corner4", "side": SIDE_VIEW},
    "width": 40,
    "height": 32,
}
OBSERVED_PICTURES = {
    "env_id": "FetchReach-v4",
    "options": {
        "cameras": {"side": SIDE_VIEW},
        "image_size": [16, 24],
        "depth": True,
        "keep_observation": True,
        "action_repeat": 2,
        "params.max_steps_in_episode": 2 * STEPS,
    },
}


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    return record(tmp_path_factory.mktemp("mix") / "demos", **MIX)


def sentences(config):
    envs = {name: tasks[0] for name, tasks in make_env(config).items()}
    for env in envs.values():
        env.reset()
    return {name: env.call("task_description")[0] for name, env in envs.items()}


@pytest.mark.parametrize(
    "kind", ["cameras", pytest.param("observed pictures", marks=pytest.mark.slow)]
)
def test_every_frame_of_an_episode_is_given_again(kind, mix, tmp_path, monkeypatch):
    folder = mix if kind == "cameras" else record(tmp_path / "demos", **OBSERVED_PICTURES)
    dataset = LeRobotDataset("local/demos", root=folder)
    inputs = dataset_to_policy_features(dataset.meta.features).keys() - {"action"}
    assert len(inputs) == {"cameras": 3, "observed pictures": 6}[kind]
    given = []

    def start_as_recorded(batch, world, variation):
        key = jax.random.fold_in(key_from_seed(0), len(given) // STEPS)
        batch.records["keys"][world, 0] = jax.random.key_data(jax.random.split(key)[1])

    def act_as_recorded(batch, step):
        given.append(batch)
        return dataset[len(given) - 1]["action"][None].numpy()

    monkeypatch.setattr(Batch, "_prepare_episode", start_as_recorded)
    evaluate(DatasetConfig(dataset=folder), act_as_recorded, 1)
    assert len(given) == len(dataset) == STEPS * dataset.num_episodes
    for index, batch in enumerate(given):
        frame = dataset[index]
        assert batch["task"] == [frame["task"]]
        assert {name for name in batch if name.startswith("observation")} == inputs
        for name in inputs:
            # Numbers come of two compiled programs, which may round differently.
            tolerance = 0 if name in dataset.meta.camera_keys else 1e-5
            assert batch[name].dtype == frame[name].dtype
            np.testing.assert_allclose(
                batch[name][0], frame[name], 0, tolerance, err_msg=name, strict=True
            )


def test_instructions_are_the_recorded_ones_unless_others_are_given(mix, tmp_path):
    copy = shutil.copytree(mix, tmp_path / "demos")
    about = json.loads((copy / "meta/jaxenvs.json").read_text())
    about["task_descriptions"][0] = "As an earlier release put it"
    (copy / "meta/jaxenvs.json").write_text(json.dumps(about))
    with pytest.raises(ValueError, match="were edited after"):
        DatasetConfig(dataset=copy)

    table = pandas.DataFrame({"task_index": [0, 1]}, index=about["task_descriptions"])
    table.to_parquet(copy / "meta/tasks.parquet")
    recorded = {"reach-v3": "As an earlier release put it", "drawer-open-v3": "Tire le tiroir"}
    assert sentences(DatasetConfig(dataset=copy)) == recorded
    other = {"drawer-open-v3": "Pull"}
    assert (
        sentences(DatasetConfig(dataset=copy, options={"instructions": other})) == recorded | other
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"dataset": None}, "--env.dataset=FOLDER"),
        ({"dataset": "nowhere"}, "no dataset at"),
        ({"dataset": Path(__file__).parent}, "There is no .*jaxenvs.json"),
        ({"max_parallel_tasks": 2}, "share one policy"),
        ({"options": {"params.task_id": 1}}, "with --env.task"),
        ({"task": "reach-v2"}, "Did you mean 'reach-v3'"),
        ({"options": {"loook": "studio"}}, "Did you mean 'look'"),
    ],
)
def test_a_mistake_is_refused_as_the_flags_are_read(mix, flags, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        DatasetConfig(**{"dataset": mix} | flags)


@pytest.mark.slow
def test_options_cannot_change_the_shape_of_an_input(tmp_path):
    folder = record(tmp_path / "demos", **OBSERVED_PICTURES)
    with pytest.raises(ValueError, match=r"images.side with the shape \(16, 24, 3\).*\(8, 8, 3\)"):
        DatasetConfig(dataset=folder, options={"image_size": 8})
    with pytest.raises(ValueError, match=r"side_depth .* no such thing"):
        DatasetConfig(dataset=folder, options={"depth": None})


def test_a_dataset_imports_nothing_unless_asked(mix, tmp_path, monkeypatch):
    copy = shutil.copytree(mix, tmp_path / "demos")
    about = json.loads((copy / "meta/jaxenvs.json").read_text())
    about["env_id"] = f"my_lerobot_tasks:{about['env_id']}"
    (copy / "meta/jaxenvs.json").write_text(json.dumps(about))
    (tmp_path / "my_lerobot_tasks.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=r"--env\.imports=my_lerobot_tasks"):
        DatasetConfig(dataset=copy)
    assert "my_lerobot_tasks" not in sys.modules
    DatasetConfig(dataset=copy, imports="my_lerobot_tasks")
    assert sys.modules.pop("my_lerobot_tasks")


def test_the_inputs_of_lerobots_metaworld_are_those_that_its_own_code_gives(tmp_path, monkeypatch):
    script, out = Path(__file__).with_name("lerobots_metaworld.py"), tmp_path / "theirs.pickle"
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    subprocess.run([sys.executable, script, out], check=True)
    theirs = pickle.loads(out.read_bytes())

    monkeypatch.setattr(Batch, "_prepare_episode", lambda *_: theirs["start"])
    env = make_env(MetaWorldConfig(task="metaworld-push-v3"))["metaworld-push-v3"][0]
    env.reset()
    ours = env.step(theirs["action"][None])[0]
    assert env.call("task_description") == (theirs["sentence"],)
    assert ours.keys() == theirs["observation"].keys()
    picture, state = (ours[name][0] - 1.0 * theirs["observation"][name] for name in sorted(ours))
    assert np.abs(picture).mean() < 0.01
    assert np.abs(state).max() < 1e-5


def test_lerobots_groups_have_all_the_tasks():
    envs = make_env(MetaWorldConfig(options={"look": "plain"}))
    assert {name: len(x) for name, x in envs.items()} == {
        "easy": 28,
        "medium": 11,
        "hard": 6,
        "very_hard": 5,
    }
    with pytest.raises(ValueError, match="Did you mean 'easy'"):
        MetaWorldConfig(task="eazy")
    with pytest.raises(ValueError, match="decides frame_stack"):
        MetaWorldConfig(task="easy", options={"frame_stack": 2})
