"""AI2-THOR's object types, and the receptacles that take them."""

from collections.abc import Mapping
from typing import Any

# What Unity reports about one object, and about the whole scene after a command.
Object = Mapping[str, Any]
Metadata = Mapping[str, Any]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GROUPS = {
    "tables": "CoffeeTable CounterTop DiningTable SideTable TVStand",
    "desks": "Desk Dresser",
    "seats": "ArmChair Ottoman Sofa",
    "chairs": "Chair Stool",
    "storage": "Cabinet Drawer Shelf",
    "sinks": "Sink SinkBasin",
    "dishes": "Bowl Pan Plate Pot",
    "baths": "Bathtub BathtubBasin",
}

# Each line lists object types, then the receptacles, or groups of them, that Unity puts them in.
_PLACES = """
AlarmClock: tables desks chairs Box Shelf
AluminumFoil: tables desks storage
Apple AppleSliced: tables desks dishes sinks Fridge GarbageCan Microwave
BaseballBat: tables Bed Desk Floor
BasketBall: tables desks chairs ArmChair Bed Floor Sofa
Book: tables desks seats chairs storage Bed Box Floor
Boots: Floor
Bottle: tables desks sinks Box Cabinet Fridge GarbageCan Shelf
Bowl Cup Plate: tables desks sinks Cabinet Fridge Microwave Shelf
Box: tables desks seats chairs Cabinet Floor Shelf
Bread: tables Desk Fridge GarbageCan Microwave Plate
BreadSliced: tables Desk Fridge GarbageCan Microwave Plate Toaster
ButterKnife: tables dishes sinks Cup Desk Drawer Mug
Candle: tables desks chairs storage Bathtub Box Toilet
CD: tables desks seats chairs storage Box Footstool GarbageCan Safe
CellPhone: tables desks seats chairs Bed Box Drawer Footstool Safe Shelf
Cloth: tables desks seats chairs storage baths sinks Box Floor Footstool GarbageCan LaundryHamper \
    Toilet
CreditCard RemoteControl: tables desks seats chairs Box Drawer Footstool Shelf
DishSponge: tables storage dishes baths sinks Box GarbageCan Toilet
Dumbbell: tables desks chairs ArmChair Bed Cabinet Floor Footstool Shelf Sofa
Egg EggCracked Potato PotatoSliced: tables dishes sinks Fridge GarbageCan Microwave
Fork Spoon: tables dishes sinks Cup Drawer Mug
HandTowel: HandTowelHolder
Kettle: tables sinks Cabinet Shelf StoveBurner
KeyChain: tables desks seats chairs Box Drawer Safe Shelf
Knife: tables dishes sinks Drawer Mug
Ladle: tables dishes sinks Cabinet Drawer
Laptop: tables desks seats chairs Bed Footstool
Lettuce LettuceSliced: tables dishes sinks Fridge GarbageCan
Mug: tables desks sinks Box Cabinet CoffeeMachine Fridge Microwave Plate Shelf
Newspaper: tables desks seats chairs storage Bed Floor Footstool GarbageCan Toilet
Pan: tables sinks Cabinet Fridge StoveBurner
PaperTowelRoll: tables Bathtub Box GarbageCan Shelf Toilet
Pen Pencil: tables desks chairs Box Drawer Footstool GarbageCan Mug Shelf
PepperShaker SaltShaker: tables storage
Pillow: seats chairs Bed
Plunger: Cabinet Floor
Pot: tables sinks Cabinet Fridge Shelf StoveBurner
SoapBar: tables storage baths sinks GarbageCan Toilet
SoapBottle: tables desks storage Bathtub GarbageCan Sink Toilet
Spatula: tables dishes sinks Drawer
SprayBottle: tables desks storage GarbageCan Toilet
Statue: tables desks Box Safe Shelf
TableTopDecor: tables desks Cabinet Shelf
TargetCircle: tables desks Floor Shelf
TeddyBear: tables desks seats chairs Bed Safe
TennisRacket: tables desks chairs Bed Floor
TissueBox: tables desks chairs storage Box Footstool GarbageCan Toilet
ToiletPaper: tables desks chairs storage Bathtub GarbageCan Toilet ToiletPaperHanger
Tomato TomatoSliced: tables sinks Bowl Fridge GarbageCan Plate Pot
Towel: TowelHolder
Vase: tables desks Box Cabinet Safe Shelf
Watch: tables desks chairs Box Drawer Footstool Safe Shelf
WateringCan: tables desks chairs storage Floor
WineBottle: tables desks Cabinet Fridge GarbageCan Shelf
"""

# The types that are on neither side of that table.
_OTHER_TYPES = _names("""
Blinds Curtains DeskLamp Desktop DogBed Faucet FloorLamp GarbageBag HousePlant LightSwitch Mirror
Painting Poster RoomDecor ScrubBrush ShelvingUnit ShowerCurtain ShowerDoor ShowerGlass ShowerHead
StoveKnob Television VacuumCleaner Window
""")

RECEPTACLES_FOR = {
    object_type: _names(" ".join(_GROUPS.get(place, place) for place in places.split()))
    for types, places in (line.split(":") for line in _PLACES.strip().splitlines())
    for object_type in types.split()
}
OBJECT_TYPES = sorted(_OTHER_TYPES.union(RECEPTACLES_FOR, *RECEPTACLES_FOR.values()))

# Unity is reported never to answer a command to open or close one of these.
HANG_UNITY = _names("Blinds ShowerCurtain")
# RL-THOR leaves those out, and LaundryHamper too.
OPENABLE = _names("Book Box Cabinet Drawer Fridge Kettle Laptop Microwave Safe ShowerDoor Toilet")
SLICES = _names("AppleSliced BreadSliced EggCracked LettuceSliced PotatoSliced TomatoSliced")
COOKABLE_ONCE_SLICED = _names("Bread Egg")
HEAT_SOURCES = _names("Microwave StoveBurner")
LIGHT_SOURCES = _names("Candle DeskLamp FloorLamp")
WATER_SOURCES = _names("Faucet ShowerHead")
# These take only their own types. Any other receptacle takes a type that the table leaves out.
SINGLE_SLOTS = _names(
    "CoffeeMachine HandTowelHolder StoveBurner Toaster ToiletPaperHanger TowelHolder"
)
BASINS = _names("Bathtub BathtubBasin Sink SinkBasin")


def has_flag(obj: Object, flag: str) -> bool:
    """Unity's flag, corrected for what can really be opened and cooked."""
    if flag == "openable":
        return obj[flag] and obj["objectType"] in OPENABLE
    if flag == "cookable":
        return obj[flag] or obj["objectType"] in COOKABLE_ONCE_SLICED
    return obj[flag]


def fits_in(obj: Object, receptacle: Object) -> bool:
    if obj["objectType"] in RECEPTACLES_FOR:
        return receptacle["objectType"] in RECEPTACLES_FOR[obj["objectType"]]
    return receptacle["objectType"] not in SINGLE_SLOTS


class Snapshot:
    """The objects of a scene after one command, by id."""

    def __init__(self, metadata: Metadata) -> None:
        self.objects: dict[str, Object] = {obj["objectId"]: obj for obj in metadata["objects"]}
        self._any: dict[tuple[frozenset[str], str], bool] = {}

    def any(self, types: frozenset[str], field: str) -> bool:
        """Whether `field` is true of any object of these types."""
        if (types, field) not in self._any:
            self._any[types, field] = any(
                obj["objectType"] in types and obj[field] for obj in self.objects.values()
            )
        return self._any[types, field]

    def is_in(self, obj: Object, types: frozenset[str]) -> bool:
        parents = (self.objects.get(parent) for parent in obj["parentReceptacles"] or ())
        return any(parent and parent["objectType"] in types for parent in parents)
