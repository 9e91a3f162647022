import jax
import numpy as np
import pytest

from jaxenvs.core.transforms.xla import Platform, fused_sum, tracing_for


@pytest.mark.parametrize("terms", [3, 64])
def test_a_cpu_keeps_wide_sums_from_its_library(terms):
    x = np.random.default_rng(0).random((terms, 15, 4096), np.float32)
    with tracing_for(Platform.CPU):
        program = jax.jit(lambda x: fused_sum(x * x, (0,))).lower(x).compile()
    assert "__ynn_fusion" not in program.as_text()
    np.testing.assert_allclose(program(x), (x * x).sum(0), rtol=1e-5)
