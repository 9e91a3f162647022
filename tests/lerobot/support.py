"""LeRobot's evaluator, with a plain function as the policy."""

import numpy as np
import torch
from lerobot.envs import make_env
from lerobot.policies import ACTConfig, PreTrainedPolicy
from lerobot.processor import PolicyProcessorPipeline
from lerobot.processor.converters import policy_action_to_transition, transition_to_policy_action
from lerobot.scripts.lerobot_eval import eval_policy_all

from jaxenvs import demonstrations


class Scripted(PreTrainedPolicy):
    """Acts by `act(batch, step)`."""

    config_class, name = ACTConfig, "scripted"
    get_optim_params = forward = predict_action_chunk = None

    def __init__(self, act):
        super().__init__(ACTConfig(device="cpu"))
        self.act = act

    def reset(self):
        self.step = -1

    def select_action(self, batch):
        self.step += 1
        return torch.tensor(np.array(self.act(batch, self.step), np.float32))


def evaluate(config, act, episodes, batch_size=None, **settings):
    """The contents of eval_info.json."""
    envs = make_env(config, batch_size or episodes, use_async_envs=True)
    actions = {
        "to_transition": policy_action_to_transition,
        "to_output": transition_to_policy_action,
    }
    processors = [PolicyProcessorPipeline([], **x) for x in ({}, {}, {}, actions)]
    return eval_policy_all(envs, Scripted(act), *processors, episodes, start_seed=1000, **settings)


def of_episodes(results, name):
    """For each suite, that entry of each of its episodes."""
    tasks = results["per_task"]
    return {x["task_group"]: [each[name] for each in x["metrics"]["per_episode"]] for x in tasks}


def record(folder, env_id, episodes=1, **settings):
    demonstrations.record(folder, env_id, episodes, format="lerobot", **settings)
    return str(folder)
