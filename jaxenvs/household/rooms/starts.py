"""The starts that resets draw from: rooms that are set up for a task, and poses in each."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.household.controls import Controls
from jaxenvs.household.expert.goals import Goals, Plan, plans
from jaxenvs.household.expert.solvability import verified_plan, walkable
from jaxenvs.household.expert.viewpoints import Lattice, StepSizes
from jaxenvs.household.rooms.catalogue import CATALOGUE
from jaxenvs.household.rooms.generator import RequiredObject, Wanted, make_room
from jaxenvs.household.rooms.metadata import Labels, describe, read_scene, write_scene
from jaxenvs.household.rooms.setup import HostRoom
from jaxenvs.household.rules.handling import carry
from jaxenvs.household.rules.room_state import IN_REACH, VISIBLE, RoomState
from jaxenvs.household.rules.scoring import Rows, candidate_rows, check_size, is_solved, with_pieces
from jaxenvs.household.rules.sight import look
from jaxenvs.thor.config.loading import Blueprint
from jaxenvs.thor.config.scenes import SCENE_GROUPS
from jaxenvs.thor.config.schema import SceneRandomization
from jaxenvs.thor.errors import IncompatibleSceneError, NoCompatibleSceneError
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.relations import ContainedIn
from jaxenvs.thor.tasks.task import HouseholdTask

POSES = 32
SPLITS = ("train", "test")
USUAL_STEP_SIZES = StepSizes(0.25, 45, 30)
# How many rooms in a row may be of no use before a task is given up.
_PATIENCE = 40
_FEWEST_CELLS = 40
_CUTS = {"SliceObject", "BreakObject", "ThrowObject"}


class NoSuitableRoomError(NoCompatibleSceneError, ValueError):
    """No room can hold the task. `make` finds that out, so it is a `ValueError` too."""


class Start(NamedTuple):
    """A room that is ready for a task. `poses` holds the x, z and yaw that the agent may get."""

    world: RoomState
    labels: Labels
    rows: Rows
    plan: Plan
    poses: np.ndarray
    is_proven: bool


class StartGenerator:
    """Makes the starts of one task, in generated rooms or else in the given `scenes`."""

    def __init__(
        self,
        blueprint: Blueprint,
        goals: Goals,
        controls: Controls,
        randomization: SceneRandomization,
        seed: Sequence[int],
        scenes: Sequence[Metadata] | None,
    ) -> None:
        self._task, self._goals, self._controls = blueprint.task, goals, controls
        self._randomization, self._seed, self._scenes = randomization, seed, scenes
        self._kinds = [
            kind for kind, names in SCENE_GROUPS.items() if set(names) & set(blueprint.scenes)
        ]
        self._wanted = _rare_only_if_needed({x: wanted_types(self._task, x) for x in self._kinds})
        self._why_not = ""

    def check(self) -> None:
        """Raise unless some room can hold the task, and start unsolved."""
        tries = _PATIENCE + len(self._scenes or ())
        if not any(islice(self._attempts(proves=False), tries)):
            place = "scene" if self._scenes else f"generated {' or '.join(self._kinds)}"
            raise NoSuitableRoomError(f"No {place} suits the task. {self._why_not}")

    def starts(self, number: int) -> list[Start]:
        """`number` starts, or one for each scene if nothing in them is random."""
        is_fixed = not any(dict(self._randomization).values())
        attempts = self._attempts(proves=self._controls.step_sizes is not None)
        if self._scenes is not None:
            tries = len(self._scenes) * (1 if is_fixed else -(-number // len(self._scenes)))
            return self._of_scenes(list(filter(None, islice(attempts, tries))), self._scenes)
        proven: list[Start] = []
        unproven: list[Start] = []
        for start in filter(None, islice(attempts, _PATIENCE * number)):
            (proven if start.is_proven else unproven).append(start)
            if len(proven) == number or (not proven and len(unproven) == _PATIENCE):
                break
        if not proven:
            self._warn_unproven()
            return list(islice(filter(None, self._attempts(proves=False)), number))
        if len(proven) < number:
            warnings.warn(
                f"Few rooms suit the task {self._task.name}, so it has only {len(proven)}.",
                stacklevel=1,
            )
        return proven

    def _of_scenes(self, starts: list[Start], scenes: Sequence[Metadata]) -> list[Start]:
        if not starts:
            raise NoSuitableRoomError(f"No scene suits the task. {self._why_not}")
        if not (proven := [start for start in starts if start.is_proven]):
            self._warn_unproven()
        kept = proven or starts
        if left := sorted({x["sceneName"] for x in scenes} - {x.labels.scene for x in kept}):
            warnings.warn(
                f"{len(left)} of {len(scenes)} scenes are left out, as the task {self._task.name}"
                f" does not fit, starts solved or was not finished by the planner:"
                f" {', '.join(left)}.",
                stacklevel=1,
            )
        return kept

    def _warn_unproven(self) -> None:
        task, actions = self._task.name, ", ".join(self._controls.names)
        if self._controls.step_sizes is None:
            why = f"The planner cannot steer with these moves and turns to check the task {task}"
            advice = ""
        else:
            why = f"The planner finished the task {task} in no room"
            advice = (
                f" Check that these actions are enough: {actions}. A receptacle in the hand can"
                " be put only in what is closer still, unless target_closest_object is false."
            )
        warnings.warn(f"{why}, so its starts may have no solution.{advice}", stacklevel=1)

    def _attempts(self, proves: bool) -> Iterator[Start | None]:
        sources: Sequence[Any] = self._scenes or self._kinds
        for index, source in enumerate(cycle(sources)):
            rng = np.random.default_rng([*self._seed, index])
            if isinstance(source, str):
                name = "-".join(
                    [source, SPLITS[self._seed[0]], *map(str, self._seed[1:]), str(index)]
                )
                source = make_room(rng, source, name, self._wanted[source])
            try:
                yield self._start(source, rng, proves)
            except IncompatibleSceneError as error:
                self._why_not = str(error)
                yield None

    def _start(self, metadata: Metadata, rng: np.random.Generator, proves: bool) -> Start:
        task, controls = self._task, self._controls
        is_generated = self._scenes is None
        world, labels = read_scene(metadata, with_pieces=bool(controls.commands & _CUTS))
        if self._randomization.random_agent_spawn:
            world = world.moved(yaw=30 * rng.integers(12), horizon=0, standing=True)
        lattice = walkable(world, controls.step_sizes or USUAL_STEP_SIZES)
        if is_generated and lattice.is_free.sum() < _FEWEST_CELLS:
            raise IncompatibleSceneError(f"The agent is boxed in, in {labels.scene}.")
        roams = is_generated or self._randomization.random_agent_spawn
        poses = _draw_poses(world, lattice, rng, roams)
        room = HostRoom(look(_at(world, poses[0]), controls.lens), labels, controls.lens)
        if self._randomization.random_object_spawn and not is_generated:
            room.scatter(rng)
        scorer = task.bind(task.set_up(room.metadata, room.send))
        world = room.world
        rows = with_pieces(candidate_rows(scorer, labels.ids), world)
        check_size(task, [len(row) for row in rows])
        poses = self._unsolved(world, rows, poses)
        if not len(poses):
            raise IncompatibleSceneError(
                f"The task {task.name} starts out solved in {labels.scene}."
            )
        proof = verified_plan(world, controls, lattice, task, self._goals, rows) if proves else None
        plan = proof or first_plan(world, task, self._goals, rows)
        return Start(world, labels, rows, plan, np.resize(poses, (POSES, 3)), proof is not None)

    def _unsolved(self, world: RoomState, rows: Rows, poses: np.ndarray) -> np.ndarray:
        task, goals, lens = self._task, self._goals, self._controls.lens
        reads_sight = ((goals.on | goals.off) & (VISIBLE | IN_REACH)).any()
        if not (reads_sight or (world.held and goals.distance.any())):
            return poses[:0] if is_solved(world, task, rows) else poses
        return poses[[not is_solved(look(_at(world, pose), lens), task, rows) for pose in poses]]


def first_plan(world: RoomState, task: HouseholdTask, goals: Goals, rows: Rows) -> Plan:
    """The most promising plan, untried. One with no objects if the planner sees no way at all."""
    return next(plans(world, task, goals, rows), Plan(*np.zeros((4, len(goals.on)), np.uint8)))


def bind(task: HouseholdTask, world: RoomState, labels: Labels) -> Rows:
    rows = with_pieces(candidate_rows(task.bind(write_scene(world, labels)), labels.ids), world)
    check_size(task, [len(row) for row in rows])
    return rows


def _at(world: RoomState, pose: Any) -> RoomState:
    return carry(world.moved(x=pose[0], z=pose[1], yaw=pose[2]))


def _draw_poses(world: RoomState, lattice: Lattice, rng: np.random.Generator, roams: bool) -> Any:
    """Poses on the agent's own lattice, so that a proof for one holds for all."""
    if not roams:
        return np.array([[world.pose.x, world.pose.z, world.pose.yaw]])
    cells = rng.choice(np.flatnonzero(lattice.is_free), POSES)
    yaws = (world.pose.yaw + 90 * rng.integers(4, size=POSES)) % 360
    return np.stack([lattice.x[cells], lattice.z[cells], yaws], 1, dtype=np.float32)


def wanted_types(task: HouseholdTask, kind: str) -> Wanted:
    """The objects that a room should have. An item with a choice asks for its commonest type."""
    wanted: dict[str, list[RequiredObject]] = {}
    for item, properties in enumerate(task.properties):
        types = sorted(task.possible_types(item) & CATALOGUE.keys())
        if types and any(prop.name == "objectType" for prop in properties):
            name = max(types, key=lambda name: CATALOGUE[name].counts.get(kind, -1))
            need = RequiredObject(_model_for(task, item, name), _receptacles_for(task, item))
            wanted.setdefault(name, []).append(need)
    return wanted


def _rare_only_if_needed(wanted: dict[str, Wanted]) -> dict[str, Wanted]:
    """Kinds of room take turns, so one that rarely has a type would be played far too often."""
    usual: dict[str, Wanted] = {
        kind: {name: x for name, x in needs.items() if CATALOGUE[name].counts.get(kind)}
        for kind, needs in wanted.items()
    }
    return usual if any(usual[kind] == wanted[kind] for kind in wanted) else wanted


def _receptacles_for(task: HouseholdTask, item: int) -> frozenset[str]:
    """The types that an item is to be put in, unless the task's set-up decides where it starts."""
    edges = [e for e in task.edges if e.first == item and isinstance(e.relation, ContainedIn)]
    types = (task.possible_types(edge.second) for edge in edges)
    return frozenset() if task.has_setup else frozenset().union(*types)


def _model_for(task: HouseholdTask, item: int, name: str) -> frozenset[str]:
    """The most usual model of a type that can be the item, and that leaves the most to do."""
    scored = [prop for prop in task.properties[item] if not prop.is_fixed]

    def merit(traits: frozenset[str]) -> tuple[bool, int]:
        obj = describe(name, name, (0, 0, 0), (0, 0, 0), (0, 0, 0), traits)
        suits = task.admitted(item, [obj])[0] and not any(p.would_hang_unity(obj) for p in scored)
        return suits, sum(not prop.holds(obj) for prop in scored)

    return max(CATALOGUE[name].models(), key=merit)
