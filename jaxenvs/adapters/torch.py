"""A batch as a Gymnasium vector environment whose arrays are PyTorch tensors."""

from typing import TYPE_CHECKING, Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode

from jaxenvs.adapters import programs
from jaxenvs.adapters.gymnasium.vector import GymnasiumVectorEnv
from jaxenvs.adapters.rows import Uploads
from jaxenvs.adapters.source import Request
from jaxenvs.core.checks import import_extra

if TYPE_CHECKING:
    torch: Any
else:
    torch = import_extra("torch", "torch")


class TorchVectorEnv(GymnasiumVectorEnv):
    """Takes and gives tensors on JAX's default device, which share memory with JAX's arrays.

    A world restarts in the step that ends its episode. `info` has that step's entries, and
    `info["final_obs"]` the observation that each action led to, before any restart.

    Args:
        env: An id, a `"module:callable"` path, an environment, or `(env, params)`.
        num_envs: The number of worlds.
        **options: As for `GymnasiumVectorEnv`, but for `autoreset_mode`.

    Attributes:
        device: The `torch.device` of every tensor.
    """

    def __init__(self, env: Request, num_envs: int = 1, **options: Any) -> None:
        mode = options.pop("autoreset_mode", AutoresetMode.SAME_STEP)
        if mode not in (AutoresetMode.SAME_STEP, AutoresetMode.SAME_STEP.value):
            raise ValueError(f"TorchVectorEnv restarts worlds in the same step, not by {mode!r}.")
        if (platform := _default_device().platform) not in ("cpu", "gpu"):
            raise RuntimeError(
                f"PyTorch cannot share the memory of a {platform}. Use GymnasiumVectorEnv."
            )
        super().__init__(env, num_envs, autoreset_mode=mode, **options)
        self._take_device()

    def __getstate__(self) -> dict[str, Any]:
        """The device is that of the process that opens the pickle."""
        return {name: x for name, x in vars(self).items() if name not in ("device", "_params")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._take_device()

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Reset all worlds. World i takes `seed + i`."""
        if "reset_mask" in (options or {}):
            raise ValueError("TorchVectorEnv takes no reset_mask: its worlds restart on their own.")
        # Naming the device keeps a small batch from moving to the CPU.
        with jax.default_device(_default_device()):
            obs, info = super().reset(seed=seed, options=options)
        info = {name: x for name, x in info.items() if not name.startswith("_")}
        return _tensors(jax.tree.map(jnp.array, (obs, info)))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch = self._batch
        batch.check_started(batch.everyone)
        actions = self._arrays(self.single_action_space, actions)
        # The clock starts again with each episode, so with the same keys they would all be alike.
        batch.records["keys"][:, 1, 1] += 1
        keys, params = np.array(batch.records["keys"]), self._params.of(batch.params)
        batch.states, final_obs, packed, obs = programs.step_and_restart(
            batch.env, keys, batch.states, actions, params
        )
        batch.records["observation"] = obs
        reward, terminated, truncated, info = programs.unpack(packed, _tensors, _tensors)
        done = terminated | truncated
        info |= {"final_info": dict(info), "final_obs": _tensors(final_obs)}
        self._show()
        masks = {"_final_info": done, "_final_obs": done.clone()}
        return _tensors(obs), reward, terminated, truncated, info | masks

    def _take_device(self) -> None:
        self._params = Uploads()
        try:
            self.device = _tensors(jnp.zeros(1)).device
        except (AssertionError, RuntimeError) as error:
            raise RuntimeError(
                f"JAX is on {_default_device()}, which this build of PyTorch cannot use. Install"
                " one that can, or set JAX_PLATFORMS=cpu."
            ) from error

    def _arrays(self, space: Any, actions: Any) -> Any:
        """The checked actions in JAX. A tensor is copied only to change its type or its place."""
        if isinstance(space, gymnasium.spaces.Dict):
            return {key: self._arrays(part, actions[key]) for key, part in space.items()}
        if isinstance(space, gymnasium.spaces.Tuple):
            return tuple(self._arrays(*pair) for pair in zip(space, actions, strict=True))
        tensor, shape = torch.as_tensor(actions).detach(), (self.num_envs, *space.shape)
        if tensor.shape != shape:
            raise ValueError(
                f"The actions of {self.num_envs} worlds must have shape {shape}, not"
                f" {tuple(tensor.shape)}."
            )
        dtype = getattr(torch, space.dtype.name)
        if isinstance(space, gymnasium.spaces.Discrete):
            dtype, last = torch.int32, int(space.n) - 1
            if len(wrong := tensor[tensor != tensor.to(dtype).clamp(0, last)]):
                raise ValueError(
                    f"An action must be a whole number from 0 to {last}, not {wrong[0].item()}."
                )
        return jnp.from_dlpack(tensor.to(self.device, dtype).contiguous())


def _default_device() -> Any:
    return jnp.zeros(()).device


def _tensors(arrays: Any) -> Any:
    return jax.tree.map(torch.from_dlpack, arrays)
