"""The viewer without its page: who acts, in which task, and what is kept."""

import threading
import time

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs.core.rollout import Agent
from jaxenvs.demonstrations.growing import GrowingDataset
from jaxenvs.train import checkpoint, train
from jaxenvs.train.folder import claim
from jaxenvs.viewer import opening, status
from jaxenvs.viewer.actors import Compiled, OnHost
from jaxenvs.viewer.pictures import observed_pictures
from jaxenvs.viewer.session import BY_HAND, Session
from jaxenvs.viewer.world import World
from tests.demonstrations.support import Walk
from tests.train.toy import Copy

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("quick_compiles")]


@pytest.fixture(scope="module", autouse=True)
def walks(private_registry):
    jaxenvs.register("Walks-v0", Walk, chances=(1.0, 0.0))
    jaxenvs.register("Copy-v0", Copy)


def steps_of(session, count):
    for _ in range(count):
        session.step_once()
    return session.world.steps


def text_of(lines):
    return " | ".join(text for text, _ in lines)


def wait_until(is_done):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def short_corridor():
    return World(*jaxenvs.make("GoRight-v0", **{"params.max_steps_in_episode": 4}), 0, True)


def test_tasks_take_turns_unless_one_is_chosen():
    session, seen = opening.open_policy("Walks-v0", {}, "random", 0), []
    for _ in range(3):
        seen.append(text_of(list(status.task_lines(session))[:2]))
        steps_of(session, 5)  # The fifth begins the next episode.
    assert seen == [f"walk{i} | Walk to post {i}." for i in (0, 1, 0)]
    assert "Episodes solved: 2 of 3" in text_of(status.episode_lines(session))
    session.choose_task(1)
    steps_of(session, 10)
    assert session.results == [0, 0]


def test_an_agents_memory_lasts_for_an_episode():
    agent = Agent.of(lambda key, obs, count: ((count < 2).astype(int), count + 1), np.int32(0))
    session = Session(short_corridor(), {"it": Compiled(agent)}, "it")
    assert [x.action for x in steps_of(session, 4)] == [1, 1, 0, 0]
    assert [x.action for x in steps_of(session, 4)] == [1, 1, 0]


def test_a_host_policy_plays_its_chunks_and_its_fault_only_pauses():
    calls, world = [], short_corridor()

    def policy(obs, starts, instructions):
        calls.append((obs["position"].shape, *starts, instructions[0][:5]))
        return np.array([[1, 1, 0 if len(calls) < 4 else 7]])

    session = Session(world, {"it": OnHost(policy, world)}, "it")
    assert [x.action for x in steps_of(session, 4)] == [1, 1, 0, 1]
    assert [x.action for x in steps_of(session, 4)] == [1, 1, 0]
    assert calls == [((1, 1), starts, "Reach") for starts in (True, False, True)]
    session.toggle_play()
    session.catch_up(time.monotonic() + 60)
    assert not session.is_playing and "from 0 to 1, not 7" in text_of(status.episode_lines(session))


def test_any_action_space_can_be_set_by_hand():
    session = opening.open_policy("Copy-v0", {}, "hand", 0)
    hands, state = session.actor, session.world.now.state
    hands.choose(int(state.lamp))
    hands.parts[0][0] = state.target
    session.step_once()
    assert hands.names == ["0", "1"] and session.world.plot == [(1.0, 1.0)]


@pytest.mark.slow
def test_the_newest_of_a_stack_of_pictures_is_shown():
    options = {"cameras": "corner4", "image_size": 12, "frame_stack": 3, "goal_image": True}
    session = opening.open_policy("MetaWorld/reach-v3", options | {"backend": "native"}, None, 0)
    steps_of(session, 9)
    shown, obs = observed_pictures(session.world), session.world.now.obs
    assert (shown["corner4_image"][::23, ::23] == obs["corner4_image"][..., 6:]).all()
    assert (shown["corner4_goal"][::23, ::23] == obs["corner4_goal"]).all()


def lead(session, position, turn=(0, 0, 0)):
    session.actor.aim(position, Rotation.from_rotvec(turn))
    while session.actor.wants_step and not session.world.played.ended:
        session.step_once()
    return np.array(session.world.inner.locate(session.world.inner_state, "hand"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{}, {"control": "pose"}, {"control": "joints"}, {"action_repeat": 2, "action_delay": 1}],
    ids=str,
)
@pytest.mark.parametrize(
    ("env_id", "thing", "above"),
    [("MetaWorld/pick-place-v3", "puck", 0.03), ("FetchPickAndPlace-v4", "object0", 0.0)],
)
def test_a_thing_can_be_carried_to_its_goal_by_hand(env_id, thing, above, options):
    options = options | {"backend": "native", "params.max_steps_in_episode": 900}
    session = opening.open_policy(env_id, options, "hand", 0)
    world = session.world
    if session.actor.can_turn:
        first = np.array(world.inner.locate(world.inner_state, "hand"))
        lead(session, first[:3], turn := (0, 0.2, 0.5))
        steps_of(session, 60)  # The Sawyer's hand swings on its weld.
        poses = first, lead(session, first[:3], turn)
        then, now = (Rotation.from_quat(x[3:], scalar_first=True) for x in poses)
        np.testing.assert_allclose((now * then.inv()).as_rotvec(), turn, atol=0.06)
        session.reset()
    start, goal = (np.asarray(world.inner.locate(world.inner_state, x)) for x in (thing, "goal"))
    over = start[:3] + np.r_[0, 0, 0.12]
    np.testing.assert_allclose(lead(session, over)[:3], over, atol=0.01)
    lead(session, start[:3] + np.r_[0, 0, above])
    session.actor.toggle_grip()
    lead(session, session.actor.position)
    lead(session, goal + np.r_[0, 0, above])
    assert world.plot[-1][1] == 1 and not world.played.ended


def recording(path, format="npz", overwrite=False, env_id="GoRight-v0", **settings):
    settings.setdefault("options", {"params.max_steps_in_episode": 4})
    return opening.open_recording(GrowingDataset(path, env_id, format, overwrite, **settings), 0)


def keep(session, actions):
    for action in actions:
        session.actor.choose(action)
        session.step_once()
    session.keep()


def test_kept_episodes_are_on_disk_without_closing_and_others_are_not(tmp_path):
    session = recording(tmp_path / "a.npz", states=True)
    keep(session, [])
    keep(session, [1, 0])
    steps_of(session, 3)
    session.reset()
    session.hand_to("Random actions")
    steps_of(session, 2)
    session.keep()
    session.hand_to(BY_HAND)
    keep(session, [1] * 6)  # Two come after the end.
    wait_until(lambda: session.dataset.saved == 2)
    demos = demonstrations.load(tmp_path / "a.npz")
    assert demos.actions.tolist() == [[1, 0, 0, 0], [1] * 4] and demos.lengths.tolist() == [2, 4]
    assert demos.rewards.tolist() == [[-1, 0, 0, 0], [-1] * 4]
    assert demos.truncated.tolist() == [[0, 1, 0, 0], [0, 0, 0, 1]]
    assert demos.states["position"].tolist() == [[0, 1, 0, 0, 0], [0, 1, 2, 3, 4]]
    assert (demos.observations["position"][..., 0].round() == demos.states["position"]).all()
    assert (demos.metadata["policy"], demos.metadata["attempts"]) == ("by hand", [2])
    with pytest.raises(FileExistsError, match="--overwrite"):
        recording(tmp_path / "a.npz")
    recording(tmp_path / "a.npz", overwrite=True).dataset.close()
    assert len(demonstrations.load(tmp_path / "a.npz").lengths) == 2


def test_neither_a_failed_write_nor_a_taken_name_loses_anything(tmp_path):
    session, blocker = recording(tmp_path / "in" / "a.npz"), tmp_path / "in"
    blocker.touch()
    keep(session, [1])
    wait_until(lambda: "Saving failed" in text_of(status.dataset_lines(session)))
    blocker.unlink()
    blocker.mkdir()
    (blocker / "a.npz").write_text("somebody's")
    session.dataset.close()
    assert (blocker / "a.npz").read_text() == "somebody's"
    assert demonstrations.load(session.dataset.path).lengths.tolist() == [1]


def test_minari_reads_what_was_kept(tmp_path):
    minari = pytest.importorskip("minari")
    session = recording(tmp_path / "a-v0", "minari")
    keep(session, [1, 0])
    wait_until(lambda: session.dataset.saved)
    keep(session, [0, 1, 1])
    session.dataset.close()
    dataset = minari.MinariDataset(tmp_path / "a-v0" / "data")
    assert [episode.actions.tolist() for episode in dataset] == [[1, 0], [0, 1, 1]]


def test_lerobot_gets_each_task_and_refuses_what_it_must_before_any_play(tmp_path, monkeypatch):
    pandas = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="needs a frame rate"):
        recording(tmp_path / "a", "lerobot")
    monkeypatch.setattr(Walk, "steps_per_second", 10)
    session = recording(tmp_path / "a", "lerobot", env_id="Walks-v0", options={})
    assert list(tmp_path.iterdir()) == []
    for length in (2, 1):
        steps_of(session, length)
        session.keep()
    session.dataset.close()
    frames = pandas.read_parquet(tmp_path / "a" / "data")
    assert frames["task_id"].tolist() == [0, 0, 1] and frames["next.done"].tolist() == [0, 1, 1]


def test_a_run_of_two_seeds_is_awaited_and_followed_untouched(tmp_path, caplog):
    settings = {"total_steps": 64, "num_envs": 4, "num_steps": 8, "hidden_sizes": [4]}
    done, folder = tmp_path / "done", tmp_path / "run"
    train("Walks-v0", done, seeds=2, quiet=True, eval_episodes=2, **settings)
    run, arrays = checkpoint.load(done)
    early = run.model_copy(update={"updates": 0, "curve": []}), jax.tree.map(np.zeros_like, arrays)

    def news():
        session.following.refresh()
        return text_of(status.run_lines(session))

    with claim(folder, new=True):  # as a run holds it
        threading.Timer(0.2, checkpoint.save, (folder, *early)).start()
        session = opening.open_run(folder, None, {}, 0)
        assert "after 0 of 64 steps" in news()
        checkpoint.save(folder, run, arrays)
        files = {path: path.stat().st_mtime_ns for path in (folder, *folder.iterdir())}
        wait_until(lambda: "after 64 of 64 steps" in news())
        session.following.choose(1)
        with jax.log_compiles():
            session.step_once()
        assert "Compiling" not in caplog.text and session.error is None
        assert files == {path: path.stat().st_mtime_ns for path in (folder, *folder.iterdir())}

    theirs = Agent.of(checkpoint.load_policy(done / "seed-1"))
    jax.tree.map(np.testing.assert_array_equal, session.following.agent, theirs)
    assert session.following.run.curve == checkpoint.load(done / "seed-1")[0].curve != []
    (folder / checkpoint.CHECKPOINT).write_bytes(b"damaged")
    wait_until(lambda: "damaged" in news())
    assert "after 64 of 64 steps" in news()
