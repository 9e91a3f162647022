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
    "storage": "Cabinet Drawer Shelf",
    "dishes": "Bowl Pan Plate Pot SinkBasin",
    "baths": "Bathtub BathtubBasin SinkBasin",
}

# Each line lists object types, then the receptacles, or groups of them, that they can be put in.
_PLACES = """
AlarmClock: tables desks Box Shelf
Apple AppleSliced: tables desks dishes Fridge GarbageCan Microwave
BaseballBat: tables Bed Desk
BasketBall: tables desks ArmChair Bed Sofa
Book: tables desks seats storage Bed Box
Bottle: tables desks Box Cabinet Fridge GarbageCan Shelf SinkBasin
Bowl Cup Plate: tables desks Cabinet Fridge Microwave Shelf SinkBasin
Box: tables desks seats Cabinet Shelf
Bread: tables Desk Fridge GarbageCan Microwave Plate
BreadSliced: tables Desk Fridge GarbageCan Microwave Plate Toaster
ButterKnife: tables dishes Cup Desk Drawer Mug
Candle: tables desks storage Bathtub Box Toilet
CD: tables desks seats storage Box GarbageCan Safe
CellPhone: tables desks seats Bed Box Drawer Safe Shelf
Cloth: tables desks seats storage baths Box GarbageCan LaundryHamper Toilet
CreditCard RemoteControl: tables desks seats Box Drawer Shelf
DishSponge: tables storage dishes baths Box GarbageCan Toilet
Egg EggCracked Potato PotatoSliced: tables dishes Fridge GarbageCan Microwave
Fork Spoon: tables dishes Cup Drawer Mug
HandTowel: HandTowelHolder
Kettle: tables Cabinet Shelf SinkBasin StoveBurner
KeyChain: tables desks seats Box Drawer Safe Shelf
Knife: tables dishes Drawer Mug
Ladle: tables dishes Cabinet Drawer
Laptop: tables desks seats Bed
Lettuce LettuceSliced: tables dishes Fridge GarbageCan
Mug: tables Cabinet CoffeeMachine Shelf SinkBasin
Newspaper: tables desks seats storage Bed GarbageCan Toilet
Pan: tables Cabinet Fridge SinkBasin StoveBurner
Pen Pencil: tables desks Box Drawer GarbageCan Mug Shelf
PepperShaker SaltShaker: tables storage
Pillow: seats Bed
Plunger: Cabinet
Pot: tables Cabinet Fridge Shelf SinkBasin StoveBurner
SoapBar: tables storage baths GarbageCan Toilet
SoapBottle: tables desks storage Bathtub GarbageCan Toilet
Spatula: tables dishes Drawer
SprayBottle: tables desks storage GarbageCan Toilet
Statue: tables desks Box Safe Shelf
TeddyBear: tables desks seats Bed Safe
TennisRacket: tables desks Bed
TissueBox: tables desks storage Box GarbageCan Toilet
ToiletPaper: tables desks storage Bathtub GarbageCan Toilet ToiletPaperHanger
Tomato TomatoSliced: tables Bowl Fridge GarbageCan Plate Pot SinkBasin
Towel: TowelHolder
Vase: tables desks Box Cabinet Safe Shelf
Watch: tables desks Box Drawer Safe Shelf
WateringCan: tables desks storage
WineBottle: tables desks Cabinet Fridge GarbageCan Shelf
"""

# The types that are on neither side of that table.
_OTHER_TYPES = _names("""
AluminumFoil Blinds Boots Chair Curtains DeskLamp Desktop DogBed Dumbbell Faucet Floor FloorLamp
Footstool GarbageBag HousePlant LightSwitch Mirror Painting PaperTowelRoll Poster RoomDecor
ScrubBrush ShelvingUnit ShowerCurtain ShowerDoor ShowerGlass ShowerHead Sink Stool StoveKnob
TableTopDecor TargetCircle Television VacuumCleaner Window
""")

RECEPTACLES_FOR = {
    object_type: _names(" ".join(_GROUPS.get(place, place) for place in places.split()))
    for types, places in (line.split(":") for line in _PLACES.strip().splitlines())
    for object_type in types.split()
}
OBJECT_TYPES = sorted(_OTHER_TYPES.union(RECEPTACLES_FOR, *RECEPTACLES_FOR.values()))

# Blinds and ShowerCurtain make Unity time out, and RL-THOR also leaves out LaundryHamper.
OPENABLE = _names("Book Box Cabinet Drawer Fridge Kettle Laptop Microwave Safe ShowerDoor Toilet")
SLICES = _names("AppleSliced BreadSliced EggCracked LettuceSliced PotatoSliced TomatoSliced")
COOKABLE_ONCE_SLICED = _names("Bread Egg")
HEAT_SOURCES = _names("Microwave StoveBurner")
LIGHT_SOURCES = _names("Candle DeskLamp FloorLamp")
WATER_SOURCES = _names("Faucet ShowerHead")
BASINS = _names("Bathtub BathtubBasin Sink SinkBasin")


def has_flag(obj: Object, flag: str) -> bool:
    """Unity's flag, corrected for what can really be opened and cooked."""
    if flag == "openable":
        return obj[flag] and obj["objectType"] in OPENABLE
    if flag == "cookable":
        return obj[flag] or obj["objectType"] in COOKABLE_ONCE_SLICED
    return obj[flag]


def fits_in(obj: Object, receptacle: Object) -> bool:
    return receptacle["objectType"] in RECEPTACLES_FOR.get(obj["objectType"], ())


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
