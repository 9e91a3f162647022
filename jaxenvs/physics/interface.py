"""What a task gives to a physics backend, and what it gets back."""

from dataclasses import dataclass
from typing import Protocol

import jax
import mujoco
from flax import struct


@dataclass(frozen=True, eq=False)
class Scene:
    """A compiled scene, and what a backend must know beyond the model.

    Contacts come from the model's explicit pairs alone. Things that move between episodes but
    not within them are mocap bodies.

    Attributes:
        model: The MuJoCo model.
        substeps: Physics steps in one environment step.
        object_bodies: Bodies that `Inputs.mass_scale` applies to.
        object_pairs: Contact pairs that `Inputs.friction_scale` applies to.
        touch_pairs: For each entry of `Report.touch`, the contact pairs that it watches. The
            model has one contact-force sensor for each, in this order.
        max_pairs: The most pairs that are ever in, or within a step of, contact at once.
        max_contacts: The most contact points that are ever active at once.
    """

    model: mujoco.MjModel
    substeps: int
    object_bodies: tuple[int, ...]
    object_pairs: tuple[int, ...]
    touch_pairs: tuple[tuple[int, ...], ...]
    max_pairs: int
    max_contacts: int


@struct.dataclass
class PhysicsState:
    """All that the simulation carries from one step to the next, in float32.

    Attributes:
        qpos: The joints' positions, as in MuJoCo.
        qvel: Their velocities.
        qacc_warmstart: The last accelerations, from which the solver starts.
    """

    qpos: jax.Array
    qvel: jax.Array
    qacc_warmstart: jax.Array


@struct.dataclass
class Inputs:
    """What is held constant over one environment step.

    `mass_scale` multiplies the objects' masses and inertias, and divides their bodies' and
    dofs' `invweight0`. `friction_scale` multiplies all coefficients of the objects' pairs.
    """

    ctrl: jax.Array
    mocap_pos: jax.Array
    mocap_quat: jax.Array
    mass_scale: jax.Array
    friction_scale: jax.Array


@struct.dataclass
class Report:
    """What a step found besides the next state.

    Attributes:
        touch: Whether each of `Scene.touch_pairs` carried a normal force in the last substep.
        overflow: Whether a contact was dropped because a buffer was full.
    """

    touch: jax.Array
    overflow: jax.Array


class Stepper(Protocol):
    """Advances one world of one of several scenes by an environment step; `vmap` it for more.

    Every array is zero-padded at its end to the largest size among the scenes. A world that
    diverges comes back with a non-finite state and leaves the others alone.
    """

    def __call__(
        self, scene_index: jax.Array, state: PhysicsState, inputs: Inputs
    ) -> tuple[PhysicsState, Report]: ...
