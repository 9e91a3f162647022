"""The original's scripted policies and evaluation, and the vectors that they run on."""

import gymnasium as gym
import numpy as np
import pytest

import jaxenvs.compat.metaworld as metaworld
from jaxenvs.compat.metaworld import evaluation, policies
from tests.adapters.support import assert_same
from tests.compat.support import ACTIONS, rand_vecs, reach

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]


class Scripted:
    def __init__(self, envs):
        self.policies = [policies.ENV_POLICY_MAP[x]() for x in evaluation._get_task_names(envs)]
        self.calls = []

    def eval_action(self, observations):
        return np.stack([p.get_action(o) for p, o in zip(self.policies, observations, strict=True)])

    def adapt_action(self, observations):
        return self.eval_action(observations), {}

    def reset(self, env_mask):
        pass

    def init(self):
        self.calls.append("init")

    def step(self, timestep):
        self.calls.append("last" if timestep.truncated.all() else "step")

    def adapt(self):
        self.calls.append("adapt")


@pytest.mark.integration
def test_a_policy_works_out_a_hidden_goal_or_warns(recwarn):
    env = metaworld.ALL_V3_ENVIRONMENTS_GOAL_HIDDEN["door-lock-v3-goal-hidden"](seed=1)
    policy, (obs, info) = policies.SawyerDoorLockV3Policy(), env.reset()
    for _ in range(150):
        obs, *_, info = env.step(policy.get_action(obs))
    assert info["success"] and not obs[-3:].any()
    assert not [each for each in recwarn if "hidden" in str(each.message)]
    with pytest.warns(UserWarning, match="reach-v3 is hidden"):
        policies.SawyerReachV3Policy().get_action(reach("hidden").reset()[0])


def test_evaluation_of_the_policies(install):
    install()
    options = {"env_name": "reach-v2", "seed": 0, "autoreset_mode": "SameStep"}
    envs = gym.make_vec("Meta-World/MT1", 2, **options)
    rate, mean_return, rates, returns = evaluation.evaluation(Scripted(envs), envs, num_episodes=3)
    assert (rate, rates) == (1, {"reach-v3": 1}) and len(returns["reach-v3"]) == 4
    assert mean_return == pytest.approx(np.mean(returns["reach-v3"]))
    assert envs.get_attr("terminate_on_success") == (False, False)
    envs.set_attr("max_path_length", 2)
    agent = Scripted(envs)
    result = evaluation.metalearning_evaluation(agent, envs, 2, adaptation_episodes=2)
    assert result[0] == 0 and agent.calls == ["init", *["step", "last"] * 2, "adapt"] * 2


@pytest.mark.parametrize(
    ("make", "ends_on_success", "samples"),
    [
        ("make_ml_envs", False, True),
        ("make_ml_envs_train", False, False),
        ("make_ml_envs_test", True, False),
    ],
)
def test_the_meta_factories_defaults(make, ends_on_success, samples):
    envs, benchmark = getattr(metaworld, make)("reach-v2", 0, 2), metaworld.ML1("reach-v3", 0)
    assert envs.get_attr("terminate_on_success") == (ends_on_success,) * 2
    assert envs.get_attr("sample_tasks_on_reset") == (samples,) * 2
    expected = benchmark.test_tasks if ends_on_success else benchmark.train_tasks
    ours = rand_vecs(envs.get_attr("tasks")[0])
    assert sorted(map(tuple, ours)) == sorted(map(tuple, rand_vecs(expected[::2])))


def test_an_async_vector_can_be_stepped_in_two_calls(install):
    install()
    options = {"env_name": "reach-v3", "seed": 0}
    ours = gym.make_vec("Meta-World/MT1", 2, vector_strategy="async", **options)
    plain = gym.make_vec("jaxenvs/MT1", 2, **options)
    ours.reset_async()
    assert_same(ours.reset_wait(), plain.reset())
    ours.step_async(ACTIONS[:2])
    with pytest.raises(gym.error.AlreadyPendingCallError):
        ours.step_async(ACTIONS[:2])
    assert_same(ours.step_wait(), plain.step(ACTIONS[:2]))
    kept = ours.get_attr("tasks")[0][7:8]
    ours.set_attr("tasks", [kept, kept])
    np.testing.assert_allclose(ours.reset()[0][:, -3:], [rand_vecs(kept)[0][3:]] * 2, atol=1e-6)
