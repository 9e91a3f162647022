"""Acting by hand: leading a robot's hand to a target, or choosing each action."""

import math
from typing import Any

import jax
import numpy as np
from scipy.spatial.transform import Rotation

from jaxenvs.viewer.actors import Actor
from jaxenvs.viewer.world import World

_LAG_SECONDS = 0.08  # Asked to arrive any sooner, a hand overshoots.
_FORESIGHT_SECONDS = 0.03  # for which it coasts
_STILL, _SLOW = 0.02, 0.15  # metres a second
_PATIENT_SECONDS, _GRIPPING_SECONDS = 0.1, 0.3
_NEAR, _PROGRESS = 0.004, 0.0002  # metres
_LONGEST_LEAD = 0.1  # of a target that a held key moves
_METRES_PER_RADIAN = 0.08


class Leading(Actor):
    """Moves a robot's hand to a target. Time passes only until it is there, or is stuck.

    Attributes:
        position: The target's.
        turn: The target's, from how the hand was turned at the start.
        grips: Whether the fingers are to close.
    """

    def __init__(self, world: World) -> None:
        self.can_turn = world.inner.control_mode != "position"
        self._seconds = world.seconds_per_step
        self._share = min(self._seconds / _LAG_SECONDS, 1) / world.env.steps_per_action
        self._towards = jax.jit(world.env.action_towards)

    @property
    def wants_step(self) -> bool:  # type: ignore[override]
        return max(self._patience, self._gripping) > 0

    def begin(self, world: World) -> None:
        self._at, self._start = _hand_pose(world)
        if (driven_to := world.inner.hand_turn(world.inner_state)) is not None:
            self._start = Rotation.from_quat(np.array(driven_to), scalar_first=True)
        self.position, self.turn, self.grips = self._at, Rotation.identity(), False
        self._velocity, self._nearest = np.zeros(3), math.inf
        self._patience = self._gripping = 0.0  # the seconds that each has left

    def aim(self, position: Any, turn: Rotation) -> None:
        self.position, self.turn, self._nearest = np.asarray(position), turn, math.inf
        self._patience = _PATIENT_SECONDS

    def nudge(self, shift: np.ndarray, turn: np.ndarray) -> None:
        lead = (self.position + shift - self._at).clip(-_LONGEST_LEAD, _LONGEST_LEAD)
        self.aim(self._at + lead, Rotation.from_rotvec(turn) * self.turn)

    def toggle_grip(self) -> None:
        self.grips, self._gripping = not self.grips, _GRIPPING_SECONDS

    def step(self, world: World) -> None:
        turn, coasting = self.turn * self._start, self._velocity * _FORESIGHT_SECONDS
        pose = np.r_[self.position - coasting, turn.as_quat(scalar_first=True)].astype(np.float32)
        world.step(self._towards(world.now.state, pose, self.grips, self._share))
        at, turned = _hand_pose(world)
        self._at, self._velocity = at, (at - self._at) / self._seconds
        speed, angle = math.hypot(*self._velocity), (turn * turned.inv()).magnitude()
        miss = max(math.dist(self.position, at), _METRES_PER_RADIAN * angle * self.can_turn)
        self._gripping -= self._seconds
        # A hand that swings past its target gets longer to come back than one that is stuck.
        self._patience -= self._seconds * (0.25 if speed > _STILL else 1)
        if miss < _NEAR and speed < _SLOW:
            self._patience = 0
        elif miss < self._nearest - _PROGRESS:
            self._nearest, self._patience = miss, _PATIENT_SECONDS


def _hand_pose(world: World) -> tuple[np.ndarray, Rotation]:
    pose = np.array(world.inner.locate(world.inner_state, "hand"), float)
    return pose[:3], Rotation.from_quat(pose[3:], scalar_first=True)


class Choosing(Actor):
    """Repeats one action, whose numbers the page sets.

    Attributes:
        parts: The flattened numbers of each leaf of the action space.
        names: Those of the choices of its first discrete leaf, if it has one.
    """

    def __init__(self, world: World) -> None:
        leaves = world.actions.leaves
        self.parts = [np.mean(self.bounds(leaf), 0) * (not leaf.categories) for leaf in leaves]
        self.chosen = next((i for i, leaf in enumerate(leaves) if leaf.categories), None)
        count = 0 if self.chosen is None else leaves[self.chosen].size
        self.names = list(getattr(world.inner, "action_names", map(str, range(count))))

    @staticmethod
    def bounds(leaf: Any) -> np.ndarray:
        """The lowest and the highest of each number, or -1 and 1 where there is no limit."""
        if leaf.categories:
            return np.array([[0], [leaf.categories - 1]])
        return np.nan_to_num([leaf.low, leaf.high], neginf=-1, posinf=1)

    def choose(self, index: int) -> None:
        assert self.chosen is not None
        self.parts[self.chosen][0] = index

    def step(self, world: World) -> None:
        pairs = zip(self.parts, world.actions.leaves, strict=True)
        world.step(world.actions.join(part.reshape(leaf.shape) for part, leaf in pairs))


def hands_for(world: World) -> Leading | Choosing:
    return Leading(world) if hasattr(world.inner, "action_towards") else Choosing(world)
