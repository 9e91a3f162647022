"""The search for graphs without loops, against plain enumeration and known answers."""

import itertools
import random

import numpy as np
import pytest

from envs_thor_bridge import make_task
from jaxenvs.thor.tasks import assignment, forest, task
from jaxenvs.thor.tasks.assignment import Budget, best_assignment
from jaxenvs.thor.tasks.forest import FORBIDDEN
from tests.thor.enumeration import assert_finds_the_best
from tests.thor.room import thing


@pytest.fixture
def alone(monkeypatch):
    """The other search never gets a turn."""
    monkeypatch.setattr(assignment, "_HEAD_START", -1e15)


def random_forest(rng, items, tables):
    names = rng.permutation(items).tolist()
    parents = [rng.choice([n - 1, rng.integers(n)]) for n in range(1, items)]
    pairs = (sorted((names[n], names[parent])) for n, parent in enumerate(parents, 1))
    return {(i, j): tables[rng.integers(len(tables))] for i, j in pairs if rng.random() < 0.9}


@pytest.mark.parametrize("trials", [100, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("work_per_entry", "patience"), [(0, -1), (20, 0), (2000, 5)])
def test_it_agrees_with_brute_force(trials, work_per_entry, patience, alone, monkeypatch):
    monkeypatch.setattr(forest, "_WORK_PER_ENTRY", work_per_entry)
    monkeypatch.setattr(forest, "_PATIENCE", patience)
    items, objects = 6, 7
    every = np.array(list(itertools.permutations(range(objects), items)))
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        kinds = rng.integers(rng.integers(2, 20), size=objects)
        rows = rng.choice([FORBIDDEN, 0, 0, 0, 0, 0, 1, 3], (3, 20))[:, kinds] * (seed % 3 > 0)
        own = rows[rng.integers(3, size=items)]
        table = rng.choice([0, 0, 0, 0, 1, 4], (20, 20))[np.ix_(kinds, kinds)]
        tables = [np.maximum(table, table.T)] if seed % 2 else [table, table.T]
        pairs = random_forest(rng, items, tables)
        assert_finds_the_best(own, pairs, every, seed)


@pytest.mark.parametrize("items", [8, 24])
def test_the_work_is_polynomial_where_items_share_no_candidates(items):
    rng, each = np.random.default_rng(items), 6
    objects = items * each
    own = np.where(np.arange(objects) // each == np.arange(items)[:, None], 0, FORBIDDEN)
    pairs = {
        (n, n + 1): rng.choice([0, 0, 1, 2, 3, 4], (objects, objects)) for n in range(items - 1)
    }
    best = own[0]
    for (_, n), table in pairs.items():
        best = (best[:, None] + table).max(axis=0) + own[n]
    assert best_assignment(own, pairs, Budget(20_000 + items * objects**2))[0] == best.max()


def chain(length):
    return {"0": {}} | {str(n): {"relations": {str(n - 1): "close_to"}} for n in range(1, length)}


@pytest.mark.parametrize(
    ("spacing", "length"),
    [(0.9, 16), (0.01, 16), pytest.param(0.9, 32, marks=pytest.mark.integration)],
)
def test_a_chain_of_untyped_items_among_a_hundred_objects(spacing, length):
    """The objects lie in rows that are far apart, so the chain takes the longest rows."""
    rows = [7, 6, 5, 5, 5, *[4] * 8, *[3] * 8, *[1] * 16]
    objects = [
        thing(f"Apple|{row}|{n}", "pickupable", n * spacing, 2 * row)
        for row, count in enumerate(rows)
        for n in range(count)
    ]
    random.Random(0).shuffle(objects)
    rows_needed = np.searchsorted(np.cumsum(rows), length) + 1
    metadata = {"objects": objects}
    assert make_task(chain(length)).bind(metadata).advancement(metadata) == 4 * (
        length - rows_needed
    )


def test_a_chain_that_is_one_too_long_for_a_heap_is_not_tried_on_every_subset(monkeypatch):
    monkeypatch.setattr(task, "_WORK_TO_BIND", 500_000)
    rng = random.Random(0)
    objects = [
        thing(
            f"Apple|{heap}|{n}", "pickupable", 9 * heap + rng.uniform(0, 1.3), rng.uniform(0, 1.3)
        )
        for heap, count in enumerate([15, 14])
        for n in range(count)
    ]
    metadata = {"objects": objects}
    assert make_task(chain(16)).bind(metadata).advancement(metadata) == 4 * 14
