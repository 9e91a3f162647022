"""What the adapters' tests share."""

import warnings

import gymnasium as gym
import numpy as np
import pytest

from jaxenvs.host import from_gymnasium


def client(module):
    """Import a client, or skip. The original Meta-World's own ids are kept out of the registry."""
    before = dict(gym.registry)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return pytest.importorskip(module, reason=f"{module} is not installed")
    finally:
        gym.registry.update(before)


def cartpoles():
    """Two worlds on the host. A stored pickle names this function."""
    return from_gymnasium("CartPole-v1", 2, threads=False)


def assert_same(ours, theirs, tolerance=0.0, place=""):
    """Equal types, keys, dtypes and values, all the way down. Episodes' durations are left out."""
    assert type(ours) is type(theirs), place
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), place
        for key in ours.keys() - {"t"}:
            assert_same(ours[key], theirs[key], tolerance, f"{place}/{key}")
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, tolerance, f"{place}/{index}")
    elif ours is not None:
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=place, strict=True)
