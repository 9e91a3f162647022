"""The buttons, keys and the handle in the scene with which a person acts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from jaxenvs.render.captions import in_words
from jaxenvs.viewer.hands import Choosing, Leading
from jaxenvs.viewer.session import BY_HAND, Session
from jaxenvs.viewer.status import as_html

# Makes a function of an event into a callback for viser, which has the viewer's thread call it.
Later = Callable[[Callable[[Any], Any]], Any]

# viser keeps W, A, S, D, Q, E and the arrows for its camera.
# The hand's keys, with how each moves it and, with Shift, turns it: rightwards, away and up.
_MOVES = {
    "To the left": ("J", (-1, 0, 0), "Roll left", (0, -1, 0)),
    "To the right": ("L", (1, 0, 0), "Roll right", (0, 1, 0)),
    "Farther": ("I", (0, 1, 0), "Tilt away", (1, 0, 0)),
    "Nearer": ("K", (0, -1, 0), "Tilt back", (-1, 0, 0)),
    "Downwards": ("U", (0, 0, -1), "Twist left", (0, 0, 1)),
    "Upwards": ("O", (0, 0, 1), "Twist right", (0, 0, -1)),
}
# A key moves the target as far as this speed does in a step, but no less than a centimetre.
_METRES_PER_SECOND, _LEAST_METRES, _RADIANS = 0.5, 0.01, np.radians(5)
_KEYS = {
    "Left": "J",
    "Right": "L",
    "MoveForward": "I",
    "MoveBackward": "K",
    "RotateLeft": "J",
    "RotateRight": "L",
    "MoveLeft": "Shift+J",
    "MoveRight": "Shift+L",
    "LookUp": "O",
    "LookDown": "U",
    "PickupObject": "G",
    "PutDownObject": "Shift+G",
    "OpenObject": "H",
    "CloseObject": "Shift+H",
    "ToggleObjectOn": "T",
    "ToggleObjectOff": "Shift+T",
    "SliceObject": "C",
}


class Controls:
    """Is shown, and acts, only while it is the person's turn."""

    def __init__(self, server: viser.ViserServer, session: Session, later: Later) -> None:
        self._server, self._session, self._later = server, session, later
        self._handle: Any = None
        self._shown: Any = None
        self._folder = server.gui.add_folder(None)
        self._hands: Any = session.actors[BY_HAND]
        with self._folder:
            if isinstance(self._hands, Leading):
                self._add_for_robot()
            else:
                self._add_for_choices()

    def show(self) -> None:
        self._folder.visible = is_acting = self._session.acting == BY_HAND
        if (handle := self._handle) is not None:
            handle.visible = is_acting
            if is_acting and self._shown is not (turn := self._hands.turn):
                self._shown = turn
                handle.position, handle.wxyz = self._hands.position, turn.as_quat(scalar_first=True)

    def _add_for_robot(self) -> None:
        hands, still = self._hands, (0, 0, 0)
        self._server.gui.add_html(as_html(("Drag the arrows on the hand, or use keys.", "plain")))
        moves, turns = {}, {}
        for move, (key, shift, turn, axis) in _MOVES.items():
            moves[move] = key, partial(self._nudge, shift, still)
            turns[turn] = f"Shift+{key}", partial(self._nudge, still, axis)
        self._add_buttons("Move", moves)
        self._add_buttons("Turn", turns if hands.can_turn else {})
        self._add_buttons("Gripper", {"Close or open": ("G", lambda _: hands.toggle_grip())})
        self._handle = self._server.scene.add_transform_controls(
            "/target", 0.15, disable_rotations=not hands.can_turn, depth_test=False
        )
        self._handle.on_update(self._in_turn(self._follow_handle))

    def _follow_handle(self, _: Any) -> None:
        # It is not sent back, which would pull it from under the pointer.
        self._shown = Rotation.from_quat(self._handle.wxyz, scalar_first=True)
        self._hands.aim(self._handle.position, self._shown)

    def _nudge(self, shift: Any, turn: Any, event: Any) -> None:
        """Along the global axes that are nearest to those of the person's view."""
        right = Rotation.from_quat(event.client.camera.wxyz, scalar_first=True).apply([1, 0, 0])
        quarters = np.round(np.arctan2(right[1], right[0]) / (np.pi / 2))
        shift, turn = Rotation.from_rotvec([0, 0, quarters * np.pi / 2]).apply([shift, turn])
        metres = max(_METRES_PER_SECOND * self._session.world.seconds_per_step, _LEAST_METRES)
        self._hands.nudge(metres * shift, _RADIANS * turn)

    def _add_for_choices(self) -> None:
        hands = self._hands
        for index, leaf in enumerate(self._session.world.actions.leaves):
            if index != hands.chosen:
                self._add_sliders(leaf, hands.parts[index])

        def take(index: int, _: Any) -> None:
            hands.choose(index)
            self._session.step_once()

        actions = {
            in_words(name.replace("Object", "")).capitalize(): (_KEYS.get(name), partial(take, i))
            for i, name in enumerate(hands.names)
        }
        self._add_buttons("Action", actions)

    def _add_sliders(self, leaf: Any, numbers: np.ndarray) -> None:
        name = " ".join(map(str, leaf.path)).replace("_", " ") or "action"
        for i, (low, high) in enumerate(Choosing.bounds(leaf).T.tolist()):
            step = 1 if leaf.categories else (high - low) / 100
            label = f"{name} {i}" if len(numbers) > 1 else name
            slider = self._server.gui.add_slider(label, low, high, step, float(numbers[i]))
            slider.on_update(self._later(lambda event, i=i: numbers.put(i, event.target.value)))  # type: ignore[misc]

    def _add_buttons(self, title: str, actions: dict[str, tuple[Any, Any]]) -> None:
        """`actions` has each one's key, if any, and what it does with an event."""
        in_turn = {name: (key, self._in_turn(act)) for name, (key, act) in actions.items()}
        add_buttons(self._server, title, in_turn)

    def _in_turn(self, act: Callable[[Any], Any]) -> Any:
        return self._later(lambda event: self._session.acting == BY_HAND and act(event))


def add_buttons(server: viser.ViserServer, title: str, actions: dict[str, tuple[Any, Any]]) -> None:
    """A group of buttons. `actions` has for each name its key, if any, and viser's callback."""
    callbacks = {}
    for name, (key, callback) in actions.items():
        callbacks[f"{name} ({key.replace('Shift+', '⇧')})" if key else name] = callback
        if key:
            add_key(server, name, key, callback)

    async def press(event: Any) -> None:
        await callbacks[event.target.value](event)

    if callbacks:
        server.gui.add_button_group(title, list(callbacks)).on_click(press)


def add_key(server: viser.ViserServer, label: str, key: str, callback: Any) -> None:
    modifier, _, name = key.rpartition("+")
    hotkey: Any = name if len(name) == 1 else name.lower()
    command = server.gui.add_command(label, hotkey=hotkey, modifier="shift" if modifier else None)
    command.on_trigger(callback)
