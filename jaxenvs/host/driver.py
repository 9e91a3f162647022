"""The callbacks of a `HostEnv`, and all that it keeps on the host."""

import itertools
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import jax
import numpy as np
from jax.experimental import io_callback

from jaxenvs.core.params import LARGEST_INT
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.core.transforms.batching import per_world
from jaxenvs.core.transforms.primitives import define_primitive
from jaxenvs.host.interrupts import InterruptWatch
from jaxenvs.host.worlds import Worlds

# Numbers the resets and steps of all environments, so that none accepts another's state.
_serials = itertools.count()


class StaleStateError(RuntimeError):
    """A state was stepped that is not the one the simulators are in."""


def _refuse(*_: Any, message: str) -> NoReturn:
    raise ValueError(message)


# A function is traced for one world before `vmap` gives it the batch, so a wrong batch size is
# only certain if it is still there when the program is lowered. This primitive raises then.
_wrong_batch = define_primitive("wrong_batch", _refuse, lambda x, message: [x], {None: _refuse})


class Driver:
    """Compiled programs refer to this and not to the environment, which can thus be freed.

    The simulators are closed once the environment and those programs are gone.
    """

    def __init__(
        self,
        worlds: Worlds,
        name: str,
        observations: FlatSpace,
        actions: FlatSpace,
        info: Mapping[str, Any],
    ) -> None:
        self._worlds, self._name, self._count = worlds, name, worlds.num_envs
        self._observations, self._actions, self._info = observations, actions, info
        self._closer = weakref.finalize(self, worlds.close)
        self._lock = threading.Lock()
        self._interrupts = InterruptWatch()
        self._serial = -1
        self._indices = np.arange(self._count, dtype=np.int32)
        self._error: BaseException | None = None

    def close(self) -> None:
        try:
            # Steps that are already dispatched may finish, unless an error is being raised.
            if self._closer.alive and self._error is None and sys.exception() is None:
                jax.effects_barrier()
        finally:
            self._closer()

    def with_host_errors(self, function: Callable[..., Any], *args: Any) -> Any:
        """Outside `jit`, raise the host's own exception instead of JAX's report of it."""
        self._error = None
        try:
            return function(*args)
        except (jax.errors.JaxRuntimeError, ValueError):
            if self._error is None:
                raise
        raise self._error

    def call(self, function: Callable[..., Any], result: Any, *args: Any) -> Any:
        """Call `function` once for all worlds. `result` has the shapes of one world's results."""

        def guarded(*args: Any) -> Any:
            with self._lock:
                try:
                    return self._run_or_close(function, *args)
                except BaseException as error:
                    self._error = error
                    raise

        def batched(first: jax.Array, *rest: Any) -> Any:
            size = len(first)
            if size != self._count:
                (first,) = _wrong_batch.bind(
                    first,
                    message=f"This environment was made with num_envs={self._count}, but was"
                    f" called for {size}. Use jax.vmap over exactly {self._count} worlds.",
                )
            shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct((size, *x.shape), x.dtype), result)
            return io_callback(guarded, shapes, first, *rest, ordered=True)

        return per_world(batched)(*args)

    def _run_or_close(self, function: Callable[..., Any], *args: Any) -> Any:
        if not self._closer.alive:
            raise RuntimeError(f"{self._name} is closed, by close() or by an earlier error.")
        try:
            self._interrupts.check()
            return function(*args)
        except StaleStateError:
            raise
        except BaseException:
            # Some worlds have stepped and some have not, and JAX has lost the results.
            self._closer()
            raise

    def reset(self, seeds: Any) -> Any:
        observation = self._worlds.reset(np.asarray(seeds))
        return self._observation_arrays(observation), self._new_state_ids()

    def step(self, autoreset: bool, control: Any, actions: list[Any]) -> Any:
        seeds, worlds, serials, time_is_up = np.asarray(control).T
        if (serials != self._serial).any():
            raise StaleStateError(
                f"This state of {self._name} is stale. A host simulator cannot be copied or"
                " rewound, so only the state from its latest reset or step can be stepped, and"
                " only once."
            )
        if (worlds != self._indices).any():
            raise StaleStateError(
                f"The states of {self._name} were reordered or repeated: expected worlds"
                f" {self._indices.tolist()}, got {worlds.tolist()}. Simulators cannot be copied."
            )
        action = self._actions.join(np.asarray(part) for part in actions)
        step = self._worlds.step(action, seeds, time_is_up.astype(bool), autoreset)
        final = self._observation_arrays(step.final_observation) if autoreset else []
        flags = np.asarray(step.terminated, bool), np.asarray(step.truncated, bool)
        return (
            (self._observation_arrays(step.observation), final),
            self._new_state_ids(),
            (np.asarray(step.reward, np.float32), *flags),
            {key: np.asarray(step.info[key], value.dtype) for key, value in self._info.items()},
        )

    def _observation_arrays(self, observation: Any) -> list[np.ndarray]:
        parts = zip(self._observations.split(observation), self._observations.leaves, strict=True)
        return [np.asarray(part, leaf.dtype) for part, leaf in parts]

    def _new_state_ids(self) -> np.ndarray:
        """Each world's `world` and `serial`. All earlier states become stale."""
        self._serial = next(_serials) % LARGEST_INT
        ids = np.full((self._count, 2), self._serial, np.int32)
        ids[:, 0] = self._indices
        return ids
