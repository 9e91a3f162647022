"""A part's files: edits to them, and their digests."""

import os
from dataclasses import replace

import pytest

from jaxenvs.metaworld import Task, Variations, parts
from jaxenvs.metaworld.stage import stage_of
from jaxenvs.physics import Body
from tests.metaworld.mjcf.fragments import BLOCK, RED, box, mesh

pytestmark = pytest.mark.filterwarnings("error")


def task_with(make_parts):
    members = {"name": "own", "variations": Variations((), ()), "place": lambda *_: {}}
    return type("Own", (Task,), members | {"parts": lambda _: make_parts()})


def edit(path, old, new):
    """Keeps the file's times, so that only its content can tell."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def layered(write, tmp_path):
    """A block whose mass comes from a mesh, through an include of an include."""
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/outer.xml").write_text('<mujoco><include file="inner.xml"/></mujoco>')
    (tmp_path / "sub/inner.xml").write_text(
        '<mujoco><default><geom density="1000"/></default></mujoco>'
    )
    corners, faces = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\n", "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4"
    (tmp_path / "cube.obj").write_text(corners + faces)
    rest = '<include file="sub/outer.xml"/>\n<asset><mesh file="cube.obj"/></asset>'
    return write(f'<body name="b">{mesh()}{box(half=0.01)}</body>', rest)


# The mesh's volume is 1 / 6000, and the box's 8e-6.
EDITS = {
    "part.xml": ("0.01", "0.02", 1 / 6 + 0.064),
    "sub/inner.xml": ("1000", "3000", 1 / 2 + 0.024),
    "cube.obj": (".1", ".2", 8 / 6 + 0.008),
}


@pytest.mark.usefixtures("with_meshes")
@pytest.mark.parametrize("file", EDITS)
def test_an_edited_file_is_never_stale(file, layered):
    early = parts.from_mjcf(layered)
    fresh = task_with(lambda: [parts.from_mjcf(layered)])
    stale = [task_with(lambda: [replace(early, rgba=RED)])]
    stale.append(task_with(lambda: [Body("repacked", early.parts)]))
    before = stage_of(fresh).sources
    assert list(before) == ["part.xml"]
    assert [stage_of(task).sources for task in stale] == [before, before]
    old, new, mass = EDITS[file]
    edit(layered.parent / file, old, new)
    stage = stage_of(fresh)
    assert stage.model.body("b").mass[0] == pytest.approx(mass)
    assert stage.sources["part.xml"] != before["part.xml"]
    for task in stale:
        with pytest.raises(ValueError, match=f"{(layered.parent / file).name} was edited"):
            stage_of(task)


@pytest.mark.usefixtures("with_meshes")
def test_a_digest_depends_on_neither_line_endings_nor_the_folder(layered, tmp_path_factory):
    before = stage_of(task_with(lambda: [parts.from_mjcf(layered)])).sources
    moved = layered.parent.rename(tmp_path_factory.mktemp("elsewhere") / "part")
    for file in moved.rglob("*.*"):
        file.write_text(file.read_text(), newline="\r\n")
    assert stage_of(task_with(lambda: [parts.from_mjcf(moved / "part.xml")])).sources == before


def test_parts_may_come_from_files_of_one_name(write):
    def digest(*halves):
        def make_parts():
            return [parts.from_mjcf(write(box(half=x)), name=str(i)) for i, x in enumerate(halves)]

        return stage_of(task_with(make_parts)).sources["part.xml"]

    assert len({digest(0.01, 0.02), digest(0.03, 0.02), digest(0.01, 0.03)}) == 3


def test_a_part_outlives_its_file(write):
    path = write(BLOCK.format(""))
    part = parts.from_mjcf(path)
    path.unlink()
    assert list(stage_of(task_with(lambda: [part])).sources) == ["part.xml"]
