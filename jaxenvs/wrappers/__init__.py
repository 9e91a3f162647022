"""Pure wrappers for the robot environments. From the innermost out, they stack in this order:

`ImageObservation`, `QuestionObservation`, `FrameStack`, `FlattenObservation`.
"""

from jaxenvs.wrappers._base import WrapperState
from jaxenvs.wrappers._flatten import FlattenObservation
from jaxenvs.wrappers._frame_stack import FrameStack
from jaxenvs.wrappers._images import ImageObservation
from jaxenvs.wrappers._questions import QuestionObservation

__all__ = [
    "FlattenObservation",
    "FrameStack",
    "ImageObservation",
    "QuestionObservation",
    "WrapperState",
]
