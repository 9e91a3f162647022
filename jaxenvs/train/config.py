"""PPO's settings."""

from collections.abc import Mapping
from typing import Annotated, Any

import jax
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from jaxenvs.core.checks import check_choice
from jaxenvs.train.environment import THOR

_Fraction = Annotated[float, Field(ge=0, le=1)]

# Smaller batches, as Unity makes a few hundred steps a second and physics tens of thousands.
_THOR_DEFAULTS = {
    "total_steps": 100_000,
    "num_envs": 2,
    "num_steps": 128,
    "epochs": 4,
    "num_minibatches": 4,
    "learning_rate": 2.5e-4,
    "entropy_weight": 0.01,
    "eval_episodes": 10,
}
_WORLDS_PER_ACCELERATOR = 4096
_GPU_THREAD_GROUP = 32  # a GPU runs threads in groups, so each device gets a multiple of this


class PPOConfig(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """PPO's settings. The defaults suit Meta-World on a CPU; docs/training.md explains each."""

    seed: int = Field(0, ge=0, lt=2**32)
    total_steps: PositiveInt = 1_000_000
    num_envs: PositiveInt = 128
    num_steps: PositiveInt = 64
    epochs: PositiveInt = 5
    num_minibatches: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-3
    discount: _Fraction = 0.99
    gae_lambda: _Fraction = 0.95
    clip_range: PositiveFloat = 0.2
    entropy_weight: NonNegativeFloat = 0.003
    max_grad_norm: PositiveFloat = 1.0
    hidden_sizes: tuple[PositiveInt, ...] = (128, 128)
    initial_std: PositiveFloat = 0.7
    eval_episodes: PositiveInt | None = None

    @property
    def batch_size(self) -> int:
        return self.num_envs * self.num_steps


def configure(env_id: str, settings: Mapping[str, Any]) -> PPOConfig:
    """The defaults for an environment with `settings` laid over them, or a one-line error."""
    for name, value in settings.items():
        check_choice("PPO setting", name, PPOConfig.model_fields)
        if any(isinstance(x, bool) for x in jax.tree.leaves(value)):  # pydantic takes True for 1
            raise ValueError(f"Bad {name} {value!r}: Input should be a number.")
    try:
        return PPOConfig(**{**(_THOR_DEFAULTS if env_id == THOR else {}), **settings})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"Bad {first['loc'][0]} {first['input']!r}: {first['msg']}.") from None


def fit_to_machine(
    env_id: str, env_options: Mapping[str, Any], settings: Mapping[str, Any]
) -> PPOConfig:
    """Like `configure`, but with enough worlds to fill accelerators, unless `num_envs` is given.

    More worlds must not mean fewer updates than the defaults make. So the default `total_steps`
    grows with the batch, and a smaller `total_steps` gets fewer worlds.
    """
    config = configure(env_id, settings)
    on_cpu = jax.default_backend() == "cpu" or env_options.get("backend") == "native"
    if on_cpu or env_id == THOR or "num_envs" in settings:
        return config
    defaults, devices = configure(env_id, {}), jax.device_count()
    widest, total_steps = _WORLDS_PER_ACCELERATOR * devices, config.total_steps
    if "total_steps" not in settings:
        total_steps *= widest // defaults.num_envs
    fewest_updates = defaults.total_steps // defaults.batch_size
    worlds = min(widest, total_steps // (fewest_updates * config.num_steps))
    num_envs = max(worlds - worlds % (_GPU_THREAD_GROUP * devices), defaults.num_envs)
    return config.model_copy(update={"num_envs": num_envs, "total_steps": total_steps})
