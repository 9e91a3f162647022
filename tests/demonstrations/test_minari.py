"""Minari's own loader reads back what was played."""

import jax
import numpy as np
import pytest

from jaxenvs import demonstrations
from tests.command_line import exit_code

pytestmark = pytest.mark.integration


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return pytest.importorskip("minari")


def test_every_value_is_read_back(collected, minari, tmp_path):
    request, demos = collected
    demonstrations.record(tmp_path / "minari/robots/demos-v0", **request, format="minari")
    assert list(minari.list_local_datasets()) == ["robots/demos-v0"]
    dataset = minari.load_dataset("robots/demos-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (
        len(demos.lengths),
        demos.lengths.sum(),
    )
    about = dataset.storage.metadata["jaxenvs"]
    assert about == {"format": "jaxenvs-demonstrations", "format_version": 3, **demos.metadata}
    labels = list(dataset.storage.get_episode_metadata(range(len(dataset))))
    assert [label["instruction"] for label in labels] == demos.instructions

    ((camera, pictures),) = demos.pictures.items()
    seen = demos.observations
    seen = (seen if isinstance(seen, dict) else {"observation": seen}) | {
        f"{camera}_image": pictures
    }
    for index, episode in enumerate(dataset):
        length = demos.lengths[index]
        np.testing.assert_equal(
            (episode.observations, episode.infos["states"]),
            jax.tree.map(lambda x, at=(index, slice(length + 1)): x[at], (seen, demos.states)),
        )
        found = episode.actions, episode.rewards, episode.terminations, episode.truncations
        expected = demos.actions, demos.rewards, demos.terminated, demos.truncated
        np.testing.assert_equal(found, [x[index, :length] for x in expected])
        np.testing.assert_equal(episode.infos["success"][1:], demos.success[index, :length])
        assert (episode.terminations | episode.truncations).nonzero()[0].tolist() == [length - 1]
        assert {
            name: x[-1] for name, x in episode.observations.items()
        } in dataset.observation_space
    redrawn = demonstrations.Replay(about).draw(
        episode.infos["states"], about["cameras"][camera], 40, 32
    )
    np.testing.assert_array_equal(redrawn, episode.observations[f"{camera}_image"])

    env = dataset.recover_environment()
    assert env.observation_space == dataset.observation_space
    env.reset(seed=0)
    ends = [env.step(np.zeros(4))[3] for _ in range(demos.actions.shape[1])]
    assert np.flatnonzero(ends).tolist() == [len(ends) - 1]


def test_a_folder_anywhere_opens_and_one_in_minari_s_own_needs_an_id(minari, tmp_path, capsys):
    command = "collect GoRight-v0 --policy random --episodes 12 --format minari --out"
    assert exit_code(*command.split(), tmp_path / "my demos") == 0
    dataset = minari.MinariDataset(tmp_path / "my demos" / "data")
    assert (dataset.spec.dataset_id, dataset.action_space.n) == ("my-demos-v0", 2)
    assert [episode.id for episode in dataset] == list(range(12))
    assert exit_code(*command.split(), tmp_path / "minari" / "demos") == 1
    assert "must be an id such as push-v0" in capsys.readouterr().err
