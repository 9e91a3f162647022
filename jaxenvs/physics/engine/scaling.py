"""Applies a world's factors to the tables of its scene, by their `classes`."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from jaxenvs.physics.engine.algebra import Array, indices
from jaxenvs.physics.engine.model import Dimensions, Tables
from jaxenvs.physics.interface import Inputs


def products(classes: Sequence[tuple[int, ...]], inputs: Inputs) -> list[Array]:
    """The factor of each class from class 1 on."""
    factors = inputs.every_factor()
    return [functools.reduce(operator.mul, [factors[i] for i in each]) for each in classes[1:]]


def factor_of(members: Array, by_class: Sequence[Array]) -> Any:
    """Each member's factor, given its class and the `products`."""
    found: Any = 1
    for index, factor in enumerate(by_class):
        found = jnp.where(members > index, factor, found)
    return found


def inverse_weight(parts: Array, masses: Sequence[Array]) -> Array:
    """MuJoCo's `invweight0`, from its part in each class, which that class's mass divides."""
    divided = (parts[index] / mass for index, mass in enumerate(masses, 1))
    return jnp.maximum(sum(divided, parts[0]), 1e-15)


def scaled_tables(layout: Dimensions, tables: Tables, inputs: Inputs) -> Tables:
    """The tables of each world's own bodies. Its inertia and inverse weights lose their classes."""
    tree, joints, actuators, weld, geoms, _, members = tables
    classes = layout.classes
    masses = products(classes.mass, inputs)
    weighted = (mass * tree.inertia[index] for index, mass in enumerate(masses, 1))
    inertia = sum(weighted, tree.inertia[0])
    joints = joints._replace(inverse_weight=inverse_weight(joints.inverse_weight, masses))
    if sizes := products(classes.size, inputs):
        # Such a body's frame is its node's, so it grows about the node's origin.
        stretch = jnp.where(indices(4, 3) < 3, factor_of(members.dof_size, sizes), 1)
        inertia *= stretch[:, None] * stretch[None]
        size = factor_of(members.geom_size, sizes)
        is_offset = (indices(4, 4) < 3) & (indices(4, 3) == 3)
        frame = geoms.frame * jnp.where(is_offset, size, 1)
        geoms = geoms._replace(frame=frame, extent=geoms.extent * size)
    if dampings := products(classes.damping, inputs):
        joints = joints._replace(damping=joints.damping * factor_of(members.damping, dampings))
    if gains := products(classes.gain, inputs):
        gain = factor_of(members.actuator_gain, gains)
        actuators = actuators._replace(coefficients=actuators.coefficients * gain)
        stiffness = jnp.where(indices(7, 2) == 0, factor_of(members.weld_gain, gains), 1)
        weld = weld._replace(softness=weld.softness * stiffness)
    tree = tree._replace(inertia=inertia)
    return tables._replace(tree=tree, joints=joints, actuators=actuators, weld=weld, geoms=geoms)
