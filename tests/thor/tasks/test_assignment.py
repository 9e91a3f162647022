"""The search against plain enumeration, with the rules written out again from their description."""

import itertools
import math
import random
from unittest.mock import Mock

import numpy as np
import pytest

from envs_thor_bridge import ConfigError, IncompatibleSceneError, ITHOREnv, make_task
from jaxenvs.thor.objects import RECEPTACLES_FOR
from jaxenvs.thor.tasks import assignment, task
from jaxenvs.thor.tasks.forest import FORBIDDEN
from tests.thor import house, recorded
from tests.thor.enumeration import assert_finds_the_best
from tests.thor.room import thing

FLAGS = {
    "Apple": "pickupable",
    "Pen": "pickupable",
    "Mug": "pickupable receptacle breakable",
    "Box": "pickupable receptacle openable",
    "Drawer": "receptacle openable",
    "CounterTop": "receptacle",
}
NEEDS = {"visible": None, "isOpen": "openable", "isPickedUp": "pickupable", "isBroken": "breakable"}


def shuffle_state(rng, objects):
    holders = [obj["objectId"] for obj in objects if obj["receptacle"]]
    for obj in objects:
        obj.update({field: rng.random() < 0.3 for field in NEEDS})
        obj["position"].update(x=rng.uniform(0, 2), z=rng.uniform(0, 2))
        obj["parentReceptacles"] = [name for name in holders if rng.random() < 0.25] or None
    for obj in objects:
        inside = [
            o["objectId"] for o in objects if obj["objectId"] in (o["parentReceptacles"] or ())
        ]
        obj["receptacleObjectIds"] = [name for name in inside if rng.random() < 0.9]


def random_graph(rng):
    graph = {name: {"properties": {}, "relations": {}} for name in "abcd"[: rng.randint(2, 4)]}
    for item in graph.values():
        if rng.random() < 0.4:
            item["properties"]["objectType"] = rng.sample(sorted(FLAGS), 3)
        if rng.random() < 0.5:
            item["properties"][rng.choice(sorted(NEEDS))] = rng.random() < 0.7
    graph["a"]["properties"]["visible"] = True
    for pair in itertools.combinations(graph, 2):
        a, b = rng.sample(pair, 2)
        relations = {}
        if rng.random() < 0.35:
            relations[rng.choice(["contained_in", "receptacle_of"])] = {}
        if rng.random() < 0.35:
            relations["close_to"] = {"distance": rng.choice([0.5, 1.0])}
        if relations:
            graph[a]["relations"][b] = relations
    return graph


def related(graph, chosen):
    for name, item in graph.items():
        for other, relations in item["relations"].items():
            for kind, parameters in relations.items():
                a, b = chosen[name], chosen[other]
                yield (
                    (b, a, None) if kind == "receptacle_of" else (a, b, parameters.get("distance"))
                )


def is_valid(graph, chosen):
    for name, item in graph.items():
        for field, wanted in item["properties"].items():
            obj = chosen[name]
            if not (obj[field] in wanted if field == "objectType" else obj.get(NEEDS[field], True)):
                return False
    return all(
        a["pickupable"] or b["pickupable"]
        if distance
        else b["objectType"] in RECEPTACLES_FOR.get(a["objectType"], ())
        for a, b, distance in related(graph, chosen)
    )


def score(graph, chosen):
    total = 0
    for name, item in graph.items():
        obj = chosen[name]
        for field, wanted in item["properties"].items():
            if field == "isBroken":
                total += 2 if obj[field] == wanted else obj["isPickedUp"]
            elif field != "objectType":
                total += obj[field] == wanted
    for a, b, distance in related(graph, chosen):
        if distance:
            gap = math.dist(*((obj["position"]["x"], obj["position"]["z"]) for obj in (a, b)))
            total += 4 if gap <= distance else a["isPickedUp"] + b["isPickedUp"]
        else:
            total += 2 if b["objectId"] in (a["parentReceptacles"] or ()) else a["isPickedUp"]
            total += 2 if a["objectId"] in b["receptacleObjectIds"] else b["isOpen"]
    return total


def test_scoring_agrees_with_brute_force_on_random_graphs():
    bound = 0
    for seed in range(300):
        rng = random.Random(seed)
        types = rng.choices(sorted(FLAGS), k=7)
        objects = [thing(f"{kind}|{n}", FLAGS[kind]) for n, kind in enumerate(types)]
        graph, metadata = random_graph(rng), {"objects": objects}
        every = [
            dict(zip(graph, p, strict=True)) for p in itertools.permutations(objects, len(graph))
        ]
        usable = {(n, obj["objectId"]) for c in every if is_valid(graph, c) for n, obj in c.items()}
        if not usable:
            with pytest.raises(IncompatibleSceneError):
                make_task(graph).bind(metadata)
            continue
        bound += 1
        scorer = make_task(graph).bind(metadata)
        every = [c for c in every if all((n, obj["objectId"]) in usable for n, obj in c.items())]
        for _ in range(3):
            shuffle_state(rng, objects)
            assert scorer.advancement(metadata) == max(score(graph, c) for c in every), seed
    assert 150 < bound < 290


@pytest.mark.parametrize("trials", [600, pytest.param(20_000, marks=pytest.mark.slow)])
def test_the_search_agrees_with_brute_force_where_symmetry_prunes(trials):
    """Few distinct rows, columns and tables, so that items and objects are often alike."""
    items, objects = 5, 7
    every = np.array(list(itertools.permutations(range(objects), items)))
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        kinds = rng.integers(rng.integers(2, 12), size=objects)
        rows = rng.choice([FORBIDDEN, 0, 0, 0, 0, 1, 3], (2, 12))[:, kinds]
        own = rows[rng.choice(2, items, p=[0.8, 0.2])]
        table = rng.choice([0, 0, 0, 1, 4], (12, 12))[np.ix_(kinds, kinds)]
        tables = [np.maximum(table, table.T) if seed % 2 else table, table.T]
        density = rng.choice([0.3, 0.6, 1])
        pairs = {
            pair: tables[int(rng.random() < 0.1)]
            for pair in itertools.combinations(range(items), 2)
            if rng.random() < density
        }
        assert_finds_the_best(own, pairs, every, seed)


@pytest.mark.parametrize(("receptacle", "most_held"), [("SinkBasin", 5), ("CounterTop", 6)])
def test_seven_untyped_items_find_the_fullest_receptacle(receptacle, most_held):
    metadata = house.crowded_kitchen()
    graph = {f"thing_{n}": {"relations": {"holder": ["contained_in"]}} for n in range(7)}
    graph["holder"] = {"properties": {"objectType": receptacle}}
    assert make_task(graph).bind(metadata).advancement(metadata) == 4 * most_held


@pytest.mark.parametrize(
    ("relation", "partner"),
    [
        ("contained_in", lambda n: 0),
        ({"close_to": {"distance": 0.2}}, lambda n: 0),
        ({"close_to": {"distance": 0.3}}, lambda n: n - 1),
        ("close_to", lambda n: n // 2),
    ],
    ids=["containment", "star", "chain", "tree"],
)
@pytest.mark.parametrize(
    "scene",
    [
        pytest.param(house.crowded_kitchen, id="made-up"),
        recorded.as_case(lambda: recorded.scene("FloorPlan30")),
    ],
)
def test_the_search_stays_small_for_eight_untyped_items(relation, partner, scene, monkeypatch):
    """There are over 10**11 assignments."""
    metadata = scene()
    graph = {"0": {}} | {str(n): {"relations": {str(partner(n)): relation}} for n in range(1, 8)}
    scorer = make_task(graph).bind(metadata)
    solve = Mock(wraps=assignment.linear_sum_assignment)
    monkeypatch.setattr(assignment, "linear_sum_assignment", solve)
    assert scorer.advancement(metadata) > 0
    assert solve.call_count < 2000
    solve.reset_mock()
    scorer.advancement(metadata)
    solve.assert_not_called()


def ring(length, distance):
    near = {"close_to": {"distance": distance}}
    return {str(n): {"relations": {str((n + 1) % length): near}} for n in range(length)}


@pytest.mark.integration
def test_a_graph_that_would_take_too_long_is_refused_when_bound():
    with pytest.raises(ConfigError, match=r"too long to score.*24 items.*90 objects.*objectType"):
        make_task(ring(24, 0.3)).bind(house.crowded_kitchen())


def test_a_later_state_that_would_take_too_long_raises(monkeypatch):
    monkeypatch.setattr(task, "_WORK_TO_SCORE", 100_000)
    metadata = house.crowded_kitchen()
    heap = {"objects": [obj | {"position": {"x": 0, "z": 0}} for obj in metadata["objects"]]}
    scorer = make_task(ring(24, 0.3)).bind(heap)
    with pytest.raises(ConfigError, match="too long to score"):
        scorer.advancement(metadata)
    assert scorer.advancement(heap) == 4 * 24


@pytest.mark.integration
def test_the_environment_reports_it_and_does_not_drop_the_scene(stand_in, monkeypatch):
    monkeypatch.setattr(task, "_WORK_TO_BIND", 0)
    with ITHOREnv(config_override=stand_in.config()) as env, pytest.raises(ConfigError):
        env.reset()
