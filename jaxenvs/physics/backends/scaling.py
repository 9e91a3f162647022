"""The model fields that `Inputs.mass_scale` and `Inputs.friction_scale` change."""

from typing import Any

import numpy as np

from jaxenvs.physics.interface import Scene


def scaled_fields(scene: Scene, mass_scale: Any, friction_scale: Any) -> dict[str, Any]:
    """New values of the fields, with the scales' own axes leading. Works on NumPy and JAX."""
    model = scene.model
    bodies = np.isin(np.arange(model.nbody), scene.object_bodies)
    rules = {
        "body_mass": (bodies, mass_scale),
        "body_inertia": (bodies[:, None], mass_scale),
        "body_invweight0": (bodies[:, None], 1 / mass_scale),
        "dof_invweight0": (bodies[model.dof_bodyid], 1 / mass_scale),
        "pair_friction": (
            np.isin(np.arange(model.npair), scene.object_pairs)[:, None],
            friction_scale,
        ),
    }
    fields = {}
    for name, (mask, scale) in rules.items():
        value = getattr(model, name)
        fields[name] = value * ~mask + scale.reshape(scale.shape + (1,) * mask.ndim) * (
            value * mask
        )
    # The C engine reads a lone body's inertia from here, not from its mass.
    own_inertia = (model.dof_M0 - model.dof_armature) * bodies[model.dof_bodyid]
    fields["dof_M0"] = model.dof_M0 + (mass_scale[..., None] - 1) * own_inertia
    # A subtree lies wholly inside or outside an object. The root's does not, but nothing reads it.
    subtree = np.isin(model.body_rootid, model.body_rootid[list(scene.object_bodies)])
    mass = model.body_subtreemass
    fields["body_subtreemass"] = mass * ~subtree + mass_scale[..., None] * (mass * subtree)
    return fields
