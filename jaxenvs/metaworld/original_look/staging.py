"""Puts one of our states into the original's scene of the same task."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from jaxenvs.metaworld.original_look.counterparts import Counterpart
from jaxenvs.metaworld.original_look.gallery import Gallery
from jaxenvs.metaworld.original_look.painter import Edit, Shot
from jaxenvs.metaworld.stage import Stage

_FREE = mujoco.mjtJoint.mjJNT_FREE
_GOAL_SITE_WORDS = ("goal", "pegTop")
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)


class Subject(NamedTuple):
    """All that a picture depends on. The camera is in the global frame."""

    task_id: Any
    qpos: Any
    mocap_pos: Any
    goal: Any
    camera_pos: Any
    camera_quat: Any
    fovy: Any


class Staging:
    """One task's place in the gallery. Raises a `KeyError` if the scene there is another.

    Attributes:
        segments: The index into `segment_names` for each of the painter's ids of shapes.
    """

    def __init__(
        self,
        stage: Stage,
        counterpart: Counterpart,
        gallery: Gallery,
        segment_names: Sequence[str],
        visual_targets: bool,
    ) -> None:
        ours, theirs, exhibit = stage.model, gallery.model, gallery.exhibits[counterpart.scene]
        self._model, self._all_geoms = theirs, exhibit.all_geoms
        our_joints = _free_last(ours, np.arange(ours.njnt))
        their_joints = _free_last(theirs, exhibit.joints)
        if list(ours.jnt_type[our_joints]) != list(theirs.jnt_type[their_joints]):
            raise KeyError("The joints differ.")
        self._our_qpos = _qpos_indices(ours, our_joints)
        self._their_qpos = _qpos_indices(theirs, their_joints)

        our_body = {
            theirs.body(exhibit.prefix + their_name).id: ours.body(our_name).id
            for their_name, our_name in {"hand": "hand", **counterpart.bodies}.items()
        }
        self._fixtures = [body for body in our_body if ours.body_mocapid[our_body[body]] >= 0]
        self._mocaps = ours.body_mocapid[[our_body[body] for body in self._fixtures]]
        our_body |= zip(theirs.jnt_bodyid[their_joints], ours.jnt_bodyid[our_joints], strict=True)

        def segment(body: int) -> int:
            while body and body not in our_body:
                body = theirs.body_parentid[body]
            name = ours.body(our_body.get(body, 0)).name
            return segment_names.index(name if name in segment_names else "world")

        geoms = exhibit.geoms
        sites = [x for x in exhibit.sites if visual_targets or not _marks_a_goal(theirs, x)]
        shapes = np.r_[geoms, theirs.ngeom + np.array(sites)]
        bodies = np.r_[theirs.geom_bodyid, theirs.site_bodyid]
        self.segments = np.zeros(len(bodies) + 1, np.int32)  # the last is for the sky's -1
        self.segments[shapes] = [segment(body) for body in bodies[shapes]]

        self._counterpart, self._moved_marker = counterpart, None
        if counterpart.marker and visual_targets:
            marker = theirs.site(exhibit.prefix + counterpart.marker).id
            self._moved_marker = marker if counterpart.marker_follows else None
            if stage.task.goal_rgba:
                self.segments[theirs.ngeom + marker] = segment_names.index("goal")

        switches = [("geom_group", geoms, 0), ("site_group", np.array(sites), 0)]
        switches.append(("light_active", exhibit.lights, True))
        glass = geoms[[_alpha(theirs, geom) < 1 for geom in geoms]]
        self._empty_shot = Shot(exhibit.extent, switches, glass)

    def shot(self, world: Subject) -> Shot:
        """`world` has flat arrays."""
        fixtures = world.mocap_pos.reshape(-1, 3)[self._mocaps]
        edits: list[Edit] = [
            *self._empty_shot.edits,
            ("qpos", self._their_qpos, world.qpos[self._our_qpos]),
            ("body_pos", self._fixtures, fixtures),
            ("cam_pos", 0, world.camera_pos),
            ("cam_quat", 0, world.camera_quat),
            ("cam_fovy", 0, world.fovy[0]),
        ]
        if self._moved_marker is not None:
            anchor = world.goal if self._counterpart.marker_follows == "goal" else fixtures[0]
            pos = anchor + np.array(self._counterpart.marker_offset)
            edits.append(("site_pos", self._moved_marker, pos))
        return self._empty_shot._replace(edits=edits)

    def posed(self, qpos: np.ndarray, mocap_pos: np.ndarray) -> Any:
        """The gallery's `MjData`, with this task's bodies where the original would have them."""
        model = copy.copy(self._model)
        model.body_pos[self._fixtures] = mocap_pos[self._mocaps]
        data = mujoco.MjData(model)
        data.qpos[self._their_qpos], data.mocap_pos[:] = qpos[self._our_qpos], mocap_pos[0]
        mujoco.mj_kinematics(model, data)
        return data

    def middle(self, qpos: np.ndarray, mocap_pos: np.ndarray) -> np.ndarray:
        """The median of the shapes' positions, which the original's free camera looks at."""
        return np.median(self.posed(qpos, mocap_pos).geom_xpos[self._all_geoms], axis=0)


def _free_last(model: Any, joints: np.ndarray) -> np.ndarray:
    """The order in which our joints and the original's correspond."""
    return joints[np.argsort(model.jnt_type[joints] == _FREE, stable=True)]


def _qpos_indices(model: Any, joints: np.ndarray) -> np.ndarray:
    sizes = np.where(model.jnt_type[joints] == _FREE, 7, 1)
    starts = model.jnt_qposadr[joints]
    return np.hstack([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])


def _marks_a_goal(model: Any, site: int) -> bool:
    return any(word in model.site(site).name.partition("/")[2] for word in _GOAL_SITE_WORDS)


def _alpha(model: Any, geom: int) -> float:
    material, rgba = model.geom_matid[geom], model.geom_rgba[geom]
    return model.mat_rgba[material, 3] if material >= 0 and tuple(rgba) == _UNSET_RGBA else rgba[3]
