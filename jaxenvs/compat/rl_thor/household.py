"""The household world in the place of a Unity process, and of AI2-THOR's controller."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxenvs.household import drawing
from jaxenvs.household.controls import Controls
from jaxenvs.household.expert.goals import goals_of
from jaxenvs.household.rooms.setup import HostRoom
from jaxenvs.household.rooms.starts import NoSuitableRoomError, Start, StartGenerator
from jaxenvs.household.rules.handling import carry
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.household.rules.sight import look, object_at
from jaxenvs.household.state import Sizes, first_state
from jaxenvs.render import View
from jaxenvs.thor.config.loading import Blueprint
from jaxenvs.thor.config.scenes import SCENE_GROUPS, SCENES
from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import IncompatibleSceneError, SimulatorError
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.task import HouseholdTask

# Rooms are padded to a multiple of this many objects, so that few sizes of picture are compiled.
_SLOTS_AT_A_TIME, _FEWEST_PARENTS = 32, 8


class Event(NamedTuple):
    metadata: dict[str, Any]
    frame: np.ndarray

    def __bool__(self) -> bool:
        return self.metadata["lastActionSuccess"]


class HouseholdSimulator:
    """For each task, a scene's name stands for one generated room of that scene's kind."""

    is_running = True

    def __init__(self, config: Config) -> None:
        self._config, self._controls = config, Controls(config)
        self._starts: dict[tuple[str, str], Start] = {}
        self._why_not: dict[tuple[str, str], str] = {}  # by task and kind of room
        self._event: Event | None = None

    @property
    def controller(self) -> Self:
        return self

    @property
    def last_event(self) -> Event:
        if self._event is None:
            raise SimulatorError(
                "The household world has no room yet. Call the environment's reset."
            )
        return self._event

    @property
    def frame(self) -> np.ndarray:
        return self.last_event.frame

    def lay_out(self, task: HouseholdTask, scene: str, rng: np.random.Generator) -> None:
        """Enter a room that is set up for the task."""
        varied, lens = self._config.scene_randomization, self._controls.lens
        key = repr((type(task), task.graph)), scene
        if varied.random_object_spawn:
            start = self._generate(task, *key, 1 + int(rng.integers(2**31)))
        else:
            start = self._starts[key] = self._starts.get(key) or self._generate(task, *key, 0)
        x, z, yaw = rng.choice(start.poses) if varied.random_agent_spawn else start.poses[0]
        world = look(carry(_padded(start).moved(x=x, z=z, yaw=yaw)), lens)
        self._room, self._labels = HostRoom(world, start.labels, lens), start.labels
        self.send("Done")

    def step(self, action: str | Mapping[str, Any], **arguments: Any) -> Event:
        command = ({"action": action} if isinstance(action, str) else dict(action)) | arguments
        self.send(**command)
        return self.last_event

    def send(self, action: str, **arguments: Any) -> Metadata:
        if action == "GetObjectInFrame":
            slot = object_at(self._room.world, self._controls.lens, arguments["x"], arguments["y"])
            found = {
                "lastActionSuccess": bool(slot),
                "actionReturn": self._labels.ids[slot] or None,
            }
            self._event = Event(
                {**self.last_event.metadata, "lastAction": action, **found}, self.frame
            )
        else:
            metadata, camera = (
                self._room.send(action, **arguments),
                self._config.controller_parameters,
            )
            size = camera.frame_width, camera.frame_height
            frame = _photograph(self._room.world, camera.field_of_view, *size)
            self._event = Event(metadata, np.asarray(frame))
        self.last_action = {"action": action, **arguments}
        return self._event.metadata

    def stop(self) -> None:
        self._event = None

    def _generate(self, task: HouseholdTask, name: str, scene: str, variant: int) -> Start:
        kind = next(kind for kind, scenes in SCENE_GROUPS.items() if scene in scenes)
        if (name, kind) not in self._why_not:
            blueprint, seed = Blueprint(task, {}, [scene]), (0, SCENES.index(scene), variant)
            varied, (goals,) = self._config.scene_randomization, goals_of([task])
            generator = StartGenerator(blueprint, goals, self._controls, varied, seed, None)
            try:
                generator.check()
                return generator.starts(1)[0]
            except NoSuitableRoomError as error:
                self._why_not[name, kind] = str(error)
        raise IncompatibleSceneError(self._why_not[name, kind])


def _padded(start: Start) -> RoomState:
    world = start.world
    slots = -(-len(world.slots) // _SLOTS_AT_A_TIME) * _SLOTS_AT_A_TIME
    sizes = Sizes(
        slots, max(len(world.parents), _FEWEST_PARENTS), 0, (tuple(map(len, start.rows)),)
    )
    return first_state(world, 0, start.labels.key, start.rows, start.plan, sizes).world


@partial(jax.jit, static_argnums=(1, 2, 3))
def _photograph(world: RoomState, fovy: float, width: int, height: int) -> jax.Array:
    head = drawing.rig_snapshot(world).qpos
    view = View(head[:3], fovy=np.float32(fovy), quat=head[3:7])
    return drawing.paint(("rgb",), width, height, world, view)["rgb"]
