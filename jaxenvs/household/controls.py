"""From the agent's actions, as a configuration defines them, to commands and back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice, check_shape
from jaxenvs.household.arrays import take
from jaxenvs.household.expert.planner import NEEDS
from jaxenvs.household.expert.viewpoints import StepSizes
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.body import LONGEST_SUBSTEP
from jaxenvs.household.rules.commands import BEARINGS, CODE, COMMANDS, Arguments
from jaxenvs.household.rules.room_state import ON, VISIBLE, RoomState
from jaxenvs.household.rules.sight import Lens, closest_target, object_at, valid_targets
from jaxenvs.thor.actions import Action, Actions
from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import ConfigError

# The settings that need Unity's physics or its materials.
_REFUSED = {
    "action_groups": ("hand_control_actions", "push_pull_actions"),
    "action_modifiers": ("static_pickup",),
    "scene_randomization": ("random_object_materials", "random_object_colors", "random_lighting"),
}
_SHORTEST_PLANNED_STRIDE = 0.1
_REFUSAL = -1  # the code of no command
_LOOKS = ("LookUp", "LookDown")
_MOTIONS = (*BEARINGS, "RotateLeft", "RotateRight", *_LOOKS)


class Decoded(NamedTuple):
    """An action as a command. `number` is its index plus 1, or 0 if it is outside the space."""

    code: Any
    args: Arguments
    number: Any


class Controls:
    """The actions that a configuration enables.

    Attributes:
        commands: Those that the actions can become.
        step_sizes: For the planner, or None if it cannot steer with these actions.
    """

    def __init__(self, config: Config) -> None:
        _check_is_simulated(config)
        self._modifiers, self._values = config.action_modifiers, config.action_discrete_param_values
        self._actions = Actions(config).enabled
        self.names = tuple(action.name for action in self._actions)
        self.commands = frozenset(action.command for action in self._actions)
        # Each action's amount in discrete mode, and the ends of its range in continuous mode.
        self._amounts = np.array([self._discrete(each) for each in self._actions], np.float32)
        parameters = (action.parameter for action in self._actions)
        self._ranges = np.array([(x.low, x.high) if x else (1, 1) for x in parameters], "float32").T
        self.lens = Lens.of(config.controller_parameters)
        self.is_forced = self._modifiers.force_action
        self.step_sizes = self._planned_step_sizes()
        parts: dict[str, Any] = {"action_index": spaces.Discrete(len(self.names))}
        if not self._modifiers.discrete_actions:
            parts["action_parameter"] = spaces.Box(0.0, 1.0, (), jnp.float32)
        if not self._modifiers.target_closest_object:
            parts["target_object_coordinates"] = spaces.Box(0.0, 1.0, (2,), jnp.float32)
        self._parts = parts
        self.space = spaces.Dict(parts) if len(parts) > 1 else parts["action_index"]

    def usual_amount(self, command: str) -> float:
        """A command's amount in discrete mode."""
        return next(self._discrete(action) for action in self._actions if action.command == command)

    def decode(self, world: RoomState, action: Any) -> Decoded:
        parts = self._checked(action)
        is_chosen = parts["action_index"] == np.arange(len(self.names))
        index, is_number = is_chosen.argmax(), True
        code = take(np.array([CODE[each.command] for each in self._actions], np.int32), index)
        amounts: Any = self._amounts
        longest = self._values.movement_magnitude
        if "action_parameter" in parts:
            fraction, longest = parts["action_parameter"], 1.0
            low, high = self._ranges
            amounts = low + jnp.nan_to_num(fraction).clip(0, 1) * (high - low)
            amounts = jnp.where(self._among(_LOOKS), jnp.round(amounts, 1), amounts)
            # Unity refuses a move or a turn of 0, and takes a look of 0 for 30 degrees.
            is_idle = self._among(_MOTIONS) & (amounts == 0)
            is_number = ~take(is_idle | (low != high) & jnp.isnan(fraction), index)

        openable = ~kinds.HANGS_UNITY if self._modifiers.partial_openness else kinds.OPENABLE
        suitable = valid_targets(world, take(NEEDS, code), openable)
        if "target_object_coordinates" in parts:
            point = parts["target_object_coordinates"]
            target = object_at(world, self.lens, *point.clip(0, 1))
            target *= take(suitable, target) & ~jnp.isnan(point).any()
        else:
            target = closest_target(world, suitable)
        is_tried = is_chosen.any() & is_number & self._has_tools(world, code)
        args = Arguments(target, take(amounts, index), self.is_forced, longest)
        number = (index + 1).astype(jnp.int32) * is_chosen.any()
        return Decoded(jnp.where(is_tried, code, _REFUSAL), args, number)

    def encode(self, code: jax.Array) -> Any:
        """The action for one of the planner's commands. For one that is not enabled, a turn."""
        turn = self.names.index("RotateRight")
        indices = {action.command: index for index, action in enumerate(self._actions)}
        closes = code == CODE["CloseObject"]
        if self._modifiers.partial_openness:
            indices["CloseObject"] = indices["OpenObject"]
        index = take(np.array([indices.get(name, turn) for name in COMMANDS], np.int32), code)
        if self._modifiers.discrete_actions:
            return index
        low, high = self._ranges
        fractions = (self._amounts - low) / np.where(low == high, 1, high - low)
        return {"action_index": index, "action_parameter": take(fractions, index) * ~closes}

    def check_can_plan(self) -> StepSizes:
        if self.step_sizes is None or not self._modifiers.target_closest_object:
            raise ValueError(
                "The expert needs closest-object targets, movement and rotation actions, moves of"
                f" {_SHORTEST_PLANNED_STRIDE} to {LONGEST_SUBSTEP} m, and turns that divide 90"
                " degrees."
            )
        return self.step_sizes

    def _planned_step_sizes(self) -> StepSizes | None:
        stride, turn = self._values.movement_magnitude, self._values.rotation_degrees
        can_steer = {"MoveAhead", "RotateRight"} <= self.commands and 90 % turn == 0
        if not (can_steer and _SHORTEST_PLANNED_STRIDE <= stride <= LONGEST_SUBSTEP):
            return None
        return StepSizes(
            stride, turn, self._values.head_movement_degrees * ("LookUp" in self.commands)
        )

    def _checked(self, action: Any) -> dict[str, jax.Array]:
        parts = action if isinstance(action, Mapping) else {"action_index": action}
        for key in parts:
            check_choice("part of an action", key, self._parts)
        if len(parts) != len(self._parts):
            raise ValueError(f"An action is a dict of {list(self._parts)}, not {action!r}.")
        for key, space in self._parts.items():
            check_shape("action" if key == "action_index" else key, parts[key], space.shape)
        return {key: jnp.asarray(part) for key, part in parts.items()}

    def _discrete(self, action: Action) -> float:
        setting = action.parameter and action.parameter.discrete
        return getattr(self._values, setting) if setting else 1.0

    def _among(self, commands: Any) -> np.ndarray:
        return np.array([action.command in commands for action in self._actions])

    def _has_tools(self, world: RoomState, code: Any) -> Any:
        """RL-THOR's own conditions: a knife to slice with, and a running tap in sight to fill."""
        is_ready = True
        if "SliceObject" in self.commands:
            has_knife = take(world.kind, world.held) == kinds.KNIFE
            is_ready &= (code != CODE["SliceObject"]) | has_knife
        if "FillObjectWithLiquid" in self.commands:
            has_tap = (world.is_a(kinds.TAPS) & world.has(ON) & world.has(VISIBLE)).any()
            is_ready &= (code != CODE["FillObjectWithLiquid"]) | has_tap
        return is_ready


def _check_is_simulated(config: Config) -> None:
    for section, keys in _REFUSED.items():
        for key in keys:
            if getattr(getattr(config, section), key):
                raise ConfigError(
                    f"{section}.{key}: The household world has neither Unity's physics nor its"
                    " materials. Turn this off, or use envs_thor_bridge."
                )
    if config.action_modifiers.partial_openness and config.action_modifiers.discrete_actions:
        raise ConfigError("action_modifiers.partial_openness needs discrete_actions: false.")
