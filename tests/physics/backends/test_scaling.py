import numpy as np
import pytest

import jaxenvs
from jaxenvs.physics.backends.scaling import scaled_fields


@pytest.mark.parametrize("scale", [0.01, 0.1, 3])
def test_all_of_an_objects_friction_is_scaled_alike_and_no_other(scale):
    (scene,) = jaxenvs.make("MetaWorld/pick-place-v3")[0].scenes
    model, scale = scene.model, np.array(scale, np.float32)
    factors = scaled_fields(scene, [scale, scale])["pair_friction"] / model.pair_friction
    for pair, factor in enumerate(factors):
        name = model.pair(pair).name
        np.testing.assert_allclose(factor, scale if "puck" in name else 1, rtol=1e-5, err_msg=name)
