"""What in an MJCF file a part cannot take, and what it takes with a change.

Settings are listed by what is understood, so one that a later MuJoCo adds is refused, not lost.
`is_taken` marks the bodies of the part.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import mujoco
import numpy as np

_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint
_PRIMITIVES = [
    getattr(_GEOM, f"mjGEOM_{kind}")
    for kind in ("BOX", "SPHERE", "CAPSULE", "CYLINDER", "ELLIPSOID")
]
_MOST_NAMED = 4

# Settings that reach the part through the compiled model, or that cannot change how it moves.
_COMMON = "id info name signature pos quat group "
_UNDERSTOOD = {
    "body": _COMMON
    + "childclass explicitinertial fullinertia fuse inertia ipos iquat mass mocap simple sleep",
    "geom": _COMMON
    + """castshadow conaffinity condim contype density fitscale fluid_coefs fluid_ellipsoid friction
    fromto hfieldname margin mass material meshname rgba size solimp solref type typeinertia""",
    "joint": _COMMON
    + """actfrclimited actfrcrange actgravcomp align armature axis damping frictionloss limited
    margin range solimp_friction solimp_limit solref_friction solref_limit springdamper springref
    stiffness type""",
}
_FORCES = ("gravity", "wind", "density", "viscosity")
_PHYSICS_FLAGS = ("CONTACT", "FILTERPARENT", "GRAVITY", "LIMIT", "SPRING", "DAMPER", "CONSTRAINT")
_MECHANISMS = {
    "actuator": "actuators",
    "tendon": "tendons",
    "equality": "equalities",
    "contact pair": "pairs",
    "flex": "flexes",
}
_UNUSED = {"sensor": "sensors", "keyframe": "keys", "skin": "skins"}

_Findings = Iterator[tuple[str, str]]  # what was found, and in which element


def is_kept(model: Any, geom: int) -> bool:
    """Whether it becomes a shape of the part. A mesh that is only for show does not."""
    kind = _GEOM(model.geom_type[geom])
    return kind in _PRIMITIVES or (kind == _GEOM.mjGEOM_MESH and is_solid(model, geom))


def gearings(model: Any, is_taken: np.ndarray) -> list[int]:
    """The equalities that tie one of the part's joints to another."""
    ties_joints = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id >= 0)
    found = np.flatnonzero(ties_joints & model.eq_active0)
    bodies = model.jnt_bodyid[np.stack([model.eq_obj1id[found], model.eq_obj2id[found]])]
    return found[is_taken[bodies].all(0)].tolist()


def is_solid(model: Any, geom: int) -> bool:
    return bool(model.geom_contype[geom] | model.geom_conaffinity[geom])


def is_plain_camera(model: Any, camera: int) -> bool:
    """Whether it is fixed to its body, and has a perspective that `fovy` alone describes."""
    lens = model.cam_mode[camera], model.cam_projection[camera], *model.cam_sensorsize[camera]
    return not any(lens)


def refused(spec: Any, model: Any, is_taken: np.ndarray) -> list[str]:
    """Everything that would make the part move differently from how it does in MuJoCo."""
    blank = mujoco.MjSpec()
    body = blank.worldbody.add_body()
    found = [*_mechanisms(spec, model, is_taken), *_forces(spec.option, blank.option)]
    for each in spec.bodies[1:]:
        if is_taken[each.id]:
            found += _unknown_settings("body", each, body)
            if is_taken[0] and each.mocap:
                found.append(("a mocap body beside other things", _label("body", each)))
    for joint in spec.joints:
        if is_taken[model.jnt_bodyid[joint.id]]:
            found += _unknown_settings("joint", joint, body.add_joint())
            found += ((fault, _label("joint", joint)) for fault in _of_joint(joint, is_taken[0]))
    for geom in _geoms(spec, model, is_taken):
        if is_solid(model, geom.id):
            found += _unknown_settings("geom", geom, body.add_geom())
            found += ((fault, _label("geom", geom)) for fault in _of_solid(geom))
    return _grouped(found)


def changed(spec: Any, model: Any, is_taken: np.ndarray, is_chosen: bool) -> list[str]:
    """Everything that is left out or approximated, but for what lies outside a chosen body."""
    found = [(f"{kind} is left out", label) for kind, label in _listed(spec, _UNUSED)]
    for option in _differing(spec.option, mujoco.MjSpec().option):
        found.append(("the task's own solver settings apply", f"option {option}"))
    for geom in _geoms(spec, model, is_taken):
        label, material = _label("geom", geom), model.geom_matid[geom.id]
        if not is_kept(model, geom.id):
            found.append((f"a {_type(geom)} is not drawn if it is not solid", label))
        elif material >= 0 and (model.mat_texid[material] >= 0).any():
            found.append(("textures are drawn as their mean colour", label))
    if not (is_chosen or is_taken[0]):
        world = spec.worldbody
        for kind, outside in {
            "light": world.lights,
            "camera": world.cameras,
            "site": world.sites,
        }.items():
            found += (("what is outside the body is left out", _label(kind, x)) for x in outside)
    for light in spec.lights:
        if is_taken[model.light_bodyid[light.id]]:
            found.append(("lights are left out", _label("light", light)))
    for camera in spec.cameras:
        if is_taken[model.cam_bodyid[camera.id]] and not is_plain_camera(model, camera.id):
            found.append(("only fixed cameras with a fovy are kept", _label("camera", camera)))
    return _grouped(found)


def _geoms(spec: Any, model: Any, is_taken: np.ndarray) -> list[Any]:
    return [geom for geom in spec.geoms if is_taken[model.geom_bodyid[geom.id]]]


def _of_solid(geom: Any) -> list[str]:
    faults = {
        f"the type {_type(geom)}": geom.type not in (*_PRIMITIVES, _GEOM.mjGEOM_MESH),
        f"condim {geom.condim}": geom.condim > 4,
        "a negative solref": min(geom.solref) <= 0,
        "the last two numbers of solimp": tuple(geom.solimp[3:]) != (0.5, 2),
        "a contype and conaffinity that miss ordinary geoms, such as the gripper's": not (
            (geom.contype | geom.conaffinity) & 1
        ),
    }
    return [fault for fault, is_present in faults.items() if is_present]


def _of_joint(joint: Any, is_among_others: bool) -> list[str]:
    is_free = joint.type == _JOINT.mjJNT_FREE
    faults = {
        "the type ball": joint.type == _JOINT.mjJNT_BALL,
        "a free body beside other things": is_free and is_among_others,
        "a spring on a free joint": is_free and (any(joint.stiffness) or any(joint.springdamper)),
        "nonlinear stiffness or damping": any(joint.stiffness[1:]) or any(joint.damping[1:]),
        "the last two numbers of solimplimit": tuple(joint.solimp_limit[3:]) != (0.5, 2),
        "the last two numbers of solimpfriction": tuple(joint.solimp_friction[3:]) != (0.5, 2),
    }
    return [fault for fault, is_present in faults.items() if is_present]


def _forces(option: Any, default: Any) -> _Findings:
    for name in _differing(option, default):
        if name in _FORCES:
            yield "a force that the task's scene lacks", f"option {name}"
    for flag in _PHYSICS_FLAGS:
        if option.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}")):
            yield "a flag that turns physics off", flag.lower()
    if option.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        yield "a flag that changes every contact", "override"


def _mechanisms(spec: Any, model: Any, is_taken: np.ndarray) -> Iterable[tuple[str, str]]:
    """Those that involve the part, which are those that MuJoCo deletes with it."""
    found = Counter(_listed(spec, _MECHANISMS))
    geared = (spec.equalities[index] for index in gearings(model, is_taken))
    found -= Counter(("<equality>", _label("equality", each)) for each in geared)
    if not is_taken[0]:
        rest = spec.copy()
        rest.delete(next(body for body in rest.bodies if is_taken[body.id]))
        found -= Counter(_listed(rest, _MECHANISMS))
    return [*found.elements(), *_listed(spec, {"plugin": "plugins"})]


def _listed(spec: Any, kinds: dict[str, str]) -> _Findings:
    for kind, attribute in kinds.items():
        for element in getattr(spec, attribute):
            yield f"<{kind.split()[-1]}>", _label(kind, element)


def _unknown_settings(kind: str, element: Any, default: Any) -> _Findings:
    for name in _differing(element, default):
        if name not in _UNDERSTOOD[kind].split():
            yield name, _label(kind, element)


def _differing(element: Any, default: Any) -> Iterator[str]:
    """The names of the numeric settings in which `element` is not as `default`."""
    for name in dir(default):
        usual: Any = None if name.startswith("_") else getattr(default, name)
        is_numeric = isinstance(usual, int | float | np.ndarray)
        if is_numeric and not np.array_equal(getattr(element, name), usual, equal_nan=True):
            yield name


def _type(geom: Any) -> str:
    return geom.type.name.removeprefix("mjGEOM_").lower()


def _label(kind: str, element: Any) -> str:
    """The element's name, or else the line that it is on."""
    if element.name:
        return f"{kind} {element.name!r}"
    return f"unnamed {kind}" if element.info in ("", "line 0") else f"{kind} at {element.info}"


def _grouped(found: Iterable[tuple[str, str]]) -> list[str]:
    places = defaultdict(list)
    for finding, label in found:
        places[finding].append(label)
    return [f"{finding} ({_first_few(labels)})" for finding, labels in places.items()]


def _first_few(labels: list[str]) -> str:
    more = len(labels) - _MOST_NAMED
    return ", ".join(labels[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
