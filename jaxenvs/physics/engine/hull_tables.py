"""Reads meshes into the tables of their convex hulls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from jaxenvs.physics.engine.model import Hulls, Lists

# Both are shares of a mesh's size. A vertex that stands out by less than the first is rounding.
# One within the second of a face's plane is a corner of it, or a base that was saved with few
# digits would rock between its triangles.
_ROUNDING, _LEVEL = 1e-6, 3e-4


class _Polyhedron(NamedTuple):
    """One hull's lists, as `Hulls` has them, but with a row on each line."""

    vertices: np.ndarray
    faces: np.ndarray
    edges: np.ndarray
    spokes: list[np.ndarray]
    outlines: list[np.ndarray]


def mesh_vertices(model: mujoco.MjModel, geom: int) -> np.ndarray:
    mesh = model.geom_dataid[geom]
    return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)


def bounding_box(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its middle and its half-sizes."""
    return (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0) / 2


def hull_size(points: np.ndarray) -> int:
    return len(_hull(points).vertices)


def tabulate_hulls(meshes: Sequence[np.ndarray]) -> Hulls:
    """The tables of meshes with these vertices, without their scene axis."""
    hulls = [_polyhedron(points - bounding_box(points)[0]) for points in meshes]
    vertices, faces, edges = map(_lists, zip(*(hull[:3] for hull in hulls), strict=True))
    # A vertex or a face is known by its place among the padded rows of all hulls.
    most_vertices, most_faces = vertices.rows.shape[-1], faces.rows.shape[-1]
    spokes, outlines = [], []
    for index, hull in enumerate(hulls):
        shift = np.append(np.zeros(6), index * most_faces)
        spokes += _padded([own + shift for own in hull.spokes], most_vertices)
        outlines += _padded(hull.outlines, most_faces)
    return Hulls(vertices, faces, edges, _lists(spokes), _lists(outlines).rows.swapaxes(1, 2))


def _padded(items: Any, length: int) -> list[Any]:
    return [*items, *[items[-1]] * (length - len(items))]


def _lists(lists: Sequence[np.ndarray]) -> Lists:
    lengths = np.array([len(rows) for rows in lists])
    padded = np.array([_padded(rows, lengths.max()) for rows in lists])
    return Lists(np.moveaxis(padded, -1, 0), lengths)


def _hull(points: np.ndarray) -> ConvexHull:
    """Triangles, of which those in one plane have the very same equation."""
    tolerance = _ROUNDING * np.ptp(points, axis=0).max()
    return ConvexHull(points, qhull_options=f"C-{tolerance:.3e} Q12 Pp")


def _polyhedron(points: np.ndarray) -> _Polyhedron:
    hull = _hull(points)
    planes, face_of = np.unique(hull.equations, axis=0, return_inverse=True)
    normals, vertices = planes[:, :3], points[hull.vertices]
    edges = []
    spokes: dict[int, list[np.ndarray]] = {vertex: [] for vertex in hull.vertices.tolist()}
    for triangle, corner in np.ndindex(hull.neighbors.shape):
        left, right = face_of[triangle], face_of[hull.neighbors[triangle, corner]]
        if left >= right:
            continue
        start, end = np.delete(hull.simplices[triangle], corner)
        if np.cross(normals[left], normals[right]) @ (points[end] - points[start]) < 0:
            start, end = end, start
        edges.append(np.r_[points[start], points[end], normals[left], normals[right]])
        spokes[start].append(np.r_[points[end], normals[left], left])
        spokes[end].append(np.r_[points[start], normals[right], right])
    is_corner = vertices @ normals.T + planes[:, 3] > -_LEVEL * np.ptp(points, axis=0).max()
    outlines = [_in_order(vertices[own], x) for own, x in zip(is_corner.T, normals, strict=True)]
    faces = np.c_[normals, -planes[:, 3:] * normals]
    by_vertex = [np.array(own) for own in spokes.values()]
    return _Polyhedron(vertices, faces, np.array(edges), by_vertex, outlines)


def _in_order(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The outline of points anticlockwise about a normal."""
    across = np.linalg.svd(normal[None])[2][1]
    return corners[ConvexHull(corners @ np.c_[across, np.cross(normal, across)]).vertices]
