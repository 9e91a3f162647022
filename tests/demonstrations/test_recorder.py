"""Which episodes are played and kept, and by which policy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenvs import demonstrations, train
from jaxenvs.demonstrations import collect, recorder
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")
UNEVEN = {"chances": [0.9, 0.2]}


def test_only_successes_are_each_task_s_first_successes(monkeypatch):
    everything = collect("Walk", 100, options=UNEVEN)
    wins = np.flatnonzero(everything.success.any(1))
    expected = np.sort([*wins[wins % 2 == 0][:4], *wins[wins % 2 == 1][:3]])
    for worlds in (3, 256):
        monkeypatch.setattr(recorder, "_MOST_WORLDS", worlds)
        progress = []
        kept = collect("Walk", 7, options=UNEVEN, only_successes=True, on_progress=progress.append)
        np.testing.assert_array_equal(kept.observations, everything.observations[expected])
        assert kept.instructions == [f"Walk to post {number % 2}." for number in expected]
        assert progress == list(range(1, 8))
        lasts = [expected[expected % 2 == task][-1] for task in (0, 1)]
        assert kept.metadata["attempts"] == [last // 2 + 1 for last in lasts]


def test_a_policy_that_never_succeeds_comes_to_an_end(tmp_path, capsys):
    command = "collect Walk --episodes 4 --only-successes --option chances=[1,0] --out"
    assert exit_code(*command.split(), tmp_path / "new" / "demos.npz") == 1
    assert "failed at walk1 200 times in a row, with 2 of 4" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_patience_counts_failures_in_a_row():
    kept = collect("Walk", 40, options={"chances": [0.5]}, only_successes=True, patience=15)
    assert kept.metadata["attempts"][0] > 40 + 15
    with pytest.raises(RuntimeError, match="2 times in a row"):
        collect("Walk", 40, options={"chances": [0.5]}, only_successes=True, patience=2)


def test_a_task_chosen_in_the_params_is_the_only_one():
    demos = collect("Walk", 3, options={"chances": [0, 1], "params.task_id": 1})
    assert demos.task_ids.tolist() == [1, 1, 1] and demos.success.any(1).all()


def test_a_divergence_truncates_the_step_before_it(tmp_path):
    path = tmp_path / "demos.npz"
    summary = demonstrations.record(path, "Walk", 2, options={"diverges_at": 2})
    assert summary == demonstrations.Summary(2, steps=4, successes=0, attempts=2, diverged=2)
    demos = demonstrations.load(path)
    assert demos.truncated[0].tolist() == [False, True, False, False]
    assert demos.observations[0, :, 1].tolist() == [0, 1, 2, 0, 0]
    with pytest.raises(FloatingPointError, match="first step"):
        collect("Walk", 1, policy=lambda key, obs: jnp.full(1, jnp.nan))


def test_the_stored_actions_are_those_that_were_applied():
    demos = collect("Walk", 20, noise=3.0)
    assert (demos.actions.min(), demos.actions.max()) == (-2, 2)
    moves = np.diff(demos.observations[..., 1])
    np.testing.assert_allclose(moves, demos.actions[..., 0], atol=1e-5)


def test_a_random_policy_and_its_noise_are_independent():
    plain, noisy = (collect("Walk", 250, policy="random", noise=x).actions for x in (0, 0.01))
    assert plain.std() == pytest.approx(4 / 12**0.5, rel=0.1)
    assert abs(np.corrcoef(plain.ravel(), (noisy - plain).ravel())[0, 1]) < 0.1


def test_the_expert_sees_through_wrappers_and_a_function_does_not():
    options = {"frame_stack": 2, "action_repeat": 3}
    assert collect("Walk", 1, options=options).rewards.tolist() == [[1 + 2 + 3, 4]]
    demos = collect("Walk", 1, options=options, policy=lambda key, obs: obs[-1:] / 10)
    np.testing.assert_allclose(demos.actions[0, :, 0], [0, 0.3])


@pytest.mark.integration
def test_a_trained_run_acts_with_the_options_that_it_trained_on(tmp_path):
    run, path = tmp_path / "run", tmp_path / "demos.npz"
    command = "train Walk --steps 64 --num-envs 4 --set num_steps=16 --option frame_stack=2 --out"
    assert exit_code(*command.split(), run) == 0
    assert exit_code("collect", "Walk", "--episodes", 5, "--policy", run, "--out", path) == 0
    demos = demonstrations.load(path)
    assert demos.metadata["options"] == {"frame_stack": 2}
    act = jax.vmap(jax.vmap(lambda obs: train.load_policy(run)(jax.random.key(0), obs)))
    np.testing.assert_allclose(demos.actions, act(demos.observations[:, :-1]), atol=1e-6)
    sampled = collect("Walk", 5, policy=run, sample=True)
    assert np.abs(sampled.actions - act(sampled.observations[:, :-1])).mean() > 0.05
    with pytest.raises(ValueError, match="other observations"):
        collect("Walk", 1, policy=run, options={"frame_stack": 3})


def test_no_success_rate_is_claimed_without_a_flag(tmp_path, capsys):
    path = tmp_path / "demos.npz"
    command = "collect Walk --option flag=other --episodes 2 --out"
    assert exit_code(*command.split(), path) == 0
    assert capsys.readouterr().out == f"Wrote 2 episodes to {path}.\n"
    assert not demonstrations.load(path).success.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("GoRight-v0", "no scripted expert"),
        ("GoRight-v0 --policy random --noise 0.1", "take no noise"),
        ("Walk --option flag=other --only-successes", "no success flag"),
        ("Walk --policy exprt", "expert, random, mt50 or a run's folder"),
        ("Walk --policy .", "not the folder of a run"),
        ("Walk --sample", "Only a trained run"),
        ("Walk --patience 5", "only when only successes"),
        ("Walk --width 64", "name a camera"),
        ("Walk --camera corner", "has no cameras"),
        ("Walk --format hdf5", "Unknown format"),
        ("Walk --camera a/b", "letters, digits"),
        ("Walk --camera a --camera a=b", "same name"),
        ("MetaWorld/reach-v3 --camera corner9", "Unknown camera"),
        ("MetaWorld/reach-v3 --camera a=5", "a name or a View"),
        ('MetaWorld/reach-v3 --camera a={"position":[1,1,1]}', "Did you mean 'pos'"),
        ("MetaWorld/reach-v3 --camera corner --width 0", "width must be"),
        ("MetaWorld/reach-v3 --episodes 10000000", "One file holds"),
    ],
)
def test_impossible_requests_are_refused(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert exit_code("collect", *arguments.split(), "--out", "new/demos") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_options_that_cannot_be_stored_are_refused_before_any_episode(tmp_path):
    with pytest.raises(TypeError, match="cannot hold chances="):
        options = {"chances": np.ones(1)}
        demonstrations.record(tmp_path / "a", "Walk", 1, options=options, on_progress=pytest.fail)
