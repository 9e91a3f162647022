"""A writer that fails or is stopped names its file, keeps the old one, and leaves nothing else."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs.fetch import dataset
from jaxenvs.parity import recording, table
from jaxenvs.render import video
from jaxenvs.storage.files import atomic_writer, check_writable
from jaxenvs.train import checkpoint
from tests.full_disk import files_limited_to

DATA = Path(__file__).with_name("data")
NOISE = np.random.default_rng(0).integers(256, size=(8, 48, 48, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    """Calls the writer of a file, which it tells by the name."""
    pytest.importorskip("h5py")
    folder = tmp_path_factory.mktemp("run")
    shutil.copy(DATA / "checkpoint-v1.msgpack", folder / checkpoint.CHECKPOINT)
    saved, (env, _) = checkpoint.load(folder), jaxenvs.make("FetchRearrangement1-v1")
    demos = demonstrations.load(DATA / "demonstrations-v1.npz")

    def questions(path):
        batch = {"image": NOISE, "answer": NOISE[:, 0] > 127}
        with mock.patch.object(dataset, "_batches", lambda *_: itertools.repeat(batch)):
            dataset.write_question_dataset(env, path, 20, overwrite=True)

    def film(path):
        video._save(path, map(Image.fromarray, NOISE[:2]), 40)

    writers = {
        "checkpoint.msgpack": lambda path: checkpoint.save(path.parent, *saved),
        "demos.npz": lambda path: demos.save(path, overwrite=True),
        "recording.npz": recording.load(DATA.parent / "parity/recording-v1.npz").save,
        "table.md": lambda path: table.write("| Task | Start, mm |\n" * 9, path),
        "questions.h5": questions,
        **dict.fromkeys(["video.gif", "video.webp", "video.png"], film),
    }
    return lambda path: writers[path.name](path)


@pytest.mark.parametrize(
    "name",
    [
        *("checkpoint.msgpack", "demos.npz", "recording.npz", "table.md", "questions.h5"),
        *("video.gif", "video.webp", "video.png"),
    ],
)
def test_a_disk_that_fills_at_any_point(name, write, tmp_path, capsys):
    path = tmp_path / name
    write(path)
    whole = path.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 8, dtype=int).tolist():
        with pytest.raises(OSError) as raised, files_limited_to(size):
            write(path)
        assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
        assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == whole
    assert capsys.readouterr().err == ""


def test_a_failure_removes_the_folders_that_it_made(tmp_path):
    path = tmp_path / "new" / "folders" / "file"
    check_writable(path, overwrite=False)
    with pytest.raises(KeyboardInterrupt), atomic_writer(path):
        raise KeyboardInterrupt
    assert tmp_path.is_dir() and not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_two_writers_of_one_path_do_not_mix(tmp_path):
    with atomic_writer(tmp_path / "file") as first, atomic_writer(tmp_path / "file") as second:
        first.write(b"first")
        second.write(b"the second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_a_path_that_cannot_be_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileExistsError, match="a pipe"):
        check_writable(tmp_path / "pipe", overwrite=True)
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="file/new/name"):
        check_writable(tmp_path / "file" / "new" / "name", overwrite=True)


@pytest.mark.integration
def test_sigterm_leaves_the_old_file_alone(tmp_path):
    script = """
import pathlib, signal, sys
from jaxenvs.storage.files import atomic_writer
with atomic_writer(pathlib.Path(sys.argv[1])) as file:
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    (tmp_path / "file").write_text("old")
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "file"], capture_output=True)
    assert (result.returncode, result.stderr) == (-signal.SIGTERM, b"")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
