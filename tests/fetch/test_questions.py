"""The question dataset, checked against its own pictures."""

import jax
import numpy as np
import pytest
from PIL import Image

import jaxenvs
from jaxenvs.fetch import questions, write_contact_sheet, write_question_dataset
from tests.command_line import exit_code

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.usefixtures("quick_compiles")
SAMPLES = 70  # more than one batch
# gym-rearrangement's palette, in the order of its encoding.
PALETTE = np.array([(0, 0, 1), (0, 1, 0), (1, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 1)])
TABLE_MIDDLE = (1.3, 0.75, 0.425)  # at the height of the objects' centres
CIRCLE, RECTANGLE, YES, NO = 6, 7, 8, 9


def read(path):
    with h5py.File(path) as file:
        return {name: values[:] for name, values in file.items()}


def answers_from_pixels(image, segmentation, count, middle):
    """Each object's colour, and its five answers, from nothing but the pixels."""
    masks = [segmentation == i + 1 for i in range(count)]
    pixels = [np.argwhere(mask) + 0.5 for mask in masks]
    centres = np.array([each.mean(0) for each in pixels])
    hues = np.array([image[mask].mean(0) > 30 for mask in masks])
    colours = (hues[:, None] == PALETTE).all(-1).argmax(1)
    answers = []
    for mask, centre in zip(masks, centres, strict=True):
        # A sphere changes shade from pixel to pixel; a cube's faces are flat.
        steps = np.diff(image.max(-1).astype(int), axis=1)[mask[:, 1:] & mask[:, :-1]]
        order = np.linalg.norm(centres - centre, axis=1).argsort()
        bottom, right = centre > len(image) * np.array(middle)
        answers += [RECTANGLE if np.median(np.abs(steps)) < 3 else CIRCLE]
        answers += [YES if bottom else NO, NO if right else YES]
        answers += [colours[order[min(1, count - 1)]], colours[order[-1]]]
    return colours, answers


def assert_true_of_the_pictures(data, count, middle=(0.5, 0.5)):
    assert (data["question"].sum(-1) == 2).all() and (data["answer"].sum(-1) == 1).all()
    columns = (data[name] for name in ("image", "segmentation", "question", "answer"))
    for image, segmentation, asked, answered in zip(*columns, strict=True):
        colours, answers = answers_from_pixels(image, segmentation, count, middle)
        assert asked[:, :6].argmax(1).tolist() == np.repeat(colours, 5).tolist()
        assert asked[:, 6:].argmax(1).tolist() == [0, 1, 2, 3, 4] * count
        assert answered.argmax(1).tolist() == answers


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, quick_compiles):
    path = tmp_path_factory.mktemp("vqa") / "new folder" / "six.h5"
    assert exit_code("vqa", "FetchRearrangement6-v1", "--samples", SAMPLES, "--out", path) == 0
    return path


def test_the_file_holds_the_references_encoding(dataset):
    data = read(dataset)
    assert {name: (values.shape[1:], values.dtype.name) for name, values in data.items()} == {
        "image": ((128, 128, 3), "uint8"),
        "segmentation": ((128, 128), "uint8"),
        "position": ((6, 3), "float32"),
        "question": ((30, 11), "bool"),
        "answer": ((30, 10), "bool"),
    }
    assert len(np.unique(data["position"], axis=0)) == SAMPLES
    assert data["answer"].any((0, 1)).all()
    assert sorted(path.name for path in dataset.parent.iterdir()) == ["six-sheet.png", "six.h5"]
    assert np.asarray(Image.open(dataset.with_name("six-sheet.png"))).std() > 20


def test_answers_are_true_of_the_pictures(dataset):
    assert_true_of_the_pictures(read(dataset), 6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "camera"),
    [*((count, "question_camera") for count in (1, 2, 3, 4, 6)), (3, "external_camera_0")],
)
def test_answers_are_true_of_many_pictures(count, camera, tmp_path):
    env, _ = jaxenvs.make(f"FetchRearrangement{count}-v1")
    write_question_dataset(env, tmp_path / "a.h5", 500, camera=camera, seed=1)
    state = env.reset(jax.random.key(0))[1]
    seen = (env.extrinsics(state, None, camera) @ np.array([*TABLE_MIDDLE, 1]))[:3]
    column, row, _ = env.intrinsics(state, None, camera, 128, 128) @ seen / seen[2] + 0.5
    assert_true_of_the_pictures(read(tmp_path / "a.h5"), count, (row / 128, column / 128))


@pytest.mark.slow
def test_a_camera_that_shows_nothing_is_refused(tmp_path):
    env, _ = jaxenvs.make("FetchRearrangement1-v1")
    with pytest.raises(ValueError, match="'lidar' does not show"):
        write_question_dataset(env, tmp_path / "a.h5", 1, camera="lidar", img_size=48)
    assert not list(tmp_path.iterdir())


def test_answers_follow_objects_that_have_moved():
    env, _ = jaxenvs.make("FetchRearrangement3-v1")
    _, state = env.reset_to([1.1, 0.55, 0.425, 1.2, 0.55, 0.425, 1.45, 0.9, 0.425] * 2)
    qpos = state.physics.qpos.at[9:11].set([1.45, 0.8])
    moved = state.replace(physics=state.physics.replace(qpos=qpos))
    answer = jax.jit(lambda state: questions.answer(env, state, "question_camera")[:5])
    before, after = ([*map(questions.answer_text, answer(each))] for each in (state, moved))
    assert before == ["rectangle", "no", "yes", "cyan", "blue"]
    assert after == ["rectangle", "yes", "no", "blue", "cyan"]
    assert questions.question_text(questions.ask(env)[7]) == "Is the cyan object in the left half?"
    with pytest.raises(ValueError, match=r"shape \(11,\)"):
        questions.question_text(questions.ask(env))


@pytest.mark.parametrize("name", ["old.h5", "old-sheet.png"])
def test_nothing_is_overwritten_unasked(name, tmp_path, capsys):
    (tmp_path / name).write_text("precious")
    assert exit_code("vqa", "FetchRearrangement1-v1", "--out", tmp_path / "old.h5") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_an_interrupted_overwrite_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupt(done):
        raise KeyboardInterrupt

    batch = {"image": np.zeros((1, 48, 48, 3), np.uint8)}
    monkeypatch.setattr("jaxenvs.fetch.dataset._batches", lambda *_: iter([batch]))
    path, (env, _) = tmp_path / "old.h5", jaxenvs.make("FetchRearrangement1-v1")
    path.write_text("precious")
    with pytest.raises(KeyboardInterrupt):
        write_question_dataset(env, path, 10**7, overwrite=True, on_progress=interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["FetchPickAndPlace-v2"], "FetchRearrangement tasks"),
        (["GoRight-v0"], "FetchRearrangement tasks"),
        (["FetchRearrangement1-v1", "--size", "8"], "48 or more"),
        (["FetchRearrangement1-v1", "--size", "2000"], "at most 1024"),
        (["FetchRearrangement1-v1", "--camera", "top"], "'question_camera'"),
    ],
)
def test_bad_requests_are_refused(args, message, tmp_path, capsys):
    assert exit_code("vqa", *args, "--out", tmp_path / "a.h5") == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_contact_sheet_needs_a_dataset(tmp_path):
    h5py.File(tmp_path / "other.h5", "w").close()
    with pytest.raises(ValueError, match="not a question dataset"):
        write_contact_sheet(tmp_path / "other.h5", tmp_path / "sheet.png")
