"""The fields of a MuJoCo model that a world's factors change."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics.interface import WELD, Scene
from jaxenvs.physics.scene.kinematics import subtrees

_ACTUATOR_FIELDS = ("actuator_gainprm", "actuator_biasprm")


def scaled_fields(scene: Scene, factors: Sequence[Any]) -> dict[str, Any]:
    """New values of the fields, for NumPy or JAX.

    Args:
        factors: One for each of `scene.every_scaling`. Their own axes lead in the results.
    """
    model, kinds = scene.model, {scaling.kind for scaling in scene.every_scaling}

    def factor(kind: str, members: np.ndarray) -> Any:
        """The product of the factors of this kind, for each of `members`."""
        product = np.ones(len(members), np.float32)
        for scaling, value in zip(scene.every_scaling, factors, strict=True):
            if scaling.kind == kind:
                is_own = np.isin(members, scaling.members)
                product = product * (~is_own + value[..., None] * is_own)
        return product

    bodies = np.arange(model.nbody)
    mass, size = factor("mass", bodies), factor("size", bodies)
    moment = mass * size**2
    is_spin = np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid] >= 3
    of_dof = mass[..., model.dof_bodyid] * ~is_spin + moment[..., model.dof_bodyid] * is_spin
    of_body = mass[..., None] * np.array([1, 0]) + moment[..., None] * np.array([0, 1])
    friction = factor("friction", np.arange(model.npair))
    fields = {
        "body_mass": model.body_mass * mass,
        "body_subtreemass": (subtrees(model) * (model.body_mass * mass)[..., None, :]).sum(-1),
        "body_inertia": model.body_inertia * moment[..., None],
        "body_invweight0": model.body_invweight0 / of_body,
        "dof_invweight0": model.dof_invweight0 / of_dof,
        # The C engine reads a lone body's inertia from here, not from its mass.
        "dof_M0": model.dof_M0 + (of_dof - 1) * (model.dof_M0 - model.dof_armature),
        "pair_friction": model.pair_friction * friction[..., None],
    }
    if "size" in kinds:
        of_geom = size[..., model.geom_bodyid]
        fields |= {
            "body_pos": model.body_pos * size[..., model.body_parentid, None],
            "body_ipos": model.body_ipos * size[..., None],
            "geom_rbound": model.geom_rbound * of_geom,
        }
        for name in ("geom_pos", "geom_size", "geom_aabb"):
            fields[name] = getattr(model, name) * of_geom[..., None]
    if "damping" in kinds:
        fields["dof_damping"] = model.dof_damping * factor("damping", np.arange(model.nv))
    if "gain" in kinds:
        gain = factor("gain", np.arange(model.nu))[..., None]
        fields |= {name: getattr(model, name) * gain for name in _ACTUATOR_FIELDS}
        # A soft constraint's stiffness goes as its damping ratio to the power of -2.
        is_weld = model.eq_type == mujoco.mjtEq.mjEQ_WELD
        ratio = factor("gain", np.where(is_weld, WELD, model.nu))[..., None] ** -0.5
        fields["eq_solref"] = model.eq_solref * (np.array([1, 0]) + ratio * np.array([0, 1]))
    return fields


def with_shapes_of(model: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """One world's fields, in the shapes and types that they have in an MJX model."""
    own = {name: getattr(model, name) for name in fields}
    return {name: jnp.reshape(fields[name], x.shape).astype(x.dtype) for name, x in own.items()}
