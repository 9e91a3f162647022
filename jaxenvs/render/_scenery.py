"""MuJoCo models as tables, so that one program poses a world of any of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs._checks import check_choice
from jaxenvs.render._poses import Pose
from jaxenvs.render._rays import ABSENT, BOX, CAPSULE, CYLINDER

BACKGROUND = "background"
_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint
_ORIGIN, _UPRIGHT = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)
_PLANE_HALF_WIDTH = 100.0
_FIXED, _HINGE, _SLIDE, _FREE, _CARRIED = range(5)


@dataclass(frozen=True)
class Marker:
    """A shape that is only drawn, wherever a `Snapshot` puts it.

    Attributes:
        size: The radius of a sphere, or half the side of a cube.
        half_height: Flattens a cube to a tile, or gives a cylinder's half height.
    """

    name: str
    rgba: Sequence[float]
    size: float = 0.02
    shape: Literal["sphere", "box", "cylinder"] = "sphere"
    half_height: float | None = None


class Snapshot(NamedTuple):
    """All that a picture of one world depends on. Arrays may be padded at their ends.

    Attributes:
        mocap_pos: Positions of the movable bodies, which keep the orientation in the model.
        marker_pos: Positions of the markers. One at NaN is not drawn.
        scene_index: Which of the renderer's models the world is of.
    """

    qpos: Any
    mocap_pos: Any
    marker_pos: Any = np.zeros((0, 3), np.float32)
    scene_index: Any = 0


class Link(NamedTuple):
    """A frame that is offset from its parent's, and then moved by at most one joint."""

    parent: Any = 0
    pos: Any = _ORIGIN
    quat: Any = _UPRIGHT
    motion: Any = _FIXED
    address: Any = 0  # in `qpos`, or among the carried positions
    axis: Any = _ORIGIN
    zero: Any = 0.0


class Solid(NamedTuple):
    """A shape on a link. `colour` is 0xBBGGRR."""

    kind: Any = ABSENT
    size: Any = (1.0, 1.0, 1.0)
    link: Any = 0
    pos: Any = _ORIGIN
    quat: Any = _UPRIGHT
    colour: Any = 0
    segment: Any = 0


class Lens(NamedTuple):
    """A camera on a link. A tracking one takes the link's position but not its turn."""

    link: Any
    pos: Any
    quat: Any
    tracking: Any
    fovy: Any


class Scenery:
    """One model's links, solids and cameras.

    Args:
        segments: Names by id, to which this model's are added.
    """

    def __init__(self, model: Any, markers: Sequence[Marker], segments: list[str]) -> None:
        self.links, self._segments = [Link()], segments
        self._body_links = [0]
        for body in range(1, model.nbody):
            self._body_links.append(self._add_body(model, body, first_mocap=len(markers)))
        geoms = [model.geom(index) for index in np.flatnonzero(model.geom_rgba[:, 3] > 0)]
        self.solids = [self._geom_solid(model, geom) for geom in geoms]
        for index, marker in enumerate(markers):
            if marker.rgba[3] > 0:
                link = self._add(Link(motion=_CARRIED, address=index))
                self.solids.append(self._marker_solid(marker, link))
        self.lenses = {
            model.camera(index).name: self._lens(model, index) for index in range(model.ncam)
        }

    def chain(self, link: int) -> list[Link]:
        """The link and its ancestors, without the world."""
        return [self.links[link], *self.chain(self.links[link].parent)] if link else []

    def _add(self, link: Link) -> int:
        self.links.append(link)
        return len(self.links) - 1

    def _add_body(self, model: Any, body: int, first_mocap: int) -> int:
        parent = self._body_links[model.body_parentid[body]]
        pos, quat = model.body_pos[body], model.body_quat[body]
        if (mocap := model.body_mocapid[body]) >= 0:
            return self._add(Link(quat=quat, motion=_CARRIED, address=first_mocap + mocap))
        for joint in map(model.joint, np.flatnonzero(model.jnt_bodyid == body)):
            address, kind = joint.qposadr[0], joint.type[0]
            if kind == _JOINT.mjJNT_FREE:
                return self._add(Link(motion=_FREE, address=address))
            if kind == _JOINT.mjJNT_BALL:
                raise ValueError(f"The renderer cannot pose the ball joint {joint.name!r}.")
            motion = _HINGE if kind == _JOINT.mjJNT_HINGE else _SLIDE
            anchor = np.zeros(3)
            mujoco.mju_rotVecQuat(anchor, joint.pos, np.array(quat))
            link = Link(parent, pos + anchor, quat, motion, address, joint.axis, joint.qpos0[0])
            parent, pos, quat = self._add(link), -joint.pos, _UPRIGHT
        in_place = not pos.any() and tuple(quat) == _UPRIGHT
        return parent if in_place else self._add(Link(parent, pos, quat))

    def _segment(self, name: str) -> int:
        if name not in self._segments:
            self._segments.append(name)
        return self._segments.index(name)

    def _geom_solid(self, model: Any, geom: Any) -> Solid:
        a, b, c = geom.size
        forms = {
            _GEOM.mjGEOM_PLANE: (BOX, (a or _PLANE_HALF_WIDTH, b or _PLANE_HALF_WIDTH, 1e-5)),
            _GEOM.mjGEOM_BOX: (BOX, (a, b, c)),
            _GEOM.mjGEOM_SPHERE: (CAPSULE, (a, a, 0.0)),
            _GEOM.mjGEOM_CAPSULE: (CAPSULE, (a, a, b)),
            _GEOM.mjGEOM_CYLINDER: (CYLINDER, (a, a, b)),
        }
        body, kind = geom.bodyid[0], _GEOM(geom.type[0])
        if kind not in forms:
            raise ValueError(
                "The renderer draws planes, boxes, spheres, capsules and cylinders, not the"
                f" {kind.name} on the body {model.body(body).name!r}."
            )
        looks = pack_colour(geom.rgba), self._segment(model.body(body).name)
        return Solid(*forms[kind], self._body_links[body], (*geom.pos,), (*geom.quat,), *looks)

    def _marker_solid(self, marker: Marker, link: int) -> Solid:
        kinds = {"sphere": CAPSULE, "box": BOX, "cylinder": CYLINDER}
        check_choice("marker shape", marker.shape, kinds)
        height = 0.0 if marker.shape == "sphere" else marker.half_height or marker.size
        looks = pack_colour(marker.rgba), self._segment(marker.name)
        size = (marker.size, marker.size, height)
        return Solid(kinds[marker.shape], size, link, _ORIGIN, _UPRIGHT, *looks)

    def _lens(self, model: Any, index: int) -> Lens:
        camera, modes = model.camera(index), mujoco.mjtCamLight
        mode = modes(camera.mode[0])
        if mode not in (modes.mjCAMLIGHT_FIXED, modes.mjCAMLIGHT_TRACK):
            raise ValueError(f"The camera {camera.name!r} must be fixed or track its body.")
        pos, quat = camera.pos, camera.quat.copy()
        if tracking := mode == modes.mjCAMLIGHT_TRACK:
            pos = camera.pos0
            mujoco.mju_mat2Quat(quat, camera.mat0)
        link = self._body_links[camera.bodyid[0]]
        return Lens(link, (*pos,), (*quat,), int(tracking), camera.fovy[0])


def pack_colour(rgba: Sequence[float]) -> int:
    return sum(round(255 * min(max(float(x), 0), 1)) << 8 * i for i, x in enumerate(rgba[:3]))


def tabulate(scenes: Sequence[Sequence[Any]], blank: Any) -> Any:
    """Each scene's records as one record of arrays, (scenes, [components,] records)."""
    longest = max(1, *map(len, scenes))
    padded = [[*records, *[blank] * (longest - len(records))] for records in scenes]

    def column(field: int) -> np.ndarray:
        values = np.array([[record[field] for record in records] for records in padded])
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
        return np.moveaxis(values, 1, -1)

    return type(blank)(*map(column, range(len(blank))))


def link_poses(links: Link, depth: int, snapshot: Snapshot) -> Pose:
    """The world poses of one scene's links, whose longest chain has `depth` of them."""
    qpos = jnp.append(snapshot.qpos, 0).astype(jnp.float32)
    carried = jnp.vstack([snapshot.marker_pos, snapshot.mocap_pos, jnp.zeros(3)]).astype(qpos.dtype)
    values = qpos.at[links.address + np.arange(7)[:, None]].get(mode="clip")
    travel = values[0] - links.zero
    half_turn = jnp.where(links.motion == _HINGE, travel / 2, 0)
    turned = jnp.vstack([jnp.cos(half_turn), links.axis * jnp.sin(half_turn)])
    moved = Pose(jnp.where(links.motion == _SLIDE, links.axis * travel, 0), turned)
    local = Pose(links.pos, links.quat).then(moved)
    pos = jnp.where(
        links.motion == _CARRIED, carried.at[links.address].get(mode="clip").T, local.pos
    )
    free = Pose(values[:3], values[3:] / jnp.linalg.norm(values[3:], axis=0))
    local = jax.tree.map(
        lambda a, b: jnp.where(links.motion == _FREE, a, b), free, local._replace(pos=pos)
    )

    def skip_parents(_: Any, carry: tuple[Pose, Any]) -> tuple[Pose, Any]:
        poses, parent = carry
        return poses.take(parent).then(poses), parent[parent]

    # Each round halves every chain.
    rounds = max(depth - 1, 0).bit_length()
    return jax.lax.fori_loop(0, rounds, skip_parents, (local, jnp.asarray(links.parent)))[0]
