"""Steps that put a scene in a task's starting state."""

from collections.abc import Callable, Collection
from typing import Any

from jaxenvs.thor.errors import IncompatibleSceneError
from jaxenvs.thor.objects import HANG_UNITY, Metadata, Object, Snapshot

_COMMANDS = {
    ("isToggled", True): "ToggleObjectOn",
    ("isToggled", False): "ToggleObjectOff",
    ("isOpen", True): "OpenObject",
    ("isOpen", False): "CloseObject",
    ("isDirty", True): "DirtyObject",
    ("isPickedUp", True): "PickupObject",
}


class Stage:
    """A scene that is being set up. Its commands ignore the agent's reach."""

    def __init__(self, metadata: Metadata, send: Callable[..., Metadata]) -> None:
        self.metadata = metadata
        self._send = send

    def find(self, types: str | Collection[str]) -> list[Object]:
        types = [types] if isinstance(types, str) else types
        return [obj for obj in self.metadata["objects"] if obj["objectType"] in types]

    def force(self, action: str, target: Object | None = None, **parameters: Any) -> None:
        if target is not None:
            if action in ("OpenObject", "CloseObject") and target["objectType"] in HANG_UNITY:
                raise IncompatibleSceneError(f"{action} on {target['objectType']} hangs Unity.")
            parameters["objectId"] = target["objectId"]
        self.metadata = self._send(action, forceAction=True, **parameters)

    def move(self, obj: Object, receptacle: Object) -> None:
        self.force("PickupObject", obj)
        self.force("PutObject", receptacle)


SetupStep = Callable[[Stage], None]


def ensure(types: str | Collection[str], first_only: bool = False, **wanted: bool) -> SetupStep:
    """Give objects of these types the wanted values, in the order given."""

    def step(stage: Stage) -> None:
        for obj in stage.find(types)[: 1 if first_only else None]:
            for field, value in wanted.items():
                if obj[field] != value:
                    stage.force(_COMMANDS[field, value], obj)

    return step


def drop(
    object_type: str, when: Callable[[Object, Snapshot], Any] | None = None, **pickup: Any
) -> SetupStep:
    """Pick up and drop the objects of this type, or only those for which `when` is true."""

    def step(stage: Stage) -> None:
        for obj in stage.find(object_type):
            if when is None or when(obj, Snapshot(stage.metadata)):
                stage.force("PickupObject", obj, **pickup)
                stage.force("DropHandObject")

    return step


def move_soap_to_sink(stage: Stage) -> None:
    basins = stage.find("SinkBasin")
    if not basins:
        raise IncompatibleSceneError("The scene has no SinkBasin for the soap to start in.")
    for soap in stage.find("SoapBar"):
        stage.move(soap, basins[0])


def clutter_empty_tables(stage: Stage) -> None:
    scene = Snapshot(stage.metadata)
    empty = [table for table in stage.find("DiningTable") if not table["receptacleObjectIds"]]
    # Taking from another table could clear it, and so solve the task.
    spare = [
        obj
        for obj in scene.objects.values()
        if obj["pickupable"] and not scene.is_in(obj, frozenset({"DiningTable"}))
    ]
    for obj, table in zip(spare, empty, strict=False):
        stage.move(obj, table)
