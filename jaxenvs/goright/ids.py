"""GoRight's ids and time limit."""

from jaxenvs.core.gymnasium_ids import register_in_gymnasium
from jaxenvs.core.registry import register

TIME_LIMIT = 500
PRESETS = {"GoRight-v0": {}, "GoRight10-v0": {"num_prize_indicators": 10}}


def register_goright() -> None:
    for env_id, presets in PRESETS.items():
        register(env_id, "jaxenvs.goright:GoRight", **presets)
        register_in_gymnasium(env_id, TIME_LIMIT)
