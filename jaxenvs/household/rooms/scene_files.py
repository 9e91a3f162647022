"""Folders of scenes: each is the metadata of one event, as JSON in `FloorPlanN.json.gz`."""

import gzip
import hashlib
import json
import os
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from jaxenvs.household.rooms.metadata import MOST_SLOTS, agent_at, read_scene
from jaxenvs.household.rules.room_state import BIT, VISIBLE
from jaxenvs.household.rules.sight import Lens, look
from jaxenvs.storage.files import atomic_writer
from jaxenvs.storage.formats import SCENE_FILE
from jaxenvs.thor.config.loading import Blueprint
from jaxenvs.thor.config.scenes import SCENES
from jaxenvs.thor.config.schema import ControllerParameters
from jaxenvs.thor.objects import Metadata

_MOST_BYTES = 16 << 20
_FILE_NAME = re.compile(r"(.*?)(_physics)?\.json(\.gz)?")
_LARGEST_ROOM = 30
_Metres = Annotated[float, Field(ge=-1000, le=1000)]
_Length = Annotated[float, Field(ge=0, le=1000)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, strict=True)


class _Point(_Record):
    x: _Metres
    y: _Metres
    z: _Metres


class _Size(_Record):
    x: _Length
    y: _Length
    z: _Length


class _Box(_Record):
    center: _Point
    size: _Size


class _Described(_Record):
    objectId: str = Field(min_length=1)
    objectType: str
    position: _Point
    axisAlignedBoundingBox: _Box
    openness: float = Field(ge=0, le=1)
    temperature: Literal["Hot", "Cold", "RoomTemp"]
    parentReceptacles: list[str] | None
    receptacleObjectIds: list[str] | None
    controlledObjects: list[str] | None = None
    distance: _Length | None = None


_FLAGS: dict[str, Any] = dict.fromkeys(BIT, (bool, ...))
_Object: Any = create_model("_Object", __base__=_Described, **_FLAGS)


class _Agent(_Record):
    position: _Point
    rotation: _Point
    cameraHorizon: _Metres
    isStanding: bool = True


class _Event(_Record):
    version: Literal[1] = 1
    objects: list[_Object] = Field(min_length=1, max_length=MOST_SLOTS - 1, fail_fast=True)
    agent: _Agent | None = None


def find_scenes(folder: str | os.PathLike[str], names: Iterable[str] = SCENES) -> dict[str, Path]:
    """The file of each of these scenes that a folder has, named in any letter case."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise ValueError(
            f"scenes must be a folder from `jaxenvs thor export`, and {folder} is none."
        )
    wanted = {name.lower(): name for name in names}
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if (match := _FILE_NAME.fullmatch(path.name.lower())) and (name := wanted.get(match[1])):
            first = found.setdefault(name, path)
            if first != path and scene_digest(first) != scene_digest(path):
                raise ValueError(
                    f"{folder} has two different files for {name}: {first.name} and {path.name}."
                    " Remove one."
                )
    return found


def load_for_tasks(
    folder: str | os.PathLike[str], blueprints: Sequence[Blueprint]
) -> tuple[list[list[Any]], dict[str, str]]:
    """For each blueprint, those of its scenes that the folder has; and each file's digest."""
    listed = dict.fromkeys(name for blueprint in blueprints for name in blueprint.scenes)
    paths = find_scenes(folder, listed)
    for index, blueprint in enumerate(blueprints):
        if not paths.keys() & set(blueprint.scenes):
            raise ValueError(
                f"{folder} has no scene of blueprint {index}, such as {blueprint.scenes[0]}."
            )
    scenes = {name: load_scene(path, name) for name, path in paths.items()}
    if absent := [name for name in listed if name not in paths]:
        warnings.warn(
            f"{len(absent)} of the configuration's {len(listed)} scenes are left out, as {folder}"
            f" has no .json or .json.gz file of their name: {', '.join(absent)}.",
            stacklevel=3,
        )
    return (
        [[scenes[x] for x in blueprint.scenes if x in scenes] for blueprint in blueprints],
        {path.name: scene_digest(path) for path in paths.values()},
    )


def save_scene(path: Path, name: str, metadata: Metadata) -> None:
    scene = {
        "version": SCENE_FILE.version,
        "scene": name,
        **{x: metadata[x] for x in ("agent", "objects")},
    }
    with atomic_writer(path) as file:
        file.write(gzip.compress(json.dumps(scene).encode(), mtime=0))


def load_scene(path: Path, name: str) -> dict[str, Any]:
    with _decoded(path) as metadata:
        return checked_event(metadata) | {"sceneName": name}


def scene_digest(path: Path) -> str:
    """The SHA-256 of a file's JSON, whatever its compression, encoding and layout."""
    with _decoded(path) as metadata:
        return hashlib.sha256(json.dumps(metadata, sort_keys=True).encode()).hexdigest()


@contextmanager
def _decoded(path: Path) -> Iterator[Any]:
    """A file's JSON. An error in reading or using it names the file."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            text = file.read(_MOST_BYTES + 1)
        if len(text) > _MOST_BYTES:
            raise ValueError(f"It is over the limit of {_MOST_BYTES >> 20} MiB of JSON.")
        yield json.loads(text)
    except (ValueError, gzip.BadGzipFile, EOFError, zlib.error, RecursionError) as error:
        raise ValueError(f"The scene file {path} cannot be used. {error}") from None


def checked_event(metadata: Any) -> dict[str, Any]:
    """One event's metadata, with an agent if it had none. Raises if it is not Unity's."""
    try:
        _Event.model_validate(metadata)
    except ValidationError as error:
        problem = error.errors()[0]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
        raise ValueError(f"In the metadata{''.join(steps)}: {problem['msg']}.") from None
    ids = [obj["objectId"] for obj in metadata["objects"]]
    if len(set(ids)) < len(ids):
        raise ValueError(f"The metadata lists {max(ids, key=ids.count)!r} more than once.")
    event = {**metadata, "agent": metadata.get("agent") or _agent_of(metadata)}
    low_x, low_z, high_x, high_z = read_scene(event)[0].walls
    if (side := max(high_x - low_x, high_z - low_z)) > _LARGEST_ROOM:
        raise ValueError(f"A room can be {_LARGEST_ROOM} m across, not {side:.0f} m.")
    return event


def _agent_of(metadata: Metadata) -> dict[str, Any]:
    """The point at every object's `distance`, and the quarter turn that shows what is `visible`."""
    objects = metadata["objects"]
    if len(objects) < 4 or any(obj.get("distance") is None for obj in objects):
        raise ValueError("The metadata needs an `agent`, or four objects that have a `distance`.")
    points = np.array([[obj["position"][axis] for axis in "xyz"] for obj in objects])
    squares = (points**2).sum(1) - np.array([obj["distance"] for obj in objects]) ** 2
    x, y, z = np.linalg.lstsq(2 * (points - points.mean(0)), squares - squares.mean())[0]
    world, _ = read_scene({**metadata, "agent": agent_at(x, y, z, 0)}, with_pieces=False)

    def disagreements(yaw: int) -> int:
        seen = look(world.moved(yaw=yaw), Lens.of(ControllerParameters()))
        # Walls and models hide more than boxes do, so a miss says more than an extra sighting.
        return ((seen.has(VISIBLE) != world.has(VISIBLE)) * (1 + 2 * world.has(VISIBLE))).sum()

    return agent_at(x, y, z, min(range(0, 360, 90), key=disagreements))
