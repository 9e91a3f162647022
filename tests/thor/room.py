"""A small hand-made room with toy rules, for the stand-in and for hand-built scoring cases.

It follows AI2-THOR's source in what it refuses of looks, moves, turns and placements.
"""

import math
from decimal import Decimal

_FALSE_FIELDS = """
visible isInteractable receptacle toggleable isToggled breakable isBroken canFillWithLiquid
isFilledWithLiquid dirtyable isDirty canBeUsedUp isUsedUp cookable isCooked isHeatSource
isColdSource sliceable isSliced openable isOpen pickupable isPickedUp moveable isMoving
"""
_SWITCHES = {
    "OpenObject": ("isOpen", True),
    "CloseObject": ("isOpen", False),
    "ToggleObjectOn": ("isToggled", True),
    "ToggleObjectOff": ("isToggled", False),
    "FillObjectWithLiquid": ("isFilledWithLiquid", True),
    "EmptyLiquidFromObject": ("isFilledWithLiquid", False),
    "DirtyObject": ("isDirty", True),
    "BreakObject": ("isBroken", True),
    "UseUpObject": ("isUsedUp", True),
}
_STEPS = {"MoveAhead": (0, 1), "MoveBack": (0, -1), "MoveLeft": (-1, 0), "MoveRight": (1, 0)}
_TABLES = "CoffeeTable CounterTop DiningTable SideTable TVStand"
_SLOTS = "CoffeeMachine HandTowelHolder StoveBurner Toaster ToiletPaperHanger TowelHolder"
# Some rows of Unity's table of placements. Other types go anywhere here.
PLACES = {
    "Mug": f"{_TABLES} Box Cabinet CoffeeMachine Desk Dresser Fridge Microwave Plate Shelf Sink"
    " SinkBasin",
    "Book": f"{_TABLES} ArmChair Bed Box Cabinet Chair Desk Drawer Dresser Floor Ottoman Shelf Sofa"
    " Stool",
    "Boots": "Floor",
    "Laptop": f"{_TABLES} ArmChair Bed Chair Desk Dresser Footstool Ottoman Sofa Stool",
    "Pan": f"{_TABLES} Cabinet Fridge Sink SinkBasin StoveBurner",
    "PaperTowelRoll": f"{_TABLES} Bathtub Box GarbageCan Shelf Toilet",
    "Towel": "TowelHolder",
}


class Hang(Exception):
    """Unity would never answer this command."""


def _takes(receptacle, obj, is_forced):
    kind, held = receptacle["objectType"], obj["objectType"]
    if kind in _SLOTS.split():
        return kind in PLACES.get(held, "").split() or (held, kind) == (
            "ToiletPaper",
            f"{held}Hanger",
        )
    return is_forced or kind in PLACES.get(held, kind).split()


def thing(object_id, flags="", x=0.0, z=0.0, **fields):
    """An object with all of Unity's fields. Its type is the start of its id."""
    point = {"x": float(x), "y": 1.0, "z": float(z)}
    size = dict.fromkeys("xyz", 0.2)
    corners = [[x + 0.1, 1.1, z + 0.1] for _ in range(8)]
    return {
        **dict.fromkeys(_FALSE_FIELDS.split(), False),
        **dict.fromkeys(flags.split(), True),
        **dict.fromkeys(["parentReceptacles", "receptacleObjectIds", "controlledObjects"]),
        **dict.fromkeys(["objectId", "name", "assetId"], object_id),
        "objectType": object_id.split("|")[0],
        "position": point,
        "rotation": dict(point),
        "distance": math.hypot(x, z),
        "temperature": "RoomTemp",
        "openness": 0.0,
        "fillLiquid": None,
        "mass": 1.0,
        "salientMaterials": ["Wood"],
        "axisAlignedBoundingBox": {"cornerPoints": corners, "center": point, "size": size},
        "objectOrientedBoundingBox": {"cornerPoints": corners} if "pickupable" in flags else None,
        **fields,
    }


def kitchen():
    return [
        thing("Blinds", "openable", 0, 0.1),
        thing("Mug", "pickupable receptacle breakable canFillWithLiquid dirtyable", 0, 0.5),
        thing("CounterTop", "receptacle", 0, 0.4),
        thing("Fridge", "receptacle openable isColdSource", 0, 1.2),
        thing("Faucet", "toggleable", 1, 0),
        thing("SinkBasin", "receptacle", 1.1, 0),
        thing("Knife", "pickupable", -0.6, 0),
        thing("Potato", "pickupable sliceable cookable", 0, -0.7),
        thing("Apple", "pickupable sliceable", 0, -1.4),
        thing("Plate", "pickupable receptacle dirtyable", -1.3, 0),
        thing("Microwave", "receptacle openable toggleable moveable isHeatSource", 0, -1.3),
        thing("TissueBox", "pickupable canBeUsedUp", 1.4, 0),
    ]


class Room:
    def __init__(self, objects=None):
        self.objects = {obj["objectId"]: obj for obj in objects or kitchen()}
        self.x = self.z = self.horizon = 0.0
        self.outcome = {}
        self.send("Initialize")

    def __getitem__(self, object_id):
        return self.objects[object_id]

    @property
    def held(self):
        return [obj for obj in self.objects.values() if obj["isPickedUp"]]

    @property
    def metadata(self):
        inventory = [{key: obj[key] for key in ("objectId", "objectType")} for obj in self.held]
        return {
            "objects": list(self.objects.values()),
            "inventoryObjects": inventory,
            "agent": {
                "position": {"x": self.x, "y": 0.9, "z": self.z},
                "rotation": {"x": 0.0, "y": 0.0, "z": 0.0},
                "cameraHorizon": self.horizon,
                "isStanding": True,
            },
            **self.outcome,
        }

    def send(self, action, **arguments):
        self.outcome = {"lastAction": action, "errorCode": None, "actionReturn": None}
        error = self._act(action, self.objects.get(arguments.get("objectId")), arguments)
        self.outcome |= {"lastActionSuccess": not error, "errorMessage": error or ""}
        for obj in self.objects.values():
            place = obj["position"]
            if obj["isPickedUp"]:
                place.update(x=self.x, z=self.z)
            obj["distance"] = math.hypot(place["x"] - self.x, place["z"] - self.z)
            obj["visible"] = obj["isInteractable"] = obj["distance"] <= 1.5 and not obj["isSliced"]
            for parent in map(self.objects.get, obj["parentReceptacles"] or ()):
                if parent and parent["isColdSource"]:
                    obj["temperature"] = "Cold"
                elif parent and parent["isHeatSource"] and parent["isToggled"]:
                    obj.update(temperature="Hot", isCooked=obj["cookable"])
        return self.metadata

    def _act(self, action, target, arguments):
        is_opening = action in ("OpenObject", "CloseObject")
        if is_opening and target["objectType"] in ("Blinds", "ShowerCurtain"):
            raise Hang(f"{action} on {target['objectId']}")
        if action in _SWITCHES:
            field, value = _SWITCHES[action]
            if target[field] == value:
                return f"{field} is {value} already"
            target[field] = value
        elif action in ("LookUp", "LookDown"):
            return self._look(arguments["degrees"], 1 if action == "LookDown" else -1)
        elif action in ("RotateLeft", "RotateRight") and arguments["degrees"] == 0:
            return "A turn cannot be 0"
        elif action in _STEPS:
            if arguments["moveMagnitude"] <= 0:
                return "A move must be more than 0"
            dx, dz = (arguments["moveMagnitude"] * sign for sign in _STEPS[action])
            if max(abs(self.x + dx), abs(self.z + dz)) > 2:
                return "A wall is in the way"
            self.x, self.z = self.x + dx, self.z + dz
        elif action == "PickupObject":
            if self.held:
                return "The hand is full"
            for parent in target["parentReceptacles"] or ():
                contents = self[parent]["receptacleObjectIds"] or []
                self[parent]["receptacleObjectIds"] = [
                    other for other in contents if other != target["objectId"]
                ]
            target.update(isPickedUp=True, parentReceptacles=None)
        elif action in ("PutObject", "DropHandObject", "ThrowObject"):
            for obj in self.held:
                if action == "PutObject" and not _takes(target, obj, arguments.get("forceAction")):
                    return "It does not belong there"
                obj["isBroken"] |= action == "ThrowObject" and obj["breakable"]
            return self._let_go(target)
        elif action == "SliceObject":
            target["isSliced"] = True
            kind = f"{target['objectType']}Sliced"
            for index in range(2):
                name = f"{target['objectId']}|{kind}_{index}"
                self.objects[name] = thing(name, "pickupable cookable", 0, 0.2, objectType=kind)
        elif action == "GetReachablePositions":
            self.outcome["actionReturn"] = [{"x": x / 4, "y": 0.9, "z": 0.0} for x in range(-4, 5)]
        elif action == "Teleport":
            self.x, self.z = arguments["position"]["x"], arguments["position"]["z"]
        elif action == "GetObjectInFrame":
            # The objects fill the frame in columns, and there is nothing in its lower half.
            if arguments["y"] > 0.5:
                return "Nothing is there"
            ids = list(self.objects)
            self.outcome["actionReturn"] = ids[min(int(arguments["x"] * len(ids)), len(ids) - 1)]
        return None

    def _look(self, degrees, sign):
        if Decimal(f"{degrees:.7g}") % Decimal("0.1"):  # Unity's numbers have seven digits.
            return "A look must be a multiple of 0.1"
        horizon = round(self.horizon + sign * (degrees or 30), 1)
        if not -30 <= horizon <= 60:
            return "That is past the limit"
        self.horizon = horizon
        return None

    def _let_go(self, receptacle):
        if not self.held or self.held[0] is receptacle:
            return "There is nothing to put there"
        obj = self.held[0]
        obj["isPickedUp"] = False
        if receptacle:
            obj["parentReceptacles"] = [receptacle["objectId"]]
            obj["position"] = dict(receptacle["position"])
            contents = receptacle["receptacleObjectIds"] or []
            receptacle["receptacleObjectIds"] = [*contents, obj["objectId"]]
        return None
