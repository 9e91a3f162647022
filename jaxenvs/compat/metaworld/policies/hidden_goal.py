"""A guess at a hidden goal. Our experts steer by it in tasks where the original's never look."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from jaxenvs.compat.metaworld.batch import task_source
from jaxenvs.compat.metaworld.goals import draw_start
from jaxenvs.metaworld.layout import GOAL

_OBJECT = slice(4, 7)
_STARTS = 64
_SURE_WITHIN, _ROUNDING = 0.005, 1e-5  # metres


class GoalGuess(NamedTuple):
    """Along each axis, the goal's mean place, or its mean offset from the object.

    Attributes:
        follows_object: For each axis, whether the offset varies less than the place does.
        is_sure: Whether the guess is right at every start, as for a goal on a fixture.
    """

    follows_object: np.ndarray
    mean: np.ndarray
    is_sure: bool

    def filled(self, obs: np.ndarray) -> np.ndarray:
        obs = obs.copy()
        obs[GOAL] = self.mean + self.follows_object * obs[_OBJECT]
        return obs


@functools.cache
def goal_guess(task: str) -> GoalGuess:
    stage, generator = task_source([task], 1, {}).env.unwrapped._stages[0], np.random.RandomState(0)
    starts = np.array([draw_start(generator, stage.task.variations) for _ in range(_STARTS)])
    firsts = np.array(jax.jit(jax.vmap(stage.first_observation))(starts), float)
    goals, objects = firsts[:, GOAL], firsts[:, _OBJECT]
    follows_object = (goals - objects).std(0) < goals.std(0) - _ROUNDING
    rest = goals - follows_object * objects
    return GoalGuess(follows_object, rest.mean(0), bool(rest.std(0).max() < _SURE_WITHIN))
