"""Makes the tables of what is knocked aside as the arm settles."""

import re
from dataclasses import dataclass, replace

import numpy as np

from bench.processes import connect, peer
from jaxenvs.metaworld.stage import Stage
from jaxenvs.metaworld.task_scene import blueprint_of
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.metaworld.tasks.original import SETTLED_STARTS, TABLE_UNIT
from jaxenvs.physics.rotations import quat_multiply

ARM = tuple(f"joint{index}" for index in range(7))


@dataclass(frozen=True)
class Table:
    """What to simulate.

    Attributes:
        x, y: The grid, in millimetres: a start, then a spacing and an end for each of its parts.
        names: The joints that are kept, or the one free body whose turn is.
        lies_at: Where the original has that body before it is placed.
        axes: Those about which it turns.
    """

    task: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    names: tuple[str, ...] = ARM
    lies_at: tuple[float, float, float] | None = None
    axes: tuple[int, ...] = ()
    substeps: int = 250


# A kernel holds each table whole, so it must have under 100,000 entries.
TABLES = (
    # The fingers catch on the latch, or on the handle.
    Table("door-lock-v3", (-100, 1, 100), (800, 1, 850), (*ARM, "latch_hinge"), substeps=255),
    Table("door-unlock-v3", (-100, 1, 100), (800, 1, 850)),
    Table("handle-press-v3", (-100, 1, 100), (800, 2, 900)),
    Table("handle-press-side-v3", (-350, 2, -250), (650, 2, 750)),
    # The peg throws the ring aside.
    Table("disassemble-v3", (0, 0.5, 100), (600, 0.5, 695), ("nut",), (0.1, 0.6, 0.02), (2,)),
    # With its middle over the very edge of the box, the lid begins to topple.
    Table(
        "box-close-v3",
        (-100, 0.05, -98, 4, 98, 0.05, 100),
        (700, 0.05, 702, 2, 800),
        ("lid",),
        (0, 0.8, 0),
        (0, 1),
        substeps=255,
    ),
)


def axis_of(parts: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The axis as it is stored, and its points, in metres."""
    ends, spacing = np.array(parts[::2]) / 1000, np.array(parts[1::2]) / 1000
    count = np.round(np.diff(ends) / spacing).astype(int)
    return np.c_[ends[:-1], spacing, count], ends[0] + np.r_[0, np.repeat(spacing, count).cumsum()]


def scene_for_3_3(stage: Stage) -> str:
    """The scene as XML, without what makes a newer MuJoCo imitate 3.3."""
    spec = replace(blueprint_of(stage.task), box_stiffness=1)._with_pairs().spec
    return re.sub(r'<flag[^>]*>| input="[^"]*"', "", spec.to_xml())


def simulate(table: Table, python: str | None) -> dict[str, np.ndarray]:
    task = built_in_tasks()[table.task]()
    name, task.settled_starts = task.settled_starts, None
    stage, (x, xs), (y, ys) = Stage(task), axis_of(table.x), axis_of(table.y)
    model, typical = stage.scene.model, np.mean([task.variations.low, task.variations.high], 0)
    start, mocap_pos = stage.initial_state(np.float32(typical))
    qpos = model.qpos0.copy()
    if table.lies_at:
        at = model.jnt_qposadr[model.body(table.names[0]).jntadr[0]]
        qpos[at : at + 3] = table.lies_at
    with connect(peer("settle.py", python)) as ask:
        answer = ask(
            "settle",
            xml=scene_for_3_3(stage),
            invweight=model.body_invweight0,
            start=(qpos, mocap_pos, stage.mocap_quat),
            points=[(a, b) for a in xs for b in ys],
            substeps=table.substeps,
        )
    settled, undisturbed = np.array(answer), np.asarray(start.qpos, float)
    if table.lies_at:
        back = undisturbed[at + 3 : at + 7] * (1, -1, -1, -1)
        turns = np.array([quat_multiply(q, back) for q in settled[:, at + 3 : at + 7]])
        values = 2 * np.arctan2(turns[:, 1:][:, table.axes], turns[:, :1])
    else:
        values = (settled - undisturbed)[:, [model.joint(n).qposadr[0] for n in table.names]]
    values = np.round(values / TABLE_UNIT).astype(np.int16).reshape(len(xs), len(ys), -1)
    parts = {"x": x, "y": y, "names": table.names, "axes": np.int8(table.axes), "values": values}
    return {f"{name}/{part}": array for part, array in parts.items()}


def main(python: str | None = None) -> None:
    """Simulate our own scenes with the fixture at each point of a grid. It takes five minutes.

    Fingers that catch on an edge depend on the collider, so this runs on the original's version of
    MuJoCo. `--python` is an interpreter that has it; by default uv makes one.
    """
    arrays = {}
    for table in TABLES:
        arrays |= simulate(table, python)
        print(table.task, flush=True)
    np.savez_compressed(SETTLED_STARTS, **arrays)
