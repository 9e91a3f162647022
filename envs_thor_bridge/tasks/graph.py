"""Tasks as graphs of items, and their scoring in one scene."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from envs_thor_bridge.errors import ConfigError, IncompatibleSceneError, at
from envs_thor_bridge.objects import Metadata, Object, Snapshot
from envs_thor_bridge.tasks.assignment import FORBIDDEN, best_assignment, usable_candidates
from envs_thor_bridge.tasks.properties import Property
from envs_thor_bridge.tasks.relations import RELATION_MAXIMUM, CloseTo, Relation, parse_relations
from envs_thor_bridge.tasks.setup import SetupStep, Stage
from jaxenvs.core.checks import check_choice

MOST_ITEMS = 32

# Stands in for a candidate that has left the scene: nowhere, and in nothing.
_GONE = {
    "position": {"x": np.nan, "z": np.nan},
    **dict.fromkeys(["isPickedUp", "isOpen"], False),
    **dict.fromkeys(["parentReceptacles", "receptacleObjectIds"], None),
}


@dataclass(frozen=True)
class _Edge:
    first: int
    second: int
    relation: Relation


class Task:
    """Named items with properties, and relations between them. Built by `make_task`."""

    def __init__(
        self,
        graph: Mapping[str, Any],
        name: str = "Custom",
        description: str | None = None,
        setup: Sequence[SetupStep] = (),
    ) -> None:
        self.name, self.graph = name, graph
        self._setup = setup
        if not 1 <= len(graph) <= MOST_ITEMS:
            raise ConfigError(f"A task has from 1 to {MOST_ITEMS} items, not {len(graph)}.")
        self._items = list(graph)
        self._properties: list[list[Property]] = []
        self._edges: list[_Edge] = []
        for item, entry in graph.items():
            self._parse_item(item, entry)
        self.description = description or f"Reach the goal for {', '.join(map(str, graph))}"
        self.max_advancement = RELATION_MAXIMUM * len(self._edges) + sum(
            prop.maximum for properties in self._properties for prop in properties
        )
        if self.max_advancement == 0:
            raise ConfigError("The task asks for nothing: add a variable property or a relation.")

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.description}>"

    def set_up(self, metadata: Metadata, send: Callable[..., Metadata]) -> Metadata:
        """Put a freshly loaded scene in the task's starting state, through `send(action, ...)`."""
        stage = Stage(metadata, send)
        for step in self._setup:
            step(stage)
        return stage.metadata

    def bind(self, metadata: Metadata) -> "Scorer":
        """Choose each item's candidates, or raise `IncompatibleSceneError`."""
        objects = list(metadata["objects"])
        types = {obj["objectType"] for obj in objects}
        refusal = f"{metadata.get('sceneName', 'The scene')} cannot hold the task {self.name}"
        candidates = np.array([self._admitted(item, objects) for item in range(len(self._items))])
        for item, properties, row in zip(self._items, self._properties, candidates, strict=True):
            if not row.any():
                raise IncompatibleSceneError(f"{refusal}: no object can be the item {item!r}.")
            for prop in properties:
                if prop.tools and not prop.tools & types:
                    tools = " or ".join(sorted(prop.tools))
                    raise IncompatibleSceneError(f"{refusal}: {prop.name} needs a {tools}.")
        used = np.flatnonzero(candidates.any(axis=0))
        pool = [objects[index] for index in used]
        compatible = _pair_tables(self._edges, lambda r: r.compatible(pool), np.logical_and)
        usable = usable_candidates(candidates[:, used], compatible)
        if not usable.any():
            raise IncompatibleSceneError(
                f"{refusal}: it has too few distinct objects that can be related as the task asks."
            )
        ids = [[pool[index]["objectId"] for index in np.flatnonzero(row)] for row in usable]
        return Scorer(self, ids, {obj["objectId"] for obj in objects})

    def _admitted(self, item: int, objects: Sequence[Object]) -> list[bool]:
        properties = self._properties[item]
        type_is_named = any(prop.name == "objectType" for prop in properties)
        flags = {
            flag
            for edge in self._edges
            for end, flag in zip((edge.first, edge.second), edge.relation.flags, strict=True)
            if end == item and flag
        }
        return [
            all(prop.admits(obj, type_is_named) for prop in properties)
            and all(obj[flag] for flag in flags)
            for obj in objects
        ]

    def _parse_item(self, item: str, entry: Any) -> None:
        with at(item):
            for key in _mapping(entry):
                check_choice("key", key, ("properties", "relations"))
            properties, relations = (
                _mapping((entry or {}).get(key)) for key in ("properties", "relations")
            )
        self._properties.append([])
        for name, wanted in properties.items():
            with at(f"{item}.properties.{name}"):
                self._properties[-1].append(Property(name, wanted))
        for other, declared in relations.items():
            with at(f"{item}.relations.{other}"):
                check_choice("item", other, self._items)
                if other == item:
                    raise ValueError("An item cannot be related to itself.")
                for relation, is_reversed in parse_relations(declared):
                    ends = [self._items.index(item), self._items.index(other)]
                    if isinstance(relation, CloseTo):
                        ends.sort()
                    self._add_edge(_Edge(ends[is_reversed], ends[not is_reversed], relation))

    def _add_edge(self, new: _Edge) -> None:
        for edge in self._edges:
            same_pair = {edge.first, edge.second} == {new.first, new.second}
            if same_pair and type(edge.relation) is type(new.relation):
                raise ValueError(
                    "This pair already has such a relation. Declare it on one item only:"
                    " the other gets the inverse."
                )
        self._edges.append(new)


def _mapping(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"Expected a mapping, not {value!r}.")
    return value or {}


def _pair_tables(
    edges: Sequence[_Edge], table_of: Callable[[Relation], np.ndarray], combine: np.ufunc
) -> dict[tuple[int, int], np.ndarray]:
    tables = {relation: table_of(relation) for relation in {edge.relation for edge in edges}}
    pairs: dict[tuple[int, int], np.ndarray] = {}
    for edge in edges:
        key, table = (edge.first, edge.second), tables[edge.relation]
        if edge.first > edge.second:
            key, table = (edge.second, edge.first), table.T
        pairs[key] = combine(pairs[key], table) if key in pairs else table
    return pairs


class Scorer:
    """A task bound to the objects of one episode."""

    def __init__(self, task: Task, candidates: list[list[str]], first_ids: set[str]) -> None:
        self.max_advancement = task.max_advancement
        self._task, self._candidates, self._first_ids = task, candidates, first_ids
        self._scored = [
            [p for p in properties if not p.is_fixed] for properties in task._properties
        ]
        self._sliced: set[str] = set()
        # The last problem and its answer. Most steps move the agent and change no score.
        self._problem: tuple[list[str], list[bytes]] = ([], [])
        self._answer: tuple[int, list[int]] = (0, [])

    def advancement(self, metadata: Metadata) -> int:
        """The highest score of any assignment. The task is complete at `max_advancement`."""
        return self.evaluate(metadata)[0]

    def evaluate(self, metadata: Metadata) -> tuple[int, dict[str, str]]:
        """The advancement, and the object id of each item in an assignment that reaches it."""
        scene = Snapshot(metadata)
        candidates = self._current_candidates(scene, metadata)
        ids = list(dict.fromkeys(obj for row in candidates for obj in row))
        column = {obj: index for index, obj in enumerate(ids)}
        own = np.full((len(candidates), len(ids)), FORBIDDEN)
        for item, (row, properties) in enumerate(zip(candidates, self._scored, strict=True)):
            for object_id in row:
                obj = scene.objects.get(object_id)
                scores = [prop.score(obj, scene) for prop in properties] if obj else []
                own[item, column[object_id]] = sum(scores)
        pool = [scene.objects.get(obj) or {**_GONE, "objectId": obj} for obj in ids]
        pairs = _pair_tables(self._task._edges, lambda relation: relation.scores(pool), np.add)
        problem = (ids, [table.tobytes() for table in (own, *pairs.values())])
        if problem != self._problem:
            guess = self._answer[1] if ids == self._problem[0] else None
            answer = best_assignment(own, pairs, guess=guess)
            assert answer is not None, "binding found an assignment, and slicing only adds to it"
            self._problem, self._answer = problem, answer
        advancement, objects = self._answer
        return advancement, {
            item: ids[x] for item, x in zip(self._task._items, objects, strict=True)
        }

    def _current_candidates(self, scene: Snapshot, metadata: Metadata) -> list[list[str]]:
        """The candidates, with slices in place of the objects they were cut from."""
        new_ids = sorted(scene.objects.keys() - self._first_ids)
        if not new_ids:
            return self._candidates
        just_sliced = metadata.get("lastAction") == "SliceObject" and metadata["lastActionSuccess"]

        def heirs(object_id: str) -> list[str]:
            pieces = [new for new in new_ids if new.startswith(f"{object_id}|")]
            whole = scene.objects.get(object_id)
            # A dropped egg leaves a piece too, but stays the candidate: it is what is broken.
            if pieces and (
                not whole or whole["isSliced"] or (just_sliced and not whole["isBroken"])
            ):
                self._sliced.add(object_id)
            return pieces if pieces and object_id in self._sliced else [object_id]

        return [[heir for obj in row for heir in heirs(obj)] for row in self._candidates]
