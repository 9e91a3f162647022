"""Pick-and-place. The original still registers it, but has deleted its class."""

from typing import Any

from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch_env import FetchEnv
from jaxenvs.fetch.scene import REARRANGEMENT_SETTING, TABLE_HEIGHT


class FetchPickAndPlaceEnv(FetchEnv):
    """With the settings that it last had: goals are on the table, and count within 3 cm."""

    def __init__(self, reward_type: str = "sparse", **options: Any) -> None:
        self._build_assisted("FetchPickAndPlace-v2", reward_type, options, 1)

    def _viewer_setup(self) -> None:
        self.viewer.cam.lookat[:] = *REARRANGEMENT_SETTING.table_centre, TABLE_HEIGHT / 2
