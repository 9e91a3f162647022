"""Each algorithm's settings. docs/guides/training.md explains them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import jax
from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StrictBool,
    ValidationError,
)

from jaxenvs.core.checks import check_choice
from jaxenvs.train.defaults import SAC_FOR_META_WORLD_GOALS, defaults_for
from jaxenvs.train.environment import THOR

_Fraction = Annotated[float, Field(ge=0, le=1)]
_WORLDS_PER_ACCELERATOR = 4096
_GPU_THREAD_GROUP = 32  # a GPU runs threads in groups, so each device gets a multiple of this
Size = Annotated[int, Field(gt=0, lt=2**31)]  # as arrays are indexed by 32 bits
_SIZES = (
    "num_envs", "num_steps", "hidden_sizes", "memory_size", "epochs", "replay_size",
    "minibatch_size",
)  # fmt: skip


class Config(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The settings that every algorithm has."""

    seed: int = Field(0, ge=0, lt=2**32)
    total_steps: PositiveInt = 1_000_000
    num_envs: Size = 128
    num_steps: Size = 64
    learning_rate: PositiveFloat = 1e-3
    optimizer: Literal["adam", "muon"] = "adam"
    max_grad_norm: PositiveFloat = 1.0
    hidden_sizes: tuple[Size, ...] = (128, 128)
    episode_limit: int | None = Field(None, gt=0, lt=2**31)
    eval_episodes: PositiveInt | None = None

    @property
    def batch_size(self) -> int:
        return self.num_envs * self.num_steps

    def sizes(self) -> str:
        """The settings that decide how much memory a run needs."""
        return ", ".join(f"{name}={getattr(self, name)}" for name in _SIZES if hasattr(self, name))

    def check_devices(self, devices: int) -> None:
        """Raise unless each of so many devices gets a share of every minibatch."""


class PassesConfig(Config, frozen=True):
    """For an algorithm that makes a few passes over each batch, and then drops it."""

    epochs: Size = 5
    num_minibatches: PositiveInt = 16
    initial_std: PositiveFloat = 0.7

    def check_devices(self, devices: int) -> None:
        if self.batch_size < self.num_minibatches * devices:
            raise ValueError(
                f"num_envs * num_steps gives each device {self.batch_size // devices} samples, too"
                f" few for num_minibatches={self.num_minibatches}."
            )


class PPOConfig(PassesConfig, frozen=True):
    """PPO's settings. The defaults suit Meta-World on a CPU."""

    discount: _Fraction = 0.99
    gae_lambda: _Fraction = 0.95
    clip_range: PositiveFloat = 0.2
    entropy_weight: NonNegativeFloat = 0.003
    final_entropy_weight: NonNegativeFloat | None = None
    bound_weight: NonNegativeFloat = 0.0
    activation: Literal["tanh", "relu"] = "tanh"
    layer_norm: StrictBool = False
    differences: StrictBool = False
    object_slots: StrictBool = False
    noise_correlation: float = Field(0.0, ge=0, lt=1)
    task_focus: float = Field(0.0, ge=0, lt=1)
    memory_size: int = Field(0, ge=0, lt=2**16)
    trial_episodes: int = Field(0, ge=0, lt=2**31)

    def check_devices(self, devices: int) -> None:
        super().check_devices(devices)
        if self.memory_size and self.num_envs < self.num_minibatches * devices:
            raise ValueError(
                "With memory a minibatch is made of whole worlds, and num_envs gives each device"
                f" {self.num_envs // devices}, too few for num_minibatches={self.num_minibatches}."
            )


class CloneConfig(PassesConfig, frozen=True):
    """The settings for cloning the scripted expert. The defaults suit pictures on a CPU."""

    total_steps: PositiveInt = 300_000
    num_steps: Size = 16
    epochs: Size = 2
    hidden_sizes: tuple[Size, ...] = (256, 256)
    initial_std: PositiveFloat = 0.3
    handover: float = Field(0.25, gt=0, le=1)


class SACConfig(Config, frozen=True):
    """SAC's settings."""

    num_envs: Size = 64
    num_steps: Size = 25
    hidden_sizes: tuple[Size, ...] = (256, 256)
    max_grad_norm: PositiveFloat = 10.0
    gradient_steps: Size = 100
    minibatch_size: Size = 256
    replay_size: Size = 500_000
    discount: _Fraction = 0.99
    target_rate: float = Field(0.01, gt=0, le=1)
    reward_scale: PositiveFloat = 1.0
    initial_temperature: PositiveFloat = 0.1
    target_entropy: float | None = None
    caution: _Fraction = 1.0
    random_steps: NonNegativeInt = 5000
    exploration: _Fraction = 0.0
    hindsight: _Fraction | None = None

    @property
    def replay_length(self) -> int:
        """How many steps of each world are kept."""
        return self.replay_size // self.num_envs

    def check_devices(self, devices: int) -> None:
        if self.minibatch_size % devices:
            raise ValueError(
                f"minibatch_size={self.minibatch_size} must be a multiple of the {devices} devices."
            )
        if self.replay_length < self.num_steps:
            raise ValueError(
                f"replay_size={self.replay_size} must be at least num_envs * num_steps, which is"
                f" {self.batch_size}."
            )


CONFIGS: dict[str, type[Config]] = {"ppo": PPOConfig, "sac": SACConfig, "clone": CloneConfig}


def configure(env_id: str, settings: Mapping[str, Any], algorithm: str = "ppo") -> Any:
    """The defaults for an environment with `settings` laid over them, or a one-line error."""
    for name, value in settings.items():
        check_choice(f"{algorithm.upper()} setting", name, CONFIGS[algorithm].model_fields)
        is_flag = CONFIGS[algorithm].model_fields[name].annotation is bool
        # pydantic takes True for 1.
        if not is_flag and any(isinstance(x, bool) for x in jax.tree.leaves(value)):
            raise ValueError(f"Bad {name} {value!r}: Input should be a number.")
    try:
        return CONFIGS[algorithm](**{**defaults_for(env_id, algorithm, settings), **settings})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"Bad {first['loc'][0]} {first['input']!r}: {first['msg']}.") from None


def fit_to_machine(
    env_id: str, env_options: Mapping[str, Any], settings: Mapping[str, Any], algorithm: str = "ppo"
) -> Any:
    """Like `configure`, but with enough worlds to fill accelerators, unless `num_envs` is given.

    More worlds must not mean fewer updates than the defaults make. So the default `total_steps`
    grows with the batch, and a smaller `total_steps` gets fewer worlds.
    """
    if "params.max_steps_in_episode" in env_options:  # which a family's default must not cut
        settings = {"episode_limit": None, **settings}
    if algorithm == "sac" and env_options.get("goal_conditioned"):
        settings = {**SAC_FOR_META_WORLD_GOALS, **settings}
    config = configure(env_id, settings, algorithm)
    on_cpu = jax.default_backend() == "cpu" or env_options.get("backend") == "native"
    # The others are held back by their gradient steps or their pictures, not by their worlds.
    is_ppo_on_vectors = algorithm == "ppo" and not env_options.get("cameras")
    if on_cpu or not is_ppo_on_vectors or env_id == THOR or "num_envs" in settings:
        return config
    defaults, devices = configure(env_id, {}), jax.device_count()
    widest, total_steps = _WORLDS_PER_ACCELERATOR * devices, config.total_steps
    if "total_steps" not in settings:
        total_steps *= widest // defaults.num_envs
    fewest_updates = defaults.total_steps // defaults.batch_size
    worlds = min(widest, total_steps // (fewest_updates * config.num_steps))
    num_envs = max(worlds - worlds % (_GPU_THREAD_GROUP * devices), defaults.num_envs)
    return config.model_copy(update={"num_envs": num_envs, "total_steps": total_steps})
