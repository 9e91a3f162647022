"""The environments behind the interfaces of Gymnasium, Gym, gym3, Stable-Baselines3 and Brax."""

import lazy_loader

from jaxenvs.core.machine import devices

devices.share_gpu_memory()  # with PyTorch, which most of these interfaces' users train with

# The public names are in __init__.pyi. They load on first use, as their clients may be absent.
__getattr__, _, _public = lazy_loader.attach_stub(__name__, __file__)
# `import *` must work without the extras that these need.
__all__ = [name for name in _public if name not in ("BraxEnv", "SB3VecEnv", "TorchVectorEnv")]


def __dir__() -> list[str]:
    return __all__
