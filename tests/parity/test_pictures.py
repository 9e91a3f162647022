"""`jaxenvs parity --pictures`."""

import numpy as np
import pytest
from PIL import Image

from jaxenvs.metaworld.original_look.counterparts import COUNTERPARTS
from jaxenvs.parity import comparison, table
from jaxenvs.parity.pictures import SIDE, agreement
from tests.command_line import exit_code
from tests.metaworld.test_original_look import needs_original

pytestmark = pytest.mark.usefixtures("quick_compiles")


def test_a_small_object_in_the_wrong_place_is_a_miss():
    theirs, subjects = np.zeros((2, 20, 20, 3), np.uint8), np.zeros((2, 20, 20), np.uint8)
    subjects[:, :5] = 1
    theirs[0, 10:12, 10:12], subjects[0, 10:12, 10:12] = (11, 0, 0), 2
    row = agreement(theirs, subjects, same=np.roll(theirs, 1, axis=2), replayed=theirs + 10)
    assert row == pytest.approx(
        {"picture_pct": 99, "arm_pct": 100, "objects_pct": 50}
        | {"replay_pct": 100, "replay_subjects_pct": 100}
    )
    results = {"push-v3": row, "soccer-v3": row | {"objects_pct": 100, "fixtures_pct": 97}}
    assert [(task, f.name) for task, f, *_ in comparison.misses(results)] == [
        ("push-v3", "objects_pct")
    ]
    push, _, lowest = table.markdown([results]).replace(" ", "").splitlines()[2:]
    assert "|**50.00**||" in push and "|50.00|97.00|" in lowest


@pytest.mark.parametrize("flags", [["--camera", "corner"], ["--pictures", "--policies"]])
def test_options_of_the_other_comparison_are_refused(flags, capsys):
    assert exit_code("parity", *flags) == 1
    assert "--pictures" in capsys.readouterr().err


@needs_original
def test_the_pictures_are_the_originals_and_a_misplaced_marker_is_not(
    tmp_path, capsys, monkeypatch
):
    pull = COUNTERPARTS["coffee-pull-v3"]
    monkeypatch.setitem(COUNTERPARTS, "coffee-pull-v3", pull._replace(marker_offset=(0, 0, 0.03)))
    page = tmp_path / "page.md"
    page.write_text("Before.\n\n| Task | Worst picture, % |\n| stale | 1 |\n")
    options = ["--tasks", "coffee-pull-v3,box-close-v3", "--camera", "Corner4", "--out", tmp_path]
    assert exit_code("parity", "--pictures", *options, "--table", page) == 1
    *_, lowest, miss = capsys.readouterr().out.splitlines()
    assert miss.startswith("Miss on mjx, coffee-pull-v3: Markers")
    assert float(lowest.split("|")[2]) > 99.9
    assert page.read_text().startswith("Before.") and page.read_text().endswith(lowest + "\n")
    with Image.open(tmp_path / "box-close-v3-seed0-mjx.png") as sheet:
        assert sheet.size == (9 * SIDE, SIDE)


@pytest.mark.slow
@needs_original
def test_every_task_is_drawn_as_in_the_original(tmp_path):
    assert exit_code("parity", "--pictures", "--tasks", "MT50", "--out", tmp_path) == 0
