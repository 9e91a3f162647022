"""The model fields that `Inputs.mass_scale` and `Inputs.friction_scale` change."""

from typing import Any

import numpy as np

from jaxenvs.physics.interface import Scene

_LEAST_GRIP = 0.03  # of the scaled friction: enough to steer an object, but not to lift it


def pairs_lost_at(scene: Scene) -> np.ndarray:
    """For each contact pair, the `lost_at` of `friction_factor`, or -1 if it is not scaled."""
    lost_at = np.full(scene.model.npair, -1, np.float32)
    lost_at[list(scene.object_pairs)] = 0
    lost_at[list(scene.grip_pairs)] = scene.grip_lost_at
    return lost_at


def friction_factor(scale: Any, lost_at: Any) -> Any:
    """What multiplies a pair's friction: `scale` itself, if `lost_at` is 0 or `scale` 1 or more.

    MuJoCo 3.3 gives a cylinder or a mesh one contact point on each finger. The two points are
    not opposite, so the squeeze twists the object, and a fixed share of the friction is spent
    on that. Our boxes have four points or more and spend none, so it is taken off here.
    """
    factor = (1 - (1 - scale) / (1 - lost_at)).clip(_LEAST_GRIP * scale, scale)
    return factor * (lost_at > 0) + scale * (lost_at == 0) + (lost_at < 0)


def scaled_fields(scene: Scene, mass_scale: Any, friction_scale: Any) -> dict[str, Any]:
    """New values of the fields, with the scales' own axes leading. Works on NumPy and JAX."""
    model = scene.model
    bodies = np.isin(np.arange(model.nbody), scene.object_bodies)
    rules = {
        "body_mass": (bodies, mass_scale),
        "body_inertia": (bodies[:, None], mass_scale),
        "body_invweight0": (bodies[:, None], 1 / mass_scale),
        "dof_invweight0": (bodies[model.dof_bodyid], 1 / mass_scale),
    }
    factors = friction_factor(friction_scale[..., None], pairs_lost_at(scene))
    fields = {"pair_friction": factors[..., None] * model.pair_friction}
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
