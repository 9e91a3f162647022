from . import questions as questions
from .dataset import write_contact_sheet as write_contact_sheet
from .dataset import write_question_dataset as write_question_dataset
from .fetch_env import FetchParams as FetchParams
from .fetch_env import FetchState as FetchState
from .tasks import PickAndPlace as PickAndPlace
from .tasks import Rearrangement as Rearrangement
