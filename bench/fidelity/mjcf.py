"""Whether the parts in folders of MJCF files load, and rest where MuJoCo's C engine puts them."""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jax
import mujoco
import numpy as np
import typer

from bench.tables import Row
from jaxenvs.metaworld import Task, mjcf_angles, mjcf_files, parts
from jaxenvs.metaworld.task_scene import blueprint_of
from jaxenvs.physics import Body, Box, Free, Inputs, PhysicsState, make_stepper, resolve_backend

STEPS, SUBSTEPS, TIMESTEP = 240, 5, 0.0025  # 3 s
DROP, PUSH = 0.005, 0.5  # metres; and radians or metres a second
LEAST_LOADED, MOST_APART = 0.9, 1.5e-3
# A table that is wide enough for furniture, and out of the arm's reach.
TABLE = Box((1.5, 1.5, 0.46), (0, 2.7, -0.46), layer="table")
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


@dataclass
class Tally:
    files: int = 0
    loaded: int = 0
    backends: list[str] = field(default_factory=list)  # for each body that moves
    apart: list[float] = field(default_factory=list)  # likewise, in metres

    def row(self, name: str) -> Row:
        millimetres = 1e3 * np.array(self.apart or [np.nan])
        return {
            "Folder": name,
            "Files": self.files,
            "Load": self.loaded,
            "Bodies tried": len(self.apart),
            "On the tuned engine": self.backends.count("mjx"),
            "Within 1.5 mm": sum(x <= MOST_APART for x in self.apart),
            "Median, mm": f"{np.median(millimetres):.3f}",
            "Worst, mm": f"{millimetres.max():.3f}",
        }


def main(folders: list[Path], skip: str = "", angle: str = "radian") -> Iterator[Row]:
    """Lets each top-level body of each file come to rest on a table. Exits with 1 past a limit.

    `skip` lists bodies to leave out, such as a table that every file includes. `angle` is the unit
    of the files that state none.
    """
    tallies = [Tally() for _ in folders]
    for folder, tally in zip(folders, tallies, strict=True):
        if not (paths := sorted(folder.glob("*.xml"))):
            raise typer.BadParameter(f"{folder} is not a folder with .xml files.")
        for path in paths:
            with warnings.catch_warnings(action="ignore"):
                _survey(path, skip.split(","), angle, tally)
        yield tally.row(str(folder))
    loaded = sum(x.loaded for x in tallies) / sum(x.files for x in tallies)
    are_near = all(apart <= MOST_APART for x in tallies for apart in x.apart)
    raise typer.Exit(int(loaded < LEAST_LOADED or not are_near))


def _survey(path: Path, skipped: list[str], angle: str, tally: Tally) -> None:
    tally.files += 1
    angle = mjcf_angles.stated_unit(mjcf_files.models(path.absolute())[path.absolute()]) or angle
    try:
        names = [body.name for body in mujoco.MjSpec.from_file(str(path)).worldbody.bodies]
        places = [place for place, name in enumerate(names) if not name or name not in skipped]
        found = {place: parts.from_mjcf(path, place, name="part", angle=angle) for place in places}
    except ValueError as error:
        typer.echo(f"{path.name} does not load: {' '.join(str(error).split())}", err=True)
        return
    tally.loaded += 1
    for place, part in found.items():
        spec = mujoco.MjSpec.from_file(str(path))
        spec.compiler.degree = angle == "degree"
        part, reference = _on_the_table(part, spec, place)
        if reference.nv:
            backend, apart = _compare(part, reference)
            tally.backends.append(backend)
            tally.apart.append(apart)
            typer.echo(f"{path.name}, body {place}: {1e3 * apart:.3f} mm on {backend}", err=True)


def _on_the_table(part: Body, spec: Any, place: int) -> tuple[Body, Any]:
    """The part just above the table, and the file's own model of it, with a task's options.

    A solid part with no joint is set free.
    """
    body = spec.worldbody.bodies[place]
    for other in [*spec.worldbody.geoms, *(x for x in spec.worldbody.bodies if x is not body)]:
        spec.delete(other)
    spec.compiler.fusestatic = False
    model = spec.compile()
    is_solid = (model.geom_contype | model.geom_conaffinity) > 0
    if is_solid.any():
        corners = _corners(model, model.qpos0)[is_solid].reshape(-1, 3)
        foot = np.append((corners.min(0) + corners.max(0))[:2] / 2, corners[:, 2].min())
        body.pos = model.body_pos[1] - foot + (*TABLE.pos[:2], DROP)
        if not model.nv and not body.mocap and model.body_mass.any():
            body.add_freejoint()
            part = replace(part, parts=[Free(), *part.parts])
    table = spec.worldbody.add_geom(spec.add_default("plain table", None))
    plain = mujoco.MjSpec().worldbody.add_geom()
    for name in "contype", "conaffinity", "condim", "friction", "solref", "solimp", "margin":
        setattr(table, name, getattr(plain, name))
    table.type, table.size, table.pos = mujoco.mjtGeom.mjGEOM_BOX, TABLE.half_size, TABLE.pos
    spec.option = mujoco.MjSpec().option
    spec.option.timestep, spec.option.cone = TIMESTEP, mujoco.mjtCone.mjCONE_ELLIPTIC
    return replace(part, pos=tuple(body.pos)), spec.compile()


def _corners(model: Any, qpos: np.ndarray) -> np.ndarray:
    """Those of the box round each geom: (geoms, 8, 3)."""
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    own = model.geom_aabb[:, None, :3] + model.geom_aabb[:, None, 3:] * _CORNERS
    return data.geom_xpos[:, None] + own @ data.geom_xmat.reshape(-1, 3, 3).swapaxes(1, 2)


def _compare(part: Body, reference: Any) -> tuple[str, float]:
    """The backend that `auto` takes, and the furthest that any geom's corner ends from MuJoCo's."""
    data = mujoco.MjData(reference)
    data.qvel = PUSH * (reference.jnt_type[reference.dof_jntid] != mujoco.mjtJoint.mjJNT_FREE)
    own = {
        "name": "survey",
        "has_rim": False,
        "parts": lambda _: [part],
        "table": lambda _: [TABLE],
    }
    scene = blueprint_of(type("Survey", (Task,), own)()).scene()
    start = mujoco.MjData(scene.model)
    start.qvel[-reference.nv :], start.mocap_pos[0] = data.qvel, Task.hand_start
    state = PhysicsState(*map(np.float32, (start.qpos, start.qvel, start.qacc_warmstart)))
    inputs = Inputs(*map(np.float32, (start.ctrl, start.mocap_pos, start.mocap_quat, 1, 1)))
    step = jax.jit(make_stepper([scene]))
    for _ in range(STEPS):
        state, _ = step(0, state, inputs)
    mujoco.mj_step(reference, data, STEPS * SUBSTEPS)
    ours, theirs = (_corners(reference, x[-reference.nq :]) for x in (state.qpos, data.qpos))
    return resolve_backend("auto", [scene]), float(np.linalg.norm(ours - theirs, axis=-1).max())
