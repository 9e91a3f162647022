"""The agent's actions, and the AI2-THOR commands that they become."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import ConfigError
from jaxenvs.thor.objects import HANG_UNITY, OPENABLE, WATER_SOURCES, Metadata, Object


@dataclass(frozen=True)
class Parameter:
    name: str
    low: float
    high: float
    # The key in `action_discrete_param_values`, if the action works in discrete mode.
    discrete: str | None = None


@dataclass(frozen=True)
class Action:
    name: str
    group: str
    command: str
    parameter: Parameter | None = None
    # The flag that the target must have, if there is a target.
    target: str | None = None
    constants: Mapping[str, Any] = field(default_factory=dict)
    # Arguments of the command, and the action modifiers that set them.
    modifiers: Mapping[str, str] = field(default_factory=dict)


def _forcible(
    name: str, group: str, target: str | None, command: str | None = None, **rest: Any
) -> Action:
    """An action whose command takes `forceAction`, with which Unity ignores reach."""
    modifiers = {"forceAction": "force_action", **rest.pop("modifiers", {})}
    return Action(name, group, command or name, target=target, modifiers=modifiers, **rest)


def _hand(command: str, limit: float, axes: dict[str, str], **modifiers: str) -> list[Action]:
    """An action for each axis of the held object, which leaves the other axes at zero."""
    common: Any = {"constants": dict.fromkeys(axes.values(), 0.0), "modifiers": modifiers}
    return [
        Action(command + name, "hand_control", command, Parameter(axis, -limit, limit), **common)
        for name, axis in axes.items()
    ]


_STRIDE = Parameter("moveMagnitude", 0, 1, "movement_magnitude")
_TURN = Parameter("degrees", 0, 180, "rotation_degrees")
_TILT = Parameter("degrees", 0, 90, "head_movement_degrees")
_THROW = Parameter("moveMagnitude", 0, 100, "throw_strength")
_SHOVE = Parameter("moveMagnitude", 0, 200, "push_pull_strength")

# `action_index` counts the enabled actions in this order.
_ACTIONS = [
    Action("MoveForward", "movement", "MoveAhead", _STRIDE),
    Action("MoveBackward", "movement", "MoveBack", _STRIDE),
    *(Action(name, "movement", name, _STRIDE) for name in ("MoveLeft", "MoveRight")),
    *(Action(name, "rotation", name, _TURN) for name in ("RotateLeft", "RotateRight")),
    *(Action(name, "head_movement", name, _TILT) for name in ("LookUp", "LookDown")),
    Action("CrouchDown", "crouch", "Crouch"),
    Action("StandUp", "crouch", "Stand"),
    *_hand(
        "MoveHeldObject",
        0.5,
        {"ForwardBackward": "ahead", "LeftRight": "right", "UpDown": "up"},
        forceVisible="force_visible",
    ),
    *_hand("RotateHeldObject", 180, {"Roll": "roll", "Pitch": "pitch", "Yaw": "yaw"}),
    _forcible("DropHeldObject", "drop", None, "DropHandObject"),
    _forcible("ThrowHeldObject", "throw", None, "ThrowObject", parameter=_THROW),
    _forcible(
        "PickupObject", "pickup_put", "pickupable", modifiers={"manualInteract": "static_pickup"}
    ),
    _forcible(
        "PutDownObject",
        "pickup_put",
        "receptacle",
        "PutObject",
        modifiers={"placeStationary": "stationary_placement"},
    ),
    _forcible("PushObject", "push_pull", "moveable", parameter=_SHOVE),
    _forcible("PullObject", "push_pull", "moveable", parameter=_SHOVE),
    _forcible("CloseObject", "open_close", "openable"),
    _forcible("OpenObject", "open_close", "openable"),
    _forcible(
        "PartialOpenObject",
        "partial",
        "openable",
        "OpenObject",
        parameter=Parameter("openness", 0, 1),
    ),
    _forcible("ToggleObjectOn", "toggle", "toggleable"),
    _forcible("ToggleObjectOff", "toggle", "toggleable"),
    _forcible(
        "FillObjectWithLiquid",
        "liquid_manipulation",
        "canFillWithLiquid",
        constants={"fillLiquid": "water"},
    ),
    _forcible(
        "EmptyLiquidObject", "liquid_manipulation", "canFillWithLiquid", "EmptyLiquidFromObject"
    ),
    _forcible("BreakObject", "break", "breakable"),
    _forcible("SliceObject", "slice", "sliceable"),
    _forcible("UseUpObject", "use_up", "canBeUsedUp"),
]

COMMAND_OF = {action.name: action.command for action in _ACTIONS}
# The flag that the target of each command needs.
TARGET_FLAGS = {action.command: action.target for action in _ACTIONS if action.target}


class _Refused(Exception):
    """An action cannot be tried, and so counts as a failed step."""


class Actions:
    """The actions that a configuration enables."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._modifiers = modifiers = config.action_modifiers
        groups = {name.removesuffix("_actions") for name, is_on in config.action_groups if is_on}
        if modifiers.partial_openness:
            groups = groups - {"open_close"} | {"partial"}
        sidesteps = ("MoveBackward", "MoveLeft", "MoveRight")
        self.enabled = [
            action
            for action in _ACTIONS
            if action.group in groups
            and not (modifiers.simple_movement_actions and action.name in sidesteps)
        ]
        if not self.enabled:
            raise ConfigError("action_groups: At least one group must be on.")
        self.names = tuple(action.name for action in self.enabled)
        continuous = [a.name for a in self.enabled if a.parameter and not a.parameter.discrete]
        if modifiers.discrete_actions and continuous:
            warnings.warn(_needs_continuous(", ".join(continuous)), stacklevel=3)
        parts: dict[str, spaces.Space] = {"action_index": spaces.Discrete(len(self.enabled))}
        if not modifiers.discrete_actions:
            parts["action_parameter"] = spaces.Box(0, 1, ())
        if not modifiers.target_closest_object:
            parts["target_object_coordinates"] = spaces.Box(0, 1, (2,))
        self.space = spaces.Dict(parts)

    def perform(self, choice: Any, metadata: Metadata, send: Callable[..., Metadata]) -> Metadata:
        """Carry out an element of `space` in the scene `metadata`, and return the new metadata."""
        action = self._chosen(choice)
        arguments = dict(action.constants)
        arguments |= {key: getattr(self._modifiers, name) for key, name in action.modifiers.items()}
        try:
            if action.parameter:
                arguments[action.parameter.name] = self._amount(action, action.parameter, choice)
            _check_conditions(action, metadata)
            if action.target:
                arguments["objectId"] = self._target(action, choice, metadata, send)
        except _Refused as refusal:
            # `Done` does nothing, but Unity's clock advances and it sends a new frame.
            failure = {"lastActionSuccess": False, "errorMessage": str(refusal)}
            return {**send("Done"), "lastAction": action.command, **failure}
        return send(action.command, **arguments)

    def _chosen(self, choice: Any) -> Action:
        if not isinstance(choice, Mapping) or any(key not in choice for key in self.space.spaces):
            raise ValueError(f"An action is a dict of {list(self.space.spaces)}, not {choice!r}.")
        index = choice["action_index"]
        if np.ndim(index) or index not in range(len(self.enabled)):
            raise ValueError(f"action_index must be from 0 to {len(self.names) - 1}, not {index}.")
        return self.enabled[int(index)]

    def _amount(self, action: Action, parameter: Parameter, choice: Mapping[str, Any]) -> float:
        if not self._modifiers.discrete_actions:
            (fraction,) = _fractions(choice, "action_parameter", 1)
            amount = parameter.low + fraction * (parameter.high - parameter.low)
        elif parameter.discrete is None:
            raise ConfigError(_needs_continuous(action.name))
        else:
            amount = getattr(self._config.action_discrete_param_values, parameter.discrete)
        if parameter is _TILT:
            amount = round(amount, 1)  # Unity refuses any finer angle.
        # Unity takes a look of 0 for 30 degrees, and refuses a move or a turn of 0.
        if amount == 0 and parameter in (_STRIDE, _TURN, _TILT):
            raise _Refused(f"{action.name} by 0 does nothing.")
        return amount

    def _target(
        self, action: Action, choice: Any, metadata: Metadata, send: Callable[..., Metadata]
    ) -> str:
        if self._modifiers.target_closest_object:
            in_sight = [obj for obj in metadata["objects"] if obj["isInteractable"]]
        else:
            x, y = _fractions(choice, "target_object_coordinates", 2)
            reply = send("GetObjectInFrame", x=x, y=y, checkVisible=False)
            found = reply["actionReturn"] if reply["lastActionSuccess"] else None
            in_sight = [obj for obj in reply["objects"] if obj["objectId"] == found]
        targets = [obj for obj in in_sight if _suits(action, obj)]
        if not targets:
            raise _Refused(f"{action.name} found no target with {action.target}.")
        return min(targets, key=lambda obj: obj["distance"])["objectId"]


def _needs_continuous(names: str) -> str:
    return f"{names} cannot be used unless action_modifiers.discrete_actions is false."


def _suits(action: Action, obj: Object) -> bool:
    if action.target == "openable" and obj["objectType"] in HANG_UNITY:
        return False
    is_listed = action.group != "open_close" or obj["objectType"] in OPENABLE
    return bool(action.target and obj[action.target] and is_listed)


def _fractions(choice: Mapping[str, Any], key: str, count: int) -> list[float]:
    values = np.ravel(choice[key]).tolist()
    if len(values) != count:
        raise ValueError(f"{key} must hold {count} number(s), not {len(values)}.")
    if any(map(math.isnan, values)):
        raise _Refused(f"{key} is not a number.")
    return [min(max(value, 0.0), 1.0) for value in values]


def _check_conditions(action: Action, metadata: Metadata) -> None:
    if action.name == "SliceObject":
        if [held["objectType"] for held in metadata["inventoryObjects"][:1]] != ["Knife"]:
            raise _Refused("Slicing needs a Knife in hand.")
    elif action.name == "FillObjectWithLiquid":
        taps = (obj for obj in metadata["objects"] if obj["objectType"] in WATER_SOURCES)
        if not any(tap["visible"] and tap["isToggled"] for tap in taps):
            raise _Refused("Filling needs a running Faucet or ShowerHead in sight.")
