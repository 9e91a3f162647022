"""Files that a release wrote keep opening. Never write those in data/ again: add a new version."""

import gzip
import io
import json
import pickle
import shutil
from functools import partial
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest

from jaxenvs import demonstrations, fetch, load_old_pickle, make, train
from jaxenvs.compat.metaworld import ALL_V3_ENVIRONMENTS_GOAL_HIDDEN
from jaxenvs.storage import old_pickles
from jaxenvs.train import checkpoint
from tests.adapters.support import assert_same

pytestmark = pytest.mark.usefixtures("quick_compiles")
DATA = Path(__file__).with_name("data")
robot = partial(pytest.param, marks=pytest.mark.integration)  # the same path, compiled for longer
REACH = {"env_name": "reach-v3", "num_goals": 2, "seed": 0}


def test_checkpoint_version_1_acts(tmp_path):
    shutil.copy(DATA / "checkpoint-v1.msgpack", tmp_path / "checkpoint.msgpack")
    action = jax.jit(train.load_policy(tmp_path).__call__)(jax.random.key(0), np.linspace(0, 1, 39))
    np.testing.assert_allclose(action, [0.005924, -0.012754, -0.022113, 0.000476], atol=1e-5)


def test_checkpoint_version_2_has_its_weights(tmp_path):
    shutil.copy(DATA / "checkpoint-v2.msgpack", tmp_path / "checkpoint.msgpack")
    kernel = train.load_policy(tmp_path).weights["params"]["Dense_0"]["kernel"]
    np.testing.assert_allclose(kernel[0], [0.559128, -0.173734, 0.763081, -0.282974], atol=1e-5)


def test_checkpoint_version_3_names_its_algorithm(tmp_path):
    shutil.copy(DATA / "checkpoint-v3.msgpack", tmp_path / "checkpoint.msgpack")
    run, arrays = checkpoint.load(tmp_path)
    assert (run.algorithm, run.config.replay_size) == ("sac", 16)
    assert arrays["worlds"]["replay"]["filled"].tolist() == [4, 4]
    kernel = train.load_policy(tmp_path).weights["params"]["Dense_0"]["kernel"]
    np.testing.assert_allclose(kernel[0], [-0.290942, 0.557332, 0.397928, -0.296962], atol=1e-5)


def test_checkpoint_version_4_says_that_it_is_one_seed_of_several(tmp_path):
    shutil.copy(DATA / "checkpoint-v4.msgpack", tmp_path / "checkpoint.msgpack")
    run, _ = checkpoint.load(tmp_path)
    assert (run.env_id, run.steps, run.sources, run.is_copy) == ("GoRight-v0", 8, {}, True)


def test_checkpoint_version_6_has_a_memory_and_the_versions_that_made_it(tmp_path):
    shutil.copy(DATA / "checkpoint-v6.msgpack", tmp_path / "checkpoint.msgpack")
    run, arrays = checkpoint.load(tmp_path)
    assert [x["jaxenvs"] for x in run.versions] == ["0.2.0"]
    assert arrays["worlds"]["memory"]["memory"]["hidden"].shape == (4, 3)
    assert train.load_policy(tmp_path).first_memory.hidden.shape == (3,)


@pytest.mark.parametrize("version", [3, 5])
def test_a_replay_buffer_knows_the_newest_step_of_each_episode(version, tmp_path):
    shutil.copy(DATA / f"checkpoint-v{version}.msgpack", tmp_path / "checkpoint.msgpack")
    ring = checkpoint.load(tmp_path)[1]["worlds"]["replay"]
    for world, (head, filled) in enumerate(zip(ring["head"], ring["filled"], strict=True)):
        places = np.arange(head - filled, head) % ring["episode"].shape[1]
        ends = ring["steps"]["ended"][world, places] | (places == places[-1])
        wanted = [places[at + ends[at:].argmax()] for at in range(filled)]
        assert ring["newest"][world, ring["episode"][world, places]].tolist() == wanted


@pytest.mark.integration
@pytest.mark.parametrize(
    ("version", "steps"), [(1, 24), (2, 48), (3, 16), (4, 16), (5, 24), (6, 80)]
)
def test_a_checkpoint_resumes(version, steps, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxenvs.train.results.can_film", lambda env: False)  # It takes a minute.
    shutil.copy(DATA / f"checkpoint-v{version}.msgpack", tmp_path / "checkpoint.msgpack")
    assert train.resume(tmp_path, total_steps=steps, quiet=True)["steps"] == steps


def test_demonstrations_version_1():
    demos = demonstrations.load(DATA / "demonstrations-v1.npz")
    assert demos.metadata["env_id"] == "MetaWorld/reach-v3"
    assert demos.actions.shape == (1, 500, 4)
    assert demos.rewards[0, -1] == 10
    assert demos.truncated.nonzero()[1].tolist() == [499]
    assert (demos.instructions, demos.states, demos.pictures) == (["reach-v3"], None, None)


@pytest.mark.integration
def test_demonstrations_version_2_are_drawn_again(quick_compiles):
    demos = demonstrations.load(DATA / "demonstrations-v2.npz")
    assert demos.metadata["env_id"] == "MetaWorld/drawer-open-v3"
    assert demos.lengths.tolist() == [4, 4] and "drawer" in demos.instructions[1]
    drawn = demonstrations.Replay(demos.metadata).draw(demos.states, "corner4", 32, 24)
    assert (np.abs(drawn.astype(int) - demos.pictures["corner4"]) <= 1).mean() > 0.99


def test_demonstrations_version_3_say_what_solves_an_episode():
    demos = demonstrations.load(DATA / "demonstrations-v3.npz")
    assert (demos.metadata["success_at"], demos.metadata["sources"]) == ("last step", {})
    assert demos.lengths.tolist() == [3]


@pytest.mark.parametrize(("version", "threshold"), [(3, 0.05), (4, 0.02)])
def test_adapter_states_have_fetchs_threshold(version, threshold):
    env = gym.make("FetchReach-v4").unwrapped
    env.reset(seed=5)
    env.distance_threshold = 0.1
    env.set_state((DATA / f"state-fetch-v{version}.msgpack").read_bytes())
    assert env.distance_threshold == np.float32(threshold)


@pytest.mark.integration
def test_adapter_state_version_5_has_a_goal_shift_and_factors():
    env = gym.make(
        "jaxenvs/reach-v3", randomise={"puck.size": (0.5, 2)}, backend="native"
    ).unwrapped
    env.reset(seed=5)
    env.set_state((DATA / "state-metaworld-v5.msgpack").read_bytes())
    obs = env.step(np.zeros(4, np.float32))[0]
    np.testing.assert_allclose(np.r_[obs[6], obs[-3:]], [0.03, 0.2, 0.7, 0.1], atol=1e-3)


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
        robot("fetch", "FetchPickAndPlace-v2", {}, np.full(4, 0.5), [1.3944, 0.6478, 0.4249]),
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


def unpickled(name):
    """What a release pickled, an action, and the results that it gave from there on."""
    sample = pickle.loads(gzip.decompress((DATA / f"pickle-{name}-v1.gz").read_bytes()))
    return load_old_pickle(sample["pickle"]), sample["action"], sample["expected"]


def continued(env, action):
    """These samples are two steps into an episode, which ends within the next two."""
    return [env.step(action), env.step(action), env.reset(), env.step(action)]


def assert_same_results(results, expected, tolerance):
    """The last part of each result is an info, which may have gained entries since."""
    for (*ours, info), (*theirs, their_info) in zip(results, expected, strict=True):
        assert_same([*ours, {k: info[k] for k in their_info}], [*theirs, their_info], tolerance)


@pytest.mark.parametrize(
    "name", ["goright", "mt1", "vector", *map(robot, ("fetch", "push", "rearrangement"))]
)
def test_pickled_gymnasium_environment_version_1(name):
    env, action, expected = unpickled(name)
    assert_same_results(continued(env, action), expected, 1e-3)
    remade = gym.make_vec(env.spec) if name == "vector" else gym.make(env.spec)
    assert remade.observation_space == env.observation_space


@pytest.mark.integration
def test_pickled_picture_wrappers_version_1():
    """`FlatGoalEnv(FrameStack(ImageEnv(...)))` keeps its earlier frames."""
    env, action, expected = unpickled("pictures")
    results = continued(env, action)
    for (frames, *_), (their_frames, *_) in zip(results, expected, strict=True):
        assert (frames.shape, frames.dtype) == (their_frames.shape, their_frames.dtype)
        # Separate compilations may round a pixel at an edge differently.
        assert (frames != their_frames).mean(axis=(0, 1)).max() < 0.01
    for result in (*results, *expected):
        for name in ("dist", "img_distance"):  # sums over those pixels
            result[-1].pop(name, None)
    assert_same_results([r[1:] for r in results], [r[1:] for r in expected], 1e-3)


def test_pickled_host_environment_version_1():
    envs, action, expected = unpickled("host")
    results = [envs.reset(), *(envs.step(action) for _ in expected[1:])]
    assert_same_results(results, expected, 1e-6)
    assert any(result[2].any() for result in results[1:])
    envs.close()


def test_pickled_functional_environment_version_1():
    (env, state, params), action, expected = unpickled("functional")
    results = []
    for seed in range(3):
        obs, state, *rest = env.step(jax.random.key(seed), state, action, params)
        results.append(jax.device_get((obs, *rest)))
    assert_same_results(results, expected, 1e-6)


def test_pickled_evaluation_version_1():
    result, *_ = unpickled("evaluation")
    assert result.success_per_task == {"reach-v3": 0.5, "push-v3": 1}
    assert (result.returns_until_success.sum(), result.mean_return, result.diverged) == (10, 5.5, 0)


def test_an_old_pickle_finds_every_module_that_has_not_moved():
    root = Path(fetch.__file__).parents[2]
    files = [*root.glob("jaxenvs/**/[a-z]*.py"), *root.glob("envs_thor_bridge/[a-z]*.py")]
    modules = [".".join(path.relative_to(root).with_suffix("").parts) for path in files]
    assert modules and [name for name in modules if old_pickles._moved(name) != name] == []


def test_an_old_pickle_names_its_migration():
    stored = gzip.decompress((DATA / "pickle-original-api-v1.gz").read_bytes())
    with pytest.raises(pickle.UnpicklingError, match="load_old_pickle"):
        pickle.loads(stored)


@pytest.mark.integration
def test_pickled_household_version_1():
    (env, state, params), action, expected = unpickled("household")
    obs, _, *rest = env.step(jax.random.key(0), state, action, params)
    assert_same_results([jax.device_get((obs, *rest))], expected, 1e-3)


def test_pickle_version_2():
    env, action, expected = pickle.loads(gzip.decompress((DATA / "pickle-v2.gz").read_bytes()))
    assert_same_results(continued(env, action), expected, 1e-3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: make("MetaWorld/push-v3", frame_stack=2)[0],
        lambda: make("Household/OpenToilet-v0", num_rooms=1)[0],
        lambda: gym.make("GoRight-v0", frame_stack=2),
        lambda: gym.make_vec("GoRight-v0", 2),
        lambda: gym.make("Meta-World/MT1", **REACH),
        lambda: ALL_V3_ENVIRONMENTS_GOAL_HIDDEN["reach-v3-goal-hidden"](seed=0),
    ],
)
def test_a_new_pickle_names_one_function_of_ours(build):
    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("jaxenvs"):
                named.add(f"{module}:{name}")
            return super().find_class(module, name)

    env, named = build(), set()
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        env.reset(seed=0)
        getattr(env.unwrapped, "model", None)
    assert type(Watching(io.BytesIO(pickle.dumps(env))).load()) is type(env)
    assert named == {"jaxenvs.storage.pickles:restore"}
