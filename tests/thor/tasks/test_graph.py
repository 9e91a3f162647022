import pytest

from envs_thor_bridge import ConfigError, make_task


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"a": {"propertys": {}}}, "^a: .*Did you mean 'properties'"),
        (
            {"a": {"properties": {"is_open": True}}},
            "^a.properties.is_open: .*Did you mean 'isOpen'",
        ),
        ({"a": {"properties": {"objectType": "Aple"}}}, "^a.properties.objectType: .*mean 'Apple'"),
        ({"a": {"properties": {"temperature": "hott"}}}, "Did you mean 'Hot'"),
        ({"a": {"properties": {"isOpen": True, "isopen": False}}}, "already has .* isOpen"),
        ({"a": {"properties": {}, "Properties": {}}}, "are the same key"),
        ({"a": {"relations": {"BOX": "close_to"}}, "box": {}, "Box": {}}, "Unknown item 'BOX'"),
        ({"a": {"properties": {"isOpen": "false"}}}, "must be true or false"),
        ({"a": {"properties": {"maxObjects": 16}}}, "from 0 to 15"),
        ({"a": {"properties": {"objectType": "Apple"}}}, "asks for nothing"),
        ({"a": {"relations": {"bowls": ["close_to"]}}, "bowl": {}}, "Did you mean 'bowl'"),
        ({"a": {"relations": {"b": ["contained"]}}, "b": {}}, "^a.relations.b: .*'contained_in'"),
        ({"a": {"relations": {"b": {"close_to": {"distance": -1}}}}, "b": {}}, "positive"),
        ({"a": {"relations": {"b": {"close_to": {"distance": True}}}}, "b": {}}, "not True"),
        ({"a": {"relations": {"b": {"close_to": 0}}}, "b": {}}, "Expected parameters.*not 0"),
        ({"a": {"relations": {"b": {"close_to": False}}}, "b": {}}, "not False"),
        ({"a": {"relations": {"b": {"contained_in": False}}}, "b": {}}, "not False"),
        ({"a": {"properties": {"openness": True}}}, "not True"),
        ({"a": {"properties": {"openness": {"max": False}}}}, "not False"),
        ({"a": {"relations": {"a": "close_to"}}}, "to itself"),
        (
            {"a": {"relations": {"b": "contained_in"}}, "b": {"relations": {"a": "receptacle_of"}}},
            "one item only",
        ),
        ({"a": "Apple"}, "Expected a mapping"),
        ({}, "from 1 to 32 items"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_place(graph, message):
    with pytest.raises(ConfigError, match=message):
        make_task(graph)


def test_names_match_in_any_letter_case():
    apple = {"OBJECTTYPE": ["apple", "TOMATO"], "Temperature": "hot"}
    relations = {"PLATE": "Contained_In", "Box": {"CLOSE_TO": {"Distance": 0.5}}}
    task = make_task(
        {
            "plate": {"Properties": {"objecttype": "plate"}},
            "box": {"properties": {"objectType": "box", "OPENNESS": {"Min": 0.5}}},
            "apple": {"PROPERTIES": apple, "Relations": relations},
        }
    )
    assert task.max_advancement == 6 + 4 + 4 + 1
    assert task.description == (
        "Heat an apple or tomato, put it on a plate, bring a box and the apple or tomato within"
        " 0.5 m of each other and leave the box 50% to 100% open"
    )
