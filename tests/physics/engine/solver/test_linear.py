"""The solver of linear systems, against NumPy's."""

import jax
import numpy as np

from jaxenvs.physics.engine.solver import linear


def test_a_badly_scaled_system_is_solved_accurately():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(32, 8, 12)) * 10 ** rng.uniform(-3, 1, (32, 8, 1))
    matrix, vector = root @ root.swapaxes(1, 2), root[:, :, 0]
    diagonal = np.einsum("wii->wi", matrix) / 100
    expected = np.linalg.solve(matrix + diagonal[:, None] * np.eye(8), vector[..., None])[..., 0]
    solved = jax.jit(linear.solve)(*(np.float32(x.T) for x in (matrix, diagonal, vector))).T
    np.testing.assert_allclose(solved * diagonal**0.5, expected * diagonal**0.5, atol=1e-5)
