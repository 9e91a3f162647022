"""What a task gives to a physics backend, and what it gets back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import mujoco
from flax import struct

STATE_FIELDS = ("qpos", "qvel", "qacc_warmstart")  # of `PhysicsState`, which MuJoCo's data has too
WELD = -1  # among the members of a gain
SPREAD_CAPS = "spread_caps"  # a numeric field that a model has for `Blueprint.spread_caps`


class Scaling(NamedTuple):
    """What one factor multiplies.

    | `kind` | `members` | Multiplies |
    |---|---|---|
    | "mass" | Bodies | Their masses and inertias, and divides their `invweight0` |
    | "friction" | Pairs | All their coefficients |
    | "size" | A free or movable body, and those welded to it | Lengths, about its origin |
    | "damping" | Dofs | Their damping |
    | "gain" | Actuators, or -1 for the weld | Their force, or its stiffness |
    """

    kind: str
    members: tuple[int, ...] = ()

    @classmethod
    def of(cls, kind: str, members: Iterable[Any]) -> "Scaling":
        return cls(kind, tuple(map(int, members)))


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
        scalings: What each of `Inputs.factors` multiplies. A stepper's scenes have the same kinds.
        felt: For each of `PhysicsState.forces`, the geoms that it acts on. After those for the
            touches, the model has a sensor of the net contact force for each, in this order.
            A stepper's scenes all have some, or all have none.
    """

    model: mujoco.MjModel
    substeps: int
    object_bodies: tuple[int, ...]
    object_pairs: tuple[int, ...]
    touch_pairs: tuple[tuple[int, ...], ...]
    max_pairs: int
    max_contacts: int
    scalings: tuple[Scaling, ...] = ()
    felt: tuple[tuple[int, ...], ...] = ()

    @property
    def every_scaling(self) -> tuple[Scaling, ...]:
        """What each of `Inputs.every_factor` multiplies."""
        objects = Scaling("mass", self.object_bodies), Scaling("friction", self.object_pairs)
        return *objects, *self.scalings


class PhysicsState(struct.PyTreeNode):
    """All that the simulation carries from one step to the next, in float32.

    Attributes:
        qpos: The joints' positions, as in MuJoCo.
        qvel: Their velocities.
        qacc_warmstart: The last accelerations, from which the solver starts.
        forces: The net contact force on each of `Scene.felt` in the last substep, along the
            global axes, three numbers after another. None unless a scene has any.
    """

    qpos: jax.Array
    qvel: jax.Array
    qacc_warmstart: jax.Array
    forces: Any = None


class Inputs(struct.PyTreeNode):
    """What is held constant over one environment step.

    `mass_scale` and `friction_scale` are the factors of all the objects. `factors` has one more
    for each of `Scene.scalings`, or is None.
    """

    ctrl: jax.Array
    mocap_pos: jax.Array
    mocap_quat: jax.Array
    mass_scale: jax.Array
    friction_scale: jax.Array
    factors: Any = None

    def every_factor(self) -> list[jax.Array]:
        further = () if self.factors is None else self.factors
        return [self.mass_scale, self.friction_scale, *further]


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
