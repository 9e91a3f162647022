"""What `import gym_rearrangement` gives."""

from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from jaxenvs.compat.finder import Original, same_names
from jaxenvs.compat.gym.wrappers import TimeLimit
from jaxenvs.compat.gym_rearrangement.any_gym import gym

_MODULES = """
core core.flat_env core.frame_stack core.goal_env core.image_env core.vqa_image_env core.wrapper_env
envs envs.robotics envs.robotics.cameras_setup envs.robotics.fetch_env envs.robotics.robot_env
envs.robotics.fetch envs.robotics.fetch.pick_and_place envs.robotics.fetch.push
envs.robotics.fetch.rearrangement
"""
_TASKS: dict[str, tuple[str, dict[str, Any]]] = {
    "FetchPickAndPlace{}-v2": ("FetchPickAndPlaceEnv", {}),
    **{
        f"FetchRearrangement{n}{{}}-v1": ("Rearrangement", {"n_object": n}) for n in (1, 2, 3, 4, 6)
    },
}


def _register_ids() -> None:
    for pattern, (kind, presets) in _TASKS.items():
        for suffix, reward_type in (("", "sparse"), ("Dense", "dense")):
            env_id = pattern.format(suffix)
            limit = gymnasium.spec(f"jaxenvs/{env_id}").max_episode_steps
            fields = _fields(f"{__package__}.envs:{kind}", limit)
            gym.register(env_id, kwargs={"reward_type": reward_type, **presets}, **fields)
            # A script that was half moved to Gymnasium must not lose the assistance unnoticed.
            gymnasium.spec(env_id).kwargs["assist_reach"] = True


def _fields(entry_point: str, limit: Any) -> dict[str, Any]:
    """An id's fields, without those of Gym's wrappers that expect five values from a step."""
    version = tuple(int(number) for number in gym.__version__.split(".")[:2])
    unchecked = {"disable_env_checker": True} if version >= (0, 25) else {}
    if version < (0, 26):
        return {"entry_point": entry_point, "max_episode_steps": limit, **unchecked}
    return {
        "entry_point": partial(_limited, entry_point, limit),
        "order_enforce": False,
        **unchecked,
    }


def _limited(entry_point: str, limit: int, **options: Any) -> Any:
    return _FourValueLimit(load_env_creator(entry_point)(**options), limit)


class _FourValueLimit(TimeLimit, gym.Wrapper):
    """Old Gym's time limit, as a wrapper of Gym 0.26."""

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec and replace(self.env.spec, max_episode_steps=self._max_episode_steps)


ORIGINAL = Original(
    same_names(_MODULES),
    alternatives={
        "serializable": "Environments and wrappers can be pickled as they are.",
        "rotations": "See jaxenvs.physics.rotations, or scipy.spatial.transform.",
        "robotics.utils": "It works on mujoco-py's simulator, which jaxenvs does not have.",
        "asset": "Scenes are not MJCF files here: see jaxenvs.fetch.",
    },
    on_import=_register_ids,
)
