"""Made-up rooms that can hold every preset's task, as lists of objects for `Room`.

The agent starts at (0, 0) and sees 1.5 m. Some objects are there to be mistaken for the right one,
and some start in the state that a task's set-up must undo.
"""

import random

from tests.thor.room import thing


def furnished(objects, contents):
    """The objects, with each receptacle of `contents` holding the ids listed for it."""
    by_id = {obj["objectId"]: obj for obj in objects}
    for receptacle, ids in contents.items():
        by_id[receptacle]["receptacleObjectIds"] = ids.split()
        for object_id in ids.split():
            by_id[object_id]["parentReceptacles"] = [receptacle]
    return objects


def several(ids, flags):
    return [thing(object_id, flags) for object_id in ids.split()]


def kitchen():
    objects = [
        *several("CounterTop|1 CounterTop|2 SinkBasin|1 SinkBasin|2 GarbageCan", "receptacle"),
        *several("Knife Fork Spoon", "pickupable"),
        *several("Plate Bowl Mug", "pickupable receptacle breakable dirtyable"),
        *several("Apple Tomato Egg", "pickupable sliceable"),
        thing("Potato", "pickupable sliceable cookable"),
        thing("Fridge", "receptacle openable isColdSource"),
        thing("Microwave", "receptacle openable toggleable isHeatSource"),
        thing("CoffeeMachine", "receptacle toggleable"),
        thing("Faucet", "toggleable"),
    ]
    contents = {
        "CounterTop|1": "Fork Knife Potato Bowl",
        "CounterTop|2": "Plate Mug Apple Tomato",
        "SinkBasin|2": "Spoon",
        "Fridge": "Egg",
    }
    return furnished(objects, contents)


def living_room():
    objects = [
        *several("Sofa CoffeeTable DiningTable|1 DiningTable|2", "receptacle"),
        *several("Newspaper Watch KeyChain CreditCard RemoteControl", "pickupable"),
        thing("Laptop", "pickupable openable isOpen toggleable isToggled"),
        thing("Box", "pickupable receptacle openable isOpen"),
        thing("Television", "toggleable", 0, 2.2),
        thing("LightSwitch", "toggleable isToggled"),
    ]
    contents = {
        "DiningTable|1": "Newspaper Watch KeyChain",
        "CoffeeTable": "CreditCard RemoteControl Laptop",
    }
    return furnished(objects, contents)


def bedroom():
    objects = [
        *several("Pen Pencil KeyChain CD", "pickupable"),
        thing("Bed", "receptacle"),
        thing("Desk", "receptacle", 2, 0),
        thing("Drawer|1", "receptacle openable"),
        thing("Drawer|2", "receptacle openable isOpen"),
        thing("Box", "pickupable receptacle openable"),
        thing("Book", "pickupable openable", 1, -1.5),
        thing("Laptop", "pickupable openable toggleable"),
        thing("CellPhone", "pickupable toggleable"),
        # Each lamp is 1.08 m from the agent, and 0.98 m after a step of 1 m back or forward.
        thing("DeskLamp", "toggleable isToggled", -0.9, -0.6),
        thing("FloorLamp", "toggleable isToggled", 0.9, 0.6),
        thing("LightSwitch", "toggleable"),
        thing("Blinds", "openable"),
    ]
    contents = {"Desk": "Pen Pencil Laptop", "Bed": "Book CellPhone KeyChain", "Box": "CD"}
    return furnished(objects, contents)


def bathroom():
    objects = [
        *several("TowelHolder ToiletPaperHanger Bathtub SinkBasin GarbageCan", "receptacle"),
        *several("ToiletPaper|1 ToiletPaper|2 SoapBar SoapBottle", "pickupable"),
        *several("SprayBottle ScrubBrush", "pickupable"),
        *several("Toilet Cabinet", "receptacle openable"),
        thing("Towel", "pickupable", -1.5, 1.5),
        # 0.55 m from the agent, and 0.45 m after a step of 1 m to the right.
        thing("Cloth", "pickupable", 0.55, 0),
        thing("ShowerHead", "toggleable isToggled"),
    ]
    contents = {
        "TowelHolder": "Towel",
        "ToiletPaperHanger": "ToiletPaper|1",
        "Cabinet": "ToiletPaper|2 SprayBottle",
        "Bathtub": "SoapBar",
        "GarbageCan": "SoapBottle",
    }
    return furnished(objects, contents)


def scene(name):
    """The room of the kind that a FloorPlan's number stands for."""
    hundreds = int(name.removeprefix("FloorPlan")) // 100
    return {"objects": {0: kitchen, 2: living_room, 3: bedroom, 4: bathroom}[hundreds]()}


def crowded_kitchen():
    """90 objects in 5 by 5 m: 18 receptacles, each with 2 to 6 small things scattered on it."""
    rng = random.Random(0)
    objects, contents = [], {}
    for number, count in enumerate([2, 3, 4, 5, 6, 4] * 3):
        receptacle = f"{['SinkBasin', 'CounterTop', 'Fridge'][number % 3]}|{number}"
        x, z = rng.uniform(0, 5), rng.uniform(0, 5)
        ids = [f"{rng.choice(['Apple', 'Egg', 'Tomato'])}|{number}|{n}" for n in range(count)]
        objects.append(thing(receptacle, "receptacle", x, z))
        objects += [thing(i, "pickupable", rng.gauss(x, 0.3), rng.gauss(z, 0.3)) for i in ids]
        contents[receptacle] = " ".join(ids)
    return {"objects": furnished(objects, contents)}
