"""Pure wrappers that change the observations of a gymnax environment.

They stack in any order in which each one finds the keys that it needs in the observation.
"""

from jaxenvs.wrappers.base import WrapperState
from jaxenvs.wrappers.flatten import FlattenObservation
from jaxenvs.wrappers.frame_stack import FrameStack
from jaxenvs.wrappers.images import ImageObservation
from jaxenvs.wrappers.questions import QuestionObservation

__all__ = [
    "FlattenObservation",
    "FrameStack",
    "ImageObservation",
    "QuestionObservation",
    "WrapperState",
]
