"""Between Unity's metadata and a `RoomState`."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.household.rooms.catalogue import CATALOGUE
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.changes import enclose
from jaxenvs.household.rules.room_state import (
    BIT,
    BLOCKS,
    BROKEN,
    HELD,
    LISTED,
    PICKUPABLE,
    SCORED,
    SLICED,
    STEPS_TO_ROOM_TEMPERATURE,
    WHOLE,
    Pose,
    RoomState,
)
from jaxenvs.thor.objects import Metadata, Object

MOST_SLOTS = 248  # The ray caster draws two shapes for each.
UNNAMED = "the scene"
_FEWEST_PARENTS = 3
_SCREENS = 12
_SCREEN_INSET = 0.03  # for handles and overhangs
# A counter or desk that is wider than this both ways turns a corner, so its box is mostly air.
_WIDEST_COUNTER = 1.2
_BODY_HEIGHT = 1.8
_FARTHEST_TAP = 0.5
_PIECE_SPACING = 0.05
_WARMTH = {"Hot": STEPS_TO_ROOM_TEMPERATURE, "Cold": -STEPS_TO_ROOM_TEMPERATURE, "RoomTemp": 0}


class Labels(NamedTuple):
    """The text of a scene, which arrays cannot hold: its name, and each slot's."""

    scene: str
    ids: tuple[str, ...]
    names: tuple[str, ...]
    types: tuple[str, ...]

    @property
    def key(self) -> np.uint32:
        return np.uint32(zlib.crc32(repr(self).encode()))


def describe(
    object_type: str,
    object_id: str,
    position: Sequence[float],
    centre: Any,
    size: Any,
    traits: frozenset[str] | None = None,
) -> dict[str, Any]:
    """The metadata of a new object from the catalogue, by default with the usual traits."""
    traits = CATALOGUE[object_type].traits if traits is None else traits
    return {
        "objectType": object_type,
        "objectId": object_id,
        "name": object_id,
        "position": _xyz(position),
        "axisAlignedBoundingBox": {"center": _xyz(centre), "size": _xyz(size)},
        **{field: field in traits for field in BIT},
        "openness": float("isOpen" in traits),
        "temperature": "RoomTemp",
        "parentReceptacles": None,
        "receptacleObjectIds": [] if "receptacle" in traits else None,
        "controlledObjects": None,
    }


def read_scene(
    metadata: Metadata, with_pieces: bool = True, earlier: Labels | None = None
) -> tuple[RoomState, Labels]:
    """The room that an event's metadata describes, with Unity's own `visible` flags.

    Args:
        with_pieces: Whether to keep slots for what slicing would make.
        earlier: The labels of an earlier event, whose objects then keep their slots.
    """
    listed = {obj["objectId"]: obj for obj in metadata["objects"]}
    wholes = [obj for obj in listed.values() if with_pieces and _can_be_cut(obj)]
    rows = listed | {
        piece["objectId"]: piece
        for whole in wholes
        for piece in _uncut_pieces(whole)
        if piece["objectId"] not in listed
    }
    ids = tuple(dict.fromkeys([*(earlier.ids if earlier else [""]), *rows]))
    if len(ids) > MOST_SLOTS:
        raise ValueError(
            f"A scene can have {MOST_SLOTS - 1} objects, with their slices, not {len(ids) - 1}."
        )
    objects = [rows.get(object_id, _NOTHING) for object_id in ids]
    slot_of = {object_id: slot for slot, object_id in enumerate(ids)}
    types = tuple(obj["objectType"] for obj in objects)
    kind = np.array([kinds.NUMBER.get(name, kinds.NUMBER["Other"]) for name in types], np.uint8)
    boxes = [obj["axisAlignedBoundingBox"] for obj in objects]
    position = _columns([obj["position"] for obj in objects])
    centre, half = _columns([b["center"] for b in boxes]), _columns([b["size"] for b in boxes]) / 2

    flags = np.array([sum(b for f, b in BIT.items() if obj[f]) for obj in objects], np.int32)
    is_listed = np.array([object_id in listed for object_id in ids])
    is_gone = (flags & SLICED != 0) & (flags & BIT["sliceable"] != 0)
    is_gone |= (flags & BROKEN != 0) & ~kinds.CRACKS[kind]
    is_bent = kinds.among("CounterTop Desk")[kind] & (2 * half[::2].min(0) > _WIDEST_COUNTER)
    is_fixed = is_listed & ~is_bent & (flags & PICKUPABLE == 0)
    blocks = is_fixed & ~kinds.PASSABLE[kind] & (centre[1] - half[1] < _BODY_HEIGHT)
    flags |= (LISTED | SCORED) * is_listed | WHOLE * (is_listed & ~is_gone) | BLOCKS * blocks

    parents, holders = _links(objects, slot_of, half[0] * half[2])
    openness = np.array([obj["openness"] for obj in objects])
    is_old = [i in listed if earlier is None else i in earlier.ids for i in ids]
    is_old[0] = True
    world = RoomState(
        kind=kind,
        flags=flags,
        position=position,
        offset=(centre - position).astype(np.float16),
        half=half.astype(np.float16),
        openness=np.maximum(np.round(100 * openness), openness > 0).astype(np.uint8),
        warmth=np.array([_WARMTH[obj["temperature"]] for obj in objects], np.int16),
        parents=parents,
        holders=holders,
        switch=_switches(objects, slot_of, kind, centre, half),
        origin=np.array(
            [0 if old else _origin(i, slot_of) for i, old in zip(ids, is_old, strict=True)], "uint8"
        ),
        screens=_screens(centre, half, is_fixed & kinds.OPAQUE[kind]),
        walls=_walls(centre, half, is_listed, kind),
        pose=_read_pose(metadata["agent"]),
        held=np.uint8((flags & HELD != 0).argmax()),
    )
    names = tuple(obj.get("name", "") for obj in objects)
    return enclose(world), Labels(metadata.get("sceneName", UNNAMED), ids, names, types)


def write_scene(world: RoomState, labels: Labels) -> dict[str, Any]:
    """The metadata of a world in NumPy."""
    slots = np.flatnonzero(world.has(LISTED)).tolist()
    centre, half = world.box()
    position, centre, size = (x.T.tolist() for x in (world.position, centre, 2 * half))
    flags, distances = world.flags.tolist(), world.distances().tolist()
    parents = world.parents.T.tolist()
    contents: dict[int, list[str]] = {}
    controlled: dict[int, list[str]] = {}
    for slot in slots:
        for holder in world.holders[:, slot].tolist():
            contents.setdefault(holder, []).append(labels.ids[slot])
        if labels.types[slot] == "StoveBurner":
            controlled.setdefault(int(world.switch[slot]), []).append(labels.ids[slot])
    objects = [
        {
            "objectType": labels.types[slot],
            "objectId": labels.ids[slot],
            "name": labels.names[slot],
            "position": _xyz(position[slot]),
            "axisAlignedBoundingBox": {"center": _xyz(centre[slot]), "size": _xyz(size[slot])},
            **{field: bool(flags[slot] & bit) for field, bit in BIT.items()},
            "openness": int(world.openness[slot]) / 100,
            "temperature": ("RoomTemp", "Hot", "Cold")[np.sign(world.warmth[slot])],
            "distance": distances[slot],
            "parentReceptacles": [labels.ids[x] for x in parents[slot] if x] or None,
            "receptacleObjectIds": contents.get(
                slot, [] if flags[slot] & BIT["receptacle"] else None
            ),
            "controlledObjects": controlled.get(slot),
        }
        for slot in slots
    ]
    pose = world.pose
    return {
        "sceneName": labels.scene,
        "objects": objects,
        "agent": agent_at(pose.x, pose.y, pose.z, pose.yaw, pose.horizon, pose.standing),
        "inventoryObjects": [
            {key: obj[key] for key in ("objectId", "objectType")}
            for obj in objects
            if obj["isPickedUp"]
        ],
    }


def agent_at(x: Any, y: Any, z: Any, yaw: Any, horizon: Any = 0, standing: Any = True) -> dict:
    return {
        "position": _xyz((x, y, z)),
        "rotation": _xyz((0, yaw, 0)),
        "cameraHorizon": float(horizon),
        "isStanding": bool(standing),
    }


def _xyz(values: Sequence[Any]) -> dict[str, float]:
    return {"x": float(values[0]), "y": float(values[1]), "z": float(values[2])}


def _columns(points: Sequence[Any]) -> np.ndarray:
    return np.array([[point[axis] for point in points] for axis in "xyz"], np.float32)


_NOTHING = describe("Sink", "", (0, 0, 0), (0, 0, 0), (0, 0, 0)) | {"objectType": ""}


def _read_pose(agent: Any) -> Pose:
    numbers = (*(agent["position"][x] for x in "xyz"), agent["rotation"]["y"] % 360)
    horizon = round((agent["cameraHorizon"] + 180) % 360 - 180, 1)
    x, y, z, yaw, down = map(np.float32, (*numbers, horizon))
    return Pose(x, y, z, yaw, down, np.bool_(agent.get("isStanding", True)))


def _can_be_cut(obj: Object) -> bool:
    return obj["objectType"] in kinds.PIECES and not (obj["isSliced"] or obj["isBroken"])


def _uncut_pieces(whole: Object) -> list[dict[str, Any]]:
    piece, count = kinds.PIECES[whole["objectType"]]
    width, depth, height = CATALOGUE[piece].size
    spots = [(_PIECE_SPACING * (number - (count - 1) / 2), 0, 0) for number in range(count)]
    return [
        describe(piece, f"{whole['objectId']}|{piece}_{number}", at, at, (width, height, depth))
        for number, at in enumerate(spots)
    ]


def _origin(object_id: str, slot_of: dict[str, int]) -> int:
    return slot_of.get(object_id.rpartition("|")[0], 0)


def _links(objects: Sequence[Object], slot_of: dict[str, int], areas: np.ndarray) -> Any:
    """Each object's parents and holders, from the smallest receptacle to the largest."""
    parents = [[slot_of[x] for x in o["parentReceptacles"] or () if x in slot_of] for o in objects]
    holders: list[list[int]] = [[] for _ in objects]
    for slot, obj in enumerate(objects):
        for content in obj["receptacleObjectIds"] or ():
            if content in slot_of:
                holders[slot_of[content]].append(slot)
    tables = np.zeros(
        (2, max(_FEWEST_PARENTS, *map(len, parents + holders)), len(objects)), "uint8"
    )
    for table, lists in zip(tables, (parents, holders), strict=True):
        for slot, receptacles in enumerate(lists):
            if receptacles:
                table[: len(receptacles), slot] = sorted(receptacles, key=areas.__getitem__)
    return tables


def _switches(
    objects: Sequence[Object], slot_of: dict[str, int], kind: np.ndarray, centre: Any, half: Any
) -> np.ndarray:
    switch = np.arange(len(objects), dtype=np.uint8)
    for slot, obj in enumerate(objects):
        for controlled in obj.get("controlledObjects") or ():
            if controlled in slot_of:
                switch[slot_of[controlled]] = slot
    taps = np.flatnonzero(kinds.TAPS[kind])
    for basin in np.flatnonzero(kinds.BASINS[kind]) if len(taps) else ():
        apart = abs(centre[:, taps] - centre[:, [basin]]) - half[:, [basin]] - half[:, taps]
        gaps = np.linalg.norm(apart.clip(0), axis=0)
        switch[basin] = taps[gaps.argmin()] if gaps.min() < _FARTHEST_TAP else 0
    return switch


def _screens(centre: np.ndarray, half: np.ndarray, is_opaque: np.ndarray) -> np.ndarray:
    """The opaque boxes with the largest faces. There are few, as each costs time in every step."""
    inset = np.array([[_SCREEN_INSET], [0], [_SCREEN_INSET]], np.float32)
    half = (half - inset).clip(0) * is_opaque
    faces = np.sort(half, axis=0)[1:].prod(0)
    chosen = np.argsort(-faces, kind="stable")[:_SCREENS]
    boxes = np.stack([centre, half])[..., chosen]
    return np.pad(boxes, ((0, 0), (0, 0), (0, _SCREENS - len(chosen)))).astype(np.float16)


def _walls(centre: np.ndarray, half: np.ndarray, is_listed: Any, kind: np.ndarray) -> np.ndarray:
    """The metadata has no walls, so they are the edges of the floor, or else of all the objects."""
    is_floor = kind == kinds.FLOOR
    bounding = is_floor if is_floor.any() else is_listed
    low, high = (centre - half)[::2, bounding], (centre + half)[::2, bounding]
    return np.concatenate([low.min(1), high.max(1)])


def made_up_labels(world: RoomState) -> Labels:
    types = tuple(kinds.KINDS[kind] for kind in world.kind[: np.flatnonzero(world.kind)[-1] + 1])
    ids = [f"{name}|{slot}" if slot else "" for slot, name in enumerate(types)]
    for slot in np.flatnonzero(world.origin):
        ids[slot] = f"{ids[world.origin[slot]]}|{types[slot]}_{slot}"
    return Labels(UNNAMED, tuple(ids), tuple(ids), types)
