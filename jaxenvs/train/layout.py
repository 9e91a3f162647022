"""What a network is told about the entries of a family's observation."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import BaseModel, NonNegativeInt

from jaxenvs.core.checks import check_choice, check_shape
from jaxenvs.core.environment import Env
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.metaworld.layout import FRAME_SIZE, GOAL, GRIPPER_SIZE
from jaxenvs.metaworld.sawyer_env import MetaWorld

_FINEST = 0.02  # metres; larger differences count by their logarithm
_NEEDS = {"differences": "Meta-World's own vector", "object_slots": "the household's object list"}


class Layout(BaseModel, frozen=True):
    """Checkpoints store this, so that a policy needs no environment.

    Attributes:
        differences: Pairs of entries whose difference is an input too. A grasp turns on
            millimetres between positions that vary by decimetres, which an MLP is slow to find.
        tasks: Those that the one-hot at the observation's end names, if there is one.
        items: For `object_slots`, the most items that one of the household's tasks has.
    """

    differences: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()
    tasks: tuple[str, ...] = ()
    items: NonNegativeInt = 0

    @classmethod
    def of(cls, env: Env, params: Any, config: Any) -> "Layout":
        """The layout that the settings ask for. Raises if the observation does not fit it."""
        if unfit := unfit_settings(env, params, config):
            raise ValueError(f"{unfit[0]} needs {_NEEDS[unfit[0]]}, which {env.name} lacks.")
        inner: Any = env.unwrapped
        if getattr(config, "object_slots", False):
            return cls(items=inner.num_items)
        if not getattr(config, "differences", False):
            return cls()
        # The object from the hand, the goal from the object, and the motion of both.
        hand, obj = range(3), range(GRIPPER_SIZE, GRIPPER_SIZE + 3)
        pairs = [*zip(obj, hand, strict=True)]
        if inner.goal_observable:
            pairs += zip(range(GOAL.start, GOAL.stop), obj, strict=True)
        pairs += [(entry, entry + FRAME_SIZE) for entry in range(obj.stop)]
        return cls(differences=tuple(pairs), tasks=tuple(inner.task_names) * inner.use_one_hot)

    def with_differences(self, vectors: jax.Array) -> jax.Array:
        if not self.differences:
            return vectors
        these, those = np.transpose(self.differences)
        return jnp.hstack([vectors, jnp.arcsinh((vectors[:, these] - vectors[:, those]) / _FINEST)])

    def task_in(self, obs: Any) -> jax.Array | None:
        return obs[:, -len(self.tasks) :].astype(jnp.float32) if self.tasks else None

    def as_trained(self, obs: jax.Array, tasks: Sequence[str], size: int) -> jax.Array:
        """An observation of an id with these `tasks`, with the one-hot of the trained mix."""
        for task in tasks:
            check_choice("task for this policy", task, self.tasks)
        plain = size - len(self.tasks)
        if np.shape(obs) == (plain,) and len(tasks) == 1:
            obs = jnp.append(obs, 1)
        check_shape("observation", obs, (plain + len(tasks),))
        places = np.array([self.tasks.index(task) for task in tasks])
        return jnp.append(obs[:plain], jnp.zeros(len(self.tasks)).at[places].add(obs[plain:]))


def unfit_settings(env: Env, params: Any, config: Any) -> list[str]:
    """The settings that are on, though the observation is another family's or a wrapper's."""
    chosen = [name for name in _NEEDS if getattr(config, name, False)]
    if not chosen:
        return []
    spaces = (each.observation_space(params) for each in (env, env.unwrapped))
    outer, own = (FlatSpace.of_space(space).leaves for space in spaces)
    paths = [leaf.path for leaf in own]
    fits = {
        "differences": isinstance(env.unwrapped, MetaWorld) and paths == [()],
        "object_slots": hasattr(env.unwrapped, "num_items") and ("objects",) in paths,
    }
    return [name for name in chosen if outer != own or not fits[name]]
