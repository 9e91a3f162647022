"""The step of gymnax 0.x, which PureJaxRL and rejax use."""

from typing import Any, Self

import jax.numpy as jnp
from gymnax.wrappers.compat import LegacyStepAPIWrapper

from jaxenvs.adapters.source import Request, Source, flattened
from jaxenvs.core.foreign import as_env, as_given
from jaxenvs.core.params import checked_params
from jaxenvs.storage.pickles import PickledByName


class FiveValueEnv(PickledByName, LegacyStepAPIWrapper):
    """`step` returns `(obs, state, reward, done, info)`. A dict observation becomes one vector.

    Args:
        env: An id, a `"module:callable"` path, an environment, or `(env, params)`.
        flatten: False keeps a dict observation.
        **options: The options of `jaxenvs.make`.
    """

    def __init__(self, env: Request, *, flatten: bool = True, **options: Any) -> None:
        source = Source(env, options)
        super().__init__(flattened(source.env, source.params) if flatten else as_given(source.env))
        self.default_params = source.params

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return super().__getattr__(name)

    def __deepcopy__(self, memo: Any) -> Self:
        # rejax deep-copies its environment. Ours holds locks, and is safe to share.
        return self

    # gymnax's own methods are jitted, which would hide the params and keep this object for ever.
    def reset(self, key: Any, params: Any = None) -> Any:
        return self._env.reset(key, checked_params(as_env(self), params))

    def step(self, key: Any, state: Any, action: Any, params: Any = None) -> Any:
        *results, terminated, truncated, info = self._env.step(
            key, state, action, checked_params(as_env(self), params)
        )
        return *results, jnp.logical_or(terminated, truncated), info
