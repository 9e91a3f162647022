"""The original's two evaluation protocols, for agents that act on a Gymnasium vector's arrays."""

import warnings
from collections import Counter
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
    """Play `num_episodes` episodes of each task, each until its first success.

    A task's worlds play as many each, rounded up. The original takes the first to end, which
    favours the worlds that succeed.

    Returns:
        The mean success rate, the mean return, and by task the success rate and the returns.
    """
    check_count("num_episodes", num_episodes)
    tasks = _get_task_names(eval_envs)
    worlds = Counter(tasks)
    return _evaluate(agent, eval_envs, [-(-num_episodes // worlds[task]) for task in tasks])


def _evaluate(
    agent: Agent, eval_envs: Any, shares: list[int]
) -> tuple[float, float, dict[str, float], dict[str, list[float]]]:
    if eval_envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
        raise ValueError(
            "Evaluation needs autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP."
        )
    was_terminating = all(eval_envs.get_attr("terminate_on_success"))
    eval_envs.call("toggle_terminate_on_success", True)
    try:
        episodes = _play(agent, eval_envs, shares)
    finally:
        eval_envs.call("toggle_terminate_on_success", was_terminating)
    rates = {task: float(np.mean([won for won, _ in own])) for task, own in episodes.items()}
    returns = {task: [total for _, total in own] for task, own in episodes.items()}
    mean_return = np.mean([np.mean(own) for own in returns.values()])
    return float(np.mean([*rates.values()])), float(mean_return), rates, returns


def metalearning_evaluation(
    agent: MetaLearningAgent,
    eval_envs: Any,
    num_evals: int = 10,
    adaptation_steps: int = 1,
    adaptation_episodes: int = 10,
    evaluation_episodes: int = 3,
) -> tuple[float, float, dict[str, float]]:
    """`num_evals` times: give each world a new goal, let the agent adapt, and evaluate it.

    Every world plays `evaluation_episodes`, so every goal weighs the same.

    Returns:
        The mean success rate, the mean return, and the success rate by task.
    """
    check_count("num_evals", num_evals)
    check_count("evaluation_episodes", evaluation_episodes)
    eval_envs.call("toggle_sample_tasks_on_reset", False)
    eval_envs.call("toggle_terminate_on_success", False)
    trials = []
    for _ in range(num_evals):
        eval_envs.call("sample_tasks")
        agent.init()
        for _ in range(adaptation_steps):
            _explore(agent, eval_envs, adaptation_episodes)
            agent.adapt()
        trials.append(_evaluate(agent, eval_envs, [evaluation_episodes] * eval_envs.num_envs))
    rates, returns, by_task, _ = zip(*trials, strict=True)
    task_rates = {task: float(np.mean([each[task] for each in by_task])) for task in by_task[0]}
    return float(np.mean(rates)), float(np.mean(returns)), task_rates


def _get_task_names(envs: Any) -> list[str]:
    return [_TASK_OF_CLASS[name] for name in envs.get_attr("task_name")]


def _play(agent: Agent, envs: Any, shares: list[int]) -> dict[str, list[tuple[bool, float]]]:
    """By task, the success and the return of each world's first episodes, up to its share."""
    obs, ended = envs.reset()[0], np.ones(envs.num_envs, bool)
    agent.reset(ended)
    tasks, left, diverged = _get_task_names(envs), np.array(shares), 0
    episodes: dict[str, list[tuple[bool, float]]] = {task: [] for task in tasks}
    while left.any():
        obs, _, terminated, truncated, info = envs.step(agent.eval_action(obs))
        agent.reset(ended := terminated | truncated)
        for world in np.flatnonzero(ended & (left > 0)):
            last = info["final_info"]
            total = float(last["episode"]["r"][world])
            if "diverged" in last and last["diverged"][world]:
                lowest = envs.get_attr("jax_env")[world].lowest_return(last["episode"]["l"][world])
                total, diverged = min(total, float(lowest)), diverged + 1
            episodes[tasks[world]].append((bool(last["success"][world]), total))
            left[world] -= 1
    if diverged:
        message = f"{diverged} episodes diverged, and count as failures with the lowest return."
        warnings.warn(message, stacklevel=4)
    return episodes


def _explore(agent: MetaLearningAgent, envs: Any, episodes: int) -> None:
    obs, played = envs.reset()[0], np.zeros(envs.num_envs, int)
    while played.min() < episodes:
        actions, extras = agent.adapt_action(obs)
        next_obs, rewards, terminated, truncated, _ = envs.step(actions)
        agent.step(Timestep(obs, actions, rewards, terminated, truncated, extras))
        obs, played = next_obs, played + (terminated | truncated)
