"""One room with its agent, as arrays. Axes are Unity's: y is up, and a yaw of 0 faces +z."""

from typing import Any, Self

import numpy as np
from flax import struct

from jaxenvs.household.arrays import in_any_row, namespace, take

# The booleans of Unity's metadata. Each is one bit of an object's `flags`.
_FIELD_NAMES = """
receptacle toggleable breakable canFillWithLiquid dirtyable canBeUsedUp cookable isHeatSource
isColdSource sliceable openable pickupable moveable isToggled isBroken isFilledWithLiquid isDirty
isUsedUp isCooked isSliced isOpen isPickedUp visible isInteractable
"""
BIT = {name: 1 << place for place, name in enumerate(_FIELD_NAMES.split())}
RECEPTACLE, PICKUPABLE, OPENABLE = BIT["receptacle"], BIT["pickupable"], BIT["openable"]
ON, OPEN, HELD, BROKEN = BIT["isToggled"], BIT["isOpen"], BIT["isPickedUp"], BIT["isBroken"]
SLICED, COOKED, DIRTY = BIT["isSliced"], BIT["isCooked"], BIT["isDirty"]
FILLED, USED_UP = BIT["isFilledWithLiquid"], BIT["isUsedUp"]
VISIBLE, IN_REACH = BIT["visible"], BIT["isInteractable"]
# The bits that Unity does not report.
LISTED = 1 << 24  # It is in the metadata. A piece is not, until it is cut.
WHOLE = 1 << 25  # It can be seen and touched. What is sliced or shattered is only listed.
SCORED = 1 << 26  # A task may use it. Slicing passes this from an object to its pieces.
BLOCKS = 1 << 27
IN_SIGHT = 1 << 28  # at any distance, where `visible` means within reach
SHUT_IN = 1 << 29
EXPOSED = 1 << 30  # in a basin or an open container, where the boxes around it do not hide it
SEEN_BY_UNITY = -(1 << 31)  # Its flags of sight are an event's, and were not worked out here.

CENTRE_HEIGHT, EYE_ABOVE_CENTRE = 0.901, 0.675
HAND_AHEAD, HAND_BELOW = 0.38, 0.16
# Unity's 10 seconds, at 0.03 seconds a step.
STEPS_TO_ROOM_TEMPERATURE = 333


@struct.dataclass
class Pose:
    """The agent's centre, its yaw and how far it looks down in degrees, and whether it stands."""

    x: Any
    y: Any
    z: Any
    yaw: Any
    horizon: Any
    standing: Any

    def eye(self) -> list[Any]:
        return [self.x, self.y + np.float32(EYE_ABOVE_CENTRE) * self.standing, self.z]

    def axes(self) -> tuple[list[Any], list[Any], list[Any]]:
        """The camera's right, up and forward."""
        xp = namespace(self.yaw, self.horizon)
        yaw, down = xp.radians(self.yaw), xp.radians(self.horizon)
        sin, cos, fall, level = xp.sin(yaw), xp.cos(yaw), xp.sin(down), xp.cos(down)
        right, up = [cos, 0 * sin, -sin], [sin * fall, level, cos * fall]
        return right, up, [sin * level, -fall, cos * level]

    def hand(self) -> list[Any]:
        _, up, ahead = self.axes()
        parts = zip(self.eye(), ahead, up, strict=True)
        return [eye + HAND_AHEAD * forward - HAND_BELOW * above for eye, forward, above in parts]


@struct.dataclass
class RoomState:
    """Objects are in slots, along the last axis. Slot 0 is empty, and stands for "nothing".

    Attributes:
        kind: An index into `kinds.KINDS`.
        position: Unity's `position`, from which distances are measured.
        offset, half: From there to the centre of the object's box, and half of the box's size.
        openness: In hundredths.
        warmth: For how many more steps it is hot, or, if negative, cold.
        parents: Its `parentReceptacles`, the innermost first.
        holders: The receptacles that list it in `receptacleObjectIds`, which can differ in Unity.
        switch: What turns it on: itself, a burner's knob or a basin's tap.
        origin: What a piece is cut from.
        screens: The centres and half sizes of the boxes that hide what is behind them.
        walls: The least x and z of the floor, and the greatest.
    """

    kind: Any
    flags: Any
    position: Any
    offset: Any
    half: Any
    openness: Any
    warmth: Any
    parents: Any
    holders: Any
    switch: Any
    origin: Any
    screens: Any
    walls: Any
    pose: Pose
    held: Any

    @property
    def xp(self) -> Any:
        return namespace(self.flags, self.position, self.pose.x, self.held)

    @property
    def slots(self) -> np.ndarray:
        return np.arange(self.kind.shape[-1], dtype=np.int32)

    def has(self, bits: Any, slot: Any = None) -> Any:
        """Whether each object, or the one in `slot`, has any of these flags."""
        return (self.flags if slot is None else take(self.flags, slot)) & bits != 0

    def is_a(self, kinds: np.ndarray, slot: Any = None) -> Any:
        """The entry in a table of `kinds` for each object, or for the one in `slot`."""
        return take(kinds, self.kind if slot is None else take(self.kind, slot))

    def box(self, slot: Any = None) -> tuple[Any, Any]:
        """The centres and half sizes of all boxes, or of those in `slot`."""
        parts = self.position, self.offset, self.half
        position, offset, half = parts if slot is None else (take(x, slot) for x in parts)
        return position + offset.astype(np.float32), half.astype(np.float32)

    def contents(self, slot: Any) -> Any:
        """Which objects that can be carried are in the one in `slot`."""
        return in_any_row(self.parents == slot) & self.has(PICKUPABLE) & (slot != 0)

    def distances(self) -> Any:
        """Unity's `distance`: from the agent's centre to each object's position."""
        (x, y, z), pose = self.position, self.pose
        return self.xp.sqrt((x - pose.x) ** 2 + (y - pose.y) ** 2 + (z - pose.z) ** 2)

    def changed(self, **fields: Any) -> Self:
        """`replace`, keeping each field's type."""
        xp = namespace(self.flags, *fields.values())
        cast = {k: xp.asarray(x).astype(getattr(self, k).dtype) for k, x in fields.items()}
        return self.replace(**cast)  # type: ignore[attr-defined]

    def moved(self, **fields: Any) -> Self:
        """With these fields of the agent's pose changed."""
        xp = namespace(self.flags, *fields.values())
        cast = {k: xp.asarray(x).astype(getattr(self.pose, k).dtype) for k, x in fields.items()}
        return self.replace(pose=self.pose.replace(**cast))  # type: ignore[attr-defined]

    def flagged(self, where: Any, on: Any = 0, off: Any = 0) -> Self:
        """With some flags set and others cleared, in the objects that `where` marks."""
        xp = namespace(self.flags, where)
        return self.changed(flags=xp.where(where, self.flags & ~off | on, self.flags))

    def marked(self, bits: int, where: Any) -> Self:
        """With these flags set in the objects that `where` marks, and in no others."""
        xp = namespace(self.flags, where)
        return self.changed(flags=self.flags & ~bits | xp.where(where, bits, 0))
