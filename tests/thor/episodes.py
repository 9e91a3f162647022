"""An episode that solves each preset in the rooms of house.py.

Each step is a verb, its object if it has one, and the advancement after it. That is worked out from
the scoring tables of docs/environments/household-tasks.md, as a sum over the parts of the goal
that the comment lists.
"""

import re
from typing import NamedTuple

# Verb: the agent's action, and the command that it sends.
VERBS = {
    "pickup": ("PickupObject", "PickupObject"),
    "put": ("PutDownObject", "PutObject"),
    "throw": ("ThrowHeldObject", "ThrowObject"),
    "open": ("OpenObject", "OpenObject"),
    "close": ("CloseObject", "CloseObject"),
    "on": ("ToggleObjectOn", "ToggleObjectOn"),
    "off": ("ToggleObjectOff", "ToggleObjectOff"),
    "slice": ("SliceObject", "SliceObject"),
    "forward": ("MoveForward", "MoveAhead"),
    "back": ("MoveBackward", "MoveBack"),
    "left": ("MoveLeft", "MoveLeft"),
    "right": ("MoveRight", "MoveRight"),
}
STRIDE = 1.0

# Room light off, lamp on, book open, book held, book near the lamp.
_READING = """
    start 0, pickup Book 0+0+0+1+1, open Book 0+0+1+1+1, on DeskLamp 0+1+1+1+1, back 0+1+1+1+4,
    off LightSwitch 1+1+1+1+4, forward 1+1+1+1+1
"""
# Towel on its holder, soap in the tub, shower on.
_BATH = """
    start 0, pickup Towel 1+0+0, put TowelHolder 4+0+0, pickup SoapBar 4+1+0, put Bathtub 4+4+0,
    on ShowerHead 4+4+1
"""
_SCRIPTS = {
    # Plate, fork and knife on one counter; potato on the plate, sliced, cooked.
    "PrepareMeal": """
        start 0+4+4+0+0+0, pickup Knife 0+4+1+0+1+0, slice Potato 0+4+1+0+2+0,
        put CounterTop|2 4+0+4+0+2+0, pickup Potato|PotatoSliced_0 4+0+4+1+2+1,
        put Microwave 4+0+4+0+2+2, on Microwave 4+0+4+0+2+6,
        pickup Potato|PotatoSliced_0 4+0+4+1+2+6, put Plate 4+0+4+4+2+6,
        pickup Fork 4+1+4+4+2+6, put CounterTop|2 4+4+4+4+2+6
    """,
    # Knife, fork and spoon in one basin; tap on. The spoon starts in the other basin.
    "WashCutlery": """
        start 0+0+4+0, pickup Knife 1+0+4+0, put SinkBasin|1 4+0+0+0, pickup Fork 4+1+0+0,
        put SinkBasin|1 4+4+0+0, on Faucet 4+4+0+1, pickup Spoon 4+4+1+1, put SinkBasin|1 4+4+4+1,
        off Faucet 4+4+4+0
    """,
    # Apple, tomato, potato and egg in the bin.
    "CleanUpKitchen": """
        start 0, pickup Tomato 0+1+0+0, put GarbageCan 0+4+0+0, open Fridge 0+4+0+0,
        pickup Egg 0+4+0+1, put GarbageCan 0+4+0+4, pickup Apple 1+4+0+4, put SinkBasin|1 0+4+0+4,
        pickup Potato 0+4+1+4, put GarbageCan 0+4+4+4, pickup Apple 1+4+4+4, put GarbageCan 4+4+4+4
    """,
    "BreakBowl": "start 0, pickup Mug 0, throw 0, pickup Bowl 1, throw 2",
    "PickupPotato": "start 0, pickup Apple 0, put CounterTop|1 0, pickup Potato 1",
    # Mug in the machine, machine on.
    "PourCoffee": "start 0, on CoffeeMachine 0+1, pickup Mug 1+1, put CoffeeMachine 4+1",
    # The potato's side, the fridge's side.
    "PlacePotatoInFridge": """
        start 0, open Fridge 0+1, pickup Potato 1+1, put Fridge 2+2, close Fridge 2+2
    """,
    # Tomato and potato in the fridge.
    "PlaceTomatoPotatoInFridge": """
        start 0, open Fridge 1+1, pickup Tomato 2+1, put Fridge 4+1, close Fridge 4+0,
        pickup Potato 4+1, open Fridge 4+2, put Fridge 4+4
    """,
    # Newspaper and laptop on the sofa, laptop on, television on, television in sight.
    "RelaxOnSofa": """
        start 0, pickup Newspaper 1+0+0+0+0, put Sofa 4+0+0+0+0, on Laptop 4+0+1+0+0,
        pickup Laptop 4+1+1+0+0, put Sofa 4+4+1+0+0, on Television 4+4+1+1+0, forward 4+4+1+1+1,
        back 4+4+1+1+0
    """,
    # 16 less what the emptier table holds. One starts with 3, and the set-up gives the other 1.
    "ClearDiningTable": """
        start 15, pickup Watch 15, put DiningTable|2 14, pickup Newspaper 15, put Sofa 15,
        pickup KeyChain 17
    """,
    # Card, keys, remote control and watch in the box, which starts open.
    "CleanUpLivingRoom": """
        start 1+1+1+1, pickup CreditCard 2+1+1+1, put Box 4+1+1+1, close Box 4+0+0+0,
        pickup KeyChain 4+1+0+0, open Box 4+2+1+1, put Box 4+4+1+1, pickup RemoteControl 4+4+2+1,
        put Box 4+4+4+1, pickup Watch 4+4+4+2, put Box 4+4+4+4
    """,
    "SwitchOnTV": "start 0, off LightSwitch 0, on Television 1",
    # Room light off, remote control held, television on.
    "WatchTV": "start 0, off LightSwitch 1+0+0, pickup RemoteControl 1+1+0, on Television 1+1+1",
    "PlaceNewspaperOnSofa": "start 0, pickup Newspaper 1, put Sofa 4, pickup Newspaper 1",
    "ReadBookInBed": _READING,
    "ReadBookInBedSimple": _READING,
    # Desk in sight; drawer shut; phone in it, and off; laptop off, and shut; pencil held.
    # The set-up leaves the phone on and in hand.
    "DoHomework": """
        start 0+1+1+0+0+0+0, off CellPhone 0+1+1+1+0+0+0, put Drawer|2 0+0+4+1+0+0+0,
        close Drawer|2 0+1+4+1+0+0+0, off Laptop 0+1+4+1+1+0+0, close Laptop 0+1+4+1+1+1+0,
        pickup Pencil 0+1+4+1+1+1+1, right 1+1+4+1+1+1+1
    """,
    # Keys, CD, phone, pen and pencil in the box, which starts shut on the CD.
    "CleanUpBedroom": """
        start 0+4+0+0+0, open Box 1+4+1+1+1, pickup KeyChain 2+4+1+1+1, put Box 4+4+1+1+1,
        pickup CellPhone 4+4+2+1+1, put Box 4+4+4+1+1, pickup Pen 4+4+4+2+1, put Box 4+4+4+4+1,
        pickup Pencil 4+4+4+4+2, put Box 4+4+4+4+4
    """,
    "OpenBook": "start 0, open Laptop 0, open Book 1, close Book 0",
    # Lamp on, book held, book near that same lamp. A step forward is towards the floor lamp.
    "LookBookInLight": """
        start 0, pickup Book 0+1+1, on DeskLamp 1+1+1, forward 0+1+4, on FloorLamp 1+1+4
    """,
    # Pen and book on the desk.
    "PlacePenBookOnDesk": "start 4+0, pickup Book 4+1, put Desk 4+4",
    "SetupBath": _BATH,
    "SetupBathSimple": _BATH,
    # A roll on the hanger, toilet open, spray on the toilet, brush held.
    "CleanToilets": """
        start 0, open Toilet 0+1+1+0, pickup SprayBottle 0+1+2+0, put Toilet 0+1+4+0,
        pickup ToiletPaper|2 1+1+4+0, put ToiletPaperHanger 4+1+4+0, pickup ScrubBrush 4+1+4+1,
        close Toilet 4+0+4+1
    """,
    # Cloth, soap bar, soap bottle, spray and a roll in the bin. A second roll earns nothing.
    "CleanUpBathroom": """
        start 0+0+4+0+0, pickup ToiletPaper|1 0+0+4+0+1, put GarbageCan 0+0+4+0+4,
        pickup ToiletPaper|2 0+0+4+0+4, put GarbageCan 0+0+4+0+4, pickup Cloth 1+0+4+0+4,
        put GarbageCan 4+0+4+0+4, pickup SoapBar 4+1+4+0+4, put GarbageCan 4+4+4+0+4,
        pickup SprayBottle 4+4+4+1+4, put GarbageCan 4+4+4+4+4
    """,
    "OpenToilet": "start 0, open Cabinet 0, open Toilet 1",
    "BringTowelClothesClose": "start 0, pickup Towel 1, right 4, left 1",
}


class Step(NamedTuple):
    verb: str
    target: str | None
    advancement: int


def _step(text):
    verb, target, terms = re.fullmatch(r"(\w+) (?:(\S+) )?([\d+]+)", text.strip()).groups()
    return Step(verb, target, sum(map(int, terms.split("+"))))


EPISODES = {preset: list(map(_step, script.split(","))) for preset, script in _SCRIPTS.items()}
