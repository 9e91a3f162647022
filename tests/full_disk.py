"""A disk that fills up, as under `ulimit -f`."""

import resource
import sys
from contextlib import contextmanager
from unittest import mock

import jax


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Python and JAX would leave halves of files in the caches that other tests use.
    option = "jax_persistent_cache_min_compile_time_secs"
    seconds = jax.config.values[option]
    jax.config.update(option, float("inf"))
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        jax.config.update(option, seconds)
