"""LeRobot's own loader reads back what was played. `LEROBOT_PYTHON` names a Python that has it."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from jaxenvs import demonstrations
from jaxenvs.demonstrations import lerobot
from jaxenvs.demonstrations.statistics import Statistics

needs_lerobot = pytest.mark.skipif(
    "LEROBOT_PYTHON" not in os.environ, reason="see how .ci/run installs LeRobot"
)


def read(folder):
    out, script = folder.with_suffix(".npz"), Path(__file__).with_name("read_lerobot.py")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder.with_name("cache")), "PYTHONPATH": ""}
    command = [os.environ["LEROBOT_PYTHON"], script, folder, out]
    subprocess.run(command, env=os.environ | offline, check=True)
    with np.load(out) as found:
        return dict(found)


@pytest.mark.integration
@needs_lerobot
def test_every_value_is_read_back(collected, tmp_path, monkeypatch):
    request, demos = collected
    monkeypatch.setattr(lerobot, "_MOST_GROUPS_PER_FILE", 2)  # so that there are several files
    demonstrations.record(tmp_path / "demos", **request, format="lerobot")
    found = read(tmp_path / "demos")

    ((camera, pictures),) = demos.pictures.items()
    image, count = f"observation.images.{camera}", len(demos.lengths)
    fps = {"MetaWorld/custom": 80, "FetchRearrangement1-v1": 12.5}[request["env_id"]]
    assert json.loads(found["about"].item()) == {"fps": fps, "episodes": count, "cameras": [image]}
    found[image] = np.rint(255 * found[image].transpose(0, 2, 3, 1))
    seen = demos.observations
    seen = seen if isinstance(seen, dict) else {"observation": seen}
    own = [0, 1, 2, 3] if "MetaWorld" in request["env_id"] else [0, 1, 2, 9, 10, 20, 21, 22, 23, 24]
    state = seen["observation"][..., own]
    seen = {f"privileged.{key}": x for key, x in seen.items()} | {"observation.state": state}
    assert {name for name in found if name.startswith("observation")} == {
        "observation.state",
        image,
    }
    episode, step = np.nonzero(np.arange(demos.actions.shape[1]) < demos.lengths[:, None])
    outcomes = {
        "action": demos.actions,
        "next.reward": demos.rewards,
        "next.success": demos.success,
        "next.terminated": demos.terminated,
        "next.truncated": demos.truncated,
    }
    for name, values in (seen | outcomes | {image: pictures}).items():
        np.testing.assert_array_equal(found[name], values[episode, step], name)
    for name, values in (seen | {image: pictures}).items():
        np.testing.assert_array_equal(found[f"final/{name}"], values[range(count), demos.lengths])
    assert found["next.done"].tolist() == (step == demos.lengths[episode] - 1).tolist()
    assert found["task"].tolist() == [demos.instructions[index] for index in episode]
    np.testing.assert_equal((found["episode_index"], found["frame_index"]), (episode, step))
    np.testing.assert_allclose(found["timestamp"], step / fps, rtol=1e-6)
    np.testing.assert_array_equal(found["chunk"][:2], found["action"][-2:])
    assert found["chunk_is_pad"].tolist() == [False, False, True]

    spread = found["action"].std(0)
    np.testing.assert_allclose(
        found["stats/action/std"], np.where(spread < 1e-3, 1, spread), atol=1e-5
    )
    colours = found[image].mean((0, 1, 2), float)[:, None, None] / 255
    np.testing.assert_allclose(found[f"stats/{image}/mean"], colours)

    about = json.loads((tmp_path / "demos/meta/jaxenvs.json").read_text())
    states = {x.removeprefix("simulator."): found[x] for x in found if x.startswith("simulator.")}
    redrawn = demonstrations.Replay(about).draw(states, about["cameras"][camera], 40, 32)
    np.testing.assert_array_equal(redrawn, found[image])


def test_statistics_of_unlike_episodes_are_those_of_all_their_frames():
    generator = np.random.default_rng(0)
    episodes = [
        generator.normal(mean, 1, (size, 2)) for mean, size in [(0, 30_000), (9, 9), (5, 9000)]
    ]
    merged = None
    for frames in episodes:
        merged = Statistics(frames, is_picture=False).merge(merged)
    figures, frames = merged.figures(), np.vstack(episodes)
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(figures[name], getattr(frames, name)(0))
    for percent in (1, 10, 50, 90, 99):
        below = (frames < figures[f"q{percent:02}"]).mean(0)
        np.testing.assert_allclose(below, percent / 100, atol=0.01)
    assert figures["count"] == [len(frames)]


@pytest.mark.integration
@needs_lerobot
def test_an_observation_of_pictures_takes_lerobot_s_names(tmp_path):
    options = {"cameras": "corner", "image_size": [8, 12], "depth": True, "proprioception": True}
    options |= {"keep_observation": True, "params.max_steps_in_episode": 3}
    demonstrations.record(
        tmp_path / "a", "MetaWorld/reach-v3", 1, options=options, format="lerobot"
    )
    found = read(tmp_path / "a")
    assert {name: x.shape[1:] for name, x in found.items() if name.startswith("observation")} == {
        "observation.images.corner": (3, 8, 12),
        "observation.corner_depth": (8, 12, 1),
        "observation.state": (4,),
        "observation.environment_state": (39,),
    }
    whole = found["observation.environment_state"]
    np.testing.assert_array_equal(found["observation.state"], whole[:, :4])


def test_no_normaliser_makes_much_of_a_number_that_hardly_varies():
    generator = np.random.default_rng(0)
    jitter, rare = generator.normal(0.02, 1e-7, 1000), np.arange(1000) < 3
    frames = np.c_[np.zeros(1000), jitter, 0.2 * rare, generator.normal(0, 0.1, 1000)]
    figures = Statistics(frames, is_picture=False).for_normalising()
    figures = {name: np.array(x) for name, x in figures.items()}
    assert figures["std"] == pytest.approx([1, 1, *frames.std(0)[2:]])
    for low, high in [("min", "max"), ("q01", "q99"), ("q10", "q90")]:
        assert (figures[high] - figures[low] >= 0.2).all()
    assert figures["q10"][3] == np.percentile(frames[:, 3], 10)


@pytest.mark.integration
@needs_lerobot
def test_without_pictures_the_objects_and_the_goal_are_the_environments_state(tmp_path):
    settings = {"options": {"params.max_steps_in_episode": 3}, "states": True}
    demonstrations.record(tmp_path / "a", "FetchReach-v4", 1, format="lerobot", **settings)
    found = read(tmp_path / "a")
    whole = np.hstack([found["observation.state"], found["observation.desired_goal"]])
    np.testing.assert_array_equal(found["observation.environment_state"], whole)
    assert (found["stats/observation.desired_goal/std"] == 1).all()
