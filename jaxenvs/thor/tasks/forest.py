"""The best assignment for a graph without loops, by dynamic programming from the leaves up.

That takes polynomial time, and is the whole answer unless two items want the same object. If they
do, the problem holds that of the longest path, which is NP-hard. The tables then guide a search
that remembers which earlier choices caused each failure, and never repeats it.

A choice's **regret** is how far it falls short of what the tables promised.
"""

import math
from collections.abc import Callable, Generator, Mapping, Sequence

import numpy as np

# The score of an object that an item cannot have. Finite, so that sums and bounds stay numbers.
FORBIDDEN = -1e6

# The work spent on making one entry of a table exact. Past it, the entry stays an upper bound.
_WORK_PER_ENTRY = 2000
# After this many tries for each item of a branch, it is worth checking that the branch has room.
_PATIENCE = 5

# `links[i][j][x, y]` is scored if item `i` has object `x` and item `j` has `y`.
Links = Sequence[Mapping[int, np.ndarray]]
_NO_PARENT = -1


def tree_order(links: Links) -> dict[int, int] | None:
    """Each item's parent, depth first and small branches first, or None if there is a loop."""
    seen: set[int] = set()

    def branch(item: int, parent: int) -> dict[int, int]:
        seen.add(item)
        branches = [branch(child, item) for child in links[item] if child not in seen]
        return {item: parent} | {k: v for b in sorted(branches, key=len) for k, v in b.items()}

    parents: dict[int, int] = {}
    for item in sorted(range(len(links)), key=lambda item: len(links[item])):
        if item not in seen:
            parents |= branch(item, _NO_PARENT)
    tree_edges = sum(parent != _NO_PARENT for parent in parents.values())
    return parents if 2 * tree_edges == sum(map(len, links)) else None


class ForestSearch:
    """Its generators yield the work that they do, so that the caller can count it and stop them.

    Sets of facts are the bits of an integer: one for each object, that it is taken, and then one
    for each item and object, that the item has it.
    """

    def __init__(
        self, own: np.ndarray, links: Links, parents: dict[int, int], kinds: Sequence[int]
    ) -> None:
        self._own, self._links, self._parents, self._kinds = own, links, parents, kinds
        self._order = list(parents)
        items, self._count = own.shape
        self._every_fact = (1 << self._count * (items + 1)) - 1
        self._objects = dict.fromkeys([_NO_PARENT, *parents], 0)
        self._branch_sizes = dict.fromkeys(self._objects, 1)
        self._tries = 0
        # By item: the regret of each object, in a row for each object of its parent.
        self._regrets: dict[int, np.ndarray] = {}
        # By item and its parent's object: the regrets and the objects to try, best first.
        self._options: dict[int, list[tuple[list[float], list[int]]]] = {}
        # By item and its object: the regret below it that the options have already counted.
        self._counted = {item: [0.0] * self._count for item in parents}
        # By item and its parent's object: facts, and the least regret from there on if they hold.
        self._failures: dict[tuple[int, int], list[tuple[int, float]]] = {}

    def run(self, to_beat: Callable[[], float]) -> Generator[float, None, list[int] | None]:
        """Each item's object in a best assignment, or None if that scores under `to_beat()`."""
        totals, sizes = self._own.copy(), self._branch_sizes
        ceiling = 0.0
        for place, item in reversed(list(enumerate(self._order))):
            parent = self._parents[item]
            sizes[parent] += sizes[item]
            if sizes[item] > 1:
                yield from self._count_clashes(place, place + sizes[item], totals[item])
            values = totals[item][None] - self._counted[item]
            if parent != _NO_PARENT:
                values = values + self._links[parent][item]
                np.fill_diagonal(values, FORBIDDEN)
            best, ranked = values.max(axis=1), np.argsort(-values, axis=1, kind="stable")
            self._regrets[item] = best[:, None] - values
            regrets = np.take_along_axis(self._regrets[item], ranked, axis=1)
            self._options[item] = list(zip(regrets.tolist(), ranked.tolist(), strict=True))
            yield values.size / 10
            if parent == _NO_PARENT:
                ceiling += best[0]
            else:
                totals[parent] += best
        slack = 0.0
        while ceiling - slack >= to_beat():
            regret, _ = yield from self._fill(0, len(self._order), slack, self._every_fact)
            if regret <= slack:
                return [self._objects[item] for item in range(len(self._order))]
            slack = regret
        return None

    def _count_clashes(
        self, place: int, end: int, totals: np.ndarray
    ) -> Generator[float, None, None]:
        """For each object of the item at `place`, find the regret that its branch cannot avoid."""
        item, by_kind = self._order[place], {}
        for obj in np.flatnonzero(totals >= 0).tolist():
            if (kind := self._kinds[obj]) not in by_kind:
                self._objects[item], by_kind[kind], spent = obj, 0.0, 0.0
                untrue = self._every_fact ^ self._fact(item, obj) ^ 1 << obj
                while spent < _WORK_PER_ENTRY and by_kind[kind] <= totals[obj]:
                    search = self._fill(place + 1, end, by_kind[kind], untrue)
                    try:
                        while spent < _WORK_PER_ENTRY:
                            spent += next(search)
                    except StopIteration as done:
                        if done.value[0] <= by_kind[kind]:
                            break
                        by_kind[kind] = done.value[0]
                yield spent
            self._counted[item][obj] = by_kind[kind]

    def _fact(self, item: int, obj: int) -> int:
        return 0 if item == _NO_PARENT else 1 << self._count * (item + 1) + obj

    def _fill(
        self, place: int, end: int, slack: float, untrue: int
    ) -> Generator[float, None, tuple[float, int]]:
        """Give objects to the items from `place` to `end`, with a regret of at most `slack`.

        Returns the regret. On failure that is a lower bound, with the facts that it rests on.
        """
        if place == end:
            return 0.0, 0
        item = self._order[place]
        parent = self._parents[item]
        anchor = self._objects[parent]
        anchored = self._fact(parent, anchor)
        failures = self._failures.setdefault((item, anchor), [])
        yield 3 + len(failures) / 20
        for causes, regret in reversed(failures):
            if regret > slack and not causes & untrue:
                return regret, causes | anchored
        least, causes, tried, taken = -FORBIDDEN, 0, set(), []
        self._tries += 1
        patience: float = self._tries + _PATIENCE * self._branch_sizes[item]
        for regret, obj in zip(*self._options[item][anchor], strict=True):
            if regret > slack:
                least = min(least, regret)
                break
            if not untrue & 1 << obj:
                taken.append((regret, obj))
            elif self._kinds[obj] not in tried:
                tried.add(self._kinds[obj])
                self._objects[item] = obj
                facts, here = self._fact(item, obj) | 1 << obj, regret - self._counted[item][obj]
                later, why = yield from self._fill(place + 1, end, slack - here, untrue ^ facts)
                if here + later <= slack:
                    return here + later, 0
                least, causes = min(least, here + later), causes | why & ~facts
                if not why & facts:  # This choice played no part, so only a better one could help.
                    taken = [option for option in taken if option[0] < regret]
                    break
                if self._tries > patience:
                    patience = math.inf
                    yield 20 * self._branch_sizes[item]
                    needed, why = self._regret_for_room(place, anchor, untrue)
                    if needed > slack:
                        least, causes, taken = needed, why, []
                        break
        causes = causes & ~anchored | sum(1 << obj for _, obj in taken)
        failures.append((causes, least))
        return least, causes | anchored

    def _regret_for_room(self, place: int, anchor: int, untrue: int) -> tuple[float, int]:
        """The least regret at which a branch can reach as many free objects as it has items.

        Also the taken objects that are in its way. Without this, a branch that is too large for
        a heap of objects would be tried on every subset of the heap.
        """
        top = self._order[place]
        branch = self._order[place : place + self._branch_sizes[top]]
        is_taken = np.array([not untrue & 1 << obj for obj in range(self._count)])
        reach = {top: self._regrets[top][anchor]}
        for item in branch[1:]:
            parent = self._parents[item]
            above = np.where(is_taken, np.inf, reach[parent] - self._counted[parent])
            reach[item] = (above[:, None] + self._regrets[item]).min(axis=0)
        cheapest = np.min(list(reach.values()), axis=0)
        needed = np.sort(np.where(is_taken, np.inf, cheapest))[len(branch) - 1]
        in_the_way = np.flatnonzero(is_taken & (cheapest < needed)).tolist()
        return float(needed), sum(1 << obj for obj in in_the_way)
