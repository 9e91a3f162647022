"""Meshes for tests, as vertices in metres."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull


def prism(sides, radius=0.025, half_height=0.02):
    turns = np.arange(sides) * 2 * np.pi / sides
    ring = radius * np.c_[np.cos(turns), np.sin(turns)]
    return np.array([(x, y, z) for z in (-half_height, half_height) for x, y in ring])


def pebble(vertices, radii=(0.035, 0.025, 0.015), seed=0):
    """Random points on an ellipsoid, so that all are on the hull."""
    points = np.random.default_rng(seed).normal(size=(vertices, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * radii


def brick(steps=2):
    """A box, with this many vertices along each edge and a grid of them on each face."""
    grid = np.array(list(itertools.product(np.linspace(-1, 1, steps), repeat=3)))
    return grid[np.abs(grid).max(1) == 1] * (0.03, 0.02, 0.015)


def ring(around, across, radius=0.3, thickness=0.1):
    """The vertices and faces of a torus, which is far from its hull."""
    step, side = np.divmod(np.arange(around * across), across)
    turn, roll = 2 * np.pi * step / around, 2 * np.pi * side / across
    out = radius + thickness * np.cos(roll)
    vertices = np.c_[out * np.cos(turn), out * np.sin(turn), thickness * np.sin(roll)]
    a, b, c, d = (
        (step + i) % around * across + (side + j) % across for i in (0, 1) for j in (0, 1)
    )
    return vertices, np.r_[np.c_[a, c, b], np.c_[b, c, d]]


def hull_faces(vertices):
    """The hull's triangles, anticlockwise from outside."""
    hull = ConvexHull(vertices)
    a, b, c = vertices[hull.simplices.T]
    is_outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) > 0
    return np.where(is_outward[:, None], hull.simplices, hull.simplices[:, ::-1])


def asset(name, vertices, faces=None):
    """A `<mesh>` element."""

    def numbers(array):
        return " ".join(map(str, np.ravel(array)))

    listed = "" if faces is None else f'face="{numbers(faces)}"'
    return f'<mesh name="{name}" vertex="{numbers(vertices)}" {listed}/>'
