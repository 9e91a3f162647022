"""A task, and the scorer that it makes for the objects of one scene."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from jaxenvs.thor.errors import ConfigError, IncompatibleSceneError
from jaxenvs.thor.objects import Metadata, Object, Snapshot
from jaxenvs.thor.tasks.assignment import Budget, OverBudget, best_assignment, usable_candidates
from jaxenvs.thor.tasks.forest import FORBIDDEN
from jaxenvs.thor.tasks.graph import Edge, parse_graph
from jaxenvs.thor.tasks.instruction import instruction
from jaxenvs.thor.tasks.properties import Property, types_allowed_by
from jaxenvs.thor.tasks.relations import RELATION_MAXIMUM, Relation
from jaxenvs.thor.tasks.setup import SetupStep, Stage

COMPLETION_BONUS = 10

# The most work for binding a scene, and for a later state, where a refusal would end a run.
_WORK_TO_BIND = 4_000_000
_WORK_TO_SCORE = 25 * _WORK_TO_BIND

# The fields of a candidate that is no longer in the scene, which satisfy no relation.
_GONE = {
    "position": {"x": np.nan, "z": np.nan},
    **dict.fromkeys(["isPickedUp", "isOpen"], False),
    **dict.fromkeys(["parentReceptacles", "receptacleObjectIds"], None),
}


class HouseholdTask:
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
        self._items = list(graph)
        self._properties, self._edges = parse_graph(graph)
        if description:
            self.description = description
        self.max_advancement = RELATION_MAXIMUM * len(self._edges) + sum(
            prop.maximum for properties in self._properties for prop in properties
        )
        if self.max_advancement == 0:
            raise ConfigError("The task asks for nothing: add a variable property or a relation.")

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.description}>"

    @cached_property
    def description(self) -> str:
        """An instruction in English. Unless one was given, it is written from the graph."""
        return instruction(self._properties, self._edges)

    @property
    def properties(self) -> Sequence[Sequence[Property]]:
        """The properties of each item, in the graph's order."""
        return self._properties

    @property
    def edges(self) -> Sequence[Edge]:
        """The relations, with each item given by its place in the graph."""
        return self._edges

    @property
    def has_setup(self) -> bool:
        """Whether `set_up` has steps of its own."""
        return bool(self._setup)

    def possible_types(self, item: int) -> set[str]:
        """The object types that the item at this place in the graph allows."""
        return set(types_allowed_by(self._properties[item]))

    def set_up(self, metadata: Metadata, send: Callable[..., Metadata]) -> Metadata:
        """Put a freshly loaded scene in the task's starting state, through `send(action, ...)`."""
        stage = Stage(metadata, send)
        for step in self._setup:
            step(stage)
        for item, properties in enumerate(self._properties):
            objects = stage.metadata["objects"]
            candidates = list(compress(objects, self.admitted(item, objects)))
            if candidates and all(
                any(p.would_hang_unity(c) for p in properties) for c in candidates
            ):
                raise IncompatibleSceneError(
                    f"The task {self.name} cannot be finished: the item {self._items[item]!r} needs"
                    f" {candidates[0]['objectType']} opened or closed, which hangs Unity."
                )
        return stage.metadata

    def bind(self, metadata: Metadata) -> "Scorer":
        """A scorer for the scene that starts as `metadata`, or an `IncompatibleSceneError`.

        Raises `ConfigError` if the graph would take too long to score among these objects.
        """
        with self._limited(_WORK_TO_BIND, metadata) as budget:
            candidates = self._candidates(metadata, budget)
            scorer = Scorer(self, candidates, {obj["objectId"] for obj in metadata["objects"]})
            scorer._search(metadata, budget)
        return scorer

    @contextmanager
    def _limited(self, work: int, metadata: Metadata) -> Iterator[Budget]:
        try:
            yield Budget(work)
        except OverBudget:
            # No IncompatibleSceneError, for which the environment would quietly drop the scene.
            raise ConfigError(
                f"The task {self.name} would take too long to score in"
                f" {metadata.get('sceneName', 'this scene')}: its {len(self._items)} items and"
                f" {len(self._edges)} relations can be matched to {len(metadata['objects'])}"
                f" objects in too many ways to search in {work:,} units of work. Give more items"
                " an objectType, or use fewer relations."
            ) from None

    def _candidates(self, metadata: Metadata, budget: Budget) -> list[list[str]]:
        """For each item, the ids of the objects that it has in some compatible assignment."""
        objects = list(metadata["objects"])
        types = {obj["objectType"] for obj in objects}
        refusal = f"{metadata.get('sceneName', 'The scene')} cannot hold the task {self.name}"
        candidates = np.array([self.admitted(item, objects) for item in range(len(self._items))])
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
        usable = usable_candidates(candidates[:, used], compatible, budget)
        if not usable.any():
            raise IncompatibleSceneError(
                f"{refusal}: it has too few distinct objects that can be related as the task asks."
            )
        return [[pool[index]["objectId"] for index in np.flatnonzero(row)] for row in usable]

    def admitted(self, item: int, objects: Sequence[Object]) -> list[bool]:
        """For each object, whether it has the flags and fixed properties that the item needs."""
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


def _pair_tables(
    edges: Sequence[Edge], table_of: Callable[[Relation], np.ndarray], combine: np.ufunc
) -> dict[tuple[int, int], np.ndarray]:
    """One table for each related pair of items `i < j`, with a row for each object of `i`."""
    tables = {relation: table_of(relation) for relation in {edge.relation for edge in edges}}
    pairs: dict[tuple[int, int], np.ndarray] = {}
    for edge in edges:
        key, table = (edge.first, edge.second), tables[edge.relation]
        if edge.first > edge.second:
            key, table = (edge.second, edge.first), table.T
        pairs[key] = combine(pairs[key], table) if key in pairs else table
    return pairs


class Scorer:
    """Scores the states of one episode. Built by `HouseholdTask.bind`."""

    def __init__(
        self, task: HouseholdTask, candidates: list[list[str]], first_ids: set[str]
    ) -> None:
        self.max_advancement = task.max_advancement
        self._task, self._candidates, self._first_ids = task, candidates, first_ids
        self._scored = [
            [p for p in properties if not p.is_fixed] for properties in task._properties
        ]
        self._sliced: set[str] = set()
        # Most steps change no score, so the last search's input and result are kept.
        self._problem: tuple[list[str], list[bytes]] = ([], [])
        self._answer: tuple[int, list[int]] = (0, [])

    @property
    def candidates(self) -> Sequence[Sequence[str]]:
        """For each item, the ids of the objects that it could be at the start."""
        return self._candidates

    def advancement(self, metadata: Metadata) -> int:
        """The highest score of any assignment. The task is complete at `max_advancement`."""
        return self.evaluate(metadata)[0]

    def evaluate(self, metadata: Metadata) -> tuple[int, dict[str, str]]:
        """The advancement, and the object id of each item in an assignment that reaches it."""
        with self._task._limited(_WORK_TO_SCORE, metadata) as budget:
            return self._search(metadata, budget)

    def _search(self, metadata: Metadata, budget: Budget) -> tuple[int, dict[str, str]]:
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
            answer = best_assignment(own, pairs, budget, guess=guess)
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

        def pieces_or_whole(object_id: str) -> list[str]:
            pieces = [new for new in new_ids if new.startswith(f"{object_id}|")]
            whole = scene.objects.get(object_id)
            # A dropped egg leaves a piece too, but only the egg itself is marked as broken.
            if pieces and (
                not whole or whole["isSliced"] or (just_sliced and not whole["isBroken"])
            ):
                self._sliced.add(object_id)
            return pieces if pieces and object_id in self._sliced else [object_id]

        return [[new for old in row for new in pieces_or_whole(old)] for row in self._candidates]
