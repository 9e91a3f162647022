"""A policy in ordinary Python, which is called between compiled steps."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.tree_util import Partial

from jaxenvs.core.episodes import FirstEpisode
from jaxenvs.core.rollout import Agent, Carry
from jaxenvs.core.spaces import FlatSpace, Leaf
from jaxenvs.evaluation.stretches import Stretch, take_steps

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env

RAISED_BY_POLICY = "This was raised by the policy that jaxenvs was evaluating."
_EXTRAS = ("instructions", "task_ids", "starts", "running")


def _given_action(key: jax.Array, obs: Any, state: Any, action: Any) -> tuple[Any, Any]:
    return action, action


# The action that the host chose reaches the compiled step as this agent's memory.
GIVEN = Agent(Partial(_given_action))


class HostPolicy:
    """Calls `policy` as `evaluate(host=True)` describes, and checks what it gives."""

    def __init__(self, policy: Any, env: Env, params: Any) -> None:
        if not callable(policy) or isinstance(policy, type):
            raise TypeError(f"With host=True the policy is a function of obs, not {policy!r}.")
        self._policy, self._env, self._wanted = policy, env, _extras_of(policy)
        self._actions = FlatSpace.of_space(env.action_space(params))

    def reset(self) -> None:
        """Tell the policy that a batch of episodes begins."""
        if callable(reset := getattr(self._policy, "reset", None)):
            _call(reset)

    def actions(self, params: Any, worlds: Carry, starts: Any, running: Any) -> list[Any]:
        """Call the policy, and give the actions of all the worlds for each step of its chunk."""
        extras = {"starts": starts, "running": running} | self._tasks(params, worlds)
        obs = jax.tree.map(np.array, worlds.obs)  # copies, which the policy may write to
        given = _call(self._policy, obs, **{name: extras[name] for name in self._wanted})
        return self._chunk(given, len(worlds.key))

    def play_out(
        self, params: Any, worlds: Carry, counted: int, keep_states: bool
    ) -> Iterator[Stretch]:
        """Play a batch, a step to a stretch. Only its first `counted` worlds will be scored."""
        size = len(worlds.key)
        played, is_padding = FirstEpisode.initial(size), np.arange(size) >= counted
        starts, running = np.ones(size, bool), ~is_padding
        self.reset()
        while True:
            chunk, starts = self.actions(params, worlds, starts, running), np.zeros(size, bool)
            stretches = []
            for index, action in enumerate(chunk, 1):
                carry, observe = worlds._replace(memory=action), index == len(chunk)
                stretch = take_steps(
                    self._env, params, GIVEN, carry, played, 1, keep_states, observe
                )
                stretches.append(stretch)
                worlds = stretch.worlds if observe else stretch.worlds._replace(obs=worlds.obs)
                played, starts = stretch.played, starts | np.asarray(stretch.restarted)
                running = ~(np.asarray(played.ended) | is_padding)
                if not running.any():
                    break
            # Only now, since the first chunk's last step compiles too, and progress must say so.
            yield from stretches
            if not running.any():
                return

    def _tasks(self, params: Any, worlds: Carry) -> dict[str, Any]:
        env, size = self._env, len(worlds.key)
        if not {"instructions", "task_ids"} & self._wanted:
            return {}
        known: list[Any] = [
            getattr(env.unwrap(worlds.state), "task_id", None),
            getattr(params, "task_id", None),
        ]
        if isinstance(worlds.obs, dict):
            known.append(worlds.obs.get("task_obs"))  # THOR's state stays in the simulator
        known.append(np.zeros(size, int) if len(env.task_names) == 1 else None)
        ids = next((np.array(x) for x in known if np.shape(x) == (size,)), None)
        if ids is None:
            raise ValueError(f"{env.name} does not say which task a world has until it has acted.")
        sentences = env.task_descriptions or env.task_names
        return {"task_ids": ids, "instructions": [sentences[task] for task in ids]}

    def _chunk(self, given: Any, size: int) -> list[Any]:
        """The actions of all the worlds, for each step."""
        leaves = zip(self._actions.leaves, self._actions.split(given), strict=True)
        parts = [_by_step(leaf, part, size) for leaf, part in leaves]
        if len(lengths := {len(part) for part in parts}) > 1:
            raise ValueError(f"The parts of a chunk must have one length, not {sorted(lengths)}.")
        return [self._actions.join(step) for step in zip(*parts, strict=True)]


def _extras_of(policy: Callable[..., Any]) -> set[str]:
    """The extras that `policy` has parameters for. A PyTorch module's are in its `forward`."""
    try:
        signature = inspect.signature(policy)
        if any(x.kind is x.VAR_POSITIONAL for x in signature.parameters.values()):
            signature = inspect.signature(getattr(policy, "forward", policy))
    except ValueError:  # a compiled function, which does not say
        return set()
    wanted = set(list(signature.parameters)[1:]).intersection(_EXTRAS)
    try:
        signature.bind(None, **dict.fromkeys(wanted))
    except TypeError:
        raise TypeError(
            f"With host=True the policy takes the observations, and any of {', '.join(_EXTRAS)}"
            f" by those names. This one takes {signature}."
        ) from None
    return wanted


def _call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except Exception as error:
        error.add_note(RAISED_BY_POLICY)
        raise


def _by_step(leaf: Leaf, part: Any, size: int) -> np.ndarray:
    """One part of the actions or chunks, with the shape (steps, worlds, ...)."""
    if isinstance(part, tuple) and any(x is None or np.ndim(_numbers(x)) > 1 for x in part):
        raise ValueError(
            "The policy must give its actions alone, not in a tuple with other things."
        )
    array = _numbers(part)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"The policy must give numbers for actions{leaf.place}, not {part!r}.")
    chunks = array[:, None] if array.shape == (size, *leaf.shape) else array
    steps = chunks.shape[1] if chunks.ndim > 1 else 0
    if not steps or chunks.shape != (size, steps, *leaf.shape):
        chunk_shape = ", ".join(map(str, (size, "steps", *leaf.shape)))
        raise ValueError(
            f"The policy's actions{leaf.place} must have shape {(size, *leaf.shape)}, or"
            f" ({chunk_shape}) for chunks, not {array.shape}."
        )
    if leaf.categories is not None:
        # Scores for each choice have the shape of a chunk, and would be played as one.
        if array.dtype.kind == "f":
            raise ValueError(f"The actions{leaf.place} must be integers, not {array.dtype}.")
        if (wrong := array[(array < 0) | (array >= leaf.categories)]).size:
            raise ValueError(
                f"An action{leaf.place} must be from 0 to {leaf.categories - 1}, not {wrong[0]}."
            )
    return chunks.swapaxes(0, 1).astype(leaf.dtype)


def _numbers(value: Any) -> np.ndarray:
    """Through a list where NumPy might refuse: a tensor on a GPU, with a gradient, or bfloat16."""
    if isinstance(value, list | tuple):
        return np.array([_numbers(x) for x in value])
    is_plain = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    return np.asarray(value if is_plain or not hasattr(value, "tolist") else value.tolist())
