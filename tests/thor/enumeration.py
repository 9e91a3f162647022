"""Plain enumeration, as the reference for both searches."""

import math

from jaxenvs.thor.tasks.assignment import Budget, best_assignment


def assert_finds_the_best(own, pairs, every, seed):
    """`every` has a row for each assignment of distinct objects."""
    totals = own[range(len(own)), every].sum(axis=1)
    totals += sum(t[every[:, i], every[:, j]] for (i, j), t in pairs.items())
    found = best_assignment(own, pairs, Budget(math.inf))
    if totals.max() < 0:
        assert found is None, seed
    else:
        assert found[0] == totals.max() == totals[(every == found[1]).all(axis=1)], seed
