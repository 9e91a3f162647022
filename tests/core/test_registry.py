import subprocess
import sys

import pytest

import jaxenvs
from jaxenvs.goright import GoRight


def test_options_override_presets():
    jaxenvs.register("Short-v0", GoRight, env_length=3, num_prize_indicators=4)
    env, params = jaxenvs.make("Short-v0", env_length=5)
    assert (env.env_length, env.num_prize_indicators) == (5, 4)
    assert params == env.default_params
    assert "Short-v0" in jaxenvs.ids()


def test_a_named_factory_is_imported_only_when_made():
    jaxenvs.register("Lazy-v0", "no_such_module:Env")
    with pytest.raises(ModuleNotFoundError, match="no_such_module"):
        jaxenvs.make("Lazy-v0")


def test_an_id_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="already registered"):
        jaxenvs.register("GoRight-v0", GoRight)


@pytest.mark.parametrize("typo", ["GoRight", "goright-v0", "GoRight-v1"])
def test_a_wrong_id_names_the_nearest(typo):
    with pytest.raises(ValueError, match="Did you mean 'GoRight-v0'"):
        jaxenvs.make(typo)


def test_a_wrong_option_names_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'env_length'"):
        jaxenvs.make("GoRight-v0", length=5)


def test_importing_is_light_silent_and_changes_no_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import jaxenvs
assert {name: jax.config.values[name] for name in before} == before
assert not {"mujoco", "jaxenvs.train", "envs_thor_bridge", "typer"} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("MetaWorld/MT1", {"name": 1}, "name must be text"),
        ("FetchPickAndPlace-v2", {"name": 1}, "name must be text"),
        ("MetaWorld/custom", {"tasks": 1}, "a list of one or more"),
        ("MetaWorld/reach-v3", {"seed": "abc"}, "seed must be a whole number"),
        ("MetaWorld/reach-v3", {"threads": 10**22}, "at most 4096"),
        ("GoRight-v0", {"env_length": 10**22}, "env_length can be at most"),
        ("GoRight-v0", {"num_prize_indicators": 10**22}, "indicators can be at most"),
    ],
)
def test_an_option_of_the_wrong_kind_or_size_is_named(env_id, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jaxenvs.make(env_id, **options)
