"""The tuned engine refuses what it cannot step, and groups what it can."""

import dataclasses

import pytest

from jaxenvs.physics import make_stepper
from jaxenvs.physics.engine.buckets import group_scenes
from jaxenvs.physics.engine.support import unsupported_features
from tests.physics import meshes
from tests.physics.engine import scenes


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('cone="elliptic"', 'cone="pyramidal"', "between a capsule and a plane"),
        ('cone="elliptic"', 'cone="elliptic" integrator="RK4"', "integrator"),
        ('cone="elliptic"', 'cone="elliptic" impratio="10"', "impratio"),
        ('cone="elliptic"', 'cone="elliptic" viscosity="1"', "fluid"),
        ('cone="elliptic"/>', 'cone="elliptic"><flag gravity="disable"/></option>', "flags"),
        ('contype="0" conaffinity="0"', 'contype="1" conaffinity="1"', "explicit pairs"),
        ('name="cube" type="box"', 'name="cube" type="ellipsoid"', "paired geoms"),
        ('condim="4"', 'condim="6"', "condim"),
        ('friction="0.7 0.7', 'friction="0.7 0.2', "anisotropic"),
        ('name="block"', 'name="block" gravcomp="1"', "body_gravcomp"),
        ('<joint name="lid" axis="0 1 0" range="-20 40"', '<joint type="ball"', "ball joints"),
        ('<position joint="grip"', '<position timeconst="1" joint="grip"', "actuators"),
        ('<weld body1="target"', '<weld body1="block"', "equalities"),
        ("</equality>", '<joint joint1="grip"/></equality>', "equalities"),
    ],
)
def test_an_unsupported_feature_is_named(old, new, named):
    xml = scenes.workbench_xml()
    assert old in xml
    with pytest.raises(ValueError, match=f"{named}.*tuned=False"):
        make_stepper([scenes.from_xml(xml.replace(old, new))], "mjx")


@pytest.mark.parametrize(("vertices", "is_taken"), [(64, True), (65, False)])
def test_a_hull_may_have_64_vertices_whatever_lies_inside_it(vertices, is_taken):
    mesh = meshes.asset("m", [*meshes.pebble(vertices), *meshes.pebble(100) / 3])
    xml = scenes.workbench_xml().replace("<worldbody>", f"<asset>{mesh}</asset><worldbody>")
    xml = xml.replace('name="ball" size="0.02"', 'name="ball" type="mesh" mesh="m"')
    named = [feature[:19] for feature in unsupported_features(scenes.from_xml(xml))]
    assert named == ([] if is_taken else ["hull of 65 vertices"])


def test_only_scenes_of_similar_size_and_equal_substeps_share_a_program():
    bench = scenes.workbench()
    slower = dataclasses.replace(bench, substeps=7)
    mix = [bench, scenes.pendulum(), slower, scenes.other_workbench()]
    groups = [[mix.index(scene) for scene in own.scenes] for own in group_scenes(mix).buckets]
    assert groups == [[1], [3, 0], [2]]


def test_scenes_with_different_cones_do_not_share_a_program():
    assert len(group_scenes([scenes.workbench(), scenes.pyramidal_workbench()]).buckets) == 2
