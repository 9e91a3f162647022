"""Whatever happens to its bytes, a stored thing reads back equal or is refused by name."""

import json
import random
from dataclasses import asdict
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from jaxenvs import demonstrations
from jaxenvs.fetch import dataset
from jaxenvs.parity import recording
from jaxenvs.storage.files import decoding
from jaxenvs.train import checkpoint

DATA = Path(__file__).with_name("data")
CASES = 30  # of each kind of damage


def damaged(whole):
    rng = random.Random(0)

    def place():
        """Anywhere, or near either end, where the headers and indexes are."""
        reach = rng.choice([600, len(whole)])
        return rng.randrange(-reach, reach) % len(whole)

    yield from (b"", b"\x01", b"hello", bytes(len(whole)), rng.randbytes(len(whole)), whole * 2)
    for _ in range(CASES):
        yield whole[: place()]
        for at, patch in [(place(), rng.randbytes(8)), (place(), bytes(64))]:
            yield (whole[:at] + patch + whole[at + len(patch) :])[: len(whole)]
        for _ in range(2):
            yield flipped(whole, place(), rng.randrange(8))


def flipped(whole, at, bit):
    return whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]


def read_checkpoint(path):
    run, arrays = checkpoint.load(path.parent)
    return run.model_dump(), arrays


def read_questions(path):
    """What the contact sheet reads, and then every array, as a user would."""
    shown = dataset._first_samples(path)
    with decoding(path, "whole"), pytest.importorskip("h5py").File(path) as file:
        return shown, file.attrs["seed"], {name: values[:] for name, values in file.items()}


FILES = {
    "checkpoint": (DATA / "checkpoint-v2.msgpack", read_checkpoint),
    "demonstrations": (
        DATA / "demonstrations-v1.npz",
        lambda path: asdict(demonstrations.load(path)),
    ),
    "pictures": (DATA / "demonstrations-v2.npz", lambda path: asdict(demonstrations.load(path))),
    "questions": (DATA / "questions-v1-checksums.h5", read_questions),
    "recording": (
        DATA.parent / "parity/recording-v1.npz",
        lambda path: asdict(recording.load(path)),
    ),
}


def assert_equal_or_refused(whole, read, name):
    expected, refused = read(whole), 0
    for content in damaged(whole):
        try:
            found = read(content)
        except ValueError as error:
            assert type(error) is ValueError and name in str(error)
            refused += 1
        else:
            np.testing.assert_equal(found, expected)
    assert refused > CASES


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file(kind, tmp_path):
    sample, read = FILES[kind]
    path = tmp_path / checkpoint.CHECKPOINT  # the other formats take any name

    def write_and_read(content):
        path.write_bytes(content)
        return read(path)

    assert_equal_or_refused(sample.read_bytes(), write_and_read, str(path))


def test_damaged_state_bytes():
    env = gym.make("GoRight-v0").unwrapped
    env.reset(seed=0)

    def read(content):
        env.set_state(content)
        return env.get_state()

    assert_equal_or_refused((DATA / "state-goright-v2.msgpack").read_bytes(), read, "state")


def test_a_damaged_goal_checkpoint():
    env = gym.make("Meta-World/MT1", env_name="reach-v3", num_goals=2, seed=9).unwrapped

    def read(content):
        with decoding("The goal checkpoint", "JSON"):  # The file is the user's to write and parse.
            checkpoints = json.loads(content)
        env.load_checkpoint(checkpoints)
        return env.get_checkpoint()

    assert_equal_or_refused((DATA / "goals-v2.json").read_bytes(), read, "goal checkpoint")


def test_a_checkpoint_cannot_pass_for_one_that_had_no_checksum(tmp_path):
    whole = (DATA / "checkpoint-v2.msgpack").read_bytes()
    (tmp_path / checkpoint.CHECKPOINT).write_bytes(whole.replace(b"version\x02", b"version\x01"))
    with pytest.raises(ValueError, match="is damaged"):
        checkpoint.load(tmp_path)


def test_an_archive_cannot_lose_an_entry_or_part_of_one(tmp_path):
    path, arrays = tmp_path / "demos.npz", [np.zeros(1)] * 6
    observations = {"first": np.random.default_rng(0).random(9000), "second": np.zeros(1)}
    demonstrations.Demonstrations({}, observations, *arrays).save(path)
    whole = path.read_bytes()
    # In the index, a name is 46 bytes into its entry, and 14 after the length of the comment.
    at, size = whole.rindex(b"observations/first") - 14, 46 + len("observations/second.npy")
    path.write_bytes(whole[:at] + bytes([size]) + whole[at + 1 :])
    with pytest.raises(ValueError, match="is damaged"):
        demonstrations.load(path)

    path.write_bytes(whole)
    with np.load(path) as archive:
        np.savez(tmp_path / "plain.npz", **archive)
    path.write_bytes((tmp_path / "plain.npz").read_bytes().replace(b"(9000,)", b"(1000,)"))
    with pytest.raises(ValueError, match="is damaged"):
        demonstrations.load(path)


@pytest.mark.parametrize("kind", FILES)
def test_a_missing_file_is_not_called_damaged(kind, tmp_path):
    with pytest.raises(FileNotFoundError):
        FILES[kind][1](tmp_path / "absent")
