"""Which models the tuned engine can step. It refuses the rest rather than step them wrongly."""

from typing import Any

import mujoco
import numpy as np

from jaxenvs.physics.engine.hull_tables import hull_size, mesh_vertices
from jaxenvs.physics.interface import Scene

_GEOM = mujoco.mjtGeom
_KINDS = ("PLANE", "BOX", "SPHERE", "CAPSULE", "CYLINDER", "MESH")
_SHAPES = [int(getattr(_GEOM, f"mjGEOM_{kind}")) for kind in _KINDS]
_OFF = mujoco.mjtDisableBit
_HARMLESS_FLAGS = sum(
    int(flag)
    for flag in (
        _OFF.mjDSBL_FRICTIONLOSS,
        _OFF.mjDSBL_WARMSTART,
        _OFF.mjDSBL_FILTERPARENT,
        _OFF.mjDSBL_SENSOR,
        _OFF.mjDSBL_MIDPHASE,
        _OFF.mjDSBL_AUTORESET,
        _OFF.mjDSBL_NATIVECCD,
        _OFF.mjDSBL_ISLAND,
        _OFF.mjDSBL_MULTICCD,
    )
)
_MUST_BE_ZERO = (
    "actuator_armature",
    "actuator_damping",
    "actuator_dampingpoly",
    "actuator_delay",
    "body_gravcomp",
    "dof_dampingpoly",
    "geom_surfacevel",
    "jnt_actfrclimited",
    "jnt_springyield",
    "jnt_stiffnesspoly",
    "pair_adhesion",
    "pair_solreffriction",
)
MAX_DOFS = 128
MAX_PAIRS = 4096
MAX_HULL_VERTICES = 64
# A kernel's solver is unrolled. Past this size it gains too little to repay its compilation.
_MOST_KERNEL_DOFS = 72


def suits_kernel(scene: Scene) -> bool:
    return scene.model.nv <= _MOST_KERNEL_DOFS


def check_supported(scene: Scene) -> None:
    """Raise a `ValueError` that names everything in the scene that the engine lacks."""
    if found := unsupported_features(scene):
        raise ValueError(
            f"The tuned MJX engine does not support this scene's {'; '.join(found)}. "
            'Choose backend="native", or "auto" without `fused`, or try tuned=False.'
        )


def unsupported_features(scene: Scene) -> list[str]:
    return [name for name, is_present in _features(scene).items() if np.any(is_present)]


def _features(scene: Scene) -> dict[str, Any]:
    model, option = scene.model, scene.model.opt
    geoms = np.stack([model.pair_geom1, model.pair_geom2])
    paired = model.geom_type[geoms]
    meshes = np.unique(geoms[paired == _GEOM.mjGEOM_MESH])
    largest_hull = max((hull_size(mesh_vertices(model, geom)) for geom in meshes), default=0)
    is_free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
    is_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    is_weld = (model.eq_type == mujoco.mjtEq.mjEQ_WELD) & (
        model.eq_objtype == mujoco.mjtObj.mjOBJ_BODY
    )
    welded = np.stack([model.eq_obj1id, model.eq_obj2id])[:, is_weld]
    span = model.jnt_range[:, 1] - model.jnt_range[:, 0]
    automatic = np.bitwise_or.reduce(model.geom_contype) & np.bitwise_or.reduce(
        model.geom_conaffinity
    )
    return {
        "integrator (only Euler)": option.integrator != mujoco.mjtIntegrator.mjINT_EULER,
        # MuJoCo turns such a contact's pyramid with the capsule.
        "pyramidal friction cone between a capsule and a plane": (
            (option.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL)
            & (paired == _GEOM.mjGEOM_CAPSULE).any(0)
            & (paired == _GEOM.mjGEOM_PLANE).any(0)
        ),
        "impratio (only 1)": option.impratio != 1,
        "noslip iterations": option.noslip_iterations,
        "fluid forces": option.density or option.viscosity,
        "option flags": option.disableflags & ~_HARMLESS_FLAGS
        or option.enableflags & ~int(mujoco.mjtEnableBit.mjENBL_ENERGY)
        or option.disableactuator,
        "tendons, flexes or plugins": model.ntendon + model.nflex + model.nplugin,
        f"number of dofs (1 to {MAX_DOFS})": not 0 < model.nv <= MAX_DOFS,
        f"number of pairs (at most {MAX_PAIRS})": model.npair > MAX_PAIRS,
        "ball joints": model.jnt_type == mujoco.mjtJoint.mjJNT_BALL,
        "springs on free joints": model.jnt_stiffness[is_free],
        "joint margins over half the range": model.jnt_limited & (2 * model.jnt_margin > span),
        "actuators (only stateless affine ones on hinges and slides)": model.na
        or not is_joint.all()
        or len(is_joint) != model.nu
        or is_free[model.actuator_trnid[:, 0]].any()
        or (model.actuator_gaintype != mujoco.mjtGain.mjGAIN_FIXED).any()
        or (model.actuator_biastype > int(mujoco.mjtBias.mjBIAS_AFFINE)).any(),
        "equalities (only one active weld, of a mocap body to a body that is not an object)": (
            model.neq > 1
            or not (is_weld & model.eq_active0).all()
            or ((model.body_mocapid[welded] >= 0).sum(0) != 1).any()
            or np.isin(welded, scene.object_bodies).any()
        ),
        "contacts from contype and conaffinity (only explicit pairs)": automatic,
        "paired geoms (only planes, spheres, capsules, cylinders, boxes and meshes)": ~np.isin(
            paired, _SHAPES
        ),
        f"hull of {largest_hull} vertices (at most {MAX_HULL_VERTICES}, to which a <mesh>'s"
        " maxhullvert can cut it)": largest_hull > MAX_HULL_VERTICES,
        "condim (only 1, 3 and 4)": model.pair_dim > 4,
        "anisotropic friction": model.pair_friction[:, 0] != model.pair_friction[:, 1],
    } | {name: getattr(model, name) for name in _MUST_BE_ZERO}
