"""An environment with Brax's interface."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from gymnax.environments import spaces
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxenvs.adapters.source import Request, Source, flattened
from jaxenvs.core.checks import check_shape, import_extra
from jaxenvs.core.episodes import episode_length, judges_last_step, success_flag
from jaxenvs.core.foreign import as_env
from jaxenvs.core.transforms.batching import any_world, select
from jaxenvs.storage.pickles import PickledByName

_base = import_extra("brax.envs.base", "brax")
if TYPE_CHECKING:
    Env = Any
else:
    Env = _base.Env

# Where Brax's `AutoResetWrapper` keeps the start that it returns to.
_NEXT_START = ("first_obs", "first_pipeline_state")
_PMAP_AXIS = "i"  # must match the axis of Brax's trainers, as a program can have only one mesh


def _device_put_replicated(tree: Any, devices: Sequence[Any]) -> Any:
    sharding = NamedSharding(Mesh(list(devices), _PMAP_AXIS), PartitionSpec(_PMAP_AXIS))
    return jax.tree.map(lambda x: jax.device_put(jnp.stack([x] * len(devices)), sharding), tree)


class BraxEnv(PickledByName, Env):
    """A Brax `Env`. As Brax expects, it has no time limit and never resets by itself.

    A dict observation becomes one vector. A discrete action is given as one score for each
    choice, and the highest is taken. Brax's `AutoResetWrapper` usually repeats one start for ever;
    this environment hands it a new start for each episode.

    Brax adds up each of `metrics` over an episode. Both `success` and `diverged` add up to 0 or 1.

    Brax 0.14's trainers call `jax.device_put_replicated`, which JAX 0.10 removed. Making this
    environment supplies that function where it is missing.

    Args:
        env: An id, a `"module:callable"` path, an environment, or `(env, params)`.
        **options: The options of `jaxenvs.make`.

    Attributes:
        episode_length: The environment's time limit, to pass to the trainer.
    """

    def __init__(self, env: Request, **options: Any) -> None:
        source = Source(env, options)
        source.check_can_step_without_reset()
        name = source.env.name
        if source.env.on_host:
            raise ValueError(f"Brax copies states, and {name} runs on the host.")
        if hasattr(source.env, "continued") and source.params.task_id < 0:
            raise ValueError(
                f"Brax starts each episode afresh, so {name} would never leave its first task."
                " Train on each task in turn, with the option params.task_id."
            )
        if not hasattr(jax, "device_put_replicated"):
            jax.device_put_replicated = _device_put_replicated  # type: ignore[assignment]
        self.jax_env, self.params = flattened(source.env, source.params), source.params
        self.episode_length = episode_length(source.env, self.params)
        self._action_space = self.jax_env.action_space(self.params)
        self._discrete = isinstance(self._action_space, spaces.Discrete)

    @property
    def observation_size(self) -> Any:
        shape = self.jax_env.observation_space(self.params).shape
        return shape[0] if len(shape) == 1 else shape

    @property
    def action_size(self) -> int:
        return self._action_space.n if self._discrete else self._action_space.shape[0]

    @property
    def backend(self) -> str:
        return as_env(self.jax_env).backend or "jax"

    def reset(self, rng: jax.Array) -> Any:
        rng, key = jax.random.split(rng)
        obs, state = self.jax_env.reset(key, self.params)
        reward, done, success, diverged = jnp.zeros(4)
        metrics = {"success": success, "diverged": diverged}
        return _base.State(state, obs, reward, done, metrics, {"rng": rng, "totals": dict(metrics)})

    def step(self, state: Any, action: jax.Array) -> Any:
        check_shape("action", action, (self.action_size,))
        rng, step_key, start_key = jax.random.split(state.info["rng"], 3)
        obs, stepped, reward, terminated, info = self.jax_env.step_env(
            step_key,
            state.pipeline_state,
            jnp.argmax(action) if self._discrete else action,
            self.params,
        )
        earlier = jax.tree.map(lambda x: x * (state.pipeline_state.time > 0), state.info["totals"])
        totals = self._totals(earlier, info)
        if "episode_metrics" in state.info:
            # With its `action_repeat`, Brax counts only the last step's metrics.
            goes_on = 1 - state.info["episode_done"]
            earlier = {name: state.info["episode_metrics"][name] * goes_on for name in totals}
        return state.replace(
            pipeline_state=stepped,
            obs=obs,
            reward=jnp.asarray(reward, float),
            done=jnp.asarray(terminated | (totals["diverged"] > 0), float),
            metrics=state.metrics | {name: totals[name] - earlier[name] for name in totals},
            info=state.info | self._next_start(state, start_key) | {"rng": rng, "totals": totals},
        )

    def _totals(self, earlier: dict[str, Any], info: dict[str, Any]) -> dict[str, Any]:
        """Whether the episode is solved, and whether it diverged, were it to end at this step."""
        flag = success_flag(info)
        success = jnp.asarray(0 if flag is None else flag > 0, float)
        if not judges_last_step(self.jax_env, info):
            success = jnp.maximum(success, earlier["success"])
        diverged = jnp.maximum(info.get("diverged", False), earlier["diverged"])
        return {"success": success * (1 - diverged), "diverged": diverged}

    def _next_start(self, state: Any, key: jax.Array) -> dict[str, Any]:
        """In an episode's first step, draw the start of the one that follows."""
        if _NEXT_START[0] not in state.info:
            return {}
        used, kept = state.pipeline_state.time == 0, tuple(state.info[name] for name in _NEXT_START)
        start = jax.lax.cond(
            any_world(used),
            lambda: select(used, self.jax_env.reset(key, self.params), kept),
            lambda: kept,
        )
        return dict(zip(_NEXT_START, start, strict=True))
