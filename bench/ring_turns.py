# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mujoco==3.3.0"]
# ///
"""Make the table of how far disassemble's ring starts turned: `uv run bench/ring_turns.py`.

The original lets its arm settle with the peg already in place and the ring still lying at
(0.1, 0.6). Where they overlap, the peg throws the ring aside, and the ring keeps that heading
when it is put on the peg. This simulates the two alone, on the original's version of MuJoCo,
for a grid of peg positions. It takes two minutes.
"""

from pathlib import Path

import mujoco
import numpy as np

TABLE = Path(__file__).parents[1] / "jaxenvs" / "metaworld" / "tasks" / "ring_turns.npz"
CORNER, SPACING, SHAPE = np.array([0.0, 0.6]), 0.0005, (201, 185)  # a peg further off misses
SETTLING_SUBSTEPS = 250
# Rounded as in the original: the throw is sensitive even to this.
RIGHT, HALF_RIGHT = 1.57, 0.785
GEOM = mujoco.mjtGeom


def ring_and_peg() -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep, option.iterations, option.tolerance = 0.0025, 50, 1e-10
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    world = spec.worldbody
    world.add_geom(type=GEOM.mjGEOM_BOX, size=(0.7, 0.4, 0.46), pos=(0, 0.6, -0.46))
    ring = world.add_body(pos=(0.1, 0.6, 0.02), quat=(1, 0, 0, 1))
    ring.add_freejoint()

    def add(kind: int, size: tuple, x: float, y: float, euler: tuple, mass: float = 0.02) -> None:
        hard = {"solref": (0.01, 1), "solimp": (0.99, 0.99, 0.01, 0.5, 2)}
        ring.add_geom(type=kind, size=size, pos=(x, y, 0), euler=euler, mass=mass, **hard)

    bar = GEOM.mjGEOM_CAPSULE, (0.019, 0.015, 0)
    for side in (1, -1):
        add(*bar, 0.048 * side, 0, (RIGHT, 0, 0))
        add(*bar, 0, 0.048 * side, (0, RIGHT, 0))
        for lean in (1, -1):
            add(*bar, 0.036 * side * lean, 0.036 * side, (RIGHT, *[HALF_RIGHT * lean] * 2))
    add(GEOM.mjGEOM_BOX, (0.019, 0.038, 0.016), 0, -0.13, (0, 0, 0), mass=0.04)
    add(GEOM.mjGEOM_CYLINDER, (0.012, 0.05, 0), 0, -0.1, (RIGHT, 0, 0))
    world.add_body(mocap=True).add_geom(type=GEOM.mjGEOM_CYLINDER, size=(0.02, 0.05, 0))
    return spec.compile()


def main() -> None:
    model = ring_and_peg()
    data, degrees = mujoco.MjData(model), np.zeros(SHAPE, np.int16)
    for cell in np.ndindex(SHAPE):
        mujoco.mj_resetData(model, data)
        data.mocap_pos[0] = (*(CORNER + SPACING * np.array(cell)), 0.055)
        mujoco.mj_step(model, data, SETTLING_SUBSTEPS)
        degrees[cell] = round(np.degrees(2 * np.arctan2(data.qpos[6], data.qpos[3])) - 90)
    np.savez_compressed(TABLE, corner=CORNER, spacing=SPACING, degrees=degrees)


if __name__ == "__main__":
    main()
