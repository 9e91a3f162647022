import copy
import sys
from dataclasses import replace

import gymnasium as gym
import pytest

import envs_thor_bridge  # noqa: F401  # Its ids must be among those that a test puts back.
import jaxenvs.compat.metaworld as metaworld
from jaxenvs import compat
from jaxenvs.compat import finder
from jaxenvs.compat.metaworld import settings
from jaxenvs.compat.rl_thor import settings as thor_settings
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


@pytest.fixture
def install_all(install, monkeypatch):
    """`jaxenvs.compat.install`, undone after the test. An installed Gym stays as it is."""

    for env_id, spec in gym.registry.items():
        monkeypatch.setitem(gym.registry, env_id, replace(spec, kwargs=copy.copy(spec.kwargs)))
    monkeypatch.setenv(thor_settings.VARIABLE, "unity")
    yield compat.install
    for name in list(sys.modules):
        if finder.is_served(name.partition(".")[0]):
            del sys.modules[name]
