"""`TorchVectorEnv`."""

import pickle

import gymnasium
import jax
import numpy as np
import pytest

from jaxenvs import adapters
from jaxenvs.adapters import GymnasiumVectorEnv, programs
from tests.train.toy import Copy

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.integration  # PyTorch takes seconds to import.
SHORT = {"max_episode_steps": 3}


def equal(ours, theirs):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), ours, theirs)


def test_it_steps_as_the_numpy_adapter_does():
    ours = adapters.TorchVectorEnv("MetaWorld/reach-v3", 4, **SHORT)
    theirs = GymnasiumVectorEnv("MetaWorld/reach-v3", 4, autoreset_mode="SameStep", **SHORT)
    assert isinstance(ours, gymnasium.vector.VectorEnv) and ours.device == torch.device("cpu")
    first = ours.reset(seed=3)[0]
    equal(first, theirs.reset(seed=3)[0])
    for step, action in enumerate(torch.rand(3, 4, 4, requires_grad=True), 1):
        obs, *outcome, info = ours.step(action)
        their_obs, *their_outcome, their_info = theirs.step(action.detach().numpy())
        equal(outcome, their_outcome)
        if step < 3:
            equal(obs, their_obs)
            equal(info["obj_to_target"], their_info["obj_to_target"])
            assert not info["_final_obs"].any()
    assert [x.dtype for x in outcome] == [torch.float32, torch.bool, torch.bool]
    assert outcome[2].all() and info["_final_obs"].all() and info["_final_info"].all()
    equal(info["final_obs"], np.stack(their_info["final_obs"]))
    equal(info["final_info"]["obj_to_target"], their_info["final_info"]["obj_to_target"])
    equal(obs[:, :3], first[:, :3])


def test_every_episode_has_a_new_start_and_a_seed_repeats_them():
    def targets(seed):
        envs.reset(seed=seed)
        action = {"half": torch.zeros(2, dtype=int), "dial": torch.zeros(2, 1)}
        return torch.stack([envs.step(action)[0]["more"]["target"][1] for _ in range(20)])

    envs = adapters.TorchVectorEnv(Copy(), 2)  # The second world's episodes take one step.
    assert len(targets(0).unique()) == 20
    assert targets(0).equal(targets(0)) and not targets(0).equal(targets(1))


def test_no_tensor_is_copied(monkeypatch):
    def spy(*arguments):
        seen.update(action=arguments[3], results=real(*arguments))
        return seen["results"]

    real, seen = programs.step_and_restart, {}
    monkeypatch.setattr(programs, "step_and_restart", spy)
    envs = adapters.TorchVectorEnv(Copy(), 8)
    envs.reset(seed=0)
    action = {"half": torch.zeros(8, dtype=torch.int32), "dial": torch.zeros(8, 1)}
    obs, reward, _, _, info = envs.step(action)
    _, final_obs, (stacks, _), next_obs = seen["results"]
    pairs = [(action, seen["action"]), (obs, next_obs), (info["final_obs"], final_obs)]
    for tensors, arrays in pairs:
        for tensor, array in zip(*map(jax.tree.leaves, (tensors, arrays)), strict=True):
            assert tensor.data_ptr() == array.unsafe_buffer_pointer()
    assert reward.untyped_storage().data_ptr() in {
        stack.unsafe_buffer_pointer() for stack in stacks.values()
    }


@pytest.mark.parametrize(
    "env_id", [pytest.param("MetaWorld/reach-v3", marks=pytest.mark.slow), "GoRight-v0"]
)
def test_tensors_may_be_kept_or_written_to(env_id):
    def play(scribble):
        envs = adapters.TorchVectorEnv(env_id, 4, action_delay=1, frame_stack=2, **SHORT)
        envs.action_space.seed(0)
        kept, result = [], envs.reset(seed=0)
        for _ in range(5):
            action = torch.as_tensor(envs.action_space.sample())
            result = envs.step(action)
            kept.append(jax.tree.map(torch.clone, result) if scribble else result)
            for tensor in jax.tree.leaves((action, result)) if scribble else ():
                tensor.zero_()
        return kept

    equal(play(scribble=True), play(scribble=False))


def test_a_pickle_goes_on_from_the_same_place():
    envs, action = adapters.TorchVectorEnv("GoRight-v0", 4, **SHORT), torch.ones(4)
    envs.reset(seed=0)
    envs.step(action)
    copy = pickle.loads(pickle.dumps(envs))
    for _ in range(4):
        equal(copy.step(action), envs.step(action))


def test_misuse_is_refused():
    envs = adapters.TorchVectorEnv("GoRight-v0", 4, **SHORT)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(torch.ones(4))
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(4,\), not \(4, 1\)"):
        envs.step(torch.ones(4, 1))
    for wrong in (2, -1, 0.5, 2**32):
        with pytest.raises(ValueError, match=f"from 0 to 1, not {wrong}"):
            envs.step(torch.full((4,), wrong))
    with pytest.raises(ValueError, match="no reset_mask"):
        envs.reset(options={"reset_mask": np.ones(4, bool)})
    with pytest.raises(ValueError, match="in the same step"):
        adapters.TorchVectorEnv("GoRight-v0", 4, autoreset_mode="NextStep")


def test_ppo_in_pytorch_learns_to_reach():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    worlds, steps, discount, smoothing = 128, 50, 0.9, 0.9
    envs = adapters.TorchVectorEnv("MetaWorld/reach-v3", worlds, max_episode_steps=steps)

    def network(outputs):
        layers = torch.nn.Linear(39, 64), torch.nn.Tanh(), torch.nn.Linear(64, outputs)
        return torch.nn.Sequential(*layers)

    actor, critic, log_std = network(4), network(1), torch.full((4,), -0.5, requires_grad=True)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters(), log_std], 3e-3)
    obs, _ = envs.reset(seed=0)
    centre, rates = obs.mean(0), []

    def policy(obs):
        return torch.distributions.Normal(actor(10 * (obs - centre)), log_std.exp())

    def value(obs):
        return critic(10 * (obs - centre)).squeeze(-1)

    for _ in range(30):
        with torch.no_grad():
            rows = []
            for _ in range(steps):
                action = policy(obs).sample()
                next_obs, reward, _, truncated, info = envs.step(action)
                rows.append((obs, action, reward / 10, info["final_obs"], info["success"]))
                obs = next_obs
            assert truncated.all()
            seen, actions, rewards, reached, success = map(torch.stack, zip(*rows, strict=True))
            advantages = rewards + discount * value(reached) - value(seen)
            for step in reversed(range(steps - 1)):
                advantages[step] += discount * smoothing * advantages[step + 1]
            returns, old = advantages + value(seen), policy(seen).log_prob(actions).sum(-1)
            advantages = (advantages - advantages.mean()) / advantages.std()
        rates.append(success.amax(0).float().mean().item())
        for _ in range(4):
            for part in torch.randperm(steps).chunk(5):
                ratio = (policy(seen[part]).log_prob(actions[part]).sum(-1) - old[part]).exp()
                gain = torch.min(ratio * advantages[part], ratio.clamp(0.8, 1.2) * advantages[part])
                loss = (value(seen[part]) - returns[part]).square().mean() - gain.mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
    assert rates[0] < 0.1 and rates[-1] > 0.9
