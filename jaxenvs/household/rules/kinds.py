"""What the rules need to know of each object type, as tables indexed by its number."""

from collections.abc import Collection

import numpy as np

from jaxenvs.thor import objects

# A slot with no object has kind 0. A type that is not iTHOR's is "Other".
KINDS = ("", *objects.OBJECT_TYPES, "Other")
NUMBER = {name: number for number, name in enumerate(KINDS)}


def among(names: str | Collection[str]) -> np.ndarray:
    """For each kind, whether it is one of these types."""
    table = np.zeros(len(KINDS), bool)
    table[[NUMBER[name] for name in (names.split() if isinstance(names, str) else names)]] = True
    return table


FLOOR, KNIFE, MICROWAVE = NUMBER["Floor"], NUMBER["Knife"], NUMBER["Microwave"]
OPENABLE, HANGS_UNITY = among(objects.OPENABLE), among(objects.HANG_UNITY)
TAPS, BASINS = among(objects.WATER_SOURCES), among(objects.BASINS)
SINGLE_SLOTS = among(objects.SINGLE_SLOTS)
MUST_BE_OPEN = among("Box Cabinet Drawer Fridge LaundryHamper Microwave")
ENCLOSURES = MUST_BE_OPEN | among("Safe")
# What is put in one of these is also in whatever holds that.
VESSELS = among("Bowl Box Cup Footstool GarbageCan Mug Pan Plate Pot")
# These stay where they are when broken. The rest shatter.
CRACKS = among(
    "Cabinet CellPhone CoffeeMachine Desktop Laptop Mirror ShowerDoor ShowerGlass Television Window"
)
# These fill their boxes. The rest are rounded, or have legs.
SQUARE = BASINS | among(
    "Bed Cabinet CounterTop Desk Drawer Dresser Floor Fridge Microwave Safe Shelf"
)
# While shut, these show only their fronts.
BUILT_IN = among("Cabinet Drawer")
OPAQUE = among("Cabinet CounterTop Drawer Dresser Fridge Microwave Safe")
# These lie flat against a wall or the floor, or have boxes that are mostly air.
PASSABLE = among(
    "Blinds Curtains Faucet Floor HandTowelHolder LightSwitch Mirror Painting Poster ShowerCurtain"
    " ShowerDoor ShowerGlass ShowerHead StoveKnob ToiletPaperHanger TowelHolder Window"
)
HANGERS = among("HandTowelHolder ToiletPaperHanger TowelHolder")

# How far up a receptacle's box its contents rest.
REST = np.ones(len(KINDS), np.float32)
REST[ENCLOSURES | BASINS | VESSELS | among("CoffeeMachine Shelf")] = 0.1
REST[among("ArmChair Bed Chair DogBed Fridge Sofa Toaster")] = 0.55
REST[among("Footstool")] = 1

# ACCEPTS[object, receptacle]
ACCEPTS = np.array(
    [[objects.fits_in({"objectType": a}, {"objectType": b}) for b in KINDS] for a in KINDS]
)

# What slicing makes of each type, and how many. Unity's counts differ from model to model.
PIECES = {
    **{name: (f"{name}Sliced", 3) for name in ("Apple", "Bread", "Lettuce", "Potato", "Tomato")},
    "Egg": ("EggCracked", 1),
}
