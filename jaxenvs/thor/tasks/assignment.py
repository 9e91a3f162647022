"""The best assignment of distinct objects to items, exactly, within a limit of work.

Without relations this is a linear assignment problem. So the search branches only on items that
are related to another item with no object yet. Each branch has the bound of Gilmore and Lawler:
a linear assignment that credits each item with half of the most that its relations could score.

That suits stars, loops and items that are alike, but not long branches. So on a graph without
loops it takes turns with the search of `forest.py`, and the first to finish has the answer.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from jaxenvs.thor.tasks.forest import FORBIDDEN, ForestSearch, tree_order

# The bound is computed again if at most this share of the choices survives it.
_REBOUND_SHARE = 0.8
# The work that branching does alone, which is enough for everyday tasks.
_HEAD_START = 5000

Pairs = Mapping[tuple[int, int], np.ndarray]


class OverBudget(Exception):
    """A search needs more work than it was allowed."""


@dataclass
class Budget:
    """The work left. It is counted, so that it is the same on every machine."""

    left: float

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise OverBudget


def best_assignment(
    own: np.ndarray,
    pairs: Pairs,
    budget: Budget,
    at_least: float = 0,
    guess: Sequence[int] | None = None,
) -> tuple[int, list[int]] | None:
    """The highest score and each item's object, or None if no assignment reaches `at_least`.

    Args:
        own: `own[i, x]` is the score, a small whole number, of giving object `x` to item `i`.
        pairs: `pairs[i, j][x, y]`, for `i < j`, is added if `i` has `x` and `j` has `y`.
        budget: Pays for the search.
        at_least: The lowest score of interest.
        guess: An assignment that is probably good, which shortens the search.
    """
    if len(own) > own.shape[1]:
        return None
    search = _Search(own, pairs, at_least)
    if guess is not None:
        search.offer(list(guess))
    spent = {search.explore(own, list(range(len(own))), {}, 0.0): 0.0}
    if parents := tree_order(search.links):
        spent[search.explore_forest(parents)] = _HEAD_START
    while (work := next(turn := min(spent, key=spent.__getitem__), None)) is not None:
        spent[turn] += work
        budget.spend(work)
    return None if search.best is None else (int(search.to_beat) - search.unit, search.best)


class _Search:
    def __init__(self, own: np.ndarray, pairs: Pairs, at_least: float) -> None:
        self.own, self.pairs = own, pairs
        self.to_beat = at_least
        self.best: list[int] | None = None
        # links[i][j][x, y] for both directions, with an object never paired with itself.
        self.links: list[dict[int, np.ndarray]] = [{} for _ in own]
        for (i, j), table in pairs.items():
            table = table.astype(np.int16)
            np.fill_diagonal(table, 0)
            self.links[i][j], self.links[j][i] = table, table.T.copy()
        # Every score is a multiple of this, so a better one is better by at least as much.
        values = [own[own > FORBIDDEN / 2], *(table.ravel() for table in pairs.values())]
        distinct = np.flatnonzero(np.bincount(np.concatenate(values).astype(int)))
        self.unit = int(np.gcd.reduce(distinct)) or 1
        self._twins: dict[int, list[int]] = {}

    def offer(self, objects: list[int]) -> None:
        score = sum(self.own[item, obj] for item, obj in enumerate(objects))
        score += sum(table[objects[i], objects[j]] for (i, j), table in self.pairs.items())
        if score >= self.to_beat:
            self.to_beat, self.best = score + self.unit, objects

    def explore_forest(self, parents: dict[int, int]) -> Generator[float, None, None]:
        kinds = _labels(np.column_stack([self._object_kinds, self.own.T]))
        forest = ForestSearch(self.own, self.links, parents, kinds)
        if objects := (yield from forest.run(lambda: self.to_beat)):
            self.offer(objects)

    def explore(
        self, scores: np.ndarray, items: list[int], chosen: dict[int, int], banked: float
    ) -> Generator[float, None, None]:
        """Try objects for `items`, given the `chosen` ones, which have scored `banked`.

        `scores` includes each item's relations to the chosen items. Yields the work that it does.
        """
        partners = [[j for j in self.links[item] if j not in chosen] for item in items]
        scores = scores.copy()
        while True:
            allowed = scores > FORBIDDEN / 2
            ceilings = scores[items]
            rows_read = allowed[items].sum(axis=1) @ [len(row) for row in partners]
            yield 100 + 20 * sum(map(len, partners)) + int(rows_read) * len(allowed.T) / 1000
            for row, item in enumerate(items):
                if partners[row]:
                    own = np.flatnonzero(allowed[item])
                    tables = [self.links[item][j][own] * allowed[j] for j in partners[row]]
                    ceilings[row, own] += _most_from_distinct_partners(tables) / 2
            rows, columns = linear_sum_assignment(ceilings, maximize=True)
            bound = banked + ceilings[rows, columns].sum()
            if bound < self.to_beat:
                return
            assignment = chosen | dict(zip(items, columns.tolist(), strict=True))
            self.offer([assignment[item] for item in range(len(scores))])
            if bound < self.to_beat:
                return
            # The most that each choice could total, if every other item had its best object.
            row_best = ceilings.max(axis=1, keepdims=True)
            reach = banked + row_best.sum() - row_best + ceilings
            alive = reach >= self.to_beat
            scores[items] = np.where(alive, scores[items], FORBIDDEN)
            if alive.sum() > _REBOUND_SHARE * allowed[items].sum():
                break

        # Branch on an item with many relations and few objects left.
        degrees = [len(row) for row in partners]
        widths = alive.sum(axis=1)
        row = min(np.flatnonzero(degrees).tolist(), key=lambda r: widths[r] / degrees[r] ** 2)
        item = items[row]
        others = [other for other in items if other != item]
        twins = [
            t for t in self._twins_of(item) if t in others and (scores[t] == scores[item]).all()
        ]
        signatures = [
            (kind, column.tobytes())
            for kind, column in zip(self._object_kinds, scores[items].T, strict=True)
        ]
        tried = set()
        for obj in np.argsort(-ceilings[row], kind="stable").tolist():
            if min(bound, reach[row, obj]) < self.to_beat:
                break
            if signatures[obj] not in tried:
                tried.add(signatures[obj])
                below = scores.copy()
                below[:, obj] = FORBIDDEN
                for other, table in self.links[item].items():
                    below[other] += table[obj]
                score = banked + scores[item, obj]
                yield from self.explore(below, others, chosen | {item: obj}, score)
            # Giving this object to an interchangeable item would repeat the branch above.
            scores[twins, obj] = FORBIDDEN

    def _twins_of(self, item: int) -> list[int]:
        """The items whose relations would not change if they swapped places with `item`."""
        if item not in self._twins:
            self._twins[item] = [t for t in range(len(self.own)) if self._are_twins(item, t)]
        return self._twins[item]

    def _are_twins(self, a: int, b: int) -> bool:
        swapped = {a if other == b else other: table for other, table in self.links[a].items()}
        return swapped.keys() == self.links[b].keys() and all(
            np.array_equal(table, self.links[b][other]) for other, table in swapped.items()
        )

    @cached_property
    def _object_kinds(self) -> list[int]:
        """A label for each object, shared by objects that no relation tells apart."""
        tables = [table for links in self.links for table in links.values()]
        itself = np.eye(self.own.shape[1], dtype=np.int16)
        # Two objects that are alike are either unrelated to each other, or fully related.
        apart = _labels(np.hstack([itself[:, :0], *tables]))
        together = _labels(np.hstack([itself[:, :0], *(t + itself * t.max() for t in tables)]))
        return list(map(min, apart, together))


def _labels(rows: np.ndarray) -> list[int]:
    """For each row, the index of the first one that equals it."""
    first: dict[bytes, int] = {}
    return [first.setdefault(row.tobytes(), index) for index, row in enumerate(rows)]


def _most_from_distinct_partners(tables: list[np.ndarray]) -> np.ndarray:
    """For each row, a bound on the sum of one entry from each table, all in different columns."""
    if len(tables) == 1:
        return tables[0].max(axis=1)
    stack = np.stack(tables)
    each_its_best = stack.max(axis=2).sum(axis=0)
    best_columns = np.sort(stack.max(axis=0), axis=1)[:, -len(tables) :].sum(axis=1)
    return np.minimum(each_its_best, best_columns)


def usable_candidates(candidates: np.ndarray, compatible: Pairs, budget: Budget) -> np.ndarray:
    """Keep the `candidates[i, x]` that are in some assignment whose pairs are all compatible."""
    links = {**compatible, **{(j, i): table.T for (i, j), table in compatible.items()}}
    links = {key: table & ~np.eye(len(table), dtype=bool) for key, table in links.items()}
    possible = candidates.copy()
    count = None
    while count != (count := possible.sum()):
        for (i, j), table in links.items():
            possible[i] &= (table & possible[j]).any(axis=1)
    proven = np.zeros_like(possible)
    objects: list[int] = []
    for item, obj in np.argwhere(possible).tolist():
        if proven[item, obj]:
            continue
        # Among items that are alike, an exchange in the last assignment saves a search.
        exchanged = [
            objects[item] if x == obj else obj if x == objects[item] else x for x in objects
        ]
        if (
            objects
            and possible[range(len(objects)), exchanged].all()
            and all(table[exchanged[i], exchanged[j]] for (i, j), table in compatible.items())
        ):
            objects = exchanged
        else:
            own = np.where(possible, 0, FORBIDDEN)
            own[item] = FORBIDDEN
            own[item, obj] = 0
            found = best_assignment(own, compatible, budget, at_least=len(compatible))
            if found is None:
                possible[item, obj] = False
                continue
            objects = found[1]
        # Any unused object that suits an item's partners here would have done as well.
        substitutes = possible.copy()
        substitutes[:, objects] = False
        for (i, j), table in links.items():
            substitutes[i] &= table[:, objects[j]]
        proven |= substitutes
        proven[range(len(objects)), objects] = True
    return proven
