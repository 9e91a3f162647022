"""The quaternion and rotation maths, against SciPy's."""

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxenvs.physics import rotations

# Half turns have no scalar part, which a careless `matrix_to_quat` would divide by.
QUATS = np.vstack([np.random.default_rng(0).normal(size=(28, 4)), np.eye(4)])
QUATS /= np.linalg.norm(QUATS, axis=1, keepdims=True)
TURNS = Rotation.from_quat(np.roll(QUATS, -1, 1))


def batch_last(array):
    return np.moveaxis(array, 0, -1)


@pytest.mark.parametrize("is_batch", [False, True])
def test_a_product_of_quaternions_turns_by_the_second_and_then_the_first(is_batch):
    def product(a, b):
        return rotations.quat_to_matrix(rotations.quat_multiply(a, b))

    found = jax.jit(product if is_batch else jax.vmap(product, -1, -1))(QUATS.T, QUATS[::-1].T)
    np.testing.assert_allclose(found, batch_last((TURNS * TURNS[::-1]).as_matrix()), atol=1e-6)


def test_a_matrix_gives_back_its_quaternion_up_to_sign():
    found = np.asarray(jax.jit(rotations.matrix_to_quat)(batch_last(TURNS.as_matrix()))).T
    sign = np.sign((found * QUATS).sum(1, keepdims=True))
    np.testing.assert_allclose(found * sign, QUATS, atol=1e-6)


def test_euler_angles_make_the_matrix_even_in_gimbal_lock():
    locked = Rotation.from_euler("XYZ", [[0.3, np.pi / 2, 0.4], [0.3, -np.pi / 2, 0.4]])
    matrices = np.vstack([TURNS.as_matrix(), locked.as_matrix()])
    angles = np.array(jax.jit(rotations.matrix_to_euler)(batch_last(matrices))).T
    np.testing.assert_allclose(Rotation.from_euler("XYZ", angles).as_matrix(), matrices, atol=1e-5)
