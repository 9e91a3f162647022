"""`jaxenvs play`."""

import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxenvs
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.fixture(scope="module")
def goright():
    return jaxenvs.make("GoRight-v0")


def run(capsys, *args):
    code = exit_code("play", *args)
    printed = capsys.readouterr()
    return code, printed.out + printed.err


def read(path):
    """The frames of a video, and its length in seconds."""
    with Image.open(path) as video:
        shown = [
            (np.array(frame.convert("RGB")), frame.info["duration"])
            for frame in ImageSequence.Iterator(video)
        ]
    frames, milliseconds = zip(*shown, strict=True)
    return np.array(frames), sum(milliseconds) / 1000


@pytest.mark.integration
def test_the_expert_is_filmed_in_real_time(tmp_path, capsys):
    out = tmp_path / "new folder" / "reach.gif"
    view = ["--width", 64, "--height", 48, "--camera", "corner2"]
    code, printed = run(capsys, "MetaWorld/reach-v3", "--out", out, "--steps", 80, *view)
    assert code == 0
    assert "80 steps" in printed and ", success" in printed
    frames, seconds = read(out)
    assert frames.shape[1:] == (48, 64, 3)
    assert seconds == pytest.approx(80 * 0.0125 + 0.04, rel=0.1)  # and the last frame
    assert (frames[0] != frames[-1]).any(-1).mean() > 0.01


@pytest.mark.integration
@pytest.mark.parametrize(
    ("options", "look"),
    [([], "film"), (["--option", "look=plain"], "plain")],
    ids=["best", "asked"],
)
def test_a_robot_is_filmed_in_the_best_look_unless_another_is_asked_for(
    tmp_path, capsys, monkeypatch, options, look
):
    drawn = []

    def render(self, state, params=None, camera=None, look=None):
        drawn.append(look)
        return np.zeros((8, 8, 3), np.uint8)

    monkeypatch.setattr("jaxenvs.render.Renderable.render", render)
    out = tmp_path / "reach.gif"
    assert run(capsys, "MetaWorld/reach-v3", "--out", out, "--steps", 1, *options)[0] == 0
    assert drawn[-1] == look


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".PNG"])
def test_episodes_follow_one_another(tmp_path, capsys, suffix):
    out = tmp_path / f"random{suffix}"
    code, printed = run(capsys, "GoRight-v0", "--out", out, "--steps", 6, "--episodes", 2)
    assert code == 0
    assert "Episode 2: 6 steps" in printed and "14 frames" in printed
    assert read(out)[1] == pytest.approx(14 * 0.12)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--policy", "expert"], "has no scripted expert"),
        (["--policy", "exprt"], "expert, random, mt50 or a run's folder"),
        (["--policy", "."], "not the folder of a run"),
        (["--out", "x.mp4"], "Valid values: '.gif'"),
        (["--out", "kept.gif"], "--overwrite"),
        (["--camera", "corner"], "Unknown camera"),
        (["--width", 0], "width must be"),
        (["--width", 70000], "width can be at most"),
        (["--episodes", 1000], "pixels in all"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, capsys, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.gif").write_text("mine")
    code, printed = run(capsys, "GoRight-v0", *args)
    assert code == 1 and message in printed
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept.gif": "mine"}
