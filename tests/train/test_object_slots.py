"""What the household's policy is shown, and that it learns from it."""

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.household import KINDS, OBJECT_COLUMNS
from jaxenvs.train import checkpoint, load_policy, train
from jaxenvs.train.config import configure
from jaxenvs.train.layout import Layout, unfit_settings
from jaxenvs.train.object_slots import Slots

KEY = jax.random.key(0)
ROWS = [
    ("Bowl", {"item": 3, "distance": 1.0, "ahead": 1.0, "put_target": 1}),
    ("Apple", {"item": 1, "distance": 1.5, "ahead": 1.2, "up": 0.1}),
    ("Apple", {"item": 1, "distance": 3.0}),
    ("Mug", {"distance": 0.4, "isPickedUp": 1}),
    ("Fridge", {"distance": 1.2, "open_target": 1}),
    ("Chair", {"distance": 2.0}),
    ("Stool", {"distance": 2.5}),
]


def observed(rows):
    objects, types = np.zeros((1, 16, len(OBJECT_COLUMNS)), np.float32), np.zeros((1, 16), int)
    for index, (kind, columns) in enumerate(rows):
        objects[0, index] = [({"present": 1} | columns).get(name, 0) for name in OBJECT_COLUMNS]
        types[0, index] = KINDS.index(kind)
    return {"objects": objects, "object_types": types}


@pytest.mark.parametrize("noise", [0, 0.2])
def test_each_slot_holds_the_nearest_object_of_its_item_or_role(noise):
    obs = observed(ROWS)
    obs["objects"] += np.random.default_rng(0).uniform(-noise, noise, obs["objects"].shape)
    slots = Slots.of(obs, items=3)
    items, roles, spare = ["Apple", 0, "Bowl"], [0, "Bowl", "Fridge", 0, "Mug"], ["Apple", "Chair"]
    assert [x and KINDS[x] for x in slots.types[0].tolist()] == items + roles + spare
    distances = [1.5, 0, 1, 0, 1, 1.2, 0, 0.4, 3, 2]
    np.testing.assert_allclose(slots.columns["distance"][0], distances, atol=noise + 1e-6)


def test_two_items_are_compared_only_when_both_are_in_sight():
    nearness, heights = Slots.of(observed(ROWS), items=3).vector()[0, -6:].reshape(2, 3)
    np.testing.assert_allclose(nearness, [0, 0.5, 0], atol=1e-6)
    np.testing.assert_allclose(heights, [0, np.arcsinh(1), 0], atol=1e-6)
    assert not Slots.of(observed([]), items=3).vector().any()


@pytest.mark.parametrize("option", [{"frame_stack": 2}, {"cameras": "first_person"}])
def test_slots_need_the_list_as_it_is(option):
    env_id = "Household/PlacePotatoInFridge-v0"
    config = configure(env_id, {})
    assert Layout.of(*jaxenvs.make(env_id), config).items == 2
    assert unfit_settings(*jaxenvs.make(env_id, **option), config) == ["object_slots"]


@pytest.mark.integration
def test_the_defaults_learn_a_task_that_carries_over_to_test_rooms(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxenvs.train.results.can_film", lambda env: False)
    env_id, options = "Household/OpenBook-v0", {"num_rooms": 32}
    train(env_id, tmp_path, env_options=options, total_steps=300_000, quiet=True)
    assert checkpoint.load(tmp_path)[0].layout.items == 1
    env, params = jaxenvs.make(env_id, split="test", **options)
    policy = load_policy(tmp_path, deterministic=False)
    assert jaxenvs.evaluate(env, params, policy, KEY).success_rate > 0.7
