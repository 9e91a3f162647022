"""The `metaworld` package's own API, over our tasks. `install` makes it answer to that name."""

import lazy_loader

from jaxenvs.metaworld.variations import GOALS_PER_TASK as _GOALS_PER_TASK

# The public names are in __init__.pyi. They load on first use, as Gymnasium's ids need few of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# Scripts set these, to give their benchmarks more goals or fewer, or to show or hide the goals.
_N_GOALS = _GOALS_PER_TASK
_MT_OVERRIDE, _ML_OVERRIDE = {"partially_observable": False}, {"partially_observable": True}
