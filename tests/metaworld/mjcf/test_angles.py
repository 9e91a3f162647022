"""The unit of an MJCF file's angles."""

import numpy as np
import pytest

from jaxenvs.metaworld import parts
from tests.metaworld.mjcf.fragments import hinged

pytestmark = pytest.mark.filterwarnings("error")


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
