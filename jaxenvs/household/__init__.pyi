from .household_env import Household as Household
from .kinds import KINDS as KINDS
from .observation import AGENT_ENTRIES as AGENT_ENTRIES
from .observation import OBJECT_COLUMNS as OBJECT_COLUMNS
from .rooms import generate_room as generate_room
from .state import HouseholdParams as HouseholdParams
from .state import HouseholdState as HouseholdState
