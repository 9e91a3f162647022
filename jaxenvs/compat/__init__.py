"""The originals' own APIs, with all their quirks, kept apart from the environments."""

import lazy_loader

from jaxenvs.core.machine import devices

devices.share_gpu_memory()  # with PyTorch, which most of the originals' users train with
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
