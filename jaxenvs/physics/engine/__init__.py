"""MuJoCo's equations, written for thousands of small worlds. See docs/internals/engine.md."""

from jaxenvs.physics.engine.stepper import make_stepper
from jaxenvs.physics.engine.support import suits_kernel, unsupported_features

__all__ = ["make_stepper", "suits_kernel", "unsupported_features"]
