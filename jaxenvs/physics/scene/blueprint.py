"""Compiles a description of a scene into MuJoCo models."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import mujoco
import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.physics.interface import SPREAD_CAPS, Scene
from jaxenvs.physics.scene import parts
from jaxenvs.physics.scene.parts import Part, Servo, Weld

_GEOM = mujoco.mjtGeom
_CONES = {"elliptic": mujoco.mjtCone.mjCONE_ELLIPTIC, "pyramidal": mujoco.mjtCone.mjCONE_PYRAMIDAL}
_SOLIMP_SHAPE = (0.5, 2.0)  # MuJoCo's default midpoint and power
_CONTACT_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_LEAST_ARENA = 1 << 21  # bytes
_LARGEST_FORCE, NET_FORCE = 2, 3  # a contact sensor's `reduce`


@dataclass(frozen=True)
class Blueprint:
    """A whole scene.

    A selector is the name of a shape, of its layer, or of a body. A body stands for its own shapes
    and for those of the descendants that are welded to it, which have no joint on the way.

    Attributes:
        parts: What is attached to the root, the body that never moves.
        contacts: Pairs of selectors whose shapes collide. Nothing else does, but for those that
            a body lists in its own `contacts`.
        touches: Pairs of selectors whose contact is reported in `Report.touch`. Here a name means
            a layer only if no shape or body has it.
        objects: Bodies whose mass and friction can be scaled, with their descendants'.
        felt: Bodies whose net contact force is reported in `PhysicsState.forces`.
        iterations: The cap on the Newton solver's iterations.
        box_stiffness: Scales the stiffness of contacts among boxes and planes. MuJoCo 3.3 saw half
            the depth of a contact between boxes' faces, so scenes tuned there need 0.5.
        edge_contacts: Pairs of selectors that it leaves alone. MuJoCo 3.3 saw an edge's full depth.
        multiccd: MuJoCo's flag. Without it, as by default in MuJoCo 3.3, a cylinder touches any
            shape but a plane at its deepest point alone.
        cone: The shape of the friction cone. MuJoCo's default is the pyramid.
        spread_caps: Whether "mjx" spaces a cylinder's points on a box evenly round its cap, which
            suits a puck that lies flat. Otherwise it picks them as MuJoCo does.
    """

    parts: Sequence[Part]
    contacts: Sequence[tuple[str, str]]
    servos: Sequence[Servo]
    weld: Weld | None
    timestep: float
    substeps: int
    max_pairs: int
    max_contacts: int
    touches: Sequence[tuple[str, str]] = ()
    objects: Sequence[str] = ()
    iterations: int = 10
    box_stiffness: float = 1.0
    cone: Literal["elliptic", "pyramidal"] = "elliptic"
    multiccd: bool = True
    edge_contacts: Sequence[tuple[str, str]] = ()
    felt: Sequence[str] = ()
    spread_caps: bool = False

    def scene(self) -> Scene:
        """The scene to simulate: solid shapes only, with no sites or cameras."""
        builder = self._with_pairs()
        spec, solids = builder.spec, builder.solids
        collide = {frozenset((pair.geomname1, pair.geomname2)) for pair in spec.pairs}

        def colliding(touch: tuple[str, str], among: Sequence[_Solid]) -> list[tuple[str, str]]:
            geoms = [(a.geom, b.geom) for a, b in _matching(among, [touch])]
            return [pair for pair in geoms if frozenset(pair) in collide]

        names = builder.bodies | {solid.name for solid in solids}
        by_name = [replace(x, layer="") if x.layer in names else x for x in solids]
        for name in itertools.chain(*self.touches):
            if name in builder.bodies and not any(name == x.name for x in solids):
                builder.geoms_of(name)
        watched = [colliding(touch, by_name) for touch in self.touches]
        for (one, other), pairs in zip(self.touches, watched, strict=True):
            if not pairs:
                raise ValueError(f"{one!r} can never touch {other!r}: they do not collide.")
        for first_geom, second_geom in itertools.chain(*watched):
            _add_force_sensor(spec, first_geom, second_geom)
        felt = [builder.geoms_of(name) for name in self.felt]
        for geom in itertools.chain(*felt):
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                objtype=mujoco.mjtObj.mjOBJ_GEOM,
                objname=geom,
                intprm=(_CONTACT_FORCE, NET_FORCE, 1),
            )
        spec.add_numeric(name="max_contact_points", data=[self.max_contacts], size=1)  # for MJX
        if self.spread_caps:
            spec.add_numeric(name=SPREAD_CAPS, data=[1], size=1)
        spec.memory = _arena_bytes(spec, self.max_contacts)
        model = builder.compile()

        def pair_id(first: str, second: str) -> int:
            return model.pair(_pair_name(first, second)).id

        roots = [model.body(name).id for name in self.objects]
        bodies = [b for b in range(model.nbody) if model.body_rootid[b] in roots]
        pair_bodies = model.geom_bodyid[np.stack([model.pair_geom1, model.pair_geom2])]
        return Scene(
            model=model,
            substeps=self.substeps,
            # With the massless ones, whose contacts are as soft as the mass that they are on says.
            object_bodies=tuple(b for b in bodies if model.body_treeid[b] >= 0),
            object_pairs=tuple(np.flatnonzero(np.isin(pair_bodies, bodies).any(0)).tolist()),
            touch_pairs=tuple(tuple(pair_id(*pair) for pair in group) for group in watched),
            max_pairs=min(self.max_pairs, model.npair),
            max_contacts=self.max_contacts,
            felt=tuple(tuple(model.geom(name).id for name in group) for group in felt),
        )

    def full_model(self) -> mujoco.MjModel:
        """The same bodies and joints with every site, camera and visible shape, and no contacts."""
        return _Builder(self, for_drawing=True).compile()

    def _with_pairs(self) -> "_Builder":
        builder = _Builder(self, for_drawing=False)
        on_edges = {(a.geom, b.geom) for a, b in _matching(builder.solids, self.edge_contacts)}
        for first, second in _matching(builder.solids, self.contacts, builder.inner_pairs):
            is_scaled = first.flat and second.flat and (first.geom, second.geom) not in on_edges
            _add_pair(builder.spec, first, second, self.box_stiffness if is_scaled else 1)
        return builder


@dataclass(frozen=True)
class _Solid:
    geom: str
    name: str
    bodies: tuple[str, ...]  # its own, and the ancestors that it is welded to
    layer: str
    surface: parts.Surface
    flat: bool
    moves_with: str | None  # the nearest body with a joint, itself included

    def selectors(self, by_layer: bool = True) -> set[str]:
        return {self.name, *self.bodies, self.layer} if by_layer else {self.name, *self.bodies}


class _Builder:
    def __init__(self, blueprint: Blueprint, for_drawing: bool) -> None:
        self.for_drawing = for_drawing
        self.solids: list[_Solid] = []
        self.bodies: set[str] = set()
        # Whether two solids collide, where a body that holds both has `contacts`.
        self.inner_pairs: dict[tuple[str, str], bool] = {}
        self.invweights: dict[str, tuple[float, float]] = {}
        self.spec = spec = mujoco.MjSpec()
        spec.compiler.degree = False
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
        spec.memory = _LEAST_ARENA
        option = spec.option
        option.timestep = blueprint.timestep
        check_choice("cone", blueprint.cone, _CONES)
        option.cone = _CONES[blueprint.cone]
        option.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        option.iterations = option.ls_iterations = blueprint.iterations
        if not blueprint.multiccd:
            option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD
        root = parts.Body(
            "world",  # MuJoCo's name for the root
            list(blueprint.parts),
            surface=parts.Surface(),
            layer="world",
        )
        self._fill(spec.worldbody, root, moves_with=None, welded_to=())
        for servo in blueprint.servos:
            actuator = spec.add_actuator(
                target=servo.joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=servo.range
            )
            actuator.set_to_position(kp=servo.gain)
        if blueprint.weld is not None:
            _add_weld(spec, blueprint.weld)

    def geoms_of(self, body: str) -> list[str]:
        """The solid shapes of a body, and of the descendants that are welded to it."""
        check_choice("body", body, self.bodies)
        if not (found := [x.geom for x in self.solids if body in x.bodies]):
            raise ValueError(f"The body {body!r} has no solid shape, nor has one welded to it.")
        return found

    def compile(self) -> mujoco.MjModel:
        model = self.spec.compile()
        for name, invweight in self.invweights.items():
            model.body(name).invweight0 = invweight
        return model

    def _fill(
        self, built: Any, body: parts.Body, moves_with: str | None, welded_to: tuple[str, ...]
    ) -> None:
        if any(isinstance(part, parts.Joint | parts.Free) for part in body.parts):
            moves_with, welded_to = body.name, ()
            if body.inertia is None:
                raise ValueError(f"The body {body.name!r} has a joint, so it needs an inertia.")
        first_solid, bodies = len(self.solids), (body.name, *welded_to)
        for part in body.parts:
            match part:
                case parts.Body():
                    self._fill(
                        self._add_body(built, part), _inherit(part, body), moves_with, bodies
                    )
                case parts.Shape():
                    self._add_shape(built, _inherit(part, body), bodies, moves_with)
                case parts.Joint() | parts.Free():
                    built.add_joint(**_losses(part), **_joint(part))
                case parts.Gearing():
                    _add_gearing(self.spec, part)
                case parts.Site() if self.for_drawing:
                    built.add_site(name=part.name, pos=part.pos, quat=part.quat, group=5)
                case parts.Camera() if self.for_drawing:
                    camera = built.add_camera(
                        name=part.name, pos=part.pos, quat=part.quat, fovy=part.fovy
                    )
                    if part.tracking:
                        camera.mode = mujoco.mjtCamLight.mjCAMLIGHT_TRACK
                case parts.Site() | parts.Camera():
                    pass
                case _:
                    raise TypeError(f"{part!r}, in the body {body.name!r}, is not a part.")
        if body.contacts is not None and not self.for_drawing:
            self._add_inner_pairs(body.contacts, self.solids[first_solid:])

    def _add_inner_pairs(self, names: Sequence[tuple[str, str]], own: Sequence[_Solid]) -> None:
        known, listed = {solid.name for solid in own} - {""}, set(map(frozenset, names))
        for name in set().union(*listed):
            check_choice("solid shape", name, known)
        for first, second in itertools.combinations(own, 2):
            pair, is_listed = (first.geom, second.geom), {first.name, second.name} in listed
            self.inner_pairs[pair] = is_listed or self.inner_pairs.get(pair, False)

    def _add_body(self, parent: Any, body: parts.Body) -> Any:
        self.bodies.add(body.name)
        built = parent.add_body(name=body.name, pos=body.pos, quat=body.quat, mocap=body.movable)
        inertia = body.inertia or parts.Inertia(0.0, (0.0, 0.0, 0.0))
        built.explicitinertial = True
        built.mass, built.inertia = inertia.mass, inertia.moments
        built.ipos, built.iquat = inertia.pos, inertia.quat
        if body.invweight is not None:
            self.invweights[body.name] = body.invweight
        return built

    def _add_shape(
        self, built: Any, shape: Any, bodies: tuple[str, ...], moves_with: str | None
    ) -> None:
        rgba = shape.fallback_rgba if shape.rgba is None else shape.rgba
        common = {"contype": 0, "conaffinity": 0, "rgba": rgba}
        if self.for_drawing:
            if rgba[3] > 0:
                built.add_geom(**common, **self._geometry(shape))
        elif shape.solid:
            name = f"{bodies[0]}/{shape.name}/{len(self.solids)}"
            solid = _stand_in(shape)
            built.add_geom(name=name, **common, **self._geometry(solid))
            flat = isinstance(solid, parts.Box | parts.Plane)
            self.solids.append(
                _Solid(name, shape.name, bodies, shape.layer, shape.surface, flat, moves_with)
            )

    def _geometry(self, shape: parts.Shape) -> dict[str, Any]:
        if not isinstance(shape, parts.Mesh):
            return _primitive(shape)
        mesh = self.spec.add_mesh(name=f"mesh {len(self.spec.meshes)}")
        mesh.uservert = np.ravel(shape.vertices)
        # Bodies have their own inertia. These two are defined for an open or a flat mesh too.
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
        if self.for_drawing and shape.faces:
            mesh.userface = np.ravel(shape.faces)
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        pose = {"pos": shape.pos, "quat": shape.quat}
        return {"type": _GEOM.mjGEOM_MESH, "meshname": mesh.name, **pose}


def _inherit(part: Any, body: parts.Body) -> Any:
    unset = [name for name in ("surface", "layer", "rgba") if getattr(part, name) is None]
    return replace(part, **{name: getattr(body, name) for name in unset})


def _losses(joint: parts.Joint | parts.Free) -> dict[str, Any]:
    if not joint.frictionloss >= 0:
        raise ValueError(f"The frictionloss of {joint} must be 0 or more.")
    return {
        "damping": joint.damping,
        "armature": joint.armature,
        "frictionloss": joint.frictionloss,
        "solref_friction": joint.grip.solref,
        "solimp_friction": (*joint.grip.solimp, *_SOLIMP_SHAPE),
    }


def _add_weld(spec: Any, weld: Weld) -> None:
    equality = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=weld.target,
        name2=weld.body,
        solref=weld.solref,
        solimp=(*weld.solimp, *_SOLIMP_SHAPE),
    )
    equality.data[:11] = (0, 0, 0, 0, 0, 0, *weld.relative_quat, weld.torque_scale)


def _add_gearing(spec: Any, gearing: parts.Gearing) -> None:
    equality = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT,
        objtype=mujoco.mjtObj.mjOBJ_JOINT,
        name1=gearing.joint,
        name2=gearing.driver,
        solref=gearing.solref,
        solimp=gearing.solimp,
    )
    equality.data[:5] = gearing.coefficients


def _joint(joint: parts.Joint | parts.Free) -> dict[str, Any]:
    if isinstance(joint, parts.Free):
        return {"type": mujoco.mjtJoint.mjJNT_FREE}
    slides = isinstance(joint, parts.Slide)
    return {
        "type": mujoco.mjtJoint.mjJNT_SLIDE if slides else mujoco.mjtJoint.mjJNT_HINGE,
        "name": joint.name,
        "axis": joint.axis,
        "pos": joint.pos,
        "range": joint.range or (0, 0),
        "stiffness": joint.stiffness,
        "springref": joint.rest,
        "margin": joint.stops.margin,
        "solref_limit": joint.stops.solref,
        "solimp_limit": (*joint.stops.solimp, *_SOLIMP_SHAPE),
    }


def _stand_in(shape: parts.Shape) -> parts.Shape:
    """The shape that `shape` collides as."""
    if not isinstance(shape, parts.Cylinder) or shape.collides_as not in ("box", "capsule"):
        return shape
    start, end, radius = np.array(shape.start), np.array(shape.end), shape.radius
    length = float(np.linalg.norm(end - start))
    if shape.collides_as == "capsule":
        inset = (end - start) * min(radius / length, 0.499)
        return parts.Capsule(radius, tuple(start + inset), tuple(end - inset))
    quat = np.zeros(4)
    mujoco.mju_quatZ2Vec(quat, (end - start) / length)
    w, x, y, z = quat
    return parts.Box((radius, radius, length / 2), tuple((start + end) / 2), (w, x, y, z))


def _primitive(shape: parts.Shape) -> dict[str, Any]:
    match shape:
        case parts.Box(size, pos, quat):
            return {"type": _GEOM.mjGEOM_BOX, "size": size, "pos": pos, "quat": quat}
        case parts.Sphere(radius, pos):
            return {"type": _GEOM.mjGEOM_SPHERE, "size": (radius, 0, 0), "pos": pos}
        case parts.Ellipsoid(radii, pos, quat):
            return {"type": _GEOM.mjGEOM_ELLIPSOID, "size": radii, "pos": pos, "quat": quat}
        case parts.Plane(pos, quat):
            return {"type": _GEOM.mjGEOM_PLANE, "size": (0, 0, 1), "pos": pos, "quat": quat}
        case parts.Capsule(radius, start, end) | parts.Cylinder(radius, start, end):
            rounded = isinstance(shape, parts.Capsule)
            kind = _GEOM.mjGEOM_CAPSULE if rounded else _GEOM.mjGEOM_CYLINDER
            return {"type": kind, "size": (radius, 0, 0), "fromto": (*start, *end)}
    raise TypeError(f"{type(shape).__name__} is not a shape that a scene can hold.")


def _matching(
    solids: Sequence[_Solid],
    selector_pairs: Sequence[tuple[str, str]],
    inner_pairs: Mapping[tuple[str, str], bool] | None = None,
) -> Iterator[tuple[_Solid, _Solid]]:
    """Each pair of solids that the selectors name and that can move apart, once."""
    known = sorted(set().union(*(solid.selectors() for solid in solids)) - {""})
    for selector in itertools.chain(*selector_pairs):
        check_choice("solid shape, body or layer", selector, known)
    for first, second in itertools.combinations(solids, 2):
        if first.moves_with == second.moves_with:
            continue
        listed = (inner_pairs or {}).get((first.geom, second.geom))
        one, other = first.selectors(listed is None), second.selectors(listed is None)
        if listed or any(
            (a in one and b in other) or (b in one and a in other) for a, b in selector_pairs
        ):
            yield first, second


def _arena_bytes(spec: Any, contacts: int) -> int:
    """Room for the C engine's dense matrices, several times over."""
    dofs = sum(6 if joint.type == mujoco.mjtJoint.mjJNT_FREE else 1 for joint in spec.joints)
    rows = 4 * contacts + dofs
    return max(_LEAST_ARENA, 64 * rows * (dofs + 32))


def _pair_name(first_geom: str, second_geom: str) -> str:
    return f"{first_geom}|{second_geom}"


def _add_pair(spec: Any, first: _Solid, second: _Solid, stiffness: float) -> None:
    a, b = first.surface, second.surface
    slide, spin, roll = np.maximum(a.friction, b.friction)
    spec.add_pair(
        name=_pair_name(first.geom, second.geom),
        geomname1=first.geom,
        geomname2=second.geom,
        condim=max(a.condim, b.condim),
        friction=(slide, slide, spin, roll, roll),
        margin=(a.margin + b.margin) / stiffness,
        solref=np.mean([a.solref, b.solref], axis=0) * (1, stiffness**-0.5),
        solimp=(*np.mean([a.solimp, b.solimp], axis=0) * (1, 1, 1 / stiffness), *_SOLIMP_SHAPE),
    )


def _add_force_sensor(spec: Any, first_geom: str, second_geom: str) -> None:
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_GEOM,
        objname=first_geom,
        reftype=mujoco.mjtObj.mjOBJ_GEOM,
        refname=second_geom,
        intprm=(_CONTACT_FORCE, _LARGEST_FORCE, 1),
    )
