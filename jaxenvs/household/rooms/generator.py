"""Generating a room: furniture along its walls, and objects on and in what can hold them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs.core.checks import match_choice
from jaxenvs.household.rooms.catalogue import CATALOGUE, ROOMS
from jaxenvs.household.rooms.furniture import Part, furniture
from jaxenvs.household.rooms.metadata import agent_at, describe
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.body import RADIUS
from jaxenvs.household.rules.room_state import CENTRE_HEIGHT
from jaxenvs.thor.objects import RECEPTACLES_FOR

# The least and the most metres of a room's side.
_SIDES = {
    "Kitchen": (3.8, 5.8),
    "LivingRoom": (5, 7.5),
    "Bedroom": (4, 5.6),
    "Bathroom": (3.2, 4.6),
}
_MOST_OBJECTS = 71
_MOST_OF_A_TYPE = 8
_AISLE = 0.7
_TRIES = 24
# Furniture that a task gets by asking for one of its parts.
_COMES_WITH = {
    "BathtubBasin": "Bathtub",
    "ShowerHead": "Bathtub",
    "ShowerCurtain": "Bathtub",
    "Cabinet": "TVStand",
    "Shelf": "ShelvingUnit",
    "Television": "TVStand",
    "Desktop": "Desk",
}
_DECOR = ("Window", "Mirror", "Painting", "Poster", "Blinds", "Curtains")
# How likely a place is to get an object, for each square metre, where a table has 1.
_APPEAL = dict.fromkeys(("Cabinet", "Drawer", "Safe", "GarbageCan", "LaundryHamper"), 0.08)
_APPEAL |= {"Floor": 0.002, "Fridge": 0.6, "Microwave": 0.1, "Bed": 0.1, "Sofa": 0.2, "Chair": 0.2}
_APPEAL |= {"ArmChair": 0.2, "StoveBurner": 5, "Desk": 2, "Box": 0.1, "BathtubBasin": 0.1}
# Where an object starts if its task is to put it in its usual place.
_OTHER_PLACES = ("Floor", "CounterTop", "SideTable", "CoffeeTable", "Desk", "Dresser", "Chair")


class RequiredObject(NamedTuple):
    """An object that a task needs: its traits, and the types that it is yet to be put in."""

    traits: frozenset[str]
    goals: frozenset[str]


Wanted = Mapping[str, Sequence[RequiredObject]]  # by object type


def generate_room(key: jax.Array, kind: str) -> dict[str, Any]:
    """A new room, as the metadata that `Household.reset_to` takes. Not for use under `jit`.

    Args:
        kind: "Kitchen", "LivingRoom", "Bedroom" or "Bathroom".
    """
    kind = match_choice("kind of room", kind, ROOMS)
    seed = np.asarray(jax.random.key_data(key))
    return make_room(np.random.default_rng(seed), kind, f"{kind}-{seed.tobytes().hex()}", {})


def make_room(rng: np.random.Generator, kind: str, name: str, wanted: Wanted) -> dict[str, Any]:
    """A room with the `wanted` objects, if its kind has them and they fit."""
    counts = _draw_counts(rng, kind, wanted)
    room = _Room(rng, rng.uniform(*_SIDES[kind], 2), wanted)
    is_double = any("receptacle" in need.traits for need in wanted.get("Sink", ()))
    washstand = "DoubleWashstand" if is_double else "Washstand"
    for object_type in [washstand] * counts["Sink"] + ["Stove"] * (kind == "Kitchen"):
        room.furnish(object_type, "wall")
    counts["CounterTop"] -= counts["Sink"]
    loose: list[str] = []
    for object_type, entry in CATALOGUE.items():
        if entry.place[0] in ("wall", "open", "hung"):
            for _ in range(counts[object_type]):
                room.furnish(object_type, entry.place[0])
        elif entry.place[0] != "part":
            loose += [object_type] * counts[object_type]
    # A crowded room loses its rarest objects first.
    by_need = sorted(loose, key=lambda x: (x not in wanted, CATALOGUE[x].counts.get(kind, 0) < 1))
    kept = Counter(by_need[: max(_MOST_OBJECTS - len(room.objects), 0)])
    for object_type in dict.fromkeys(loose):
        for _ in range(kept[object_type]):
            room.add_loose(object_type)
    return {"sceneName": name, "objects": room.objects, "agent": room.place_agent()}


def _draw_counts(rng: np.random.Generator, kind: str, wanted: Wanted) -> Counter[str]:
    means = np.array([entry.counts.get(kind, 0) for entry in CATALOGUE.values()])
    drawn = (means + rng.random(len(means))).astype(int).tolist()
    counts = Counter(dict(zip(CATALOGUE, drawn, strict=True)))
    for object_type, needs in wanted.items():
        if kind in CATALOGUE[object_type].counts:
            counts[object_type] = max(counts[object_type], min(len(needs), _MOST_OF_A_TYPE))
            if (whole := _COMES_WITH.get(object_type)) and kind in CATALOGUE[whole].counts:
                counts[whole] = max(counts[whole], 1)
    return counts


def _overlaps(box: np.ndarray, others: np.ndarray) -> Any:
    """For each of some boxes, as low and high corners, whether it meets any of the others."""
    box = box[..., None, :, :]
    return ((box[..., 0, :] < others[:, 1]) & (others[:, 0] < box[..., 1, :])).all(-1).any(-1)


def _to_room(boxes: np.ndarray, wall: int, at: np.ndarray) -> np.ndarray:
    """From boxes in (along, up, out) to the room's, for furniture with its back to a wall."""
    sign = np.array([1, 1, -1 if wall % 2 else 1])
    moved = (boxes * sign)[..., :: -1 if wall >= 2 else 1]
    return np.sort(moved, axis=-2) + at[..., None, :]


class _Room:
    def __init__(self, rng: np.random.Generator, sides: np.ndarray, wanted: Wanted) -> None:
        self._wanted = wanted
        # A receptacle in the hand is itself a target for a put, and closer than a cabinet's centre.
        self._has_hinges = any(
            "receptacle" in need.traits and "Cabinet" in need.goals
            for needs in wanted.values()
            for need in needs
        )
        self._rng, self._half = rng, np.array([sides[0] / 2, 0, sides[1] / 2])
        self.objects: list[dict[str, Any]] = []
        self._boxes: list[np.ndarray] = []
        # Whole pieces of furniture, the aisles before them, and whatever takes up a surface.
        self._solids = self._aisles = self._clutter = np.zeros((0, 2, 3))
        self._add("Floor", np.stack([-self._half - (0, 0.1, 0), self._half]))

    def furnish(self, name: str, place: str) -> None:
        """Add a piece of furniture, if there is room for it and for an aisle before it."""
        parts = furniture(name, self._rng)
        local = np.array([[part.along, part.up, part.out] for part in parts]).swapaxes(1, 2)
        whole = np.stack([local[:, 0].min(0), local[:, 1].max(0)])
        aisle = whole + np.array([[0, 0, 0], [0, 0, _AISLE]])
        if place == "open":
            aisle += np.array([[-_AISLE, 0, -_AISLE], [_AISLE, 0, 0]])
        if name not in _DECOR:
            aisle[:, 1] = 0, 2
        for wall in self._rng.permutation(4).tolist():
            low, high = _to_room(aisle, wall, np.zeros(3))
            shares = self._rng.uniform(-0.1, 1.1, (_TRIES, 3)).clip(0, 1)
            if place != "open":
                shares[:, 0 if wall >= 2 else 2] = wall % 2
            slack = 2 * self._half - (high - low)
            spots = (shares * slack - self._half - low) * (1, 0, 1)
            solids, aisles = _to_room(whole, wall, spots), _to_room(aisle, wall, spots)
            fits = ~_overlaps(solids if name in _DECOR else aisles, self._solids)
            fits &= ~_overlaps(solids, self._aisles) | (name in _DECOR)
            if fits.any() and slack[::2].min() >= 0:
                best = fits.argmax()
                self._solids = np.concatenate([self._solids, solids[[best]]])
                if name not in _DECOR:
                    self._aisles = np.concatenate([self._aisles, aisles[[best]]])
                return self._add_parts(parts, _to_room(local, wall, spots[best]))
        return None

    def add_loose(self, name: str) -> None:
        """Add an object in or on something that takes it, if there is a free spot."""
        entry = CATALOGUE[name]
        homes = RECEPTACLES_FOR[name] if entry.place == ("takes",) else entry.place
        goals = self._next_need(name).goals
        if goals and goals >= {obj["objectType"] for obj in self.objects}.intersection(homes):
            homes = frozenset(_OTHER_PLACES) - goals
        slots = [
            slot
            for slot, obj in enumerate(self.objects)
            if obj["objectType"] in homes
            and obj["receptacle"]
            and (not obj["pickupable"] or obj["objectType"] == "Box")
        ]
        appeal = np.array([self._appeal(slot, by_area=len(homes) > 4) for slot in slots])
        width, depth, height = entry.size * self._rng.uniform(0.9, 1.1, 3)
        for index in np.argsort(self._rng.exponential(size=len(slots)) / appeal).tolist():
            home = self.objects[slots[index]]
            span = self._boxes[slots[index]][1] - self._boxes[slots[index]][0]
            size = np.array([width, height, depth])[:: 1 if span[0] > span[2] else -1]
            if (box := self._free_spot(slots[index], size)) is not None:
                obj = self._add(name, box)
                if name != "Box":
                    self._clutter = np.concatenate([self._clutter, box[None]])
                is_vessel = kinds.VESSELS[kinds.NUMBER[home["objectType"]]]
                outer = (home["parentReceptacles"] or []) if is_vessel else []
                self._put_in(obj, [home["objectId"], *outer])
                obj["temperature"] = "Cold" if home["isColdSource"] else "RoomTemp"
                return

    def place_agent(self) -> dict[str, Any]:
        """Put the agent on a free spot, or in the room's middle if there is none."""
        spots = self._rng.uniform(-1, 1, (8 * _TRIES, 3)) * (self._half - RADIUS) * (1, 0, 1)
        bodies = spots[:, None] + np.array([[-RADIUS, 0, -RADIUS], [RADIUS, 2, RADIUS]])
        free = spots[~_overlaps(bodies, self._solids)]
        x, _, z = free[0] if len(free) else (0, 0, 0)
        return agent_at(x, CENTRE_HEIGHT, z, 90 * self._rng.integers(4))

    def _appeal(self, slot: int, by_area: bool) -> float:
        width, _, depth = self._boxes[slot][1] - self._boxes[slot][0]
        return _APPEAL.get(self.objects[slot]["objectType"], 1) * width * depth if by_area else 1

    def _free_spot(self, slot: int, size: np.ndarray) -> np.ndarray | None:
        home, (low, high) = self.objects[slot], self._boxes[slot]
        kind = kinds.NUMBER[home["objectType"]]
        slack = (high - low - size) * (1, 0, 1)
        if kinds.SINGLE_SLOTS[kind]:
            if home["receptacleObjectIds"]:
                return None
            corners = (low + slack / 2)[None]
        elif slack.min() < 0:
            return None
        else:
            corners = low + self._rng.random((_TRIES, 3)) * slack
        if kind == kinds.FLOOR:  # by a wall, and not in the middle of the way
            axis = 2 * self._rng.integers(2)
            corners[:, axis] = low[axis] + slack[axis] * self._rng.integers(2, size=_TRIES)
        corners[:, 1] = low[1] + kinds.REST[kind] * (high[1] - low[1]) + 1e-3
        corners[:, 1] -= size[1] / 2 * kinds.HANGERS[kind]
        boxes = np.stack([corners, corners + size], axis=1)
        taken = self._clutter
        if kind == kinds.FLOOR:
            taken = np.concatenate([taken, self._solids])
        if kinds.SINGLE_SLOTS[kind]:
            return boxes[0]
        if not (kinds.ENCLOSURES[kind] or kinds.BASINS[kind]):
            others = [b for o, b in zip(self.objects, self._boxes, strict=True) if _takes_room(o)]
            taken = np.concatenate([taken, np.reshape(others, (-1, 2, 3))])
        free = boxes[~_overlaps(boxes, taken)]
        return free[0] if len(free) else None

    def _add_parts(self, parts: list[Part], boxes: np.ndarray) -> None:
        for part, box in zip(parts, boxes, strict=True):
            obj = self._add(part.object_type, box)
            if part.controls:
                obj["controlledObjects"] = [self.objects[part.controls - 1]["objectId"]]
            if box[0, 1] == 0:
                self._put_in(obj, [self.objects[0]["objectId"]])

    def _next_need(self, name: str) -> RequiredObject:
        """The objects of a type take the task's needs of it in turn."""
        needs = self._wanted.get(name) or [RequiredObject(CATALOGUE[name].traits, frozenset())]
        return needs[sum(obj["objectType"] == name for obj in self.objects) % len(needs)]

    def _add(self, name: str, box: np.ndarray) -> dict[str, Any]:
        centre, object_id = box.mean(0), f"{name}|{len(self.objects) + 1}"
        # As in Unity, the position of what stands on the floor is at its foot.
        position = (centre[0], 0, centre[2]) if box[0, 1] <= 0 else centre
        if name == "Cabinet" and self._has_hinges:  # Unity's position, on an edge of the door
            position = centre - np.copysign((box[1] - box[0]) / 2, centre) * (1, 0, 1)
        traits = self._next_need(name).traits
        self.objects.append(describe(name, object_id, position, centre, box[1] - box[0], traits))
        self._boxes.append(box)
        return self.objects[-1]

    def _put_in(self, obj: dict[str, Any], receptacles: list[str]) -> None:
        obj["parentReceptacles"] = receptacles
        for other in self.objects:
            if other["objectId"] in receptacles:
                other["receptacleObjectIds"].append(obj["objectId"])


def _takes_room(obj: Mapping[str, Any]) -> bool:
    """Whether it is in the way on a surface, though it is no clutter to what is put in it."""
    return obj["objectType"] in ("Box", "Faucet", "Sink", "SinkBasin")
