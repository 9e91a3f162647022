"""Reads a part from an MJCF file. MuJoCo compiles the file, and the part comes from its model."""

import itertools
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from jaxenvs.core.checks import check_count, match_choice
from jaxenvs.metaworld import mjcf_angles, mjcf_files, mjcf_support
from jaxenvs.metaworld.mjcf_colours import Colours
from jaxenvs.physics import (
    Body,
    Box,
    Camera,
    Capsule,
    Cylinder,
    Ellipsoid,
    Free,
    Gearing,
    Hinge,
    Inertia,
    Mesh,
    Part,
    Site,
    Slide,
    Sphere,
    Surface,
)
from jaxenvs.physics.rotations import quat_to_matrix

_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint


def from_mjcf(
    path: str | os.PathLike[str],
    body: str | int | None = None,
    *,
    name: str | None = None,
    angle: str | None = None,
) -> Body:
    """A body, with the shapes, joints and bodies that it holds, from an MJCF file.

    Whatever would move differently here is named in a `ValueError`. What is left out, such as
    lights and textures, or approximated, is named in a warning.

    Args:
        path: The file.
        body: The top-level body to take, by its name or by its place among them, from 0. By
            default the only one, or else all that the file's `worldbody` holds, as one fixture.
        name: A new name for the body. The names inside it then start with `name/`, so that a
            file can be used more than once.
        angle: "degree" or "radian", for a file that states no unit. It is required where the
            file's angles may be either.
    """
    path = Path(path).absolute()
    models = mjcf_files.models(path)
    stated = {each: mjcf_angles.stated_unit(files) for each, files in models.items()}
    unitless = [each for each, unit in stated.items() if unit is None]
    if angle is not None:
        angle = match_choice("value of `angle`", angle, mjcf_angles.UNITS)
        if not unitless and angle != stated[path]:
            raise ValueError(f'{path} states angle="{stated[path]}", so it cannot be "{angle}".')
    mujoco.mj_clearCache(mujoco.mj_getCache())  # it tells an edited mesh by its time alone
    spec, model = _compile(path, dict.fromkeys(unitless, angle) if angle else {})
    root = _root(model, body, path)
    is_taken = model.body_rootid == root if root else np.ones(model.nbody, bool)
    if refused := mjcf_support.refused(spec, model, is_taken):
        hint = "" if root else " To take one top-level body alone, pass body=: its name or place."
        raise ValueError(f"{path} has what a part cannot take: {'; '.join(refused)}.{hint}")
    source = mjcf_files.record(models, model)
    cut_hulls = {mesh.id for mesh in spec.meshes if mesh.maxhullvert >= 0}

    def part_of(model: Any) -> Body:
        return _Reader(model, root, is_taken, name, path.stem, source, cut_hulls).body(root)

    part = part_of(model)
    for file in [] if angle else unitless:
        _, in_radians = _compile(path, {file: "radian"})
        doubtful = mjcf_angles.doubtful_angles(models[file], model, in_radians)
        if doubtful and part_of(in_radians) != part:
            raise ValueError(
                f"{file} states no unit for its angles, and {doubtful[0]:g} may be degrees, as"
                ' MuJoCo would take it, or radians, as in robosuite. Pass angle="degree" or'
                ' angle="radian" to from_mjcf, or give the file a <compiler angle="..."/>.'
            )
    if changed := mjcf_support.changed(spec, model, is_taken, is_chosen=body is not None):
        warnings.warn(f"In {path}: {'; '.join(changed)}.", stacklevel=2)
    return part


def _compile(path: Path, units: Mapping[Path, str]) -> tuple[Any, Any]:
    """`units` has the unit of angles to state in the file, or in a model that it attaches."""
    texts = {file: mjcf_angles.with_unit(mjcf_files.read(file), x) for file, x in units.items()}
    # MuJoCo goes by the name's ending, and finds the included files from its folder.
    as_xml, text = f"{path}#.xml", texts.pop(path, None) or mjcf_files.read(path)
    include = {as_xml: text.encode()} | {str(file): x.encode() for file, x in texts.items()}
    try:
        spec = mujoco.MjSpec.from_file(as_xml, include=include)
        # Both only save time, and would lose names and shapes.
        spec.compiler.fusestatic = spec.compiler.discardvisual = False
        return spec, spec.compile()
    except ValueError as error:
        raise ValueError(
            f"MuJoCo cannot read {path} as MJCF in UTF-8: {str(error).strip()}"
        ) from error


def _root(model: Any, body: str | int | None, path: Path) -> int:
    tops = [b for b in range(1, model.nbody) if model.body_parentid[b] == 0]
    if body is not None and not isinstance(body, str):
        check_count(f"The place of a body in {path}", body, least=-len(tops), most=len(tops) - 1)
        return tops[body]
    if body is not None:
        names = [model.body(b).name for b in tops]
        return tops[names.index(match_choice(f"top-level body of {path}", body, names))]
    if not (tops or model.ngeom):
        raise ValueError(f"{path} has no body and no geom.")
    is_alone = len(tops) == 1 and 0 not in model.geom_bodyid
    return tops[0] if is_alone else 0


def _numbers(array: Any) -> Any:
    return tuple(np.asarray(array, float).tolist())


def _softness(solref: Any, solimp: Any, margin: float = 0.0) -> Surface:
    return Surface(solref=_numbers(solref), solimp=_numbers(solimp[:3]), margin=float(margin))


def _triangles(model: Any, mesh: int, is_cut: bool) -> tuple[Any, Any]:
    """A mesh's vertices and faces, or only its hull's vertices if `maxhullvert` cut that down."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
    return (vertices[graph[2 + graph[0] :][: graph[0]]], ()) if is_cut else (vertices, faces)


class _Reader:
    def __init__(
        self,
        model: Any,
        root: int,
        is_taken: np.ndarray,
        name: str | None,
        unnamed: str,
        source: mjcf_files.Source,
        cut_hulls: set[int],
    ) -> None:
        self.model, self.root, self.source, self.cut_hulls = model, root, source, cut_hulls
        self.root_name = name or (root and model.body(root).name) or unnamed
        self.prefix = f"{name}/" if name else ""
        geoms = np.flatnonzero(is_taken[model.geom_bodyid]).tolist()
        self.geoms = [g for g in geoms if mjcf_support.is_kept(model, g)]
        self.gearings = mjcf_support.gearings(model, is_taken)
        self.colours = Colours(model, geoms)

    def body(self, index: int) -> Body:
        model, is_root = self.model, index == self.root
        body = model.body(index)
        children = np.flatnonzero(model.body_parentid == index).tolist()
        inertia = Inertia(
            float(body.mass[0]), *map(_numbers, (body.inertia, body.ipos, body.iquat))
        )
        return Body(
            self.root_name if is_root else self._name(body, "body"),
            [*self._own_parts(index), *(self.body(child) for child in children if child)],
            pos=_numbers(body.pos),
            quat=_numbers(body.quat),
            inertia=inertia,
            movable=bool(body.mocapid[0] >= 0),
            # As in MuJoCo, whatever moves meets the table and other fixtures too.
            layer="object" if body.jntnum[0] else None,
            contacts=list(self._contacts()) if is_root else None,
            source=self.source,
        )

    def _name(self, element: Any, kind: str) -> str:
        return (
            self.prefix + element.name if element.name else f"{self.root_name}/{kind}#{element.id}"
        )

    def _own_parts(self, body: int) -> Iterator[Part]:
        model = self.model
        yield from map(self._joint, np.flatnonzero(model.jnt_bodyid == body).tolist())
        yield from (self._shape(geom) for geom in self.geoms if model.geom_bodyid[geom] == body)
        if body == self.root:
            yield from map(self._gearing, self.gearings)
        for site in map(model.site, np.flatnonzero(model.site_bodyid == body)):
            yield Site(self._name(site, "site"), _numbers(site.pos), _numbers(site.quat))
        for camera in map(model.camera, np.flatnonzero(model.cam_bodyid == body)):
            if mjcf_support.is_plain_camera(model, camera.id):
                pose = _numbers(camera.pos), _numbers(camera.quat)
                yield Camera(self._name(camera, "camera"), *pose, float(camera.fovy[0]))

    def _joint(self, index: int) -> Part:
        model, joint = self.model, self.model.joint(index)
        dof, kind = joint.dofadr[0], _JOINT(joint.type[0])
        common: dict[str, Any] = {
            "damping": float(model.dof_damping[dof]),
            "armature": float(model.dof_armature[dof]),
            "frictionloss": float(model.dof_frictionloss[dof]),
            "grip": _softness(model.dof_solref[dof], model.dof_solimp[dof]),
        }
        if kind == _JOINT.mjJNT_FREE:
            return Free(**common)
        return (Hinge if kind == _JOINT.mjJNT_HINGE else Slide)(
            self._name(joint, "joint"),
            _numbers(joint.axis),
            _numbers(joint.range) if joint.limited[0] else None,
            pos=_numbers(joint.pos),
            stiffness=float(joint.stiffness[0]),
            rest=float(model.qpos_spring[joint.qposadr[0]]),
            stops=_softness(model.jnt_solref[index], model.jnt_solimp[index], joint.margin[0]),
            **common,
        )

    def _gearing(self, index: int) -> Gearing:
        model = self.model
        joints = (model.joint(ids[index]) for ids in (model.eq_obj1id, model.eq_obj2id))
        joint, driver = (self._name(each, "joint") for each in joints)
        settings = model.eq_data[index, :5], model.eq_solref[index], model.eq_solimp[index]
        return Gearing(joint, driver, *map(_numbers, settings))

    def _shape(self, index: int) -> Part:
        geom = self.model.geom(index)
        kind, (radius, half_length, _) = _GEOM(geom.type[0]), _numbers(geom.size)
        surface = replace(
            _softness(geom.solref, geom.solimp, geom.margin[0]),
            friction=_numbers(geom.friction),
            condim=geom.condim.item(),
        )
        common: dict[str, Any] = {
            "name": self._name(geom, "geom"),
            "surface": None if surface == Surface() else surface,
            "solid": mjcf_support.is_solid(self.model, index),
            "source": self.source,
            **self.colours.of(index),
        }
        pos, quat = _numbers(geom.pos), _numbers(geom.quat)
        if kind == _GEOM.mjGEOM_MESH:
            mesh = geom.dataid[0]
            vertices, faces = _triangles(self.model, mesh, mesh in self.cut_hulls)
            return Mesh(vertices, faces, pos, quat, **common)
        if kind in (_GEOM.mjGEOM_BOX, _GEOM.mjGEOM_ELLIPSOID):
            form = Box if kind == _GEOM.mjGEOM_BOX else Ellipsoid
            return form(_numbers(geom.size), pos, quat, **common)
        if kind == _GEOM.mjGEOM_SPHERE:
            return Sphere(radius, pos, **common)
        along = quat_to_matrix(geom.quat)[:, 2] * half_length
        ends = _numbers(geom.pos + along), _numbers(geom.pos - along)
        return (Capsule if kind == _GEOM.mjGEOM_CAPSULE else Cylinder)(radius, *ends, **common)

    def _contacts(self) -> Iterator[tuple[str, str]]:
        for first, second in itertools.combinations(map(self.model.geom, self.geoms), 2):
            if _collide(self.model, first, second):
                yield self._name(first, "geom"), self._name(second, "geom")


def _collide(model: Any, first: Any, second: Any) -> bool:
    """MuJoCo's rule: matching masks, no `exclude`, and not a moving body and its child."""
    low, high = sorted((int(first.bodyid[0]), int(second.bodyid[0])))
    one, other = model.body_weldid[[low, high]]
    parents = model.body_weldid[model.body_parentid[[one, other]]]
    are_related = one == other or (one and other and (parents[0] == other or parents[1] == one))
    masks_match = (first.contype & second.conaffinity) | (second.contype & first.conaffinity)
    is_excluded = (low << 16) + high in model.exclude_signature
    return bool(masks_match[0]) and not (are_related or is_excluded)
