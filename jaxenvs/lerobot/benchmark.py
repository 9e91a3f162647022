"""What a LeRobot policy is tested on: an environment, its tasks, and what the policy is shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxenvs.core.environment import Env


class Task(NamedTuple):
    """An index into the environment's `task_names`, and the sentence that the policy gets."""

    task_id: int
    instruction: str


@dataclass(frozen=True)
class Benchmark:
    """LeRobot reports each of `suites`, and each task in it by its position.

    Attributes:
        observe: `observe(observations, states)` gives a batch of worlds' features, by LeRobot's
            names. The states are those of `env.unwrapped`.
        shapes: The shape of each of those features in one world.
    """

    env: Env
    params: Any
    suites: Mapping[str, Sequence[Task]]
    observe: Callable[[Any, Any], dict[str, Any]]
    shapes: Mapping[str, tuple[int, ...]]
