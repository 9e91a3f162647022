"""A batch's jitted calls. All adapters share one compilation for each environment and size."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.environment import Env
from jaxenvs.core.transforms.batching import select
from jaxenvs.core.transforms.programs import owned_jit

# The dtypes that Gymnasium's own vectorisers give to Python's numbers.
_WIDE = {"f": np.float64, "i": np.int64}
_OUTCOME = ("/reward", "/terminated", "/truncated")


@owned_jit()
def merge(env: Env, mask: Any, chosen: Any, others: Any) -> Any:
    return jax.vmap(select)(mask, chosen, others)


def _key(words: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@owned_jit()
def reset(env: Env, keys: Any, params: Any) -> Any:
    return jax.vmap(env.reset)(_key(keys[:, 0]), params)


@owned_jit()
def reset_to(env: Env, keys: Any, variations: Any, params: Any) -> Any:
    for_look = {"key": _key(keys[:, 0])} if env.backend else {}
    return jax.vmap(env.reset_to)(variations, params, **for_look)


@owned_jit()
def step(env: Env, keys: Any, states: Any, actions: Any, params: Any) -> Any:
    """Step without autoreset. Returns the states, the observations, and the input of `unpack`."""

    def step_world(key: jax.Array, state: Any, action: Any, params: Any) -> Any:
        obs, state, reward, terminated, truncated, info = env.step_without_reset(
            key, state, action, params
        )
        outcome = [jnp.asarray(reward, float), jnp.asarray(terminated, bool), truncated]
        return state, obs, outcome, info

    keys = _step_keys(keys, states)
    states, obs, outcome, info = jax.vmap(step_world)(keys, states, actions, params)
    return states, obs, _pack(outcome, info)


@owned_jit()
def step_and_restart(env: Env, keys: Any, states: Any, actions: Any, params: Any) -> Any:
    """Step with autoreset. Returns what `step` does, and the observations after the restarts."""
    keys = _step_keys(keys, states)
    restarted_obs, states, *outcome, info = jax.vmap(env.step)(keys, states, actions, params)
    obs = info.pop("final_observation")
    return states, obs, _pack(outcome, info), restarted_obs


@owned_jit()
def start_info(env: Env, states: Any, params: Any) -> dict[str, Any]:
    """The entries of a step's `info` that are known at a reset."""
    inner = env.unwrap(states)
    known = {"task_id": inner.task_id} if hasattr(inner, "task_id") else {}
    return known | jax.vmap(env.start_info)(states, params)


def _step_keys(keys: Any, states: Any) -> jax.Array:
    return jax.vmap(jax.random.fold_in)(_key(keys[:, 1]), states.time)


def _pack(outcome: list[jax.Array], info: dict[str, Any]) -> Any:
    """Stack the scalars of each dtype, because every array that leaves JAX has a fixed cost."""
    entries = info | dict(zip(_OUTCOME, outcome, strict=True))
    groups, others = defaultdict(list), {}
    for name, value in entries.items():
        if isinstance(value, jax.Array) and value.ndim == 1:
            groups[value.dtype].append(name)
        else:
            others[name] = value
    stacks = {tuple(names): jnp.stack([entries[n] for n in names]) for names in groups.values()}
    return stacks, others


def _wide_copy(array: jax.Array) -> np.ndarray:
    return np.asarray(array).astype(_WIDE.get(array.dtype.kind, array.dtype))


def unpack(
    packed: Any, of_stack: Callable[..., Any] = _wide_copy, of_other: Callable[..., Any] = np.array
) -> tuple[Any, Any, Any, dict[str, Any]]:
    """A step's rewards, terminations, truncations and infos, by default as NumPy arrays."""
    stacks, others = packed
    entries = jax.tree.map(of_other, others) if others else {}
    for names, stack in stacks.items():
        entries.update(zip(names, of_stack(stack), strict=True))
    reward, terminated, truncated = map(entries.pop, _OUTCOME)
    return reward, terminated, truncated, entries
