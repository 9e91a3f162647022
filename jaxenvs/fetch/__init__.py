"""Goal-conditioned tasks for the Fetch robot: reach, push, slide, place and rearrange."""

import lazy_loader

# The public names are in __init__.pyi. They load on first use, so that `import jaxenvs` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
