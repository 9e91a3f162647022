"""Episodes of an expert or a trained policy, as arrays and as datasets that other tools open."""

from jaxenvs.demonstrations.collecting import Summary, collect, record
from jaxenvs.demonstrations.npz import Demonstrations, load
from jaxenvs.demonstrations.replay import Replay

__all__ = ["Demonstrations", "Replay", "Summary", "collect", "load", "record"]
