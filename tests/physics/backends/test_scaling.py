import numpy as np
import pytest

import jaxenvs
from jaxenvs.physics.backends.scaling import friction_factor, scaled_fields

SCALES = np.array([0.01, 0.1, 0.55, 1, 3], np.float32)


@pytest.mark.parametrize(
    ("lost_at", "factors"), [(-1, [1] * 5), (0, SCALES), (0.1, [0.0003, 0.003, 0.5, 1, 3])]
)
def test_a_grip_is_lost_early_and_other_contacts_are_only_scaled(lost_at, factors):
    found = friction_factor(SCALES, np.float32(lost_at))
    np.testing.assert_allclose(found, factors, rtol=1e-5)
    assert found[3] == 1


def test_only_the_fingers_lose_the_puck_early():
    (scene,) = jaxenvs.make("MetaWorld/pick-place-v3")[0].scenes
    model, tenth = scene.model, np.array(0.1, np.float32)
    factors = scaled_fields(scene, tenth, tenth)["pair_friction"] / model.pair_friction
    for pair, factor in enumerate(factors):
        name = model.pair(pair).name
        expected = 1 if "puck" not in name else 0.003 if "claw" in name else 0.1
        np.testing.assert_allclose(factor, expected, rtol=1e-5, err_msg=name)
