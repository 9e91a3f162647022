"""The configuration's keys and defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from jaxenvs.core.checks import match_choice
from jaxenvs.thor.config.presets import PRESETS
from jaxenvs.thor.config.scenes import expand_scenes
from jaxenvs.thor.names import match_keys


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping | None):
            raise ValueError(f"Expected a mapping, not {data!r}.")
        # YAML reads a heading with nothing under it as null.
        return match_keys("key", data or {}, cls.model_fields)

    @field_validator("*", mode="before")
    @classmethod
    def _check_switches(cls, value: Any, info: ValidationInfo) -> Any:
        """YAML reads `yes` and `on` as true, which pydantic would take for the number 1."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool | np.bool_) and kind is not bool:
            raise ValueError(
                "This is not a switch, so it cannot be true, false, yes, no, on or off."
            )
        return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


def _match_platform(name: str) -> str:
    return match_choice("platform", name, ("CloudRendering", "Linux64", "OSXIntel64"))


def _match_preset(name: str) -> str:
    return match_choice("preset", name, PRESETS)


_Scenes = Annotated[
    list[str], Field(fail_fast=True), BeforeValidator(_as_list), AfterValidator(expand_scenes)
]
_Pixels = Annotated[int, Field(ge=1, le=8192)]


class ControllerParameters(_Section):
    platform: Annotated[str, AfterValidator(_match_platform)] | None = None
    visibility_distance: PositiveFloat = 1.5
    frame_width: _Pixels = 300
    frame_height: _Pixels = 300
    field_of_view: float = Field(default=90, gt=0, lt=180)
    x_display: str | None = None
    gpu_device: NonNegativeInt | None = None
    local_executable_path: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    server_timeout: PositiveFloat = 100
    server_start_timeout: PositiveFloat = 300
    max_restarts: NonNegativeInt = 3


class SceneRandomization(_Section):
    random_agent_spawn: bool = False
    random_object_spawn: bool = False
    random_object_materials: bool = False
    random_object_colors: bool = False
    random_lighting: bool = False


class ActionGroups(_Section):
    movement_actions: bool = True
    rotation_actions: bool = True
    head_movement_actions: bool = True
    pickup_put_actions: bool = True
    open_close_actions: bool = True
    toggle_actions: bool = True
    crouch_actions: bool = False
    drop_actions: bool = False
    throw_actions: bool = False
    push_pull_actions: bool = False
    hand_control_actions: bool = False
    slice_actions: bool = False
    use_up_actions: bool = False
    liquid_manipulation_actions: bool = False
    break_actions: bool = False


class ActionModifiers(_Section):
    discrete_actions: bool = True
    target_closest_object: bool = True
    force_visible: bool = True
    simple_movement_actions: bool = False
    static_pickup: bool = False
    stationary_placement: bool = False
    partial_openness: bool = False
    force_action: bool = False


class DiscreteValues(_Section):
    # The limits are Unity's, which would refuse to start, or fail every look.
    movement_magnitude: float = Field(default=0.25, gt=0, le=5)
    rotation_degrees: PositiveFloat = 45
    head_movement_degrees: float = Field(default=30, ge=0.1, le=90, multiple_of=0.1)
    throw_strength: PositiveFloat = 50
    push_pull_strength: PositiveFloat = 100


class _BlueprintEntry(_Section):
    task_type: Any
    args: dict[str, Any] | None = None
    scenes: _Scenes


class _Tasks(_Section):
    globally_excluded_scenes: _Scenes = Field(default_factory=list)
    task_blueprints: Annotated[list[_BlueprintEntry], Field(fail_fast=True)] | None = None


class Config(_Section):
    version: int = Field(default=1, ge=1, le=1)
    preset: Annotated[str, AfterValidator(_match_preset)] | None = None
    preset_num_scenes: PositiveInt = 1
    seed: NonNegativeInt = 0
    max_episode_steps: int = Field(default=1000, ge=1, lt=2**31)
    no_task_advancement_reward: bool = False
    controller_parameters: ControllerParameters = ControllerParameters()
    scene_randomization: SceneRandomization = SceneRandomization()
    action_groups: ActionGroups = ActionGroups()
    action_modifiers: ActionModifiers = ActionModifiers()
    action_discrete_param_values: DiscreteValues = DiscreteValues()
    tasks: _Tasks = _Tasks()
