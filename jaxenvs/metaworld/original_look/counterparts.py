"""What each task's scene, bodies and marker are called in the original."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Counterpart(NamedTuple):
    """A task's scene in the original. Its joints are ours, so they need no names.

    Attributes:
        scene: The original's file is `sawyer_<scene>.xml`.
        bodies: Our name for each of its bodies that has no joint and yet is a body here.
        marker: The site that marks the goal, if there is one.
        marker_follows: What that site's position, on its body, is set from, if it ever is.
        marker_offset: What is added to that.
    """

    scene: str
    bodies: Mapping[str, str] = {}
    marker: str | None = "goal"
    marker_follows: Literal["goal", "fixture"] | None = "goal"
    marker_offset: tuple[float, float, float] = (0, 0, 0)


def _button(variant: str = "") -> Counterpart:
    return Counterpart(f"button_press{variant}", {"box": "button_box"}, marker=None)


def _handle(variant: str = "") -> Counterpart:
    return Counterpart(f"handle_press{variant}", {"box": "stand"}, marker=None)


_COFFEE = Counterpart("coffee", {"coffee_machine": "machine"}, "mug_goal")
_DOOR = Counterpart("door_pull", {"door": "safe"})
_DRAWER = Counterpart("drawer", {"drawer": "cabinet"})
_FAUCET = Counterpart("faucet", {"faucetBase": "faucet"})
_HOLE = Counterpart("table_with_hole")
_LOCK = Counterpart("door_lock", {"door": "safe", "door_link": "door"}, marker_follows=None)
# This site belongs to the peg, so the goal's coordinates put it far from the goal.
_NUT = Counterpart("assembly_peg", {"peg": "peg"}, "pegTop")
_PLATE = Counterpart("plate_slide", {"puck_goal": "cage"})
_PLATE_SIDEWAYS = _PLATE._replace(scene="plate_slide_sideway")
_STICK = Counterpart("stick_obj")
_WINDOW = Counterpart("window_horizontal", {"window": "window"})

COUNTERPARTS = {
    "assembly-v3": _NUT,
    "basketball-v3": Counterpart("basketball", {"basket_goal": "hoop"}, marker_follows=None),
    "bin-picking-v3": Counterpart(
        "bin_picking", {"bin_start": "source", "bin_goal": "destination"}, marker=None
    ),
    "box-close-v3": Counterpart("box", {"boxbody": "box"}),
    "button-press-topdown-v3": _button("_topdown"),
    "button-press-topdown-wall-v3": _button("_topdown_wall"),
    "button-press-v3": _button(),
    "button-press-wall-v3": _button("_wall"),
    "coffee-button-v3": _COFFEE._replace(marker=None),
    "coffee-pull-v3": _COFFEE,
    # It lies exactly in a site of the machine's. A rounded goal would show stripes of both.
    "coffee-push-v3": _COFFEE._replace(marker_follows="fixture", marker_offset=(0, -0.22, 0)),
    "dial-turn-v3": Counterpart("dial", {"dial": "dial"}),
    "disassemble-v3": _NUT._replace(marker_offset=(0, 0, -0.07)),
    "door-close-v3": _DOOR,
    "door-lock-v3": _LOCK._replace(marker="goal_lock"),
    "door-open-v3": _DOOR,
    "door-unlock-v3": _LOCK._replace(marker="goal_unlock"),
    "drawer-close-v3": _DRAWER,
    "drawer-open-v3": _DRAWER,
    "faucet-close-v3": _FAUCET._replace(marker="goal_close"),
    "faucet-open-v3": _FAUCET._replace(marker="goal_open"),
    "hammer-v3": Counterpart("hammer", {"box": "block"}, marker_follows=None),
    "hand-insert-v3": _HOLE,
    "handle-press-side-v3": _handle("_sideways"),
    "handle-press-v3": _handle(),
    "handle-pull-side-v3": _handle("_sideways"),
    "handle-pull-v3": _handle(),
    "lever-pull-v3": Counterpart("lever_pull", {"lever": "lever"}),
    "peg-insert-side-v3": Counterpart("peg_insertion_side", {"box": "block"}),
    "peg-unplug-side-v3": Counterpart("peg_unplug_side", {"box": "socket"}),
    "pick-out-of-hole-v3": Counterpart("pick_out_of_hole"),
    "pick-place-v3": Counterpart("pick_place_v3"),
    "pick-place-wall-v3": Counterpart("pick_place_wall_v3"),
    "plate-slide-back-side-v3": _PLATE_SIDEWAYS,
    "plate-slide-back-v3": _PLATE,
    "plate-slide-side-v3": _PLATE_SIDEWAYS,
    "plate-slide-v3": _PLATE,
    "push-back-v3": Counterpart("push_back_v3"),
    "push-v3": Counterpart("push_v3"),
    "push-wall-v3": Counterpart("push_wall_v3"),
    "reach-v3": Counterpart("reach_v3"),
    "reach-wall-v3": Counterpart("reach_wall_v3"),
    "shelf-place-v3": Counterpart("shelf_placing", {"shelf": "bookcase"}, marker_follows=None),
    "soccer-v3": Counterpart("soccer", {"goal_whole": "net"}),
    "stick-pull-v3": _STICK,
    "stick-push-v3": _STICK,
    "sweep-into-v3": _HOLE,
    "sweep-v3": Counterpart("sweep_v3", marker_follows=None),
    "window-close-v3": _WINDOW,
    "window-open-v3": _WINDOW,
}
