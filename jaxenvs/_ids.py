"""The built-in ids. Factories are named, not imported, so that importing jaxenvs stays light."""

from jaxenvs._registry import register

register("GoRight-v0", "jaxenvs.goright:GoRight")
register("GoRight10-v0", "jaxenvs.goright:GoRight", num_prize_indicators=10)
