"""What a dataset is asked to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxenvs.core.checks import check_count, check_flag, key_from_seed

_MOST_EPISODES = 10**7


@dataclass(frozen=True)
class Request:
    """The arguments of `collect`, which says what they mean."""

    env_id: str
    episodes: int
    seed: int = 0
    noise: float = 0.0
    options: dict[str, Any] | None = None
    policy: Any = "expert"
    sample: bool = False
    only_successes: bool = False
    patience: int | None = None
    cameras: str | Sequence[str] | Mapping[str, Any] = ()
    width: int | None = None
    height: int | None = None
    states: bool = False

    def __post_init__(self) -> None:
        check_count("episodes", self.episodes, most=_MOST_EPISODES)
        key_from_seed(self.seed)
        if not 0 <= self.noise < np.inf:
            raise ValueError(f"noise must be zero or more, not {self.noise}.")
        for name in ("sample", "only_successes", "states"):
            check_flag(name, getattr(self, name))
        if self.patience is not None:
            check_count("patience", self.patience)
            if not self.only_successes:
                raise ValueError("patience has a meaning only when only successes are kept.")
        if not self.cameras and (self.width, self.height) != (None, None):
            raise ValueError("width and height are those of pictures: name a camera too.")
