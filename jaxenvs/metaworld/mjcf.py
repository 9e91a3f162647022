"""Reads a part from an MJCF file. MuJoCo compiles the file, and the part comes from its model."""

import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from jaxenvs.core.checks import match_choice
from jaxenvs.metaworld import mjcf_files, mjcf_support
from jaxenvs.physics import (
    Body,
    Box,
    Camera,
    Capsule,
    Cylinder,
    Free,
    Hinge,
    Inertia,
    Part,
    Site,
    Slide,
    Sphere,
    Surface,
)
from jaxenvs.physics.rotations import quat_to_matrix

_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
_LAST_SHOWN_GROUP = 2  # MuJoCo's viewers hide the others


def from_mjcf(
    path: str | os.PathLike[str], body: str | None = None, *, name: str | None = None
) -> Body:
    """A body of boxes, spheres, capsules and cylinders, with all that it holds, from an MJCF file.

    Whatever would move differently here is named in a `ValueError`. What is left out, such as
    lights and textures, or approximated, as cylinders are, is named in a warning.

    Args:
        path: The file.
        body: The top-level body to take. By default the only one, or else all that the file's
            `worldbody` holds, as one fixture.
        name: A new name for the body. The names inside it then start with `name/`, so that a
            file can be used more than once.
    """
    path = Path(path).absolute()
    spec, model = _compile(path)
    root = _root(model, body, path)
    is_taken = model.body_rootid == root if root else np.ones(model.nbody, bool)
    if refused := mjcf_support.refused(spec, model, is_taken):
        hint = "" if root else " To take one top-level body alone, pass body=."
        raise ValueError(f"{path} has what a part cannot take: {'; '.join(refused)}.{hint}")
    if changed := mjcf_support.changed(spec, model, is_taken, is_chosen=body is not None):
        warnings.warn(f"In {path}: {'; '.join(changed)}.", stacklevel=2)
    return _Reader(model, root, is_taken, name, path).body(root)


def _compile(path: Path) -> tuple[Any, Any]:
    # MuJoCo goes by the name's ending, and finds the included files from its folder.
    text, as_xml = mjcf_files.read(path), f"{path}#.xml"
    try:
        spec = mujoco.MjSpec.from_file(as_xml, include={as_xml: text.encode()})
        # Both only save time, and would lose names and shapes.
        spec.compiler.fusestatic = spec.compiler.discardvisual = False
        return spec, spec.compile()
    except ValueError as error:
        raise ValueError(
            f"MuJoCo cannot read {path} as MJCF in UTF-8: {str(error).strip()}"
        ) from error


def _root(model: Any, body: str | None, path: Path) -> int:
    tops = [b for b in range(1, model.nbody) if model.body_parentid[b] == 0]
    if body is not None:
        names = [model.body(b).name for b in tops]
        return tops[names.index(match_choice(f"top-level body of {path}", body, names))]
    if not (tops or model.ngeom):
        raise ValueError(f"{path} has no body and no geom.")
    is_alone = len(tops) == 1 and 0 not in model.geom_bodyid
    return tops[0] if is_alone else 0


def _numbers(array: Any) -> Any:
    return tuple(np.asarray(array, float).tolist())


class _Reader:
    def __init__(
        self, model: Any, root: int, is_taken: np.ndarray, name: str | None, path: Path
    ) -> None:
        self.model, self.root = model, root
        self.root_name = name or (root and model.body(root).name) or path.stem
        self.source = mjcf_files.record(path, model)
        self.prefix = f"{name}/" if name else ""
        geoms = np.flatnonzero(is_taken[model.geom_bodyid])
        self.geoms = [g for g in geoms.tolist() if mjcf_support.is_primitive(model, g)]
        # A hidden shape for contact stands in for a mesh that was there to be drawn.
        self.shows_hidden = len(self.geoms) < len(geoms)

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
        for site in map(model.site, np.flatnonzero(model.site_bodyid == body)):
            yield Site(self._name(site, "site"), _numbers(site.pos), _numbers(site.quat))
        for camera in map(model.camera, np.flatnonzero(model.cam_bodyid == body)):
            if mjcf_support.is_plain_camera(model, camera.id):
                pose = _numbers(camera.pos), _numbers(camera.quat)
                yield Camera(self._name(camera, "camera"), *pose, float(camera.fovy[0]))

    def _joint(self, index: int) -> Part:
        model, joint = self.model, self.model.joint(index)
        dof, kind = joint.dofadr[0], _JOINT(joint.type[0])
        damping, armature = float(model.dof_damping[dof]), float(model.dof_armature[dof])
        if kind == _JOINT.mjJNT_FREE:
            return Free(damping, armature)
        return (Hinge if kind == _JOINT.mjJNT_HINGE else Slide)(
            self._name(joint, "joint"),
            _numbers(joint.axis),
            _numbers(joint.range) if joint.limited[0] else None,
            pos=_numbers(joint.pos),
            damping=damping,
            armature=armature,
            stiffness=float(joint.stiffness[0]),
            rest=float(model.qpos_spring[joint.qposadr[0]]),
            stops=Surface(
                solref=_numbers(model.jnt_solref[index]),
                solimp=_numbers(model.jnt_solimp[index, :3]),
            ),
        )

    def _shape(self, index: int) -> Part:
        geom = self.model.geom(index)
        kind, (radius, half_length, _) = _GEOM(geom.type[0]), _numbers(geom.size)
        softness = _numbers(geom.solref), _numbers(geom.solimp[:3])
        surface = Surface(_numbers(geom.friction), geom.condim.item(), *softness)
        common: dict[str, Any] = {
            "name": self._name(geom, "geom"),
            "surface": None if surface == Surface() else surface,
            "rgba": self._colour(geom),
            "solid": mjcf_support.is_solid(self.model, index),
            "source": self.source,
        }
        if kind == _GEOM.mjGEOM_BOX:
            return Box(_numbers(geom.size), _numbers(geom.pos), _numbers(geom.quat), **common)
        if kind == _GEOM.mjGEOM_SPHERE:
            return Sphere(radius, _numbers(geom.pos), **common)
        along = quat_to_matrix(geom.quat)[:, 2] * half_length
        ends = _numbers(geom.pos + along), _numbers(geom.pos - along)
        return (Capsule if kind == _GEOM.mjGEOM_CAPSULE else Cylinder)(radius, *ends, **common)

    def _colour(self, geom: Any) -> Any:
        """None where the file gives no colour, so that the body's applies."""
        if geom.group[0] > _LAST_SHOWN_GROUP and not self.shows_hidden:
            return (0.0, 0.0, 0.0, 0.0)
        if (rgba := _numbers(geom.rgba)) != _DEFAULT_RGBA:
            return rgba
        return _numbers(self.model.mat_rgba[geom.matid[0]]) if geom.matid[0] >= 0 else None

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
