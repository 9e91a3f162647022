"""Keeping a dataset's episodes distinct from each other, and from those of other seeds."""

import hashlib
import itertools
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxenvs.core.registry import without_module
from jaxenvs.demonstrations.policies import Player, make_player
from jaxenvs.demonstrations.replay import named_arrays
from jaxenvs.demonstrations.request import Request

_DRAWN_AT_ONCE = 64
_MOST_REMEMBERED = 2**16  # starts of one task; with more than these, a repeat is rare anyway
_TRIES_PER_START = 20  # A start that is left is then missed once in e**20 times.
_CHOOSE_GOALS = {"goals", "seed", "params.goal_id"}
_CHOOSE_ROOMS = {"room_seed", "scenes"}


def with_own_starts(request: Request) -> Player:
    """The request's player, with starts that no other seed has, unless its options choose them."""
    family, given = without_module(request.env_id).partition("/")[0], request.options or {}

    def player_with(defaults: dict[str, Any]) -> Player:
        return make_player(request.env_id, defaults | given, request.policy, request.sample)

    if family == "Household" and not _CHOOSE_ROOMS & given.keys():
        seed = int(request.seed)  # A `room_seed` has only 32 bits.
        return player_with({"room_seed": seed if 0 <= seed < 2**32 else zlib.crc32(b"%d" % seed)})
    player = player_with({})
    has_few_goals = player.env.goals == "set"
    if family == "MetaWorld" and has_few_goals and not _CHOOSE_GOALS & player.options.keys():
        return player_with({"goals": "fresh"})
    return player


class DistinctStarts:
    """Iterating gives the numbers of those episodes whose start no earlier one of its task had.

    A task that has run out of starts goes through them again.
    """

    def __init__(self, starts_of: Callable[[jax.Array], Any], tasks: int) -> None:
        self._starts_of, self._tasks = jax.jit(starts_of), tasks
        self._seen: list[set[bytes]] = [set() for _ in range(tasks)]
        self._repeats = [0] * tasks
        self._ran_out_at: dict[int, int] = {}  # for a task, the first number that repeats a start
        self._has_warned = False

    def __iter__(self) -> Iterator[int]:
        for first in itertools.count(0, _DRAWN_AT_ONCE):
            numbers = np.arange(first, first + _DRAWN_AT_ONCE, dtype=np.int32)
            arrays = named_arrays(jax.device_get(self._starts_of(numbers)))
            arrays.pop("look_seed", None)  # which differs even where the pictures do not
            for world, number in enumerate(numbers.tolist()):
                start = b"".join(x[world].tobytes() for x in arrays.values())
                if self._is_new(number, hashlib.blake2b(start, digest_size=8).digest()):
                    yield number

    def warn_if_repeated(self, number: int, task_name: str) -> None:
        if number >= self._ran_out_at.get(number % self._tasks, np.inf) and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{task_name} has fewer starts than the episodes asked for, so they repeat. Only"
                " noise or a random policy then makes the episodes differ.",
                stacklevel=2,
            )

    def _is_new(self, number: int, start: bytes) -> bool:
        task = number % self._tasks
        seen = self._seen[task]
        if start in seen:
            self._repeats[task] += 1
            if self._repeats[task] < _TRIES_PER_START * len(seen):
                return False
            self._ran_out_at.setdefault(task, number)
            seen.clear()
        if len(seen) < _MOST_REMEMBERED:
            seen.add(start)
        self._repeats[task] = 0
        return True
