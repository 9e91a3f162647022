"""What the original acts on and we cannot. Reading, editing or replacing any of it raises."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np

from jaxenvs.adapters.gymnasium.fixed_attributes import names_with_alternatives

STATE = "Use get_env_state, set_env_state, _get_site_pos or _get_pos_objects."
# A class may have these: we consult them, or in the original they are only its wrappers' names.
_FREE_IN_CLASSES = (
    "_freeze_rand_vec seeded_rand_vec _set_task_called max_path_length sample_tasks_on_reset"
    " _max_episode_steps goal_observable one_hot viewer current_task_idx update_running_mean"
    " obs_rms return_rms _reward_alpha _reward_mean _reward_var _normalize_reward"
)
# What the original's step and reset call or read. Ours are compiled, and would not.
NOT_REPLACEABLE = names_with_alternatives("MetaWorld") - set(_FREE_IN_CLASSES.split())
_NOT_READABLE = {
    "init_qpos init_qvel _set_obj_xyz _get_obs_dict init_tcp": STATE,
    "compute_reward evaluate_state touching_object touching_main_object": (
        "Read the reward and the info of step(), after set_env_state() for another state."
    ),
    "set_xyz_action _reset_hand": "Call step() or reset().",
    "goal goal_space sawyer_observation_space": (
        "Read _target_pos, _random_reset_space or observation_space."
    ),
    "viewer _get_viewer viewer_setup": (
        'Move a camera through `model`, and call render(mode="human").'
    ),
}
_as_written: dict[int, dict[str, Any]] = {}  # by the id of a class, and ours are never freed


def instead_of_reading(name: str) -> str | None:
    return next((text for names, text in _NOT_READABLE.items() if name in names.split()), None)


def note_as_written(kind: type) -> None:
    """Remember what a class of ours and its bases hold, so that a later change shows."""
    for base in kind.__mro__:
        _as_written.setdefault(id(base), dict(vars(base)))


def check_not_replaced(owners: Iterable[Any], names: frozenset[str], instead: str) -> None:
    """Raise if one of these classes or objects has a value of its own for one of `names`."""
    for owner in owners:
        held, ours = vars(owner), _as_written.get(id(owner), {})
        for name in names.intersection(held):
            if name not in ours or ours[name] is not held[name]:
                kind = owner if isinstance(owner, type) else type(owner)
                raise TypeError(
                    f"{kind.__name__} has its own {name}, which jaxenvs would not call or read."
                    f" {instead}"
                )


def read_only(values: Any) -> np.ndarray:
    """A copy that cannot be edited in place, since that would have no effect."""
    array = np.array(values)
    array.flags.writeable = False
    return array


class FixedBox(gymnasium.spaces.Box):
    """A space whose bounds can be neither edited nor replaced."""

    def __init__(self, low: Any, high: Any) -> None:
        box = gymnasium.spaces.Box(np.array(low), np.array(high), dtype=np.float64)
        vars(self).update(vars(box), low=read_only(low), high=read_only(high))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("low", "high"):
            raise AttributeError(f"Setting {name} would have no effect here. Set _last_rand_vec.")
        super().__setattr__(name, value)


class StandIn:
    """Stands for an object of the original's. A name that its class does not declare raises."""

    _settable: tuple[str, ...] = ()
    _what: str
    _instead: str

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self._what}.{name} is not available in jaxenvs. {self._instead}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._settable:
            raise AttributeError(f"Setting {self._what}.{name} has no effect here. {self._instead}")
        super().__setattr__(name, value)
