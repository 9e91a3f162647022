"""The originals' own APIs, with all their quirks, kept apart from the environments."""

from jaxenvs.core.machine import devices

devices.share_gpu_memory()  # with PyTorch, which most of the originals' users train with
