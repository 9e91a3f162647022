"""Pure wrappers for the robot environments. From the innermost out, they stack in this order:

`ImageObservation`, `QuestionObservation`, `FrameStack`, `FlattenObservation`.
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
