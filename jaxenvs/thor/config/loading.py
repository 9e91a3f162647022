"""Reads a configuration from a file and an override, and builds the tasks that it lists."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jaxenvs.thor.config.presets import preset_config
from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.config.yaml_file import check_size, read_yaml
from jaxenvs.thor.errors import ConfigError, NoTaskBlueprintError, at
from jaxenvs.thor.tasks.predefined import checked_request, make_task
from jaxenvs.thor.tasks.task import HouseholdTask

ConfigPath = str | os.PathLike[str]

_PACKAGED = Path(__file__).with_name("environment_config.yaml")


@dataclass(frozen=True)
class Blueprint:
    """A task and the scenes that it is played in."""

    task: HouseholdTask
    args: Mapping[str, Any]
    scenes: list[str]


@dataclass(frozen=True)
class ConfigFile:
    """A file as it was read. Given in place of its path, it is not read again."""

    path: Path
    data: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)

    @classmethod
    def read(cls, path: ConfigPath) -> "ConfigFile":
        if isinstance(path, cls):
            return path
        path = Path(path).expanduser()
        path = path / _PACKAGED.name if path.is_dir() else path
        return cls(path, read_yaml(path))

    def as_source(self) -> dict[str, Any]:
        """The file's name, with its content as plain JSON, which has no sets and no infinity."""
        text = json.dumps(self.data, default=sorted)
        return {self.path.name: json.loads(text, parse_constant=str)}


def load_config(
    path: ConfigPath | None = None, override: Mapping[str, Any] | None = None
) -> Config:
    """Lay `override` over the file, and both over the preset or the defaults."""
    check_size(override, "config_override")
    if not isinstance(override, Mapping | None):
        raise ConfigError(f"config_override must be a mapping, not {override!r}.")
    file = None if path is None else ConfigFile.read(path)
    given = _merge(file.data if file else {}, _copied(override or {}))
    places = [str(file.path)] if file else []
    source = " with ".join(places + ["config_override"] * bool(override))
    # Validated once on its own, to read the preset's name and size.
    config = _validate(given, source)
    if config.preset is not None:
        base = preset_config(config.preset, config.preset_num_scenes)
    else:
        base = {} if file else read_yaml(_PACKAGED)
    return _disable_actions_that_need_pickup(_validate(_merge(base, given), source))


def _blueprint(task_type: Any, args: Mapping[str, Any], scenes: list[str]) -> Blueprint:
    task, args = checked_request(task_type, args)
    return Blueprint(make_task(task, **args), args, scenes)


def make_blueprints(config: Config, build: Callable[..., Any] = _blueprint) -> list[Blueprint]:
    """`build` takes an entry's task type, its arguments and its scenes."""
    if not config.tasks.task_blueprints:
        raise NoTaskBlueprintError("The configuration needs tasks.task_blueprints or a preset.")
    blueprints = []
    for index, entry in enumerate(config.tasks.task_blueprints):
        with at(f"tasks.task_blueprints[{index}]"):
            scenes = [s for s in entry.scenes if s not in config.tasks.globally_excluded_scenes]
            if not scenes:
                raise ValueError("It has no scenes, or globally_excluded_scenes removes them all.")
            blueprints.append(build(entry.task_type, entry.args or {}, scenes))
    return blueprints


def task_names(blueprints: Sequence[Blueprint]) -> tuple[str, ...]:
    """A name for each blueprint. One that repeats ends with its number."""
    names = [blueprint.task.name for blueprint in blueprints]
    return tuple(f"{n}-{i}" if names.count(n) > 1 else n for i, n in enumerate(names))


def _copied(value: Any) -> Any:
    """With containers of its own, so that the caller's later edits change no configuration."""
    if isinstance(value, Mapping):
        return {key: _copied(part) for key, part in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple, set) else value


def _merge(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    spellings = {str(key).casefold(): key for key in base}
    for key, value in override.items():
        below = merged.pop(spellings.pop(str(key).casefold(), key), None)
        if isinstance(below, Mapping) and isinstance(value, Mapping | None):
            value = _merge(below, value or {})
        merged[key] = value
    return merged


def _validate(data: Mapping[str, Any], source: str) -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            steps = (f"[{s}]" if isinstance(s, int) else f".{s}" for s in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                message += f", not {problem['input']!r}."
            problems.append(f"{''.join(steps).lstrip('.') or 'top level'}: {message}")
        raise ConfigError(f"In {source}, " + "\n".join(problems)) from None


def _disable_actions_that_need_pickup(config: Config) -> Config:
    groups = config.action_groups
    needing_hand = ("drop_actions", "throw_actions", "hand_control_actions")
    useless = [name for name in needing_hand if getattr(groups, name)]
    if groups.pickup_put_actions or not useless:
        return config
    warnings.warn(f"Without pickup_put_actions, {', '.join(useless)} are off.", stacklevel=4)
    groups = groups.model_copy(update=dict.fromkeys(useless, False))
    return config.model_copy(update={"action_groups": groups})
