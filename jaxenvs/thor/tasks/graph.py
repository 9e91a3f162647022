"""Reads a task's graph: named items with properties, and relations between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jaxenvs.core.checks import match_choice
from jaxenvs.thor.errors import ConfigError, at
from jaxenvs.thor.names import match_keys
from jaxenvs.thor.tasks.properties import Property
from jaxenvs.thor.tasks.relations import CloseTo, Relation, parse_relations

MOST_ITEMS = 32
_ITEM_KEYS = ("properties", "relations")


@dataclass(frozen=True)
class Edge:
    """A relation between two items, which are given by their places in the graph."""

    first: int
    second: int
    relation: Relation


def parse_graph(graph: Mapping[str, Any]) -> tuple[list[list[Property]], list[Edge]]:
    """The properties of each item, and all the relations."""
    if not 1 <= len(graph) <= MOST_ITEMS:
        raise ConfigError(f"A task has from 1 to {MOST_ITEMS} items, not {len(graph)}.")
    items = list(graph)
    parsed: list[list[Property]] = [[] for _ in items]
    edges: list[Edge] = []
    for index, (item, entry) in enumerate(graph.items()):
        with at(item):
            parts = match_keys("key", _mapping(entry), _ITEM_KEYS)
            properties, relations = (_mapping(parts.get(key)) for key in _ITEM_KEYS)
        for name, wanted in properties.items():
            with at(f"{item}.properties.{name}"):
                prop = Property(name, wanted)
                if any(earlier.name == prop.name for earlier in parsed[index]):
                    raise ValueError(f"The item already has the property {prop.name}.")
                parsed[index].append(prop)
        for name, declared in relations.items():
            with at(f"{item}.relations.{name}"):
                other = match_choice("item", name, items)
                if other == item:
                    raise ValueError("An item cannot be related to itself.")
                for relation, is_reversed in parse_relations(declared):
                    ends = [index, items.index(other)]
                    if isinstance(relation, CloseTo):
                        ends.sort()
                    _add_edge(edges, Edge(ends[is_reversed], ends[not is_reversed], relation))
    return parsed, edges


def _add_edge(edges: list[Edge], new: Edge) -> None:
    for edge in edges:
        same_pair = {edge.first, edge.second} == {new.first, new.second}
        if same_pair and type(edge.relation) is type(new.relation):
            raise ValueError(
                "This pair already has such a relation. Declare it on one item only:"
                " the other gets the inverse."
            )
    edges.append(new)


def _mapping(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"Expected a mapping, not {value!r}.")
    return value or {}
