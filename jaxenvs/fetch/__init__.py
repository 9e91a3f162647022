"""Goal-conditioned tasks for the Fetch robot: pick-and-place and rearrangement."""

from jaxenvs.fetch._env import FetchParams, FetchState
from jaxenvs.fetch._tasks import PickAndPlace, Rearrangement

__all__ = ["FetchParams", "FetchState", "PickAndPlace", "Rearrangement"]
