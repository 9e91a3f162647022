"""The shipped MT50 policy. Its scores fall if the physics or the observations change."""

import json

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS
from jaxenvs.train import checkpoint, load_policy, resume
from jaxenvs.train.comparison import compare
from tests.command_line import exit_code

KEY = jax.random.key(0)
TASKS = ["pick-place-v3", "peg-insert-side-v3", "door-open-v3", "lever-pull-v3"]


def test_it_is_small_and_cannot_be_resumed():
    assert (checkpoint.run_folder("MT50") / checkpoint.CHECKPOINT).stat().st_size < 2e6
    assert compare(["mt50"])[0].estimate("success_rate")["iqm"] > 0.88
    with pytest.raises(ValueError, match="shipped policy"):
        resume("mt50")


def test_another_ids_tasks_get_their_place_in_the_one_hot():
    policy, obs = load_policy("mt50"), np.linspace(0, 0.5, 39, dtype=np.float32)
    expected = policy(KEY, np.append(obs, np.array(BENCHMARKS["MT50"]) == "push-v3"))
    np.testing.assert_allclose(policy.replace(tasks=("push-v3",))(KEY, obs), expected, atol=1e-6)
    in_a_pair = policy.replace(tasks=("reach-v3", "push-v3"))
    np.testing.assert_allclose(in_a_pair(KEY, np.append(obs, [0, 1])), expected, atol=1e-6)
    with pytest.raises(ValueError, match="must have shape"):
        in_a_pair(KEY, obs)
    with pytest.raises(ValueError, match="task for this policy 'mine'"):
        policy.replace(tasks=("mine",))(KEY, obs)


@pytest.mark.integration
def test_it_solves_tasks_that_grasp_insert_and_swing():
    env, params = jaxenvs.make("MetaWorld/custom", tasks=TASKS, use_one_hot=True)
    result = jaxenvs.evaluate(env, params, load_policy("mt50").replace(tasks=env.task_names), KEY)
    assert min(result.success_per_task.values()) >= 0.9, result.success_per_task


@pytest.mark.integration
def test_commands_name_it_for_a_single_task(tmp_path, capsys):
    assert exit_code("eval", "MetaWorld/push-v3", "--policy", "mt50", "--json") == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] >= 0.9
    collect = "collect MetaWorld/push-v3 --policy mt50 --episodes 2 --only-successes --out"
    assert exit_code(*collect.split(), tmp_path / "push.npz") == 0
    assert exit_code("eval", "GoRight-v0", "--policy", "mt50", "--json") == 1
    assert "other observations" in capsys.readouterr().err
