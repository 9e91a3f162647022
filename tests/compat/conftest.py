import sys

import gymnasium as gym
import pytest

import jaxenvs.compat.metaworld as metaworld
from jaxenvs.compat import finder
from jaxenvs.compat.metaworld import settings
from tests.compat.support import is_metaworld


@pytest.fixture
def install(monkeypatch):
    """`install`, undone after the test, in a process that seems not to have the original loaded."""
    registry = dict(gym.registry)
    for name in list(filter(is_metaworld, sys.modules)):
        monkeypatch.delitem(sys.modules, name)
    for name in ("path", "meta_path"):
        monkeypatch.setattr(sys, name, list(getattr(sys, name)))
    monkeypatch.setattr(finder._FINDER, "packages", set())
    monkeypatch.setenv(settings.VARIABLE, "{}")
    yield metaworld.install
    for name in list(filter(is_metaworld, sys.modules)):
        del sys.modules[name]
    gym.registry.update(registry)
