"""The household's two looks, and what its films say."""

import pickle
import zlib
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxenvs
from jaxenvs.household import KINDS, Household, drawing, generate_room
from jaxenvs.household.drawing import boxes
from jaxenvs.household.drawing.parts import PARTS
from jaxenvs.household.drawing.placing import places
from jaxenvs.household.rooms.catalogue import CATALOGUE, ROOMS
from jaxenvs.household.rooms.metadata import MOST_SLOTS, read_scene
from jaxenvs.household.state import Sizes, _padded
from jaxenvs.render.captions import PAPER, action_in_words, caption_of, frame_size
from jaxenvs.render.raycast.rays import ABSENT
from jaxenvs.render.video import VideoWriter
from tests.household.support import EVERY_ACTION, config, kitchen, thing

pytestmark = pytest.mark.usefixtures("quick_compiles")
integration = pytest.mark.integration

OPTIONS = {
    "config_override": config("SliceAndCookPotato", action_groups=EVERY_ACTION),
    "num_rooms": 3,
}
SIDE = 96
# The flag that an object of a type can have, by the trait that allows it.
STATES = {
    "openable": "isOpen",
    "toggleable": "isToggled",
    "breakable": "isBroken",
    "canFillWithLiquid": "isFilledWithLiquid",
    "dirtyable": "isDirty",
    "canBeUsedUp": "isUsedUp",
    "cookable": "isCooked",
}


@pytest.fixture(scope="module")
def env():
    return Household(**OPTIONS)


def after(env, *commands, scene=None):
    _, state = env.reset_to(scene or kitchen())
    for action, target in commands:
        state = env.send(state, action, objectId=target, forceAction=True)
        assert state.action_succeeded
    return state


def world_of(*objects, scene=None):
    """Of one size, so that it compiles once."""
    scene = scene or kitchen() | {"objects": [kitchen()["objects"][0], *objects]}
    return _padded(read_scene(scene)[0], Sizes(MOST_SLOTS, 3, 0, ()))


def parts_of(world, name):
    solids = jax.device_get(drawing.solids(world))
    is_its = (solids.segment == drawing.SEGMENTS.index(name)) & (solids.kind != ABSENT)
    return jax.tree.map(lambda x: x[..., is_its], solids)


def test_the_colours_of_the_boxes_are_those_of_the_last_release():
    assert zlib.crc32(repr((boxes._PALETTE.tolist(), boxes._TINTS)).encode()) == 1718826718


@integration
def test_pictures_are_by_default_those_of_the_last_release(env):
    """Version 0.2.0 drew boxes.png. Stored runs and datasets depend on these pixels."""
    commands = [("OpenObject", "Fridge"), ("OpenObject", "Cabinet"), ("ToggleObjectOn", "Toaster")]
    commands += [("SliceObject", "Bread"), ("DirtyObject", "Pan"), ("PickupObject", "Mug")]
    picture = np.asarray(env.render(after(env, *commands), height=SIDE), int)
    difference = abs(picture - Image.open(Path(__file__).with_name("boxes.png"))).max(-1)
    # Another processor may round a few pixels' light the other way.
    assert difference.max() <= 2 and np.count_nonzero(difference) <= 8


def test_the_look_is_an_option_that_pickles_keep(env):
    assert env.look == "boxes"
    assert pickle.loads(pickle.dumps(Household(**OPTIONS, look="Natural"))).look == "natural"
    with pytest.raises(ValueError, match="'boxes', 'natural'"):
        Household(**OPTIONS, look="film")


def test_every_kind_of_object_has_a_design():
    has_parts = (PARTS.shape[: len(KINDS)] != ABSENT).any(1)
    assert {KINDS[kind] for kind in np.flatnonzero(~has_parts)} == {"", "Floor"}


@integration
def test_every_state_of_every_type_changes_its_shapes():
    def shapes(name, **state):
        width, depth, height = CATALOGUE[name].size
        plain = dict.fromkeys(STATES.values(), False) | {"openness": float("isOpen" in state)}
        obj = thing(name, (0, height / 2, 1), (width, height, depth), **plain | state)
        return b"".join(x.tobytes() for x in parts_of(world_of(obj), name))

    changes = [
        (name, {STATES[trait]: True})
        for name, entry in CATALOGUE.items()
        for trait in STATES.keys() & {*entry.traits, *entry.varying}
    ]
    changes += [("Potato", {"temperature": "Hot"}), ("Potato", {"temperature": "Cold"})]
    assert [(name, x) for name, x in changes if shapes(name) == shapes(name, **x)] == []


@integration
def test_a_door_opens_into_the_room_and_a_drawer_brings_its_contents():
    def least_depth(name, openness):
        front = thing(name, (1, 0.5, 1.75), (0.5, 0.5, 0.5), isOpen=openness > 0, openness=openness)
        world = world_of(front, thing("Egg", (1, 0.4, 1.75), inside=name))
        return [parts_of(world, x).offset[1, 3].min(initial=9) for x in (name, "Egg")]

    (shut, no_egg), (ajar, _), (wide, egg) = (least_depth("Cabinet", x) for x in (0, 0.3, 1))
    assert shut == pytest.approx(1.5, abs=0.03) and wide + 0.1 < ajar < shut - 0.1
    assert (no_egg, egg) == pytest.approx((9, 1.75))
    assert least_depth("Drawer", 1)[1] < 1.5


@integration
@pytest.mark.parametrize("kind", ROOMS)
def test_furniture_has_its_back_to_its_wall(kind):
    checked = 0
    for seed in range(8):
        world = world_of(scene=generate_room(jax.random.key(seed), kind))
        centre, half, front, _ = jax.device_get(jax.jit(places)(world))
        back = centre[:2] - front * half[1]
        gap = np.where(front > 0, back - world.walls[:2, None], world.walls[2:, None] - back) * abs(
            front
        )
        names = np.array(KINDS)[world.kind]
        stands = np.isin(names, ["Cabinet", "Drawer", "Fridge", "Sofa", "Bed", "Toilet", "Window"])
        assert gap.sum(0)[stands].max() < 0.11
        checked += stands.sum()
    assert checked > 20


@integration
def test_what_lies_in_a_counters_box_or_in_a_bowl_is_raised_until_it_shows():
    counter = thing("CounterTop", (0, 0.95, 1), (2, 0.2, 0.6))  # with a backsplash, up to 1.05
    bowl = thing("Bowl", (0, 0.95, 1), (0.2, 0.1, 0.2), "CounterTop")
    world = world_of(counter, bowl, thing("Egg", (0, 0.94, 1), (0.06, 0.06, 0.06), "Bowl"))
    assert 1.15 < parts_of(world, "Egg").offset[2, 3, 0] < 1.18


@integration
def test_the_fullest_room_shows_every_object():
    spots = [(x / 5 - 1.5, 0.2, z / 5 - 1.5) for x in range(16) for z in range(16)]
    bears = [thing(f"TeddyBear|{i}", at) for i, at in enumerate(spots[: MOST_SLOTS - 2])]
    drawn = parts_of(world_of(*bears), "TeddyBear").offset[:2, 3]
    assert len({*map(tuple, np.round(5 * drawn.T + 0.5).tolist())}) == len(bears)


@integration
def test_an_observation_can_be_natural(env):
    made, _ = jaxenvs.make("Household/custom", **OPTIONS, look="natural")
    own = thing("Vase", (-0.2, 1.02, 1.1), (0.1, 0.2, 0.1)) | {"objectType": "Gizmo"}
    switch = thing("LightSwitch", (0, 1.3, -1.98))

    def seen(*commands):
        state = after(made, *commands, scene=kitchen(own, switch))
        return jax.device_get(made.render_all(state, width=SIDE, height=SIDE))

    def colour(pictures, name):
        return pictures["rgb"][pictures["segmentation"] == KINDS.index(name)].mean(0)

    day, night = seen(), seen(("ToggleObjectOff", "LightSwitch"))
    red, green, blue = colour(day, "Apple")
    assert red > 1.5 * max(green, blue) and np.ptp(colour(day, "Other")) < 30
    assert day["depth"][day["segmentation"] == KINDS.index("Apple")].min() == pytest.approx(
        1.05, abs=0.02
    )
    assert night["rgb"].mean() < 0.7 * day["rgb"].mean()
    running = seen(("ToggleObjectOff", "LightSwitch"), ("ToggleObjectOn", "Microwave"))
    assert running["rgb"].max() == 255 > night["rgb"].max() + 50


@integration
def test_a_caption_names_the_action_and_its_object(env):
    def act(state, name):
        return step(key, state, env.action_names.index(name), env.default_params)[1]

    step, key, start = jax.jit(env.step_env), jax.random.key(0), after(env)
    holding = act(start, "PickupObject")
    refused, put = act(holding, "PickupObject"), act(holding, "PutDownObject")
    opened = act(start, "OpenObject")
    pairs = (start, None), (holding, start), (refused, holding), (put, holding), (opened, start)
    captions = [caption_of(env, *pair) for pair in pairs]
    assert [(action_in_words(x), x.succeeded, x.holding, x.step) for x in captions] == [
        ("", True, None, 0),
        ("pick up apple", True, "apple", 1),
        ("pick up object", False, "apple", 2),
        ("put down apple → counter top", True, None, 2),
        ("open cabinet", True, None, 1),
    ]
    sliced = after(env, ("SliceObject", "Potato"))
    caption = caption_of(env, sliced)
    assert 0 < caption.progress == env.advancement(sliced) < caption.maximum
    assert caption.instruction == env.task_descriptions[0]
    assert {mark.label for mark in caption.marks} == {"potato slice", "", "agent"}


@integration
def test_marks_are_round_the_tasks_objects(env):
    state = after(env)
    marks = [x for x in env.caption(state, height=SIDE).marks if x.label == "potato"]
    for left, camera, mark in zip((0, SIDE), ("first_person", "plan"), marks, strict=True):
        segments = env.render_all(state, None, camera, SIDE, SIDE, look="natural")["segmentation"]
        rows, columns = np.nonzero(np.asarray(segments) == KINDS.index("Potato"))
        found = left + columns.min(), rows.min(), left + columns.max(), rows.max()
        assert mark.box == pytest.approx(found, abs=2.5)


@integration
def test_a_film_is_natural_and_captioned_unless_it_is_told_otherwise(tmp_path, monkeypatch):
    def render(self, state, params=None, camera=None, look=None):
        looks.append(look)
        return np.full((30, 60, 3), 200, np.uint8)

    def film(**options):
        VideoWriter(env, params, **options).write(path := tmp_path / "film.png", states)
        frames = ImageSequence.Iterator(Image.open(path))
        return [(np.array(x.convert("RGB")), x.info.get("duration")) for x in frames]

    sentences = ["Réchauffe la pomme de terre. " * 5, "Ανοίξτε το"]
    options = {
        "config_override": config(
            "SliceAndCookPotato",
            ("Open", {"opened_object_type": "Fridge"}),
            action_groups=EVERY_ACTION,
        )
    }
    env, params = jaxenvs.make("Household/custom", **options, num_rooms=1, instructions=sentences)
    starts = [env.reset_to(kitchen(), params.replace(task_id=task))[1] for task in (0, 1)]
    episodes = [start.replace(time=np.int32(time)) for start in starts for time in range(3)]
    states, looks = jax.tree.map(lambda *x: np.stack(x), *episodes), []
    monkeypatch.setattr(Household, "render", render)
    frames, durations = zip(*film(), strict=True)
    assert looks[-1] == "natural" and durations == (700, 120, 1500) * 2
    assert {frame.shape[1::-1] for frame in frames} == {frame_size(60, 30, sentences[0])}
    assert (frames[0][-20:] != PAPER).any() and (frames[-1][-20:] == PAPER).all()
    ((plain, _),) = film(captions=False, look="boxes")
    assert looks[-1] == "boxes" and plain.shape == (30, 60, 3) and (plain == 200).all()
