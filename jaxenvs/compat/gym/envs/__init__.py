"""Old Gym's registry. None of Gym's own environments are in it."""

from jaxenvs.compat.gym.envs.registration import make, register, registry, spec

__all__ = ["make", "register", "registry", "spec"]
