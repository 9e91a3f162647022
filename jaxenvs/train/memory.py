"""Whether a run fits in memory: roughly from its shapes, then exactly once it is compiled."""

import itertools
from typing import Any

import jax

from jaxenvs.core.checks import check_count
from jaxenvs.core.machine.limits import bytes_of, check_memory
from jaxenvs.train.checkpoint import Run
from jaxenvs.train.config import Config, PassesConfig, SACConfig
from jaxenvs.train.environment import batch_size

_NUMBER = 4  # bytes
_WEIGHT_COPIES = 6  # the weights and Adam's two moments, before an update and after it
_NUMBERS_PER_SAMPLE = 5  # reward, log-probability, two values and advantage


def check_training_fits(run: Run, env: Any, params: Any, devices: int) -> None:
    """Refuse a run that cannot fit on a device, naming the settings behind its largest part."""
    config = run.config
    keys = jax.random.split(jax.random.key(0), batch_size(env, 1))
    shapes = jax.eval_shape(jax.vmap(env.reset, (0, None)), keys, params)
    obs, state = (bytes_of(part) // len(keys) for part in shapes)
    worlds, samples = config.num_envs // devices, config.batch_size // devices
    actions = sum(1 if leaf.categories else leaf.size for leaf in run.actions)
    inputs = sum(leaf.size for leaf in run.observations if not leaf.is_image)
    # The actor and the critic each have these layers.
    weights = 2 * sum(a * b for a, b in itertools.pairwise((inputs, *config.hidden_sizes)))
    # A sample has the observation before its step, and the one after.
    sample = 2 * obs + _NUMBER * (actions + _NUMBERS_PER_SAMPLE)
    activations = _NUMBER * 2 * sum(config.hidden_sizes)  # for each sample of a minibatch
    parts: dict[tuple[str, ...], int] = {
        ("num_envs", "num_steps"): samples * sample + 2 * worlds * (obs + state),
        ("hidden_sizes",): _NUMBER * _WEIGHT_COPIES * weights,
    }
    if isinstance(config, PassesConfig):
        parts["num_envs", "num_steps", "epochs"] = _NUMBER * samples * config.epochs  # shuffles
        rows = samples // config.num_minibatches
        parts["num_envs", "num_steps", "num_minibatches", "hidden_sizes"] = rows * activations
    if isinstance(config, SACConfig):
        # The buffer is held twice, from before an update and from after it.
        parts["replay_size",] = 2 * worlds * config.replay_length * sample
        rows = config.minibatch_size // devices
        parts["minibatch_size", "hidden_sizes"] = rows * (sample + activations)
        parts["gradient_steps",] = 3 * _NUMBER * config.gradient_steps  # their keys and losses
    what = _described(config, max(parts, key=parts.__getitem__))
    what += f" and {run.seeds} seeds" if run.seeds > 1 else ""
    check_memory(what, run.seeds * max(parts.values()))
    check_count("num_envs * num_steps on each device", samples, most=2**31 - 1)


def check_update_fits(config: Config, update: jax.stages.Compiled) -> None:
    """A CPU would start on an update that is too large, and be killed part of the way through."""
    if sizes := update.memory_analysis():
        needed = (
            sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + sizes.output_size_in_bytes
        )
        check_memory(_described(config, ("num_envs", "num_steps", "hidden_sizes")), needed)


def _described(config: Config, names: tuple[str, ...]) -> str:
    return "Training with " + ", ".join(f"{name}={getattr(config, name)}" for name in names)
