"""Marks, and text that users have written."""

import numpy as np
import pytest

from jaxenvs.render import lettering
from jaxenvs.render.captions import Caption, Mark, frame_size, in_words, with_caption, with_marks
from jaxenvs.render.lettering import font_for, lines_of

PICTURE = np.full((100, 300, 3), 128, np.uint8)
CAPTION = Caption("Open the fridge", 3, "MoveAhead", True, 1, 4)


@pytest.mark.parametrize(
    "change",
    [
        {"instruction": "Откройте холодильник"},
        {"step": 4},
        {"action": "MoveBack"},
        {"succeeded": False},
        {"progress": 2},
        {"holding": "egg"},
    ],
)
def test_each_fact_shows_below_the_picture(change):
    one, other = (with_caption(PICTURE, x) for x in (CAPTION, CAPTION._replace(**change)))
    np.testing.assert_array_equal(other[:100], PICTURE)
    assert (one != other).any()


@pytest.mark.parametrize("text", ["", "long " * 9999, "x" * 9999, "a\nb\t\0 \ud800 $\\frac{$ é"])
@pytest.mark.parametrize("side", [2, 300])
def test_any_text_fits(text, side):
    marks = [Mark(text, 0, (0, 0, 1, 1), (0, 0, side, side))]
    caption = CAPTION._replace(instruction=text, holding=text, marks=marks)
    frame = with_caption(np.zeros((side, side, 3), np.uint8), caption)
    assert frame.shape[1::-1] == frame_size(side, side, text) and len(frame) < side + 170
    assert (frame[side:, -2:] == frame[-1, -1]).all()  # Nothing runs off the edge.


def test_lines_lose_no_word_until_there_are_too_many():
    text = "Put the pot on the stove, " * 4 + "Donaudampfschifffahrtsgesellschaftskapitän"
    lines = lines_of(text, font := font_for(text, 12), 120, 20)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert lines[0] == "Put the pot on the" and max(map(font.getlength, lines)) <= 120
    assert lines_of(text, font, 120, 2)[1].endswith("…")


def test_letters_that_the_usual_font_lacks_come_from_another_or_are_reported(monkeypatch, tmp_path):
    usual = font_for("a", 12).path
    other, damaged = usual.replace("DejaVuSans", "STIXGeneral"), tmp_path / "damaged.ttf"
    damaged.write_text("no font")
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [str(damaged), other])
    assert lettering._font_file.__wrapped__(frozenset("é\U0001d49c")) == other
    with pytest.warns(UserWarning, match="in place of '冷'"):
        assert lettering._font_file.__wrapped__(frozenset("é冷")) == usual


def test_labels_hide_neither_each_other_nor_their_objects_and_stay_in_their_part():
    def changed(*marks):
        return (with_marks(PICTURE, marks) != PICTURE).any(-1)

    marks = [
        Mark("potato slice", item, (152, 50, 160, 58), (150, 0, 300, 100)) for item in range(3)
    ]
    one, three = changed(marks[0]), changed(*marks)
    assert three.sum() > 2.5 * one.sum() > 1000
    assert not three[:, :150].any() and not three[53:56, 155:158].any()


def test_names_become_words():
    assert [*map(in_words, ["TVStand", "CD", "MoveAhead"])] == ["TV stand", "CD", "move ahead"]
