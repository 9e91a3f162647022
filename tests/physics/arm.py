"""A scene of an arm and a block, written as a `Blueprint`, and worlds of it to step."""

import functools

import jax
import mujoco
import numpy as np

from jaxenvs.physics import (
    Blueprint,
    Body,
    Box,
    Capsule,
    Cylinder,
    Free,
    Hinge,
    Inertia,
    Inputs,
    PhysicsState,
    Plane,
    Servo,
    Site,
    Slide,
    Surface,
    Weld,
    make_stepper,
    turn,
)  # fmt: skip

INERTIA = Inertia(1.0, (0.01, 0.01, 0.01))


def blueprint(contacts=(("block", "floor"),)):
    tip = Body(
        "tip",
        [
            Slide("slide", (0, 1, 0), damping=1),
            Hinge("wrist", (1, 0, 1), pos=(0.02, 0, 0.05), damping=1),
            Site("probe", (0.1, 0.2, 0.3), turn("y", 0.4)),
            Capsule(0.01, (0, 0, 0), (0, 0, 0.1)),
        ],
        pos=(0.2, 0, 0),
        quat=turn("x", 1.0),
        inertia=INERTIA,
    )
    block = Cylinder(0.05, (0, 0, -0.05), (0, 0, 0.05), surface=Surface((2, 0.1, 0), 4))
    return Blueprint(
        parts=[
            Plane(name="floor"),
            Body("target", [], pos=(0.2, 0, 1), movable=True),
            Body(
                "base",
                [
                    Body("arm", [Hinge("shoulder", (0, 0, 1)), tip], inertia=INERTIA),
                    Box((0.1,) * 3),
                ],
                pos=(0, 0, 1),
                quat=turn("z", 0.3),
                movable=True,
            ),
            Body("block", [Free(), block], pos=(1, 0, 0.049), inertia=INERTIA),
        ],
        contacts=contacts,
        servos=[Servo("slide", 10, (-1, 1))],
        weld=Weld("target", "tip"),
        timestep=0.002,
        substeps=4,
        max_pairs=4,
        max_contacts=8,
        touches=[("block", "floor")],
        objects=["block"],
    )


SCENE = blueprint().scene()


def start(ctrl=0.0, mass_scale=1.0):
    data = mujoco.MjData(SCENE.model)
    state = PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)
    inputs = Inputs(np.full(1, ctrl), data.mocap_pos, data.mocap_quat, mass_scale, 1.0)
    return jax.tree.map(np.float32, (state, inputs))


def batch(*worlds):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *worlds)


@functools.cache
def _native():
    stepper = make_stepper([SCENE], "native")
    return jax.jit(jax.vmap(lambda state, inputs: stepper(0, state, inputs)))


def native_step(state, inputs):
    """A batch of worlds after one step in the C engine, as NumPy arrays."""
    return jax.device_get(_native()(state, inputs))
