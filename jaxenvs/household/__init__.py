"""RL-THOR's household tasks in rooms of boxes, as pure JAX functions."""

import lazy_loader

# The public names are in __init__.pyi. They load on first use, so that `import jaxenvs` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
