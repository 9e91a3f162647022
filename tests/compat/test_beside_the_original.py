"""The original's API, beside the installed original."""

import ast
import inspect

import numpy as np
import pytest

import jaxenvs.compat.metaworld as metaworld
from jaxenvs.compat.metaworld import env_dict, policies
from jaxenvs.compat.metaworld.installation import _MODULES
from jaxenvs.compat.metaworld.names import WITHOUT_GOAL_SITE
from jaxenvs.metaworld import BENCHMARKS
from tests.adapters.support import assert_same, client
from tests.compat.support import rand_vecs, reach

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]


@pytest.mark.integration
def test_names_and_orders_are_the_originals():
    theirs = client("metaworld.env_dict")
    for name in ["ALL_V3_ENVIRONMENTS_GOAL_HIDDEN", "ENV_CLS_MAP", "MT10_V3", "MT25_V3", "MT50_V3"]:
        ours, expected = (getattr(each, name).items() for each in (env_dict, theirs))
        assert [(k, v.__name__) for k, v in ours] == [(k, v.__name__) for k, v in expected]
    their_policies = client("metaworld.policies").ENV_POLICY_MAP
    for task, policy in their_policies.items():
        assert policies.ENV_POLICY_MAP[task].__name__ == policy.__name__
    for kind in (*their_policies.values(), *theirs.ALL_V3_ENVIRONMENTS.values()):
        assert kind.__module__.removeprefix("metaworld.") in _MODULES


@pytest.mark.integration
def test_a_seeded_benchmark_has_the_originals_tasks_and_takes_its_own():
    original = client("metaworld")
    with pytest.MonkeyPatch.context() as patch:
        for package in (original, metaworld):
            patch.setattr(package, "_N_GOALS", 2)
        lists = ["reach-v3", "sweep-into-v3"], ["door-open-v3"]
        theirs, ours = original.CustomML(*lists, seed=1), metaworld.CustomML(*lists, seed=1)
    for split in ("train_tasks", "test_tasks"):
        assert_same(rand_vecs(getattr(ours, split)), rand_vecs(getattr(theirs, split)))
    env = reach()
    env.set_task(theirs.train_tasks[1])
    assert_same(env._last_rand_vec, rand_vecs(ours.train_tasks)[1])


@pytest.mark.integration
def test_all_that_the_originals_classes_use_of_themselves_acts_or_is_refused():
    theirs = client("metaworld").ALL_V3_ENVIRONMENTS.values()
    kinds = {base for kind in theirs for base in kind.__mro__ if hasattr(base, "do_simulation")}
    used = {
        node.attr
        for kind in kinds
        for node in ast.walk(ast.parse(inspect.getsource(kind)))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and ast.unparse(node.value) == "self"
    }
    acting = "_freeze_rand_vec seeded_rand_vec _last_rand_vec _partially_observable np_random"
    acting += " curr_path_length max_path_length render_mode render"
    # The original's step and reset overwrite these, or never read them.
    idle = "action_space observation_space metadata width height fullpath discrete_goals"
    idle += " get_env_state set_env_state _last_stable_obs __class__ __dict__"
    env, accepted = reach(), []
    for name in sorted(used - {*acting.split(), *idle.split()}):
        try:
            setattr(env, name, object())
            accepted.append(name)
        except AttributeError:
            pass
        if name != "reward_function_version":  # which the constructor overwrites
            with pytest.raises(TypeError, match=name):
                type("Mine", (type("Mixin", (), {name: None}), type(env)), {})
    assert len(used) > 100 and not accepted


def quick_and_slow(quick):
    slow = [pytest.param(x, marks=pytest.mark.slow) for x in BENCHMARKS["MT50"] if x not in quick]
    return pytest.mark.parametrize("task", [*quick, *slow])


@pytest.mark.integration
@quick_and_slow(["coffee-pull-v3", "door-lock-v3"])
def test_readings_of_the_originals_state_are_the_originals(task):
    name = f"{task}-goal-observable"
    theirs = client("metaworld").ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[name](seed=3)
    ours = metaworld.ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[name](seed=3)
    policy, obs = client("metaworld.policies").ENV_POLICY_MAP[task](), theirs.reset()[0]
    for _ in range(60):
        obs = theirs.step(policy.get_action(obs))[0]
    ours.set_env_state(theirs.get_env_state())

    def readings(env):
        sites = {theirs.model.site(i).name for i in range(theirs.model.nsite)} - {"goal"}
        known = [site for site in sorted(sites) if has_site(ours, site)]
        return {site: env._get_site_pos(site) for site in known} | {
            "hand": env.get_endeff_pos(),
            "pad": env.get_body_com("leftpad"),
            "objects": env._get_pos_objects(),
            "cameras": np.r_[env.model.cam_pos.ravel(), env.model.cam_quat.ravel()],
            "sizes": (env.model.nq, env.model.nv),
            "finger": env.data.joint("r_close").qpos,
            "extent": env.model.stat.extent,
            **{x: getattr(env, x) for x in ("tcp_center", "_target_pos", "obj_init_pos")},
            **{x: getattr(env, x) for x in ("hand_init_pos", "mocap_low", "mocap_high")},
        }

    has_goal_site = any(theirs.model.site(i).name == "goal" for i in range(theirs.model.nsite))
    assert has_goal_site != task.startswith(WITHOUT_GOAL_SITE)
    expected = readings(theirs)
    for what, value in readings(ours).items():
        np.testing.assert_allclose(value, expected[what], atol=1e-3, err_msg=what)


def has_site(env, site):
    try:
        env._get_site_pos(site)
    except KeyError:
        return False
    return True
