"""Stepping a batch of worlds, a stretch at a time, until each has ended its first episode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from jaxenvs.core.episodes import FirstEpisode, first_episode
from jaxenvs.core.rollout import Agent, Carry, advance
from jaxenvs.core.transforms.programs import owned_jit

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env

_STEPS_PER_CALL = 25  # between which Ctrl-C is heard


class Stretch(NamedTuple):
    """A batch after some more steps.

    Attributes:
        restarted: Which worlds began another episode in those steps.
        states: The unwrapped state from before each of the steps, if they are kept.
    """

    worlds: Carry
    played: FirstEpisode
    restarted: Any = None
    states: Any = None


@owned_jit(5, 6, 7)
def take_steps(
    env: Env,
    params: Any,
    agent: Agent,
    worlds: Carry,
    played: FirstEpisode,
    count: int,
    keep_states: bool,
    observe: bool,
) -> Stretch:
    """Without `observe`, the last observation is None, and no picture is drawn for it."""
    worlds, steps = advance(env, params, agent, worlds, count, keep_states=keep_states)
    return Stretch(
        worlds if observe else worlds._replace(obs=None),
        first_episode(env, params, steps, played),
        (steps.terminated | steps.truncated).any(0),
        env.unwrap(steps.state) if keep_states else None,
    )


def play_out(
    env: Env, params: Any, agent: Agent, worlds: Carry, keep_states: bool
) -> Iterator[Stretch]:
    """For an agent that JAX can trace. Under `jit`, the whole episode is one stretch."""

    def play_on(carry: Any) -> Stretch:
        worlds, played = carry
        return take_steps(env, params, agent, worlds, played, _STEPS_PER_CALL, keep_states, True)

    carry: Any = worlds, FirstEpisode.initial(len(worlds.key))
    while not is_traced(carry):
        stretch = play_on(carry)
        yield stretch
        carry = stretch[:2]
        if not is_traced(carry) and stretch.played.ended.all():
            return
    yield Stretch(*jax.lax.while_loop(lambda x: ~x[1].ended.all(), lambda x: play_on(x)[:2], carry))


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
