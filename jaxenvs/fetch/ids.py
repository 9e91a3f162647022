"""The Fetch tasks' ids and time limits."""

from jaxenvs.core.gymnasium_ids import register_in_gymnasium
from jaxenvs.core.registry import register

ROBOTICS_TIME_LIMIT = 50
PICK_AND_PLACE_TIME_LIMIT = 150
REARRANGEMENT_TIME_LIMIT = 400


def register_fetch() -> None:
    for suffix, reward_type in (("", "sparse"), ("Dense", "dense")):
        env_id = f"FetchPickAndPlace{suffix}-v2"
        _add(env_id, "PickAndPlace", PICK_AND_PLACE_TIME_LIMIT, reward_type=reward_type)
        for count in (1, 2, 3, 4, 6):
            env_id = f"FetchRearrangement{count}{suffix}-v1"
            presets = {"n_object": count, "reward_type": reward_type}
            _add(env_id, "Rearrangement", REARRANGEMENT_TIME_LIMIT, **presets)
        for factory in ("Reach", "Push", "Slide", "PickAndPlaceV4"):
            env_id = f"Fetch{factory.removesuffix('V4')}{suffix}-v4"
            _add(env_id, factory, ROBOTICS_TIME_LIMIT, reward_type=reward_type)


def _add(env_id: str, factory: str, time_limit: int, **presets: object) -> None:
    register(env_id, f"jaxenvs.fetch:{factory}", name=env_id, **presets)
    register_in_gymnasium(env_id, time_limit)
