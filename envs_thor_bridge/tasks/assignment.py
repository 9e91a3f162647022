"""The best assignment of distinct objects to items, exactly, by branch and bound.

Without relations this is a linear assignment problem. So the search branches only on items that
are related to another item with no object yet. Each branch has the bound of Gilmore and Lawler:
a linear assignment that credits each item with half of the most that its relations could score.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

# The score of an object that an item cannot have. Finite, so that sums and bounds stay numbers.
FORBIDDEN = -1e6

# The bound is computed again if at most this share of the choices survives it.
_REBOUND_SHARE = 0.8

Pairs = Mapping[tuple[int, int], np.ndarray]


def best_assignment(
    own: np.ndarray, pairs: Pairs, at_least: float = 0, guess: Sequence[int] | None = None
) -> tuple[int, list[int]] | None:
    """The highest score and each item's object, or None if no assignment reaches `at_least`.

    Args:
        own: `own[i, x]` is the score, a small whole number, of giving object `x` to item `i`.
        pairs: `pairs[i, j][x, y]`, for `i < j`, is added if `i` has `x` and `j` has `y`.
        at_least: The lowest score of interest.
        guess: An assignment that is probably good, which shortens the search.
    """
    if len(own) > own.shape[1]:
        return None
    search = _Search(own, pairs, at_least)
    if guess is not None:
        search.offer(list(guess))
    search.explore(own, list(range(len(own))), {}, 0.0)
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
        self._kinds: list[int] | None = None

    def offer(self, objects: list[int]) -> None:
        score = sum(self.own[item, obj] for item, obj in enumerate(objects))
        score += sum(table[objects[i], objects[j]] for (i, j), table in self.pairs.items())
        if score >= self.to_beat:
            self.to_beat, self.best = score + self.unit, objects

    def explore(
        self, scores: np.ndarray, items: list[int], chosen: dict[int, int], banked: float
    ) -> None:
        """Try objects for `items`, given the `chosen` ones, which have scored `banked`.

        `scores` includes each item's relations to the chosen items.
        """
        partners = [[j for j in self.links[item] if j not in chosen] for item in items]
        scores = scores.copy()
        while True:
            allowed = scores > FORBIDDEN / 2
            ceilings = scores[items]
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
            for kind, column in zip(self._object_kinds(), scores[items].T, strict=True)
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
                self.explore(below, others, chosen | {item: obj}, banked + scores[item, obj])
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

    def _object_kinds(self) -> list[int]:
        """A label for each object, shared by objects that no relation tells apart."""
        if self._kinds is None:
            profiles = np.hstack([table for links in self.links for table in links.values()])
            labels: dict[bytes, int] = {}
            self._kinds = [labels.setdefault(row.tobytes(), len(labels)) for row in profiles]
        return self._kinds


def _most_from_distinct_partners(tables: list[np.ndarray]) -> np.ndarray:
    """For each row, a bound on the sum of one entry from each table, all in different columns."""
    if len(tables) == 1:
        return tables[0].max(axis=1)
    stack = np.stack(tables)
    each_its_best = stack.max(axis=2).sum(axis=0)
    best_columns = np.sort(stack.max(axis=0), axis=1)[:, -len(tables) :].sum(axis=1)
    return np.minimum(each_its_best, best_columns)


def usable_candidates(candidates: np.ndarray, compatible: Pairs) -> np.ndarray:
    """Keep the `candidates[i, x]` that are in some assignment whose pairs are all compatible."""
    links = {**compatible, **{(j, i): table.T for (i, j), table in compatible.items()}}
    links = {key: table & ~np.eye(len(table), dtype=bool) for key, table in links.items()}
    possible = candidates.copy()
    count = None
    while count != (count := possible.sum()):
        for (i, j), table in links.items():
            possible[i] &= (table & possible[j]).any(axis=1)
    proven = np.zeros_like(possible)
    for item, obj in np.argwhere(possible):
        if proven[item, obj]:
            continue
        own = np.where(possible, 0, FORBIDDEN)
        own[item] = FORBIDDEN
        own[item, obj] = 0
        found = best_assignment(own, compatible, at_least=len(compatible))
        if found is None:
            possible[item, obj] = False
            continue
        # Any unused object that suits an item's partners here would have done as well.
        objects = found[1]
        substitutes = possible.copy()
        substitutes[:, objects] = False
        for (i, j), table in links.items():
            substitutes[i] &= table[:, objects[j]]
        proven |= substitutes
        proven[range(len(objects)), objects] = True
    return proven
