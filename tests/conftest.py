"""Settings for the whole suite."""

import gc
import os

import jax
import pytest

from jaxenvs.core import registry

pytest_plugins = ["pytester", "tests.no_skips"]

# Tracing makes millions of objects that live on, and Python would scan them again and again.
gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(pytestconfig):
    """Keep compiled programs for child processes and later runs. `--cache-clear` drops them."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(pytestconfig.cache.mkdir("xla"))
    jax.config.update("jax_compilation_cache_dir", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", folder)
        patch.setenv("XDG_CACHE_HOME", str(pytestconfig.cache.mkdir("home")))  # for kernels
        yield


@pytest.fixture(scope="module", autouse=True)
def private_registry():
    """What one module registers must not reach another."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_entries", dict(registry._entries))
        yield


@pytest.fixture(scope="module")
def quick_compiles():
    """Skip LLVM's optimisations, for modules that compile far more than they run."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        yield
    jax.config.update("jax_disable_most_optimizations", before)
