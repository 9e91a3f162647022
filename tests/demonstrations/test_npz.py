"""Files of a robot's episodes, and the pictures in them."""

import json
from dataclasses import asdict

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs.core.machine import limits
from jaxenvs.render import View
from tests.command_line import exit_code
from tests.demonstrations.support import SIDE_VIEW

pytestmark = pytest.mark.usefixtures("quick_compiles")
TASKS = ["reach-v3", "drawer-open-v3"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("demos") / "new folder" / "demos.npz"
    options = ["--option", f"tasks={json.dumps(TASKS)}", "--option", "goals=fixed"]
    options += ["--camera", "gripperPOV", "--camera", f"side={json.dumps(SIDE_VIEW)}", "--states"]
    options += ["--width", 24, "--height", 16, "--option", "params.max_steps_in_episode=120"]
    assert exit_code("collect", "MetaWorld/custom", "--episodes", 3, "--out", path, *options) == 0
    return path


def test_the_tasks_take_turns_and_the_experts_succeed(written):
    demos = demonstrations.load(written)
    assert demos.metadata["task_names"] == TASKS
    assert demos.task_ids.tolist() == [0, 1, 0]
    assert demos.lengths.tolist() == [120] * 3
    assert demos.observations.shape == (3, 121, 39)
    assert demos.success.any(1).all()
    assert demos.truncated.nonzero()[1].tolist() == [119] * 3
    assert (demos.metadata["fps"], demos.pictures["side"].shape) == (80, (3, 121, 16, 24, 3))
    sentences = jaxenvs.make("MetaWorld/custom", tasks=TASKS)[0].task_descriptions
    assert demos.instructions == [sentences[0], sentences[1], sentences[0]]


def test_replaying_the_actions_gives_the_stored_steps(written):
    demos = demonstrations.load(written)
    env, params = jaxenvs.make("MetaWorld/reach-v3", goals="fixed")
    key = jax.random.key(0)
    obs, state = env.reset(key, params)
    for t in range(5):
        np.testing.assert_allclose(obs, demos.observations[0, t], atol=1e-5)
        picture = env.render(state, params, "gripperPOV", 24, 16)
        assert (picture == demos.pictures["gripperPOV"][0, t]).mean() > 0.995
        obs, state, reward, *_ = env.step(key, state, demos.actions[0, t], params)
        assert reward == pytest.approx(demos.rewards[0, t], abs=1e-4)


def test_states_draw_the_same_pixels_again(written):
    demos = demonstrations.load(written, episodes=[1])
    replay, stored = demonstrations.Replay(demos.metadata), demos.pictures["side"][0, ::50]
    states = {name: x[0, ::50] for name, x in demos.states.items()}
    side = View(**demos.metadata["cameras"]["side"])
    np.testing.assert_array_equal(replay.draw(states, side, 24, 16), stored)
    assert (stored[0] != stored[-1]).any()
    observed = jax.vmap(replay.env.get_obs)(replay.restore(states))
    np.testing.assert_array_equal(observed, demos.observations[0, ::50])


@pytest.mark.integration
def test_a_random_look_is_drawn_again_and_so_is_another_camera_and_look():
    options = {"look": "studio", "params.colour_jitter": 1, "params.max_steps_in_episode": 2}
    view = {"cameras": {"side": SIDE_VIEW}, "width": 24, "height": 16}
    demos = demonstrations.collect("MetaWorld/reach-v3", 2, options=options, states=True, **view)
    stored, side = demos.pictures["side"], View(**SIDE_VIEW)
    assert np.abs(stored[0].astype(int) - stored[1]).mean() > 3
    replay = demonstrations.Replay(demos.metadata)
    np.testing.assert_array_equal(replay.draw(demos.states, side, 24, 16), stored)

    plain = demonstrations.Replay(demos.metadata, look="plain", **{"params.colour_jitter": 0})
    last = {name: x[1, -1] for name, x in demos.states.items()}
    env, params = jaxenvs.make("MetaWorld/reach-v3")
    expected = env.render(replay.restore(last), params, "corner", 20, 20)
    assert (plain.draw(last, "corner", 20, 20) == expected).mean() > 0.995


def test_what_is_not_this_environment_s_state_is_refused(written):
    demos = demonstrations.load(written, episodes=[0])
    replay = demonstrations.Replay(demos.metadata)
    with pytest.raises(ValueError, match="--states"):
        replay.draw(None)
    with pytest.raises(ValueError, match="mocap_pos is missing"):
        replay.draw({name: x for name, x in demos.states.items() if name != "mocap_pos"})
    with pytest.raises(ValueError, match="qpos has shape"):
        replay.draw(demos.states | {"physics.qpos": demos.states["physics.qpos"][..., 1:]})
    with pytest.raises(ValueError, match="no wrappers"):
        demonstrations.Replay(demos.metadata, cameras="corner")
    with pytest.raises(ValueError, match="Unknown environment id"):  # and nothing is imported
        demonstrations.Replay(demos.metadata | {"env_id": "absent_module:Stack"})


def test_some_episodes_load_where_all_would_not_fit(written, monkeypatch):
    whole = demonstrations.load(written)
    monkeypatch.setattr(limits, "_host_memory", lambda: 700_000)
    with pytest.raises(ValueError, match="pictures of 3 episodes"):
        demonstrations.load(written)
    some = demonstrations.load(written, episodes=slice(1, None))
    np.testing.assert_array_equal(some.pictures["side"], whole.pictures["side"][1:])
    np.testing.assert_array_equal(some.actions, whole.actions[1:])
    for wrong in ([3], [], slice(5, 9), 1, [0.5]):
        with pytest.raises(ValueError, match="has 3 episodes"):
            demonstrations.load(written, episodes=wrong)


def test_the_file_and_the_memory_hold_the_same(tmp_path):
    request = {"options": {"terminate_on_success": True, "chances": [1, 0]}, "states": True}
    demonstrations.record(tmp_path / "streamed.npz", "Walk", 3, **request)
    demos = demonstrations.collect("Walk", 3, **request)
    assert demos.lengths.tolist() == [3, 4, 3]
    assert demos.terminated.any(1).tolist() == (~demos.truncated.any(1)).tolist() == [1, 0, 1]
    demos.save(tmp_path / "saved.npz")
    for name in ("streamed.npz", "saved.npz"):
        np.testing.assert_equal(asdict(demonstrations.load(tmp_path / name)), asdict(demos))
        with np.load(tmp_path / name) as file:
            np.testing.assert_array_equal(file["states/position"], demos.observations[..., 1])


@pytest.mark.integration
def test_fetch_s_dict_observations_with_pictures_among_them(tmp_path):
    options = {"cameras": "external_camera_0", "image_size": 16, "keep_observation": True}
    options |= {"action_repeat": 2, "params.max_steps_in_episode": 5}
    pictures = {"cameras": "external_camera_0", "width": 16, "height": 16}
    demonstrations.collect("FetchRearrangement1-v1", 2, options=options, **pictures).save(
        tmp_path / "demos.npz"
    )
    demos = demonstrations.load(tmp_path / "demos.npz")
    goals = {"achieved_goal", "desired_goal"}
    assert demos.observations.keys() == {"external_camera_0_image", "observation", *goals}
    assert (demos.lengths.tolist(), demos.metadata["fps"], demos.states) == ([3, 3], 12.5, None)
    seen, drawn = demos.observations["external_camera_0_image"], demos.pictures["external_camera_0"]
    assert (seen == drawn).mean() > 0.995 > (seen[:, 1:] == drawn[:, :-1]).mean()


def test_an_existing_file_is_kept(written, capsys):
    before = written.read_bytes()
    assert exit_code("collect", "MetaWorld/reach-v3", "--out", written) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert written.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"metadata": json.dumps({"format": "jaxenvs-demonstrations", "format_version": 4})},
            "version 4",
        ),
        ({"metadata": np.array([{}], object)}, "damaged"),
        ({"other": 1}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    np.savez(tmp_path / "other.npz", **content)
    with pytest.raises(ValueError, match=message):
        demonstrations.load(tmp_path / "other.npz")


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    demonstrations.record("~/a.npz", "GoRight-v0", 1, policy="random")
    demonstrations.load("~/a.npz").save("~/b.npz")
    assert sorted(path.name for path in tmp_path.glob("*.npz")) == ["a.npz", "b.npz"]
