"""Parts from MJCF files, beside what MuJoCo itself makes of the same files."""

import itertools
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from jaxenvs.metaworld import parts
from tests.metaworld.mjcf.fragments import (
    BLOCK,
    hinged,
    in_a_task,
)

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
               springref="-30" stiffness="2" frictionloss="0.3" solreffriction="0.03 1"/>
        <geom name="door" size="0.1 0.005 0.08" pos="0.1 0 0" xyaxes="1 0.1 0 0 1 0"/>
        <frame pos="0.15 -0.02 0" euler="0 0 45">
          <geom name="bar" class="steel" fromto="0 0 -0.03 0.01 0 0.03"/>
          <site name="grip" pos="0 0.01 0" zaxis="1 1 0"/>
        </frame>
        <body name="latch" pos="0.18 0 0">
          <inertial pos="0 0.01 0" mass="0.2" fullinertia="3e-4 4e-4 5e-4 1e-5 0 2e-5"/>
          <joint name="bolt" type="slide" axis="1 0 0" range="0 0.02" solreflimit="0.01 0.8"
                 margin="0.002"/>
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
ROOTS = {"fixed": ("", ""), "mocap": ('mocap="true"', ""), "free": ("", "<freejoint/>")}


@pytest.fixture(params=ROOTS)
def cabinet(request, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "defaults.xml").write_text(DEFAULTS)
    root, joint = ROOTS[request.param]
    (tmp_path / "cabinet.xml").write_text(CABINET.format(root=root, joint=joint))
    return tmp_path / "cabinet.xml"


def unfused(path):
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic = False
    return spec


def shape_name(geom):
    return geom.name.split("/")[1]


def test_it_moves_as_in_mujoco(cabinet):
    """Poses, masses, springs, dampers, friction and limits all show in a swing without contact."""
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


def test_a_body_with_no_name_is_taken_by_its_place(write):
    path = write(hinged() + '<body><freejoint/><geom size=".1" mass="3"/></body>')
    assert parts.from_mjcf(path, 0).name == "b"
    assert parts.from_mjcf(path, 1).inertia.mass == parts.from_mjcf(path, -1).inertia.mass == 3
    with pytest.raises(ValueError, match="The place of a body"):
        parts.from_mjcf(path, 2)


def test_geared_joints_move_as_in_mujoco(write):
    knob = (
        '<body><joint name="{}" damping=".01"/><geom size=".1" contype="0" conaffinity="0"/></body>'
    )
    gearing = '<joint joint1="a" joint2="b" polycoef="0.1 2 0.5 0 0" solref=".05 1"/>'
    knobs = knob.format("a") + knob.format("b")
    path = write(f"<body>{knobs}</body>", f"<equality>{gearing}</equality>")
    theirs, ours = unfused(path).compile(), in_a_task(parts.from_mjcf(path, name="x")).scene().model
    theirs.opt.timestep, ours.eq_active0[ours.eq_type == mujoco.mjtEq.mjEQ_WELD] = 0.0025, False
    ends = []
    for model in (theirs, ours):
        data = mujoco.MjData(model)
        data.qvel[-1] = 3
        mujoco.mj_step(model, data, 100)
        ends.append(data.qpos[-2:])
    np.testing.assert_allclose(*ends, atol=1e-5)
    assert ends[0][0] > 0.2


def test_only_mechanisms_that_involve_the_body_matter(write):
    rest = """<tendon><fixed name="t"><joint joint="j" coef="1"/></fixed></tendon>
    <actuator><motor joint="j"/><motor name="puller" tendon="t"/></actuator>"""
    path = write(BLOCK.format("") + hinged(), rest)
    assert parts.from_mjcf(path, "block").name == "block"
    with pytest.raises(ValueError, match=r"actuator at line 2, actuator 'puller'.*tendon 't'"):
        parts.from_mjcf(path, "b")


MESH = '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>'
REFUSED = {
    r"plane \(geom at line 1": ('<geom type="plane" size="1 2 3"/>', ""),
    "condim 6": (BLOCK.format('condim="6"'), ""),
    "gap.*priority": (BLOCK.format('gap=".01" priority="1"'), ""),
    "negative solref": (BLOCK.format('solref="-100 -10"'), ""),
    "solimp": (BLOCK.format('solimp=".9 .95 .001 .3 2"'), ""),
    "conaffinity": (BLOCK.format('contype="2" conaffinity="2"'), ""),
    r"ball \(joint 'j'": (hinged('type="ball"'), ""),
    "solimpfriction": (hinged(), '<default><joint solimpfriction=".9 .95 .001 .3 2"/></default>'),
    r"ref \(joint": (hinged('ref="10"'), ""),
    "nonlinear": (hinged('damping="1 1"'), ""),
    "spring on a free": (hinged('type="free" stiffness="1"'), ""),
    r"gravcomp \(body 'b'": (hinged(body='gravcomp="1"'), ""),
    "actuator 'a'": (hinged(), '<actuator><motor name="a" joint="j"/></actuator>'),
    "tendon": (hinged(), '<tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>'),
    "equality": (hinged(), '<equality><weld body1="b"/></equality>'),
    "equality 'e'": (hinged(), '<equality><joint name="e" joint1="j"/></equality>'),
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
