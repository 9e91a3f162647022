"""Pure wrappers that change the observations, actions and rewards of a gymnax environment.

They stack in any order in which each one finds the keys that it needs in the observation.
"""

from jaxenvs.wrappers.base import WrapperState
from jaxenvs.wrappers.cameras import CameraObservation
from jaxenvs.wrappers.flatten import FlattenObservation
from jaxenvs.wrappers.frame_stack import FrameStack
from jaxenvs.wrappers.images import ImageObservation
from jaxenvs.wrappers.noise import ActionDelay, ActionNoise, ObservationNoise
from jaxenvs.wrappers.questions import QuestionObservation
from jaxenvs.wrappers.steps import ActionRepeat, SparseReward, TerminateOnSuccess

__all__ = [
    "ActionDelay",
    "ActionNoise",
    "ActionRepeat",
    "CameraObservation",
    "FlattenObservation",
    "FrameStack",
    "ImageObservation",
    "ObservationNoise",
    "QuestionObservation",
    "SparseReward",
    "TerminateOnSuccess",
    "WrapperState",
]
