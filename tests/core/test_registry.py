import subprocess
import sys

import gymnasium
import pytest

import jaxenvs
from jaxenvs.adapters import GymnasiumEnv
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


@pytest.mark.parametrize("typo", ["GoRight", "go-right-v0", "GoRight-v1"])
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
from jaxenvs import evaluate, make, rollout
assert {name: jax.config.values[name] for name in before} == before
assert not {"gymnax", "mujoco", "jaxenvs.train", "envs_thor_bridge", "typer"} & sys.modules.keys()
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


def test_a_factory_keeps_a_wrapper_option_that_it_takes_itself():
    jaxenvs.register("Named-v0", lambda action_repeat: GoRight(env_length=action_repeat))
    jaxenvs.register("Forwarding-v0", lambda **given: GoRight(**given))
    env, _ = jaxenvs.make("Named-v0", action_repeat=3)
    assert (type(env), env.env_length) == (GoRight, 3)
    env, _ = jaxenvs.make("Forwarding-v0", action_repeat=3, action_delay=1, env_length=4)
    assert (env.steps_per_action, env.delay, env.env_length) == (3, 1, 4)


def write_module(folder, monkeypatch, name, env_id):
    text = f"import jaxenvs\njaxenvs.register({env_id!r}, 'jaxenvs.goright:GoRight', env_length=3)"
    (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(folder)


def test_an_id_may_name_the_module_that_registers_it(tmp_path, monkeypatch):
    write_module(tmp_path, monkeypatch, "lab_corridors", "Lab/Corridor-v0")
    assert jaxenvs.make("lab_corridors:Lab/Corridor-v0")[0].env_length == 3
    assert GymnasiumEnv("lab_corridors:Lab/Corridor-v0").jax_env.env_length == 3


def test_a_users_id_works_in_gymnasium_and_keeps_its_time_limit(tmp_path, monkeypatch):
    write_module(tmp_path, monkeypatch, "lab_halls", "Hall-v0")
    env = gymnasium.make("lab_halls:Hall-v0")
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(500)] == [False] * 499 + [True]
    assert gymnasium.make_vec("jaxenvs/Hall-v0", 2).num_envs == 2


def test_an_id_that_gymnasium_cannot_take_is_still_ours():
    for env_id in ("a b: c", "CartPole-v1", "CartPole"):
        jaxenvs.register(env_id, GoRight)
        assert isinstance(jaxenvs.make(env_id)[0], GoRight)
    assert "jaxenvs" not in gymnasium.spec("CartPole-v1").entry_point


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("no_such_lab:Hall-v0", "add that folder to PYTHONPATH"),
        ("lab/halls.py:Hall-v0", "not the name of a module"),
        ("halls.py:Hall-v0", "not the name of a module"),
        ("venv.__main__:Hall-v0", "not the name of a module"),
        ("json:NoSuch-v0", "Unknown environment id 'NoSuch-v0'"),
    ],
)
def test_a_wrong_module_is_named(env_id, message):
    with pytest.raises((ImportError, ValueError), match=message):
        jaxenvs.make(env_id)


def test_ids_and_tasks_match_in_any_letter_case():
    env, _ = jaxenvs.make(
        "metaworld/CUSTOM", tasks=["Reach-V3"], backend="Native", cameras="gripperpov"
    )
    assert (env.name, env.task_names) == ("MetaWorld/custom", ("reach-v3",))
    assert env.backend == "native" and list(env.observation_space().spaces) == ["gripperpov_image"]


def test_an_unknown_option_is_shown_all_the_others():
    with pytest.raises(ValueError, match=r"'assist_reach'.*'frame_stack'\.$"):
        jaxenvs.make("FetchRearrangement1-v1", zzz=1)


def test_a_stack_of_too_many_frames_is_refused():
    with pytest.raises(ValueError, match="frame_stack can be at most 10000"):
        jaxenvs.make("GoRight-v0", frame_stack=10**8)


def test_an_old_gymnasium_is_named_at_import():
    script = "import gymnasium; gymnasium.__version__ = '0.29.1'; import jaxenvs"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: Gymnasium 0.29.1 is too old" in result.stderr
