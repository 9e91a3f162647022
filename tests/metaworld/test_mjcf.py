"""Parts from MJCF files, beside what MuJoCo itself makes of the same files."""

import itertools
import os
import warnings
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from jaxenvs.metaworld import Task, Variations, parts
from jaxenvs.metaworld.stage import stage_of
from jaxenvs.metaworld.task_scene import blueprint_of
from jaxenvs.physics import Body

pytestmark = pytest.mark.filterwarnings("error")

CABINET = """
<mujoco>
  <compiler eulerseq="zyx" fusestatic="true"/>
  <include file="shared/defaults.xml"/>
  <worldbody>
    <body name="cabinet" pos="0.1 0.8 0.3" euler="30 0 10" childclass="wood" {root}>
      {joint}
      <geom name="case" size="0.1 0.05 0.08" material="oak"/>
      <geom name="trim" size="0.1 0.01 0.01" pos="0 0 0.09" contype="0" conaffinity="0"/>
      <body name="door" pos="-0.1 -0.06 0" axisangle="0 0 1 -20">
        <joint name="swing" axis="0 0 2" pos="0.01 0 0" range="-90 5"
               springref="-30" stiffness="2"/>
        <geom name="door" size="0.1 0.005 0.08" pos="0.1 0 0" xyaxes="1 0.1 0 0 1 0"/>
        <frame pos="0.15 -0.02 0" euler="0 0 45">
          <geom name="bar" class="steel" fromto="0 0 -0.03 0.01 0 0.03"/>
          <site name="grip" pos="0 0.01 0" zaxis="1 1 0"/>
        </frame>
        <body name="latch" pos="0.18 0 0">
          <inertial pos="0 0.01 0" mass="0.2" fullinertia="3e-4 4e-4 5e-4 1e-5 0 2e-5"/>
          <joint name="bolt" type="slide" axis="1 0 0" range="0 0.02" solreflimit="0.01 0.8"/>
          <joint name="twist" axis="1 0 0" limited="false" range="0 1" springdamper="0.1 1"/>
          <geom name="knob" type="sphere" size="0.01" rgba="1 0 0 1"/>
          <geom name="pin" size="0.01 0.01 0.01" contype="0" group="3"/>
        </body>
      </body>
      <body name="shelf"><body name="flap">
        <joint name="tilt" axis="1 0 0"/>
        <geom name="board" size="0.05 0.05 0.002" conaffinity="0" contype="3"/>
        <geom name="lip" size="0.05 0.002 0.002" contype="0"/>
      </body></body>
    </body>
  </worldbody>
  <contact><exclude body1="flap" body2="door"/></contact>
</mujoco>
"""
DEFAULTS = """
<mujoco>
  <asset><material name="oak" rgba="0.75 0.5 0.25 1"/></asset>
  <default>
    <joint damping="0.02" armature="0.001"/>
    <default class="wood">
      <geom type="box" density="600" friction="0.7 0.01 0.001"/>
      <default class="steel">
        <geom type="capsule" size="0.008" density="7800" condim="4" solref="0.01 1"/>
      </default>
    </default>
  </default>
</mujoco>
"""
BLOCK = '<body name="block"><freejoint/><geom type="box" size=".02 .02 .02" {}/></body>'
ROOTS = {"fixed": ("", ""), "mocap": ('mocap="true"', ""), "free": ("", "<freejoint/>")}


@pytest.fixture
def write(tmp_path):
    def write(world, rest=""):
        path = tmp_path / "part.xml"
        path.write_text(f"<mujoco><worldbody>{world}</worldbody>{rest}</mujoco>")
        return path

    return write


@pytest.fixture(params=ROOTS)
def cabinet(request, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "defaults.xml").write_text(DEFAULTS)
    root, joint = ROOTS[request.param]
    (tmp_path / "cabinet.xml").write_text(CABINET.format(root=root, joint=joint))
    return tmp_path / "cabinet.xml"


def in_a_task(*bodies):
    return blueprint_of(type("Shown", (Task,), {"name": "shown", "parts": lambda _: bodies})())


def unfused(path):
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic = False
    return spec


def shape_name(geom):
    return geom.name.split("/")[1]


def test_it_moves_as_in_mujoco(cabinet):
    """Poses, masses, springs, dampers and limits all show in a swing without contact."""
    theirs, ours = unfused(cabinet).compile(), in_a_task(parts.from_mjcf(cabinet)).full_model()
    theirs.opt.timestep = ours.opt.timestep
    theirs.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    ours.eq_active0[:] = False  # the arm's weld would take the solver's iterations
    ends = []
    for model in (theirs, ours):
        data = mujoco.MjData(model)
        data.qvel[-theirs.nv :] = np.linspace(3, -2, theirs.nv)
        mujoco.mj_step(model, data, 150)
        grip = data.site("grip")
        ends.append(np.r_[data.qpos[-theirs.nq :], grip.xpos, grip.xmat, data.body("latch").xipos])
    np.testing.assert_allclose(*ends, atol=1e-5)
    np.testing.assert_allclose(ours.joint("swing").range, np.radians([-90, 5]))


def test_shapes_and_surfaces_are_the_files(cabinet):
    theirs, ours = unfused(cabinet).compile(), in_a_task(parts.from_mjcf(cabinet)).scene().model
    solids = {shape_name(ours.geom(g)): ours.geom(g) for g in range(ours.ngeom)}
    assert "trim" not in solids
    for name in ("case", "door", "bar", "knob", "pin", "board", "lip"):
        own, other = solids[name], theirs.geom(name)
        fields = ("type", "size", "pos") + (("quat",) if name != "bar" else ())
        for field in fields:
            np.testing.assert_allclose(getattr(own, field), getattr(other, field), atol=1e-12)
    ends = np.zeros((2, 3))
    for end, geom in zip(ends, (solids["bar"], theirs.geom("bar")), strict=True):
        mujoco.mju_rotVecQuat(end, np.array([0.0, 0, 1]), geom.quat)
    assert abs(ends[0] @ ends[1]) == pytest.approx(1)
    case, _, door = parts.from_mjcf(cabinet).parts[-4:-1]
    bar = door.parts[2].surface
    assert (bar.friction, bar.condim, bar.solref) == ((0.7, 0.01, 0.001), 4, (0.01, 1))
    assert case.rgba == (0.75, 0.5, 0.25, 1)
    assert [shape.rgba for shape in door.parts[-1].parts[2:]] == [(1, 0, 0, 1), (0, 0, 0, 0)]


def test_the_same_shapes_collide_as_in_mujoco(cabinet):
    spec = unfused(cabinet)
    for geom in spec.geoms:  # so large that all overlap
        geom.type, geom.size, geom.fromto = mujoco.mjtGeom.mjGEOM_SPHERE, (1, 0, 0), [np.nan] * 6
    theirs = spec.compile()
    data = mujoco.MjData(theirs)
    mujoco.mj_forward(theirs, data)
    expected = {frozenset(theirs.geom(g).name for g in pair) for pair in data.contact.geom}
    ours = in_a_task(parts.from_mjcf(cabinet)).scene().model
    pairs = zip(ours.pair_geom1, ours.pair_geom2, strict=True)
    found = {frozenset(shape_name(ours.geom(g)) for g in pair) for pair in pairs}
    names = [geom.name for geom in spec.geoms]
    assert found & set(map(frozenset, itertools.combinations(names, 2))) == expected
    assert {"case", "knob"} in expected
    assert {"knob", "left_pad"} in found


def test_a_file_serves_twice_under_new_names(cabinet):
    left, right = (parts.from_mjcf(cabinet, name=name) for name in ("left", "right"))
    model = in_a_task(left, replace(right, pos=(0.4, 0.8, 0.3))).full_model()
    assert model.body(model.joint("right/swing").bodyid[0]).name == "right/door"
    assert model.body("right").pos[0] == 0.4


def test_what_has_no_name_gets_one(write):
    arm = '<body><joint/><geom size=".01"/><site/></body>'
    body = parts.from_mjcf(write(f'<geom size=".1"/>{arm}{arm}'))
    model = in_a_task(body).scene().model
    assert body.name == "part"
    assert len({model.joint(j).name for j in range(model.njnt)}) == model.njnt


def test_one_body_is_taken_from_a_whole_scene(write):
    path = write('<light/><geom name="floor" type="plane" size="1 1 1"/>' + BLOCK.format(""))
    with pytest.raises(ValueError, match=r"plane \(geom 'floor'\).*pass body="):
        parts.from_mjcf(path)
    with pytest.raises(ValueError, match="Did you mean 'block'"):
        parts.from_mjcf(path, "blok")
    assert parts.from_mjcf(path, "block").inertia.mass == pytest.approx(0.064)
    assert parts.from_mjcf(path, "BLOCK") == parts.from_mjcf(path, "block")


def test_only_mechanisms_that_involve_the_body_matter(write):
    rest = """<tendon><fixed name="t"><joint joint="j" coef="1"/></fixed></tendon>
    <actuator><motor joint="j"/><motor name="puller" tendon="t"/></actuator>"""
    path = write(BLOCK.format("") + hinged(), rest)
    assert parts.from_mjcf(path, "block").name == "block"
    with pytest.raises(ValueError, match=r"actuator at line 2, actuator 'puller'.*tendon 't'"):
        parts.from_mjcf(path, "b")


def hinged(joint="", body=""):
    return f'<body name="b" {body}><joint name="j" {joint}/><geom name="g" size=".1"/></body>'


MESH = '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>'
REFUSED = {
    r"ellipsoid \(geom at line 1": ('<geom type="ellipsoid" size="1 2 3"/>', ""),
    r"mesh \(geom 'g'": ('<geom name="g" type="mesh" mesh="m"/>', MESH),
    "condim 6": (BLOCK.format('condim="6"'), ""),
    "margin.*priority": (BLOCK.format('margin=".01" priority="1"'), ""),
    "negative solref": (BLOCK.format('solref="-100 -10"'), ""),
    "solimp": (BLOCK.format('solimp=".9 .95 .001 .3 2"'), ""),
    "conaffinity": (BLOCK.format('contype="2" conaffinity="2"'), ""),
    r"ball \(joint 'j'": (hinged('type="ball"'), ""),
    "frictionloss": (hinged(), '<default><joint frictionloss="1"/></default>'),
    r"ref \(joint": (hinged('ref="10"'), ""),
    "nonlinear": (hinged('damping="1 1"'), ""),
    "spring on a free": (hinged('type="free" stiffness="1"'), ""),
    r"gravcomp \(body 'b'": (hinged(body='gravcomp="1"'), ""),
    "actuator 'a'": (hinged(), '<actuator><motor name="a" joint="j"/></actuator>'),
    "tendon": (hinged(), '<tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>'),
    "equality": (hinged(), '<equality><weld body1="b"/></equality>'),
    "pair": (
        hinged() + '<geom name="h" size="1"/>',
        '<contact><pair geom1="g" geom2="h"/></contact>',
    ),
    "flex": (
        '<body><flexcomp name="f" type="grid" count="2 2 1" dim="2" spacing=".1 .1 .1">'
        '<edge equality="true"/></flexcomp></body>',
        "",
    ),
    "option gravity": (hinged(), '<option gravity="0 0 0"/>'),
    "filterparent": (hinged(), '<option><flag filterparent="disable"/></option>'),
    "free body beside": (hinged() + BLOCK.format(""), ""),
    "no body and no geom": ("", ""),
    "MuJoCo cannot read .*part.xml": ("<body", ""),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_would_move_differently_is_refused_by_name(words, write):
    with pytest.raises(ValueError, match=words):
        parts.from_mjcf(write(*REFUSED[words]))


TEXTURE = """<asset><texture name="t" builtin="flat" width="2" height="2"/>
<material name="m" texture="t"/></asset>"""
WARNED = {
    "mesh is not drawn": ('<geom type="mesh" mesh="m" contype="0" conaffinity="0"/>', MESH),
    "textures": (BLOCK.format('material="m"'), TEXTURE),
    "option timestep": (hinged(), '<option timestep="0.01"/>'),
    "sensor 's'": (hinged(), '<sensor><jointpos name="s" joint="j"/></sensor>'),
    "keyframe": (hinged(), '<keyframe><key qpos="1"/></keyframe>'),
    "light 'sun'": ('<light name="sun"/>' + hinged(), ""),
    "camera 'c'": ('<body><camera name="c" mode="trackcom"/><geom size="1"/></body>', ""),
    "camera 'far'": ('<camera name="far"/>' + hinged(), ""),
}


@pytest.mark.parametrize("words", WARNED)
def test_what_is_left_out_is_named(words, write):
    with pytest.warns(UserWarning, match=words):
        parts.from_mjcf(write(*WARNED[words]))


@pytest.mark.parametrize("ending", [".XML", ".mjcf"])
def test_a_file_as_windows_saves_it_reads_the_same(ending, cabinet):
    expected, text = parts.from_mjcf(cabinet), cabinet.read_text()
    cabinet.write_text("another file")
    saved = cabinet.with_suffix(ending)
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert parts.from_mjcf(saved) == expected


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.xml"):
        parts.from_mjcf(tmp_path / "absent.xml")


def turned(setting):
    return f'<body name="b" {setting}><geom type="box" size=".1 .2 .3"/></body>'


IN_DOUBT = {
    "axisangle": turned('axisangle="0 0 1 0.7854"'),
    "euler": turned("euler = '0 0 1'"),
    "frame": f'<frame euler="0 0 -3.14">{turned("")}</frame>',
    "geom": '<body name="b"><geom type="box" size=".1 .2 .3" euler="0.3 0 0"/></body>',
    "site": '<body name="b"><geom size=".1"/><site euler="0.3 0 0"/></body>',
    "replicate": '<body name="b"><replicate count="2" euler="0 0 1">'
    '<geom size=".1" pos="1 0 0"/></replicate></body>',
    "range": hinged('range="0 2"'),
    "springref": hinged('springref="0.4" stiffness="1"'),
    "two turns": hinged('range="0 12.566"'),
    "beside a wide range": hinged('range="-100 100"', 'euler="0 0 1.57"'),
    "beside a long slide": hinged('type="slide" range="-100 100"', 'euler="0 0 0.3"'),
    "stated in a comment": '<!-- <compiler angle="radian"/> -->' + hinged('range="0 2"'),
}


@pytest.mark.parametrize("case", IN_DOUBT)
def test_a_unit_of_angles_that_is_in_doubt_is_asked_for(case, write):
    world = IN_DOUBT[case]
    with pytest.raises(ValueError, match=r'part\.xml states no unit.*angle="radian"'):
        parts.from_mjcf(write(world, '<compiler autolimits="true"/>'))
    given = {unit: parts.from_mjcf(write(world), angle=unit) for unit in ("degree", "radian")}
    assert given["degree"] != given["radian"]
    for unit, part in given.items():
        assert part == parts.from_mjcf(write(world, f'<compiler angle="{unit}"/>'))


@pytest.mark.parametrize(
    "world",
    [
        turned('euler="0 0 90"'),
        turned('euler="0 0 0"'),
        turned('axisangle="0 0 1 22.5"'),
        turned('quat="1 0 0 0.7854"'),
        hinged('range="-90 5.5"', 'euler="0 1 0"'),
        hinged('type="slide" range="0 0.785"'),
        hinged() + turned('euler="0 0 1.57"').replace('"b"', '"other"'),
    ],
)
def test_angles_that_are_in_no_doubt_are_degrees(world, write):
    assert parts.from_mjcf(write(world), "b") == parts.from_mjcf(write(world), "b", angle="degree")


def test_a_unit_counts_in_an_include_but_not_in_an_attached_model(write, tmp_path):
    (tmp_path / "unit.xml").write_text('<mujoco><compiler angle="radian"/></mujoco>')
    include, eighth = '<include file="unit.xml"/>', IN_DOUBT["axisangle"]
    expected = pytest.approx((np.cos(np.pi / 8), 0, 0, np.sin(np.pi / 8)), abs=1e-5)
    assert parts.from_mjcf(write(eighth, include)).quat == expected
    with pytest.raises(ValueError, match='states angle="radian"'):
        parts.from_mjcf(write(eighth, include), angle="degree")
    with pytest.raises(ValueError, match="`angle`"):
        parts.from_mjcf(write(eighth), angle="turns")
    write(eighth).rename(tmp_path / "inner.xml")
    attach = '<body><attach model="m" body="b" prefix="m/"/></body>'
    path = write(attach, include + '<asset><model name="m" file="inner.xml"/></asset>')
    with pytest.raises(ValueError, match=r"inner\.xml states no unit"):
        parts.from_mjcf(path)
    assert parts.from_mjcf(path, angle="radian").parts[0].quat == expected


RED, GREEN, BLUE, YELLOW = (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1), (1, 1, 0, 1)
CORNERS = " ".join(map(str, np.ravel(list(itertools.product((-0.02, 0.02), repeat=3)))))
LOOKS = f"""<asset><mesh name="cube" vertex="{CORNERS}"/><material name="green" rgba="0 1 0 1"/>
<texture name="t" builtin="flat" rgb1="0 1 0" rgb2="0 1 0" width="2" height="2"/>
<material name="textured" texture="t"/></asset>"""


@pytest.fixture
def with_meshes():
    warnings.filterwarnings("ignore", ".*mesh is not drawn")


def mesh(setting='rgba="0 1 0 1"'):
    return f'<geom type="mesh" mesh="cube" contype="0" conaffinity="0" group="1" {setting}/>'


def box(setting='group="3"', rgba="0 0 1 1", half=0.02):
    return f'<geom type="box" size="{half} {half} {half}" rgba="{rgba}" {setting}/>'


ASIDE, ONLY_DRAWN = 'pos="0.1 0 0"', 'contype="0" conaffinity="0"'
# What a body holds, the colours that are drawn, and those once its `rgba` is red.
DRAWN = {
    "hidden by group": (mesh() + box(), [GREEN], [RED]),
    "transparent": (mesh() + box("", "0 0 1 0"), [GREEN], [RED]),
    "as in robosuite": (mesh() + box("", half=0.021), [GREEN], [RED]),
    "inside the mesh": (mesh() + box('group="1"', half=0.015), [GREEN], [RED]),
    "material": (mesh('material="green"') + box(), [GREEN], [RED]),
    "texture": (mesh('material="textured"') + box(), [GREEN], [RED]),
    "welded": (f"<body>{mesh()}</body><body><body>{box()}</body></body>", [GREEN], [RED]),
    "two meshes": (
        mesh() + mesh(f'rgba="1 1 0 1" {ASIDE}') + box(f'group="3" {ASIDE}') + box(),
        [YELLOW, GREEN],
        [RED, RED],
    ),
    "beside the mesh": (mesh() + box() + box(ASIDE), [GREEN, BLUE], [RED, BLUE]),
    "round the mesh": (mesh() + box("", half=0.05), [BLUE], [BLUE]),
    "a hidden marker": (mesh() + box() + box(f'group="3" {ONLY_DRAWN}'), [GREEN], [RED]),
    "under a drawn shape": (mesh(ASIDE) + box() + box(ONLY_DRAWN, "1 1 0 1"), [YELLOW], [YELLOW]),
    "on another joint": (f"{mesh()}<body><joint/>{box()}</body>", [], []),
}


@pytest.mark.usefixtures("with_meshes")
@pytest.mark.parametrize("case", DRAWN)
def test_a_part_has_the_colours_that_mujoco_shows_until_it_is_given_one(case, write):
    geoms, *expected = DRAWN[case]
    part = parts.from_mjcf(write(f'<body name="b">{geoms}</body>', LOOKS))
    for body, colours in zip((part, replace(part, rgba=RED)), expected, strict=True):
        model = in_a_task(body).full_model()
        own = model.body_rootid[model.geom_bodyid] == model.body("b").id
        assert list(map(tuple, model.geom_rgba[own])) == colours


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
