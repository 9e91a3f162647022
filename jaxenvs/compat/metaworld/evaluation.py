"""The original's two evaluation protocols, for agents that act on a Gymnasium vector's arrays."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import AutoresetMode

from jaxenvs.compat.metaworld.names import class_name
from jaxenvs.core.checks import check_count
from jaxenvs.metaworld.names import MT50

_TASK_OF_CLASS = {class_name(task): task for task in MT50}


class Timestep(NamedTuple):
    """One step of every world, with the observation that was acted on."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    aux_policy_outputs: dict[str, np.ndarray]


class Agent(Protocol):
    """What `evaluation` asks of an agent."""

    def eval_action(self, observations: np.ndarray) -> np.ndarray:
        """An action for each world."""

    def reset(self, env_mask: np.ndarray) -> None:
        """Episodes begin in the worlds of the mask."""


class MetaLearningAgent(Agent, Protocol):
    """What `metalearning_evaluation` asks of an agent."""

    def init(self) -> None:
        """Forget what was adapted to."""

    def adapt_action(self, observations: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Exploring actions, and whatever `step` should be given with them."""

    def step(self, timestep: Timestep) -> None:
        """Take note of a step of adaptation."""

    def adapt(self) -> None:
        """Learn from the steps so far."""


def evaluation(
    agent: Agent, eval_envs: Any, num_episodes: int = 50
) -> tuple[float, float, dict[str, float], dict[str, list[float]]]:
    """Play each task's first `num_episodes` episodes, each until its first success.

    Returns:
        The mean success rate, the mean return, and by task the success rate and the returns.
    """
    check_count("num_episodes", num_episodes)
    if eval_envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
        raise ValueError(
            "Evaluation needs autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP."
        )
    was_terminating = all(eval_envs.get_attr("terminate_on_success"))
    eval_envs.call("toggle_terminate_on_success", True)
    try:
        episodes = _play(agent, eval_envs, num_episodes)
    finally:
        eval_envs.call("toggle_terminate_on_success", was_terminating)
    rates = {task: float(np.mean([won for won, _ in own])) for task, own in episodes.items()}
    returns = {task: [total for _, total in own] for task, own in episodes.items()}
    return float(np.mean([*rates.values()])), float(np.mean([*returns.values()])), rates, returns


def metalearning_evaluation(
    agent: MetaLearningAgent,
    eval_envs: Any,
    num_evals: int = 10,
    adaptation_steps: int = 1,
    adaptation_episodes: int = 10,
    evaluation_episodes: int = 3,
) -> tuple[float, float, dict[str, float]]:
    """`num_evals` times: give each world a new goal, let the agent adapt, and evaluate it.

    Returns:
        The mean success rate, the mean return, and the success rate by task.
    """
    check_count("num_evals", num_evals)
    eval_envs.call("toggle_sample_tasks_on_reset", False)
    eval_envs.call("toggle_terminate_on_success", False)
    trials = []
    for _ in range(num_evals):
        eval_envs.call("sample_tasks")
        agent.init()
        for _ in range(adaptation_steps):
            _explore(agent, eval_envs, adaptation_episodes)
            agent.adapt()
        trials.append(evaluation(agent, eval_envs, evaluation_episodes))
    rates, returns, by_task, _ = zip(*trials, strict=True)
    task_rates = {task: float(np.mean([each[task] for each in by_task])) for task in by_task[0]}
    return float(np.mean(rates)), float(np.mean(returns)), task_rates


def _get_task_names(envs: Any) -> list[str]:
    return [_TASK_OF_CLASS[name] for name in envs.get_attr("task_name")]


def _play(agent: Agent, envs: Any, count: int) -> dict[str, list[tuple[bool, float]]]:
    """By task, the success and the return of the first `count` episodes to end."""
    obs, ended = envs.reset()[0], np.ones(envs.num_envs, bool)
    agent.reset(ended)
    tasks = _get_task_names(envs)
    episodes: dict[str, list[tuple[bool, float]]] = {task: [] for task in tasks}
    while min(map(len, episodes.values())) < count:
        obs, _, terminated, truncated, info = envs.step(agent.eval_action(obs))
        agent.reset(ended := terminated | truncated)
        for world in np.flatnonzero(ended):
            last = info["final_info"]
            result = bool(last["success"][world]), float(last["episode"]["r"][world])
            episodes[tasks[world]].append(result)
    return {task: own[:count] for task, own in episodes.items()}


def _explore(agent: MetaLearningAgent, envs: Any, episodes: int) -> None:
    obs, played = envs.reset()[0], np.zeros(envs.num_envs, int)
    while played.min() < episodes:
        actions, extras = agent.adapt_action(obs)
        next_obs, rewards, terminated, truncated, _ = envs.step(actions)
        agent.step(Timestep(obs, actions, rewards, terminated, truncated, extras))
        obs, played = next_obs, played + (terminated | truncated)
