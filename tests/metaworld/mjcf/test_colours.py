"""The colours that a part from an MJCF file is drawn in."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from jaxenvs.metaworld import parts
from tests.metaworld.mjcf.fragments import (
    BLUE,
    GREEN,
    RED,
    YELLOW,
    box,
    in_a_task,
    mesh,
)

pytestmark = pytest.mark.filterwarnings("error")

CORNERS = " ".join(map(str, np.ravel(list(itertools.product((-0.02, 0.02), repeat=3)))))
LOOKS = f"""<asset><mesh name="cube" vertex="{CORNERS}"/><material name="green" rgba="0 1 0 1"/>
<texture name="t" builtin="flat" rgb1="0 1 0" rgb2="0 1 0" width="2" height="2"/>
<material name="textured" texture="t"/></asset>"""


ASIDE, ONLY_DRAWN = 'pos="0.1 0 0"', 'contype="0" conaffinity="0"'
# What a body holds, the colours that are drawn, and those once its `rgba` is red.
DRAWN = {
    "hidden by group": (mesh() + box(), [GREEN], [RED]),
    "transparent": (mesh() + box("", "0 0 1 0"), [GREEN], [RED]),
    "as in robosuite": (mesh() + box("", half=0.021), [GREEN], [RED]),
    "inside the mesh": (mesh() + box('group="1"', half=0.015), [GREEN], [RED]),
    "material": (mesh('material="green"') + box(), [GREEN], [RED]),
    "texture": (mesh('material="textured"') + box(), [GREEN], [RED]),
    "welded": (f"<body>{mesh()}</body><body><body>{box()}</body></body>", [GREEN], [RED]),
    "two meshes": (
        mesh() + mesh(f'rgba="1 1 0 1" {ASIDE}') + box(f'group="3" {ASIDE}') + box(),
        [YELLOW, GREEN],
        [RED, RED],
    ),
    "beside the mesh": (mesh() + box() + box(ASIDE), [GREEN, BLUE], [RED, BLUE]),
    "round the mesh": (mesh() + box("", half=0.05), [BLUE], [BLUE]),
    "a hidden marker": (mesh() + box() + box(f'group="3" {ONLY_DRAWN}'), [GREEN], [RED]),
    "under a drawn shape": (mesh(ASIDE) + box() + box(ONLY_DRAWN, "1 1 0 1"), [YELLOW], [YELLOW]),
    "on another joint": (f"{mesh()}<body><joint/>{box()}</body>", [], []),
}


@pytest.mark.usefixtures("with_meshes")
@pytest.mark.parametrize("case", DRAWN)
def test_a_part_has_the_colours_that_mujoco_shows_until_it_is_given_one(case, write):
    geoms, *expected = DRAWN[case]
    part = parts.from_mjcf(write(f'<body name="b">{geoms}</body>', LOOKS))
    for body, colours in zip((part, replace(part, rgba=RED)), expected, strict=True):
        model = in_a_task(body).full_model()
        own = model.body_rootid[model.geom_bodyid] == model.body("b").id
        assert list(map(tuple, model.geom_rgba[own])) == colours
