"""The 3D scene, made of the shapes that the ray caster draws."""

from typing import Any, NamedTuple

import jax
import numpy as np
import trimesh
import viser

from jaxenvs.physics.rotations import matrix_to_quat
from jaxenvs.render.raycast.colours import SHIFTS
from jaxenvs.render.raycast.rays import ABSENT, BOX, CAPSULE, CYLINDER, MESH
from jaxenvs.viewer.world import World

_UNIT_SHAPES = {
    "boxes": trimesh.creation.box((2, 2, 2)),
    "cylinders": trimesh.creation.cylinder(1, 2, sections=32),
    "balls": trimesh.creation.icosphere(2),
}
_CUT_WALL_HEIGHT = 0.3  # so that a room can be looked into
_FOVY = np.radians(45)
_LIGHTS = {"/sun": ((0.6, -1.0, 2.0), 1.7), "/fill": ((-1.0, 0.6, 0.3), 0.7)}
_GAMMA = 2.2  # viser takes instances' colours as linear


class _Shapes(NamedTuple):
    """A row for each shape, under viser's names."""

    positions: Any
    wxyzs: Any
    scales: Any
    colors: Any

    def rows(self, chosen: Any) -> "_Shapes":
        return _Shapes(*(column[chosen] for column in self))


class Scene:
    """Draws each kind of shape as instances of one mesh, so that a frame is a few messages."""

    def __init__(self, server: viser.ViserServer, world: World) -> None:
        self._server, self._world, self._solids = server, world, jax.jit(self._by_row)
        self._nodes: dict[str, Any] = {}
        self._meshes: list[int] = []
        self._task: int | None = None
        self._framed: Any = None
        self._is_room = hasattr(world.inner, "advancement")
        server.scene.configure_default_lights(False, cast_shadow=False)
        server.scene.add_light_ambient("/sky", intensity=1.2)
        for name, (position, intensity) in _LIGHTS.items():
            server.scene.add_light_directional(name, intensity=intensity, position=position)
        server.initial_camera.fov = _FOVY
        for name, mesh in _UNIT_SHAPES.items():
            self._add(name, mesh.vertices, mesh.faces, flat_shading=name != "balls")

    def show(self) -> None:
        world = self._world
        if self._task != world.task:
            self._task = world.task
            self._load_meshes()
        kind, segment, axis, shapes = jax.device_get(self._solids(world.inner_state))
        kind = np.where(np.isfinite(shapes.positions).all(1), kind, ABSENT)  # a hidden marker
        if self._is_room:
            is_wall = segment == world.inner.segment_names.index("Wall")
            shapes = _cut_low(shapes, is_wall)
            self._frame_room(shapes.positions[is_wall & (kind != ABSENT)])
        elif self._framed is None:
            self._frame_as_camera(shapes.positions[kind != ABSENT])
        self._set("boxes", shapes.rows(kind == BOX))
        is_long = shapes.scales[:, 2] > 0
        self._set("cylinders", shapes.rows((kind == CYLINDER) | ((kind == CAPSULE) & is_long)))
        # A capsule is a cylinder with a ball at each end.
        reach = axis * shapes.scales[:, 2:]
        balls = shapes._replace(scales=shapes.scales[:, [0, 0, 0]])
        ends = (
            balls._replace(positions=balls.positions + side * reach).rows((kind == CAPSULE) & has)
            for side, has in ((1, True), (-1, is_long))
        )
        self._set("balls", _Shapes(*map(np.concatenate, zip(*ends, strict=True))))
        for place in self._meshes:
            self._set(f"mesh{place}", shapes.rows([place] if kind[place] == MESH else []))

    def _by_row(self, state: Any) -> tuple[Any, Any, Any, _Shapes]:
        solids = self._world.inner.solids(state, self._world.params)
        wxyzs = jax.vmap(matrix_to_quat, -1)(solids.offset[:3, :3])
        colours = ((solids.colour[:, None] >> SHIFTS & 255) / 255) ** _GAMMA
        colours = (255 * colours).round().astype(np.uint8)
        shapes = _Shapes(solids.offset[:3, 3].T, wxyzs, solids.size.T, colours)
        return solids.kind, solids.segment, solids.offset[:3, 2].T, shapes

    def _load_meshes(self) -> None:
        for place in self._meshes:
            self._nodes.pop(f"mesh{place}").remove()
        meshes = self._world.inner.meshes(self._world.inner_state, self._world.params)
        self._meshes = list(meshes)
        for place, corners in meshes.items():
            faces = np.arange(3 * len(corners)).reshape(-1, 3)
            self._add(f"mesh{place}", corners.reshape(-1, 3), faces, side="double")

    def _add(self, name: str, vertices: Any, faces: Any, **style: Any) -> None:
        self._nodes[name] = self._server.scene.add_batched_meshes_simple(
            f"/{name}",
            np.array(vertices),
            np.array(faces),
            np.array([[1.0, 0, 0, 0]]),
            np.zeros((1, 3)),
            batched_scales=np.zeros((1, 3)),
            batched_colors=np.zeros((1, 3), np.uint8),
            lod="off",
            cast_shadow=False,
            receive_shadow=False,
            **style,
        )

    def _set(self, name: str, shapes: _Shapes) -> None:
        node = self._nodes[name]
        node.visible = len(shapes.positions) > 0
        if node.visible:
            for field, column in shapes._asdict().items():
                setattr(node, f"batched_{field}", column)

    def _frame_as_camera(self, positions: np.ndarray) -> None:
        """Start where the default camera is, and orbit about the middle of what it sees."""
        world, self._framed = self._world, True
        to_camera = np.asarray(world.inner.extrinsics(world.inner_state, world.params), float)
        pose = np.linalg.inv(to_camera)
        eye, ahead = pose[:3, 3], pose[:3, 2]
        centre = eye + ahead * max(np.median((positions - eye) @ ahead), 0.1)
        self._look(centre + 1.4 * (eye - centre), centre)

    def _frame_room(self, walls: np.ndarray) -> None:
        if not np.array_equal(walls, self._framed):
            self._framed = walls
            centre, side = (walls.min(0) + walls.max(0)) / 2, np.ptp(walls, axis=0).max()
            self._look(centre + side * np.array([0, -1.2, 1.8]), centre)

    def _look(self, eye: np.ndarray, centre: np.ndarray) -> None:
        cameras: list[Any] = [client.camera for client in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position, camera.look_at = eye, centre


def _cut_low(shapes: _Shapes, is_wall: np.ndarray) -> _Shapes:
    positions, scales = shapes.positions.copy(), shapes.scales.copy()
    positions[is_wall, 2] = scales[is_wall, 2] = _CUT_WALL_HEIGHT / 2
    return shapes._replace(positions=positions, scales=scales)
