"""`jaxenvs parity`, and the recordings that it keeps."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jaxenvs.metaworld import BENCHMARKS
from jaxenvs.parity import comparison, recording, table
from jaxenvs.parity.original import Original
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")

# Recorded from `metaworld` 3.1.2 in format version 1. Never write it again: add a new version.
SAMPLE = Path(__file__).with_name("recording-v1.npz")
TASK, NAME = "drawer-open-v3", "drawer-open-v3-seed1.npz"


@pytest.fixture
def kept(tmp_path):
    return shutil.copy(SAMPLE, tmp_path / NAME)


@pytest.fixture
def parity(tmp_path):
    usual = ["--tasks", TASK, "--seed", 1, "--episodes", 3, "--out", tmp_path]
    return lambda *arguments: exit_code("parity", *usual, *arguments)


@pytest.fixture
def refusal(parity, capsys):
    def refusal(*arguments):
        assert parity(*arguments) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal


@pytest.fixture
def no_uv(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def test_version_1_opens():
    sample = recording.load(SAMPLE)
    assert (sample.task, sample.seed, sample.positions.shape) == (TASK, 1, (3, 200, 3, 3))
    assert sample.policy_solved.all()
    handle = sample.positions[0, :, 1]
    np.testing.assert_allclose(handle[-1] - handle[0], [0, -0.20195, 0], atol=1e-5)


def test_a_kept_recording_needs_no_original_and_fills_a_page(kept, parity, no_uv, tmp_path, capsys):
    page = tmp_path / "page.md"
    before, after = "Before.\n\n| Task | Another table |\n\n", "\nAfter.\n"
    page.write_text(f"{before}| Task | Start, mm |\n| --- | --- |\n| stale | 1 |\n{after}")
    assert parity("--no-policies", "--episodes", 2, "--table", page) == 0
    title, *rows, verdict = capsys.readouterr().out.splitlines(keepends=True)
    assert title == "mjx, seed 1, 2 episodes a task\n" and "within" in verdict
    assert rows[2].startswith(f"| {TASK} | 0.")
    assert page.read_text() == before + "".join(rows) + after
    assert kept.read_bytes() == SAMPLE.read_bytes()


def test_a_miss_is_named_and_exits_with_1(kept, parity, capsys):
    sample = recording.load(kept)
    replace(sample, positions=sample.positions + np.float32([[0], [0.05], [0]])).save(kept)
    assert parity("--no-policies") == 1
    printed = capsys.readouterr().out
    assert f"Miss on mjx, {TASK}: Object drift, mm is 86." in printed and "**86." in printed


def test_a_short_recording_is_made_again(kept, tmp_path):
    sample, asked = recording.load(kept), []
    sample.first(1).save(kept)

    def record(*arguments):
        asked.append(arguments)
        return sample

    for episodes in (1, 3, 3, 2):
        assert recording.load_or_record(tmp_path, TASK, 1, episodes, record).episodes == episodes
    assert asked == [(TASK, 1, 3, False)]


def test_limits():
    def missed(tasks, **row):
        return [(task, f.name) for task, f, *_ in comparison.misses(dict.fromkeys(tasks, row))]

    assert missed([TASK], hand_mm=10, expert_pct=80) == []
    assert missed([TASK], hand_mm=np.nan) == [(TASK, "hand_mm")]
    assert missed([TASK], expert_pct=70) == [(TASK, "expert_pct")]
    assert missed(["door-lock-v3"], start_mm=3) == [("door-lock-v3", "start_mm")]
    assert missed(BENCHMARKS["MT10"], hand_mm=10) == [("all tasks", "hand_mm")]


def test_a_table_of_two_backends_goes_into_a_new_file(tmp_path):
    runs = [{TASK: {"start_mm": 0.1}}, {TASK: {"start_mm": 3.0}}]
    table.write(table.markdown(runs), tmp_path / "new" / "table.md")
    assert f"| {TASK} | 0.1 / **3.0** |\n" in (tmp_path / "new" / "table.md").read_text()


def test_bad_arguments_are_refused_before_recording(refusal, no_uv, tmp_path):
    assert "Did you mean 'reach-v3'?" in refusal("--tasks", "MT10,reach")
    assert "Unknown backend" in refusal("--backend", "bullet")
    (tmp_path / "notes.md").write_text("Mine.")
    assert "no parity table" in refusal("--table", tmp_path / "notes.md")
    assert "--clumsy goes with neither" in refusal("--clumsy", "--no-policies")
    assert "--clumsy goes with neither" in refusal("--clumsy", "--pictures")
    assert "is not a program" in refusal("--python", tmp_path / "python")


def test_tasks_match_in_any_letter_case(refusal, monkeypatch):
    def record(self, task, *rest):
        raise RuntimeError(f"Asked for {task}.")

    monkeypatch.setattr(Original, "record", record)
    assert "Asked for reach-v3." in refusal("--no-policies", "--tasks", "Reach-V3")


def test_a_missing_uv_is_named_with_its_remedy(refusal, no_uv):
    assert "`pip install uv`" in refusal()


def test_an_interpreter_with_another_mujoco_is_refused(refusal):
    assert "The original is metaworld 3.1.2 and mujoco 3.3.0" in refusal("--python", sys.executable)


def test_an_interpreter_that_stops_is_reported(refusal):
    assert "stopped with status 1" in refusal("--python", shutil.which("false"))


def test_unusable_recordings_are_refused_and_left_alone(kept, refusal, tmp_path):
    shutil.copy(kept, tmp_path / f"{TASK}-seed2.npz")
    assert "at seed 1" in refusal("--no-policies", "--seed", 2)
    np.savez(kept, metadata=json.dumps({"format": "jaxenvs-parity", "format_version": 2}))
    assert "version 2" in refusal("--no-policies")
    kept.write_bytes(SAMPLE.read_bytes()[:999])
    assert "damaged" in refusal("--no-policies")
    assert kept.stat().st_size == 999


@pytest.mark.integration
def test_the_original_is_recorded_and_its_policy_runs_here(parity, tmp_path, capsys):
    assert parity() == 0
    header, _, row = capsys.readouterr().out.splitlines()[1:4]
    assert "Their policy's loss" in header and row.split()[-4:] == ["100", "|", "0", "|"]
    made, sample = recording.load(tmp_path / NAME), recording.load(SAMPLE)
    np.testing.assert_array_equal(made.variations, sample.variations)
    np.testing.assert_allclose(made.positions, sample.positions, atol=0.002)


@pytest.mark.integration
def test_the_clumsy_policy_makes_the_same_mistakes_in_both(parity, tmp_path, capsys):
    """Reaching touches nothing, so any gap would come from other mistakes."""
    assert parity("--clumsy", "--tasks", "reach-v3", "--episodes", 4) == 0
    cells = capsys.readouterr().out.splitlines()[3].strip("| ").split("|")
    theirs, ours, gap, their_return, our_return, _ = map(float, cells[1:])
    assert (ours, gap) == (theirs, 0) and our_return == pytest.approx(their_return, abs=2)
    made = recording.load(tmp_path / "reach-v3-seed1-clumsy.npz")
    assert made.clumsy and np.float32(made.actions[..., 3]).std() == pytest.approx(0.35, abs=0.05)


def test_a_usual_recording_is_not_taken_for_a_clumsy_one(kept):
    kept.rename(kept.with_stem(f"{kept.stem}-clumsy"))
    with pytest.raises(ValueError, match="without --clumsy"):
        recording.load_or_record(kept.parent, TASK, 1, 3, None, clumsy=True)


@pytest.mark.integration
def test_an_error_in_the_original_is_reported():
    with Original() as original, pytest.raises(RuntimeError, match="stopped with status 1"):
        original.record("no-such-task", 0, 1)
