from .household_env import Household as Household
from .observation import AGENT_ENTRIES as AGENT_ENTRIES
from .observation import OBJECT_COLUMNS as OBJECT_COLUMNS
from .rooms.generator import generate_room as generate_room
from .rules.kinds import KINDS as KINDS
from .state import HouseholdParams as HouseholdParams
from .state import HouseholdState as HouseholdState
