"""The household's ids: one for each preset, and one for a configuration of your own."""

from jaxenvs.core.gymnasium_ids import register_in_gymnasium
from jaxenvs.core.registry import register
from jaxenvs.thor.config.presets import PRESETS

_ENTRY_POINT = "jaxenvs.household:Household"


def register_household() -> None:
    for preset in (*PRESETS, None):
        env_id = f"Household/{preset}-v0" if preset else "Household/custom"
        register(env_id, _ENTRY_POINT, preset=preset)
        register_in_gymnasium(env_id, None)  # The configuration sets the time limit.
