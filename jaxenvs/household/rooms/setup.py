"""Commands by name and object id, on the host, as a task's set-up sends them to Unity."""

from typing import Any

import numpy as np

from jaxenvs.core.checks import match_choice
from jaxenvs.household.rooms.metadata import Labels, write_scene
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.commands import AIMED, BEARINGS, CODE, COMMANDS, Arguments, perform
from jaxenvs.household.rules.handling import takes
from jaxenvs.household.rules.room_state import PICKUPABLE, RoomState
from jaxenvs.household.rules.sight import Lens
from jaxenvs.thor.names import match_keys

# The argument that holds each command's amount, and Unity's default for it.
_AMOUNTS = {
    **dict.fromkeys(BEARINGS, ("moveMagnitude", 0.25)),
    **dict.fromkeys(("RotateLeft", "RotateRight"), ("degrees", 90.0)),
    **dict.fromkeys(("LookUp", "LookDown"), ("degrees", 30.0)),
    "ThrowObject": ("moveMagnitude", 0.0),
    "OpenObject": ("openness", 1.0),
}
# What every put and pickup does here anyway, or what only changes where a drop lands.
_WITHOUT_EFFECT = ("placeStationary", "manualInteract", "fillLiquid", "sequenceId")
_NO_SPAWNING = kinds.ENCLOSURES | kinds.among("Floor GarbageCan Toaster")


class HostRoom:
    """A world in NumPy that takes AI2-THOR's commands."""

    def __init__(self, world: RoomState, labels: Labels, lens: Lens) -> None:
        self.world, self._labels, self._lens = world, labels, lens
        self.succeeded = True

    @property
    def metadata(self) -> dict[str, Any]:
        return write_scene(self.world, self._labels)

    def send(self, action: str, **arguments: Any) -> dict[str, Any]:
        """Carry out a command, and give the metadata after it."""
        action = match_choice("command", action, COMMANDS)
        amount_name, default = _AMOUNTS.get(action, ("", 0.0))
        valid = ["forceAction", *_WITHOUT_EFFECT, *["objectId"] * (action in AIMED), amount_name]
        arguments = match_keys(f"{action} argument", arguments, list(filter(None, valid)))
        target = 0
        if action in AIMED:
            object_id = match_choice("objectId", arguments.get("objectId"), self._labels.ids[1:])
            target = self._labels.ids.index(object_id)
        amount: Any = np.float32(arguments.get(amount_name, default))
        self._perform(
            action, Arguments(target, amount, arguments.get("forceAction", False), amount)
        )
        return self.metadata | {"lastAction": action, "lastActionSuccess": self.succeeded}

    def scatter(self, rng: np.random.Generator) -> None:
        """Move each loose object to an open place that takes it, as `InitialRandomSpawn` does."""
        pose = self.world.pose
        for slot in rng.permutation(np.flatnonzero(self.world.has(PICKUPABLE))):
            before = self.world
            self._perform("PickupObject", Arguments(slot, 0, True, 0))
            is_place = takes(self.world) & ~(
                self.world.is_a(_NO_SPAWNING) | self.world.has(PICKUPABLE)
            )
            if not (self.succeeded and is_place.any()):
                self.world = before
                continue
            kind = rng.choice(np.unique(self.world.kind[is_place]))
            place = rng.choice(np.flatnonzero(is_place & (self.world.kind == kind)))
            centre, half = self.world.box(place)
            x, _, z = centre + half * rng.uniform(-1, 1, 3)
            self.world = self.world.moved(x=x, z=z, yaw=rng.uniform(0, 360))
            self._perform("PutObject", Arguments(place, 0, True, 0))
        self.world = self.world.replace(pose=pose)  # type: ignore[attr-defined]
        self._perform("Done", Arguments(0, 0, True, 0))

    def _perform(self, action: str, args: Arguments) -> None:
        succeeded, self.world = perform(self.world, self._lens, CODE[action], args, [action])
        self.succeeded = bool(succeeded)
