"""Reads MuJoCo models into tables of links, solids and cameras, and finds the links' poses.

With the models as tables, one compiled program can draw a batch that mixes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.physics.rotations import pose_matrix, quat_to_matrix, rodrigues_terms
from jaxenvs.render.raycast.algebra import dot, product
from jaxenvs.render.raycast.colours import pack_colour
from jaxenvs.render.raycast.meshes import Form, form_of, unit_ball
from jaxenvs.render.raycast.rays import ABSENT, BOX, CAPSULE, CYLINDER, MESH

BACKGROUND = "background"
_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint
_PLANE_HALF_WIDTH = 100.0
IDENTITY, _NO_TERM = np.eye(4), np.zeros((4, 4))
_JOINTED, _FREE, _CARRIED, _BALL = range(4)
_TURNED_BY_QPOS = np.diag([0.0, 0, 0, 1])
_FIRST_HIDDEN_GROUP = 3  # by MuJoCo's default
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)


@dataclass(frozen=True)
class Marker:
    """A shape that is only drawn, wherever a `Snapshot` puts it.

    Attributes:
        size: The radius of a sphere, or half the side of a cube.
        half_height: Flattens a cube to a tile, or gives a cylinder's half height.
        follows: Another shape's colour. Colour jitter changes the two alike.
    """

    name: str
    rgba: Sequence[float]
    size: float = 0.02
    shape: Literal["sphere", "box", "cylinder"] = "sphere"
    half_height: float | None = None
    follows: Sequence[float] | None = None


class Snapshot(NamedTuple):
    """All that a picture of one world depends on. Arrays may be padded at their ends.

    Attributes:
        mocap_pos: Positions of the movable bodies, which keep the orientation in the model.
        marker_pos: Positions of the markers. One at NaN is not drawn.
        scene_index: Which of the renderer's models the world is of.
        sizes: By the name of a free or movable body, the factor by which it has grown, if any.
    """

    qpos: Any
    mocap_pos: Any
    marker_pos: Any = np.zeros((0, 3), np.float32)
    scene_index: Any = 0
    sizes: Any = None


class Link(NamedTuple):
    """A frame attached to a parent link by at most one joint. Link 0 is the root.

    Attributes:
        terms: Its 4 x 4 pose in the parent, as coefficients of 1, q, cos q and sin q.
        motion: Whether it is on a hinge or slide (or fixed), free, on a ball joint, or carried as
            mocap bodies and markers are.
        address: Where q is in `qpos`, or where a carried link's position is in the snapshot. A
            ball joint's is three before its quaternion, as a free joint's is.
    """

    parent: Any = 0
    terms: Any = (IDENTITY, _NO_TERM, _NO_TERM, _NO_TERM)
    motion: Any = _JOINTED
    address: Any = 0


class Solid(NamedTuple):
    """A shape on a link. `colour` is 0xBBGGRR, as is that which it `follows`, if any."""

    kind: Any = ABSENT
    size: Any = (1.0, 1.0, 1.0)
    link: Any = 0
    offset: Any = IDENTITY.tolist()
    colour: Any = 0
    segment: Any = 0
    follows: Any = -1


class Growth(NamedTuple):
    """The link about which a solid grows, and its factor: 0 for none, else one of the sizes."""

    link: Any = 0
    factor: Any = 0


class Lens(NamedTuple):
    """A camera on a link. A tracking one takes the link's position but not its turn."""

    link: Any
    offset: Any
    tracking: Any
    half_height: Any  # of the picture, a metre away


class Scenery:
    """One model's links, solids and cameras.

    Args:
        segments: Names by id, to which this model's are added.

    Attributes:
        body_links: The link of each body.
        forms: Those of the solids that are meshes, in their order.
        lenses: The cameras by name, with None for those that cannot be drawn from.
        textured: The bodies that have a shape with a texture.
    """

    def __init__(self, model: Any, markers: Sequence[Marker], segments: list[str]) -> None:
        self.links, self._segments = [Link()], segments
        self.body_links = [0]
        self.forms: list[Form] = []
        for body in range(1, model.nbody):
            self.body_links.append(self._add_body(model, body, first_mocap=len(markers)))
        _check_has_only_shapes(model)
        shapes = [*map(model.geom, range(model.ngeom)), *map(model.site, range(model.nsite))]
        shapes = [x for x in shapes if x.group[0] < _FIRST_HIDDEN_GROUP and _rgba(model, x)[3] > 0]
        self.solids = [self._shape_solid(model, shape) for shape in shapes]
        self.textured = [
            _body_name(model, shape.bodyid[0])
            for shape in shapes
            if shape.matid[0] >= 0 and (model.mat_texid[shape.matid[0]] >= 0).any()
        ]
        for index, marker in enumerate(markers):
            if marker.rgba[3] > 0:
                link = self._add(Link(motion=_CARRIED, address=index))
                self.solids.append(self._marker_solid(marker, link))
        self.lenses = {
            model.camera(index).name: self._lens(model, index) for index in range(model.ncam)
        }

    def chain(self, link: int) -> list[Link]:
        """The link and its ancestors, without the root."""
        return [self.links[link], *self.chain(self.links[link].parent)] if link else []

    def growth(self, model: Any, solid: Solid, names: Sequence[str]) -> Growth:
        """How a solid follows the sizes of the top-level bodies with these names."""
        top = solid.link
        while self.links[top].parent:
            top = self.links[top].parent
        name = model.body(self.body_links.index(top)).name if top in self.body_links else None
        return Growth(top, 1 + names.index(name)) if name in names else Growth()

    def _add(self, link: Link) -> int:
        self.links.append(link)
        return len(self.links) - 1

    def _add_body(self, model: Any, body: int, first_mocap: int) -> int:
        link = self.body_links[model.body_parentid[body]]
        offset = pose_matrix(model.body_pos[body], model.body_quat[body])
        if (mocap := model.body_mocapid[body]) >= 0:
            turned = pose_matrix(quat=model.body_quat[body])
            return self._add(Link(0, _still(turned), _CARRIED, first_mocap + mocap))
        if not model.body_jntnum[body]:
            return self._add(Link(link, _still(offset)))
        for joint in map(model.joint, np.flatnonzero(model.jnt_bodyid == body)):
            if joint.type[0] == _JOINT.mjJNT_FREE:
                return self._add(Link(0, _still(_TURNED_BY_QPOS), _FREE, joint.qposadr[0]))
            if joint.type[0] == _JOINT.mjJNT_BALL:
                link = self._add(Link(link, _still(offset @ pose_matrix(joint.pos))))
                link = self._add(Link(link, _still(_TURNED_BY_QPOS), _BALL, joint.qposadr[0] - 3))
                link = self._add(Link(link, _still(pose_matrix(-joint.pos))))
            else:
                link = self._add(Link(link, offset @ _joint_terms(joint), address=joint.qposadr[0]))
            offset = IDENTITY
        return link

    def _segment(self, name: str) -> int:
        if name not in self._segments[1:]:  # 0 is the sky's alone, whatever a body is called
            self._segments.append(name)
        return self._segments.index(name, 1)

    def _shape_solid(self, model: Any, shape: Any) -> Solid:
        """The solid of a geom or a site."""
        a, b, c = shape.size
        forms = {
            _GEOM.mjGEOM_PLANE: (BOX, (a or _PLANE_HALF_WIDTH, b or _PLANE_HALF_WIDTH, 1e-5)),
            _GEOM.mjGEOM_BOX: (BOX, (a, b, c)),
            _GEOM.mjGEOM_SPHERE: (CAPSULE, (a, a, 0.0)),
            _GEOM.mjGEOM_CAPSULE: (CAPSULE, (a, a, b)),
            _GEOM.mjGEOM_CYLINDER: (CYLINDER, (a, a, b)),
        }
        body, kind = shape.bodyid[0], _GEOM(shape.type[0])
        offset = pose_matrix(shape.pos, shape.quat)
        if kind in (_GEOM.mjGEOM_MESH, _GEOM.mjGEOM_ELLIPSOID):
            vertices, faces = _triangles(model, shape)
            middle = (vertices.min(0) + vertices.max(0)) / 2
            self.forms.append(form_of(vertices - middle, faces))
            forms[kind] = MESH, tuple((vertices.max(0) - middle).clip(1e-5))
            offset = offset @ pose_matrix(middle)
        if kind not in forms:
            raise ValueError(
                "The renderer draws planes, boxes, spheres, capsules, cylinders, ellipsoids and"
                f" meshes, not the {kind.name} on the body {_body_name(model, body)!r}."
            )
        looks = pack_colour(_rgba(model, shape)), self._segment(_body_name(model, body))
        return Solid(*forms[kind], self.body_links[body], offset.tolist(), *looks)

    def _marker_solid(self, marker: Marker, link: int) -> Solid:
        kinds = {"sphere": CAPSULE, "box": BOX, "cylinder": CYLINDER}
        check_choice("marker shape", marker.shape, kinds)
        height = 0.0 if marker.shape == "sphere" else marker.half_height or marker.size
        looks = pack_colour(marker.rgba), self._segment(marker.name)
        size = (marker.size, marker.size, height)
        follows = -1 if marker.follows is None else pack_colour(marker.follows)
        return Solid(kinds[marker.shape], size, link, IDENTITY.tolist(), *looks, follows)

    def _lens(self, model: Any, index: int) -> Lens | None:
        camera, modes = model.camera(index), mujoco.mjtCamLight
        mode = modes(camera.mode[0])
        if (
            mode not in (modes.mjCAMLIGHT_FIXED, modes.mjCAMLIGHT_TRACK)
            or model.cam_projection[index] != mujoco.mjtProjection.mjPROJ_PERSPECTIVE
            or model.cam_sensorsize[index].any()
            or model.cam_distortion[index].any()
        ):
            return None
        offset = pose_matrix(camera.pos, camera.quat)
        if tracking := mode == modes.mjCAMLIGHT_TRACK:
            offset[:3] = np.c_[camera.mat0.reshape(3, 3), camera.pos0]
        link = self.body_links[camera.bodyid[0]]
        return Lens(link, offset.tolist(), int(tracking), np.tan(np.radians(camera.fovy[0]) / 2))


def _triangles(model: Any, shape: Any) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces of a mesh or an ellipsoid."""
    if shape.type[0] == _GEOM.mjGEOM_ELLIPSOID:
        vertices, faces = unit_ball()
        return vertices * shape.size, faces
    is_geom = hasattr(shape, "dataid")
    mesh = model.mesh(shape.dataid[0] if is_geom else model.site_dataid[shape.id])
    vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
    if not is_geom:  # MuJoCo centres a mesh, and makes up for that in a geom's pose alone
        vertices = vertices @ quat_to_matrix(model.mesh_quat[mesh.id]).T + model.mesh_pos[mesh.id]
    return vertices.astype(float), model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]


def _body_name(model: Any, body: int) -> str:
    return model.body(body).name or f"body {body}"


def _rgba(model: Any, shape: Any) -> Any:
    """MuJoCo's rule: the material's colour, unless the shape has one of its own."""
    is_unset = shape.matid[0] >= 0 and tuple(shape.rgba) == _UNSET_RGBA
    return model.mat_rgba[shape.matid[0]] if is_unset else shape.rgba


def _check_has_only_shapes(model: Any) -> None:
    """Raise if MuJoCo would draw anything but geoms and sites."""
    is_spatial = model.wrap_type[model.tendon_adr] != mujoco.mjtWrap.mjWRAP_JOINT
    tendons = model.tendon_group[is_spatial & (model.tendon_rgba[:, 3] > 0)]
    for kind, groups in {
        "tendon": tendons,
        "flex": model.flex_group,
        "skin": model.skin_group,
    }.items():
        if (groups < _FIRST_HIDDEN_GROUP).any():
            raise ValueError(
                f"The renderer cannot draw a {kind}. To leave it out, give it group 3."
            )


def _still(offset: np.ndarray) -> np.ndarray:
    return np.array([offset, _NO_TERM, _NO_TERM, _NO_TERM])


def _joint_terms(joint: Any) -> np.ndarray:
    terms, zero = _still(IDENTITY), joint.qpos0[0]
    if joint.type[0] == _JOINT.mjJNT_SLIDE:
        terms[:2, :3, 3] = -zero * joint.axis, joint.axis
        return terms
    terms[[0, 2, 3], :3, :3] = rodrigues_terms(joint.axis)
    unturn = pose_matrix(quat=(np.cos(zero / 2), *-np.sin(zero / 2) * joint.axis))
    return pose_matrix(joint.pos) @ unturn @ terms @ pose_matrix(-joint.pos)


def tabulate(scenes: Sequence[Sequence[Any]], blank: Any) -> Any:
    """Stack each scene's named tuples into one, whose fields are (scenes, ..., records) arrays.

    Scenes with fewer records are padded with `blank`.
    """
    longest = max(1, *map(len, scenes))
    padded = [[*records, *[blank] * (longest - len(records))] for records in scenes]

    def column(field: int) -> np.ndarray:
        values = np.array([[record[field] for record in records] for records in padded])
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
        return np.moveaxis(values, 1, -1)

    return type(blank)(*map(column, range(len(blank))))


def of_scene(tables: Any, index: jax.Array) -> Any:
    """One scene's part of what `tabulate` gave."""
    return jax.tree.map(
        lambda x: x[0] if len(x) == 1 else jnp.take(x, index, 0, mode="clip"), tables
    )


def link_poses(links: Link, depth: int, snapshot: Snapshot) -> jax.Array:
    """The global poses of one scene's links, whose longest chain has `depth` of them.

    The engine's kinematics is not used: it spends six nodes on a free body, and for Fetch with six
    objects it moves 1.8 times the bytes, or 2.9 times without its hints for a CPU.
    """
    parts = (snapshot.qpos, snapshot.marker_pos, snapshot.mocap_pos, np.zeros(7))
    numbers = jnp.concatenate([part.ravel() for part in parts], dtype=jnp.float32)
    free, carried, ball = (links.motion == motion for motion in (_FREE, _CARRIED, _BALL))
    start = jnp.where(carried, len(snapshot.qpos) + 3 * links.address, links.address)
    # Each link reads only its own numbers, as a hidden marker's are NaN.
    wanted = jnp.where(free | ball, 7, jnp.where(carried, 3, links.terms[1:].any((0, 1, 2))))
    entry = np.arange(7)[:, None]
    is_wanted = (entry < wanted) & (entry >= 3 * ball)
    values = numbers.at[jnp.where(is_wanted, start + entry, -1)].get(mode="clip")
    q, pos, quat = values[0], jnp.where(free | carried, values[:3], 0), values[3:]
    # In a batch, a rotation matrix scales with the squared length, so it is zero if not wanted.
    rotation = quat_to_matrix(quat) / (dot(quat, quat) + 1e-30)
    local = dot(links.terms, [1, q, jnp.cos(q), jnp.sin(q)])
    local += jnp.pad(jnp.concatenate([rotation, pos[:, None]], 1), ((0, 1), (0, 0), (0, 0)))

    def skip_parents(_: Any, carry: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
        poses, parent = carry
        return product(pick(poses, parent), poses), pick(parent, parent)

    # Each round joins a link to its grandparent, and so halves every chain.
    rounds = max(depth - 1, 0).bit_length()
    return jax.lax.fori_loop(0, rounds, skip_parents, (local, jnp.asarray(links.parent)))[0]


def solid_poses(
    frames: jax.Array, solids: Solid, growth: Growth | None, snapshot: Snapshot
) -> tuple[jax.Array, Any]:
    """The global poses of one scene's solids, and their factors in the table of all `growth`."""
    poses = product(pick(frames, solids.link), solids.offset)
    if growth is None:
        return poses, 1
    link, factor = of_scene(growth, snapshot.scene_index)
    size = pick(jnp.array([1, *jax.tree.leaves(snapshot.sizes)], jnp.float32), factor)
    return poses.at[:3, 3].add((size - 1) * (poses - pick(frames, link))[:3, 3]), size


def camera_pose(frames: jax.Array, lens: Lens) -> jax.Array:
    turn = np.pad(np.ones((3, 3, 1), bool), ((0, 1), (0, 1), (0, 0))) & (lens.tracking == 1)
    mount = jnp.where(turn, np.float32(IDENTITY[..., None]), pick(frames, lens.link))
    return product(mount, lens.offset)


def pick(array: jax.Array, index: Any) -> jax.Array:
    """`array[..., index]`, without the kernels that check bounds."""
    return array.at[..., index].get(mode="promise_in_bounds", wrap_negative_indices=False)
