"""Simulator states as named arrays, and pictures drawn from them."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import serialization, traverse_util
from gymnax.environments.environment import Environment

from jaxenvs.core.foreign import as_env
from jaxenvs.core.machine.limits import check_memory
from jaxenvs.core.registry import WRAPPER_OPTIONS, make
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.storage.sources import advising_import, check_sources, without_modules

SIDE = 84
_PIXELS_PER_CALL = 2**18
_MOST_FRAMES_PER_CALL = 16


def named_arrays(state: Any) -> dict[str, Any]:
    """A state's arrays under names such as "physics.qpos"."""
    arrays = traverse_util.flatten_dict(serialization.to_state_dict(state), sep=".")
    return {name: array for name, array in arrays.items() if array is not None}


class Replay:
    """Draws a dataset's stored states again, from any camera and with any look.

    Args:
        metadata: The dataset's, which says how its environment was made.
        options: Changes to the options of `jaxenvs.make`, such as `look` or `visual_targets`.

    Attributes:
        env: The environment, without its wrappers. `restore` gives its states.
        params: Its params.
    """

    def __init__(self, metadata: Mapping[str, Any], **options: Any) -> None:
        if wrapping := options.keys() & WRAPPER_OPTIONS:
            raise ValueError(f"A Replay has no wrappers, so {min(wrapping)} would have no effect.")
        described = metadata["env_id"], metadata["options"]
        env_id, stored = without_modules(*described)
        # Its backend may not exist on this machine.
        stored = {name: x for name, x in stored.items() if name not in ("backend", "fused")}
        with advising_import(*described):
            env, self.params = make(env_id, **stored | options)
        check_sources("The dataset", metadata.get("sources", {}), env, options)
        self.env = as_env(env).unwrapped
        _, self._template = jax.eval_shape(self.env.reset, jax.random.key(0), self.params)

    def restore(self, states: Mapping[str, Any]) -> Any:
        """The environment's state, from stored `states` with any leading axes."""
        wanted = named_arrays(self._template)
        if not isinstance(states, Mapping) or not states:
            raise ValueError("There are no states. Record them with --states, or states=True.")
        # LeRobot cannot hold an array of no numbers, and older datasets have no moved goals.
        zeros = {name for name, like in wanted.items() if not like.size} | {"goal_shift"}
        if missing := wanted.keys() - zeros - states.keys():
            raise ValueError(f"These are not states of {self.env.name}: {min(missing)} is missing.")
        leading, arrays = np.shape(states["time"]), {}
        for name, like in wanted.items():
            is_stored = like.size and name in states
            array = states[name] if is_stored else np.zeros(leading + like.shape)
            array = np.asarray(array, like.dtype)
            # LeRobot drops an axis of one.
            if array.shape != leading + like.shape and (array.shape, like.shape) != (leading, (1,)):
                raise ValueError(
                    f"These are not states of {self.env.name}: {name} has shape {array.shape}, not"
                    f" {leading + like.shape}."
                )
            arrays[name] = array.reshape(leading + like.shape)
        nested = serialization.to_state_dict(self._template)
        paths = traverse_util.flatten_dict(nested, keep_empty_nodes=True)
        merged = {path: arrays.get(".".join(path), x) for path, x in paths.items()}
        return serialization.from_state_dict(self._template, traverse_util.unflatten_dict(merged))

    def draw(
        self, states: Mapping[str, Any], camera: Any = None, width: int = SIDE, height: int = SIDE
    ) -> np.ndarray:
        """A uint8 picture of each state, of shape (..., height, width, 3).

        Args:
            camera: A name or a `View`; the environment's default one if None.
        """
        return draw(self.env, self.params, self.restore(states), camera, width, height)


def check_camera(env: Environment, camera: Any, width: int, height: int) -> None:
    if not as_env(env).cameras:
        raise ValueError(f"{env.name} has no cameras; the robots and the household do.")
    env.renderer.check_view(env.default_camera if camera is None else camera, width, height)


def draw(
    env: Environment, params: Any, states: Any, camera: Any, width: int, height: int
) -> np.ndarray:
    """Pictures of states with any leading axes.

    Recording and drawing again both come here, and use one size of batch however many states
    there are, so that they run one program and round alike.
    """
    check_camera(env, camera, width, height)
    leading, count = states.time.shape, states.time.size
    check_memory(f"Drawing {count:,} pictures", count * height * width * 3, on_host=True)
    rows = jax.tree.map(lambda x: x.reshape(count, *x.shape[len(leading) :]), states)
    batch = int(np.clip(_PIXELS_PER_CALL // (width * height), 1, _MOST_FRAMES_PER_CALL))
    name, view = (camera, None) if isinstance(camera, str) else (None, camera)
    pictures = np.empty((count, height, width, 3), np.uint8)
    for start in range(0, count, batch):
        chosen = np.arange(start, start + batch)
        some = jax.tree.map(lambda x, chosen=chosen: x.take(chosen, 0, mode="clip"), rows)
        drawn = _draw_batch(env, (name, width, height), view, params, some)
        pictures[start : start + batch] = np.asarray(drawn)[: count - start]
    return pictures.reshape(*leading, height, width, 3)


@owned_jit(1)
def _draw_batch(env: Environment, fixed: Any, view: Any, params: Any, states: Any) -> jax.Array:
    name, width, height = fixed
    camera = name if view is None else view
    return jax.vmap(lambda state: env.render(state, params, camera, width, height))(states)
