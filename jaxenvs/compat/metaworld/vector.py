"""One batch in this process, as each of the two classes that `vector_strategy` names."""

from collections.abc import Callable
from typing import Any

from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from jaxenvs.adapters.gymnasium.vector import GymnasiumVectorEnv


class SyncBatch(GymnasiumVectorEnv, SyncVectorEnv):  # type: ignore[misc]
    """Inherits `SyncVectorEnv` only so that scripts' `isinstance` tests pass."""


class AsyncBatch(GymnasiumVectorEnv, AsyncVectorEnv):  # type: ignore[misc]
    """Has no workers: an `_async` method does the work, and its `_wait` hands over the result."""

    _pending: tuple[str, Any] | None = None

    def reset_async(self, seed: Any = None, options: dict[str, Any] | None = None) -> None:
        self._start("reset", lambda: self.reset(seed=seed, options=options))

    def step_async(self, actions: Any) -> None:
        self._start("step", lambda: self.step(actions))

    def call_async(self, name: str, *args: Any, **kwargs: Any) -> None:
        self._start("call", lambda: self.call(name, *args, **kwargs))

    def reset_wait(self, timeout: float | None = None) -> Any:
        return self._finish("reset")

    def step_wait(self, timeout: float | None = None) -> Any:
        return self._finish("step")

    def call_wait(self, timeout: float | None = None) -> Any:
        return self._finish("call")

    def _start(self, name: str, work: Callable[[], Any]) -> None:
        if self._pending is not None:
            waiting = self._pending[0]
            raise AlreadyPendingCallError(f"Call {waiting}_wait before {name}_async.", waiting)
        self._pending = name, work()

    def _finish(self, name: str) -> Any:
        if self._pending is None or self._pending[0] != name:
            raise NoAsyncCallError(f"Call {name}_async before {name}_wait.", name)
        result, self._pending = self._pending[1], None
        return result
