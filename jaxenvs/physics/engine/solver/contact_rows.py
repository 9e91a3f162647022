"""How contacts act on the dofs (MuJoCo: `mj_instantiateContact`, `mj_makeImpedance`).

A contact's Jacobian is never formed. A *coupling* is two bodies that can touch, and a scene has
few: finger and object, object and table. All of a coupling's contacts depend on the dofs through
one relative twist, so each needs only a wrench for each of its rows.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.transforms.xla import Platform, in_kernel, platform, stored
from jaxenvs.physics.engine.algebra import Array, cross, dot, indices, take, total
from jaxenvs.physics.engine.blocks import Block, fold, skip_unless, unfilled
from jaxenvs.physics.engine.collision.contacts import Contact, Contacts
from jaxenvs.physics.engine.kinematics import Kinematics
from jaxenvs.physics.engine.model import Couplings, Dimensions, Materials, Model
from jaxenvs.physics.engine.scaling import factor_of, inverse_weight, products
from jaxenvs.physics.engine.solver import cones, pyramids
from jaxenvs.physics.engine.solver.constraints import spring
from jaxenvs.physics.interface import Inputs

T = TypeVar("T")

# A symmetric 6 x 6 matrix is kept as the 21 entries of its upper triangle.
_ROW, _COLUMN = np.array(np.triu_indices(6), np.int32)
_PACKED = np.zeros((6, 6), np.int32)
_PACKED[_ROW, _COLUMN] = _PACKED[_COLUMN, _ROW] = np.arange(len(_ROW))


class Rows(NamedTuple):
    """The rows of each contact slot, scaled as their `cone` expects."""

    jacobian: Array  # (6, couplings, dofs): the relative twist, about the coupling's anchor
    wrench: Array  # (6, rows, slots), about the same point
    friction: Array  # (slots,)
    coupling: Array  # (slots,); -1 in an unused slot
    used: Array  # how many slots are in use; they are the first

    @property
    def cone(self) -> ModuleType:
        """The functions for the cost of a contact with this many rows."""
        return pyramids if self.wrench.shape[1] == pyramids.ROWS else cones

    def fold(self, body: Callable[[Block, T], T], start: T) -> T:
        """Fold over the blocks of slots in use."""
        return fold(body, start, len(self.friction), self.used)

    def map(self, values: Callable[[Block], Array]) -> Array:
        """A value for each row of each slot in use, (rows, slots), from those of a block."""
        blank = unfilled(self.wrench.shape[1:])
        return self.fold(lambda block, found: block.write(found, values(block)), blank)

    def project(self, motion: Array) -> Callable[[Block], Array]:
        """A block's rows' values, for velocities or accelerations of the dofs."""
        twists = stored(dot(self.jacobian, motion[None, None], 2))
        return lambda block: along_rows(block.read(self.wrench), twists, block.read(self.coupling))

    def wrenches(self, row_forces: Callable[[Block], Array]) -> Array:
        """Each coupling's wrench, given the forces along the rows of a block: (rows, slots)."""

        def of_slots(block: Block) -> Array:
            return dot(block.read(self.wrench), row_forces(block)[None], 1)

        return self._sum_by_coupling(of_slots, 6)

    def joint_forces(self, row_forces: Callable[[Block], Array]) -> Array:
        """The force on each dof, given the same."""
        return to_joints(self.jacobian, self.wrenches(row_forces))

    def add_stiffness(self, matrix: Array, stiff_wrenches: Callable[[Block], Array]) -> Array:
        """`matrix` plus the outer products of wrenches, (6, rows, slots), carried to the dofs."""

        def outer_products(block: Block) -> Array:
            wrenches = stiff_wrenches(block)
            return dot(wrenches[_ROW], wrenches[_COLUMN], 1)

        def added(matrix: Array, stiffness: Array, jacobian: Array) -> Array:
            weighted = dot(stiffness[:, :, :, None], jacobian[None], 1)
            return matrix + total(weighted[:, :, :, None] * jacobian[:, :, None], (0, 1))

        stiffness = self._sum_by_coupling(outer_products, len(_ROW))[_PACKED]
        if not in_kernel():
            return added(matrix, stiffness, self.jacobian)
        # Each coupling has code of its own, for just the dofs that move it.
        is_stiff = stiffness[3, 3] + stiffness[4, 4] + stiffness[5, 5] != 0
        for index in range(len(is_stiff)):
            own = stiffness[:, :, index : index + 1], self.jacobian[:, index : index + 1]
            matrix = skip_unless(is_stiff[index], functools.partial(added, matrix, *own), matrix)
        return matrix

    def _sum_by_coupling(self, values: Callable[[Block], Array], size: int) -> Array:
        """(size, couplings), from (size, slots) for each block."""
        _, couplings, _, worlds = self.jacobian.shape

        def add(block: Block, sums: Array) -> Array:
            coupling = block.read(self.coupling)
            if in_kernel():
                own = Block(coupling[0, 0], 1)
                return own.write(sums, own.read(sums) + values(block))
            is_own = coupling == indices(couplings, 3)
            return sums + total(jnp.where(is_own, values(block)[:, None], 0), 2)

        return stored(self.fold(add, jnp.zeros((size, couplings, worlds), jnp.float32)))


def to_joints(jacobian: Array, wrenches: Array) -> Array:
    """The force on each dof, from each coupling's wrench."""
    return total(dot(jacobian, wrenches[:, :, None]))


def felt_forces(couplings: Couplings, wrenches: Array) -> Array:
    """`PhysicsState.forces`, from minus the wrench on each coupling's second body."""
    forces = dot(couplings.felt[:, None], wrenches[None, 3:], 2)
    return forces.reshape(-1, forces.shape[-1])


def along_rows(wrench: Array, twists: Array, coupling: Array) -> Array:
    """The values of contacts' rows, from each coupling's twist."""
    return dot(wrench, take(twists, coupling)[:, None])


class ContactTerms(NamedTuple):
    """The contacts' part of the solver's cost: that of `rows.project(qacc) - target`."""

    rows: Rows
    target: Array  # (rows, slots)
    watched: Array  # (touches, slots): whether each entry of `Report.touch` watches the slot's pair


def no_contacts(model: Model, worlds: int) -> ContactTerms:
    """Terms for slots that are all unused."""
    layout = model.layout
    slots, count = (layout.slots, worlds), cone_of(layout).ROWS
    rows = Rows(
        jacobian=jnp.zeros((6, layout.couplings, layout.dofs, worlds), jnp.float32),
        wrench=unfilled((6, count, *slots)),
        friction=unfilled(slots),
        coupling=unfilled(slots, np.int32),
        used=jnp.zeros(worlds, jnp.int32),
    )
    return ContactTerms(rows, unfilled((count, *slots)), unfilled((layout.touches, *slots), bool))


@jax.named_scope("contact_rows")
def contact_terms(
    model: Model,
    couplings: Couplings,
    scene_index: Array,
    contacts: Contacts,
    kin: Kinematics,
    velocity: Array,
    inputs: Inputs,
) -> ContactTerms:
    """The rows of the active contacts."""
    layout = model.layout
    jacobian, motion = couple(couplings, kin, velocity)

    def fill(block: Block, lists: tuple[Array, ...]) -> tuple[Array, ...]:
        contact = contacts.read(block)
        materials = look_up(model, scene_index, contact.pair)
        is_used = contact.distance < 0
        coupling = jnp.where(is_used, materials.coupling[0].astype(jnp.int32), -1)
        wrench, target, friction = scaled_rows(
            layout, materials, contact, is_used, coupling, motion, inputs
        )
        watched = (materials.watched > 0) & is_used
        return block.write(
            lists, (wrench, jnp.where(is_used, friction, 0), coupling, target, watched)
        )

    blank, *others = no_contacts(model, len(scene_index))
    lists = blank.wrench, blank.friction, blank.coupling, *others
    lists = fold(fill, lists, layout.slots, contacts.used)
    wrench, friction, coupling, target, watched = stored(lists)
    return ContactTerms(Rows(jacobian, wrench, friction, coupling, contacts.used), target, watched)


class Motion(NamedTuple):
    """Where the couplings are, and how they move."""

    anchors: Array  # (3, couplings)
    speeds: Array  # (6, couplings): the relative twists


def couple(couplings: Couplings, kin: Kinematics, velocity: Array) -> tuple[Array, Motion]:
    """`Rows.jacobian`, and the couplings' motion."""
    anchors = stored(take(kin.frames[:, 3], couplings.anchor))
    angular, linear = kin.twist[:3, None], kin.twist[3:, None]
    linear += cross(angular, anchors[:, :, None] - kin.pivot[:, None])
    twists = jnp.concatenate([jnp.broadcast_to(angular, linear.shape), linear])
    jacobian = stored(twists * couplings.direction)
    return jacobian, Motion(anchors, dot(jacobian, velocity[None, None], 2))


def look_up(model: Model, scene_index: Array, pair: Array) -> Materials:
    """The settings of these pairs of each world's scene."""
    tables, pairs = model.materials, sum(model.layout.pairs)
    rows: Any = np.concatenate(tables)
    if platform() is Platform.TPU:  # Its search takes time in proportion to the list.
        rows = take(take(rows.reshape(len(rows), -1, pairs, 1).swapaxes(1, 2), scene_index), pair)
    else:
        rows = take(rows, scene_index * pairs + pair)
    return Materials(*jnp.split(rows, np.cumsum([len(table) for table in tables])[:-1]))


def cone_of(layout: Dimensions) -> ModuleType:
    """The functions for the cost of a contact."""
    return pyramids if layout.pyramidal else cones


def scaled_rows(
    layout: Dimensions,
    materials: Materials,
    contact: Contact,
    is_used: Array,
    coupling: Array,
    motion: Motion,
    inputs: Inputs,
) -> tuple[Array, Array, Array]:
    """Some contacts' `Rows.wrench`, `ContactTerms.target` and friction."""
    sliding, twisting, friction_class = materials.friction
    stiffness, damping, weight = spring(
        materials.softness, contact.distance, layout.quadratic_impedance
    )
    weight /= inverse_weight(materials.inverse_weight, products(layout.classes.mass, inputs))
    scale = jnp.where(is_used, lax.sqrt(weight), 0)
    lever = contact.point - take(motion.anchors, coupling)
    friction = sliding * factor_of(friction_class, products(layout.classes.friction, inputs))
    wrench = _unit_wrenches(contact.normal, lever, twisting, cone_of(layout))
    if layout.pyramidal:
        wrench = pyramids.edge_wrenches(wrench, friction)
        scale = scale * pyramids.edge_weights(friction, twisting)
    wrench = stored(wrench * (scale * materials.coupling[1]))
    push = scale * stiffness * contact.distance
    if not layout.pyramidal:
        push = jnp.where(indices(cones.ROWS, 3) == 0, push, 0)
    target = -push - damping * along_rows(wrench, motion.speeds, coupling)
    return wrench, target, friction


def _unit_wrenches(normal: Array, lever: Array, twisting: Array, cone: ModuleType) -> Array:
    """Torque and force for a contact's normal, two tangents and twist: (6, 4, contacts)."""
    rows = jnp.concatenate([normal, jnp.stack(cone.tangents(normal)), jnp.zeros_like(normal)])
    force = rows.reshape(4, *normal.shape).swapaxes(0, 1)
    twist = jnp.where(indices(4, 3) == 3, (normal * twisting)[:, None], 0)
    return jnp.concatenate([cross(lever[:, None], force) + twist, force])
