import pytest

from envs_thor_bridge import ConfigError, make_task


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"a": {"propertys": {}}}, "^a: .*Did you mean 'properties'"),
        ({"a": {"properties": {"isopen": True}}}, "^a.properties.isopen: .*Did you mean 'isOpen'"),
        ({"a": {"properties": {"objectType": "Aple"}}}, "^a.properties.objectType: .*mean 'Apple'"),
        ({"a": {"properties": {"temperature": "hot"}}}, "Did you mean 'Hot'"),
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
