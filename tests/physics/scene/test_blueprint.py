"""Compiling a `Blueprint` into a MuJoCo model."""

import mujoco
import pytest

from tests.physics.arm import SCENE, blueprint


def test_only_listed_pairs_collide_and_surfaces_mix():
    model = SCENE.model
    assert (model.npair, model.pair_dim[0], model.pair_friction[0, 0]) == (1, 4, 2)
    assert not model.geom_contype.any()
    assert mujoco.mjtGeom.mjGEOM_CYLINDER in model.geom_type
    with pytest.raises(ValueError, match="Did you mean 'floor'"):
        blueprint(contacts=[("block", "flor")]).scene()
