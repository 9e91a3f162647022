"""In every format, a run that fails loses nothing and leaves nothing, and memory does not grow."""

import errno
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from jaxenvs import demonstrations
from jaxenvs.demonstrations import collecting, recorder
from jaxenvs.storage.files import atomic_folder
from tests.command_line import exit_code
from tests.full_disk import files_limited_to

EXTRAS = {"minari": "minari", "lerobot": "pyarrow"}
FOLDERS = [pytest.param(name, marks=pytest.mark.integration) for name in EXTRAS]
FORMATS = ["npz", *FOLDERS]


@pytest.fixture
def write(format, monkeypatch):
    pytest.importorskip(EXTRAS.get(format, "numpy"))
    monkeypatch.setattr(recorder, "steps_per_second", lambda env: 10)
    return lambda path, episodes=3, **settings: demonstrations.record(
        path, "Walk", episodes, format=format, **settings
    )


def contents(folder):
    return {x.relative_to(folder): x.is_file() and x.read_bytes() for x in folder.rglob("*")}


@pytest.mark.parametrize("format", FORMATS)
def test_only_a_finished_run_that_was_told_to_replaces_a_dataset(write, tmp_path):
    def interrupt(done):
        if done == 2:
            raise KeyboardInterrupt

    write(tmp_path / "demos")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="--overwrite"):
        write(tmp_path / "demos")
    for path in (tmp_path / "demos", tmp_path / "new" / "demos"):
        with pytest.raises(KeyboardInterrupt):
            write(path, overwrite=True, on_progress=interrupt)
    assert contents(tmp_path) == before
    write(tmp_path / "demos", overwrite=True, seed=1)
    assert contents(tmp_path).keys() == before.keys() and contents(tmp_path) != before


@pytest.mark.parametrize("format", FORMATS)
def test_a_dataset_that_appears_meanwhile_is_kept(write, tmp_path):
    def finish_first(done):
        write(tmp_path / "demos", seed=1)
        theirs.update(x for x in contents(tmp_path).items() if ".partial" not in str(x[0]))

    theirs = {}
    with pytest.raises(FileExistsError):
        write(tmp_path / "demos", 1, on_progress=finish_first)
    assert contents(tmp_path) == theirs


@pytest.mark.parametrize("format", FORMATS)
def test_a_disk_that_fills(write, tmp_path, capfd):
    write(tmp_path / "demos")
    before = contents(tmp_path)
    largest = max(len(content) for content in before.values() if content)
    for size in (0, largest // 2, largest - 1):
        with pytest.raises(OSError) as raised, files_limited_to(size):
            write(tmp_path / "demos", overwrite=True)
        assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path / "demos"))
        assert contents(tmp_path) == before
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("format", FOLDERS)
def test_a_folder_with_anything_else_in_it_is_never_replaced(write, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(FileExistsError, match="working folder"):
        patch.chdir(tmp_path)
        write(".")
    write(tmp_path)  # An empty folder will do.
    (tmp_path / "notes.txt").touch()
    with pytest.raises(FileExistsError, match=r"holds notes\.txt"):
        write(tmp_path, overwrite=True)
    with pytest.raises(NotADirectoryError, match="name a folder"):
        write(tmp_path / "notes.txt", overwrite=True)
    (tmp_path / "project" / "data").mkdir(parents=True)
    with pytest.raises(FileExistsError, match="never replaced"):
        write(tmp_path / "project", overwrite=True)


def test_a_folder_is_put_back_if_its_successor_cannot_take_its_place(tmp_path, monkeypatch):
    def rename(source, target):
        if source.suffix == ".partial":
            raise KeyboardInterrupt
        shutil.move(source, target)

    (tmp_path / "folder" / "old").mkdir(parents=True)
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "folder") as new:
        (new / "new").touch()
    assert contents(tmp_path) == before


@pytest.mark.integration
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_nothing_that_opens(stop, tmp_path):
    minari = pytest.importorskip("minari")
    script = """
import signal, sys
from jaxenvs.demonstrations import record
stop = lambda done: done == 2 and signal.raise_signal(int(sys.argv[2]))
record(sys.argv[1], "GoRight-v0", 3, policy="random", format="minari", on_progress=stop)
"""
    command = [sys.executable, "-c", script, tmp_path / "demos", str(int(stop))]
    assert subprocess.run(command).returncode == -stop
    left = list(tmp_path.iterdir())
    assert [path.suffix for path in left] == [".partial"] * (stop == signal.SIGKILL)
    for path in left:
        with pytest.raises(KeyError, match="dataset_id"):
            minari.MinariDataset(path / "data")


@pytest.mark.parametrize(("format", "module"), EXTRAS.items())
def test_a_missing_extra_is_named(format, module, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    assert exit_code("collect", "Walk", "--format", format, "--out", tmp_path / "demos") == 1
    assert f'pip install ".[{format}]"' in capsys.readouterr().err


@pytest.mark.parametrize("format", FORMATS)
def test_no_episode_stays_in_memory(write, tmp_path, monkeypatch):
    class WithPictures(recorder.Recorder):
        def _assemble(self, task_id, steps, pictures):
            frames = np.zeros((5, 128, 256, 3), np.uint8)
            return super()._assemble(task_id, steps, {"scene": frames})

    def note(done):
        if done == 1:
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[0])

    monkeypatch.setattr(collecting, "Recorder", WithPictures)
    held = []
    try:
        write(tmp_path / "demos", 20, on_progress=note)
    finally:
        tracemalloc.stop()
    assert held[-1] - held[4] < 5 * 128 * 256 * 3
