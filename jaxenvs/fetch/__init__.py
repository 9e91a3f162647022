"""Goal-conditioned tasks for the Fetch robot: pick-and-place and rearrangement."""

from jaxenvs.fetch import questions
from jaxenvs.fetch._dataset import write_contact_sheet, write_question_dataset
from jaxenvs.fetch._env import FetchParams, FetchState
from jaxenvs.fetch._tasks import PickAndPlace, Rearrangement

__all__ = [
    "FetchParams",
    "FetchState",
    "PickAndPlace",
    "Rearrangement",
    "questions",
    "write_contact_sheet",
    "write_question_dataset",
]
