"""The three classes of each task. They are attributes of this module, for pickles to find."""

from typing import Any

import numpy as np

from jaxenvs.compat.metaworld.goals import draw_start
from jaxenvs.compat.metaworld.names import camel_case
from jaxenvs.compat.metaworld.sawyer_xyz_env import TASK_CLASSES, SawyerXYZEnv
from jaxenvs.core.checks import check_seed


def _init_with_one_goal(
    self: Any, seed: int | None = None, render_mode: str | None = None, **options: Any
) -> None:
    """It keeps to the one start that `seed` gives, until `_freeze_rand_vec` is set to False."""
    if seed is not None:
        check_seed(seed)
    SawyerXYZEnv.__init__(self, render_mode, **options)
    self._partially_observable, self._set_task_called = self._hides_goal, True
    generator = np.random if seed is None else np.random.RandomState(seed)
    self._last_rand_vec = draw_start(generator, self._variations(0))
    self._batch.reset(self._batch.everyone)
    if seed is not None:
        self.seed(seed)


def _with_one_goal(kind: str) -> dict[str, type[SawyerXYZEnv]]:
    own = {"__module__": __name__, "__init__": _init_with_one_goal, "_hides_goal": kind == "hidden"}
    names = {f"{task}-goal-{kind}": base for task, base in TASK_CLASSES.items()}
    return {name: type(camel_case(name), (base,), own) for name, base in names.items()}


GOAL_HIDDEN_CLASSES = _with_one_goal("hidden")
GOAL_OBSERVABLE_CLASSES = _with_one_goal("observable")
for _classes in (TASK_CLASSES, GOAL_HIDDEN_CLASSES, GOAL_OBSERVABLE_CLASSES):
    globals().update({kind.__name__: kind for kind in _classes.values()})
