"""A small kitchen made by hand, and configurations."""

from jaxenvs.household.rooms.metadata import agent_at, describe, read_scene
from jaxenvs.household.rooms.setup import HostRoom
from jaxenvs.household.rules.sight import Lens, look

LENS = Lens(1.5, 1, 1)
GROUPS = ("crouch", "drop", "throw", "slice", "use_up", "liquid_manipulation", "break")
EVERY_ACTION = {f"{group}_actions": True for group in GROUPS}


def config(*blueprints, scenes="Kitchen", **sections):
    """Each blueprint is a graph, a name, or a name with its arguments."""
    pairs = [each if isinstance(each, tuple) else (each, {}) for each in blueprints]
    entries = [{"task_type": task, "args": args, "scenes": scenes} for task, args in pairs]
    return {"tasks": {"task_blueprints": entries}, **sections}


def thing(name, centre, size=(0.1, 0.1, 0.1), inside=None, **fields):
    obj = describe(name.split("|")[0], name, centre, centre, size)
    return obj | {"parentReceptacles": inside and [inside], **fields}


def kitchen(*extra, x=0.0, z=0.0, yaw=0):
    """The agent faces a counter a metre away. A fridge is on its right and a sink behind it."""
    objects = [
        thing("Floor", (0, -0.05, 0), (4, 0.1, 4)),
        thing("CounterTop", (0, 0.9, 1.3), (3, 0.04, 0.6)),
        thing("Cabinet", (0, 0.45, 1.3), (0.6, 0.8, 0.56)),
        thing("Fridge", (1.6, 0.9, 0), (0.7, 1.8, 0.8)),
        thing("Microwave", (-1.1, 1.1, 1.3), (0.5, 0.35, 0.4), "CounterTop"),
        thing("CoffeeMachine", (0.9, 1.1, 1.3), (0.3, 0.4, 0.3), "CounterTop"),
        thing("Toaster", (1.3, 1.0, 1.3), (0.3, 0.2, 0.2), "CounterTop"),
        thing("StoveBurner", (-1.7, 0.9, 0), (0.2, 0.02, 0.2)),
        thing("StoveKnob", (-1.5, 0.9, 0), controlledObjects=["StoveBurner"]),
        thing("SinkBasin", (0, 0.85, -1.6), (0.5, 0.15, 0.4)),
        thing("Faucet", (0, 1.0, -1.85)),
        thing("Apple", (0, 0.97, 1.1), inside="CounterTop"),
        thing("Potato", (0.2, 0.97, 1.2), inside="CounterTop"),
        thing("Bread", (-0.3, 0.97, 1.3), inside="CounterTop"),
        thing("Knife", (-0.5, 0.93, 1.2), inside="CounterTop"),
        thing("Mug", (0.5, 0.97, 1.2), inside="CounterTop"),
        thing("Pan", (0.4, 0.95, 1.45), (0.3, 0.05, 0.25), "CounterTop"),
        thing("Egg", (1.5, 1.0, 0), inside="Fridge"),
        *extra,
    ]
    for obj in objects:
        if obj["receptacle"]:
            inside = [x for x in objects if obj["objectId"] in (x["parentReceptacles"] or ())]
            obj["receptacleObjectIds"] = [x["objectId"] for x in inside]
    return {"sceneName": "FloorPlan1", "objects": objects, "agent": agent_at(x, 0.9, z, yaw)}


class Scene(HostRoom):
    """`scene["Apple"]` is an object's metadata. Commands give whether they succeeded."""

    def __init__(self, metadata):
        world, labels = read_scene(metadata)
        super().__init__(look(world, LENS), labels, LENS)

    def __getitem__(self, object_id):
        return next(obj for obj in self.metadata["objects"] if obj["objectId"] == object_id)

    def do(self, action, target=None, **arguments):
        subgoal = {"objectId": target} if target else {}
        return self.send(action, **subgoal, **arguments)["lastActionSuccess"]

    def force(self, action, target=None, **arguments):
        return self.do(action, target, forceAction=True, **arguments)

    def move(self, obj, receptacle):
        assert self.force("PickupObject", obj) and self.force("PutObject", receptacle)
