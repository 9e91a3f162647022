import pytest

from envs_thor_bridge import make_task
from jaxenvs.thor.objects import OBJECT_TYPES
from jaxenvs.thor.tasks.properties import PROPERTY_NAMES


def item(object_type=None, relations=None, **properties):
    named = {"objectType": object_type} if object_type else {}
    return {"properties": named | properties, "relations": relations}


def sentence(**items):
    return make_task(items).description


@pytest.mark.parametrize(
    ("graph", "text"),
    [
        ({"a": item("Laptop", isPickedUp=True)}, "Pick up a laptop"),
        ({"a": item("Laptop", isToggled=True)}, "Turn on a laptop"),
        ({"a": item("Laptop", isOpen=False, isToggled=False)}, "Close a laptop and turn it off"),
        ({"a": item("Egg", temperature=["Hot", "Cold"])}, "Heat an egg or cool it"),
        ({"a": item("TVStand", maxObjects=1)}, "Leave at most 1 object on a TV stand"),
        ({"a": item("Drawer", openness=lambda x: x > 0.5)}, "Leave a drawer 51% to 100% open"),
        ({"a": item(breakable=False, visible=True)}, "Look at an object that cannot be broken"),
        (
            {"a": item("Plate"), "b": item("Apple", {"a": "contained_in"}, temperature="Hot")},
            "Heat an apple and put it on a plate",
        ),
        (
            {"a": item("Fridge", {"b": "receptacle_of"}), "b": item("Bread"), "c": item("Pot")},
            "Put a loaf of bread in a fridge, with a pot in the room",
        ),
        (
            {"a": item("Pen", {"b": "close_to"}), "b": item("Pen")},
            "Bring a first pen and a second pen within 1 m of each other",
        ),
    ],
)
def test_a_graph_says_what_it_asks(graph, text):
    assert sentence(**graph) == text


def test_different_goals_get_different_sentences():
    values = {
        "objectType": [*OBJECT_TYPES, ["Mug", "Cup"], lambda name: name != "Mug"],
        "temperature": ["Hot", "Cold", "RoomTemp", ["Hot", "Cold"]],
        "openness": [0, 0.25, 1, [0.25, 1], {"min": 0.25}, {"max": 0.25}],
        "maxObjects": range(16),
        "isCleared": [True],
    }
    anchor = item("Sofa", visible=True)
    sentences = [
        sentence(a=item(relations={"b": "close_to"}, **{name: value}), b=anchor)
        for name in PROPERTY_NAMES
        for value in values.get(name, [True, False])
    ]
    relations = ["contained_in", "receptacle_of", "close_to", {"close_to": {"distance": 0.5}}]
    sentences += [sentence(a=item("Box", {"b": each}), b=item("Bowl")) for each in relations]
    assert len(set(sentences)) == len(sentences)


def test_a_given_sentence_is_kept_and_a_list_of_types_is_put_in_words():
    graph = {"a": item("Book", isOpen=True)}
    assert make_task(graph, description="Start reading").description == "Start reading"
    task = make_task("PlaceIn", placed_object_type=["Mug", "Cup"], receptacle_type="Shelf")
    assert task.description == "Put a cup or mug on a shelf"
