"""MuJoCo's equations, written for thousands of small worlds. See docs/tuned-engine.md."""

from jaxenvs.physics._tuned._stepper import make_stepper

__all__ = ["make_stepper"]
