"""Without JAX's CPU backend, whatever needs a host callback says so before it starts anything."""

import jax
import pytest

import jaxenvs
from jaxenvs.adapters import from_gym3
from jaxenvs.host import HostEnv, from_gymnasium


@pytest.fixture
def platforms():
    """Sets what JAX_PLATFORMS does. The backends that have started stay as they are."""
    jax.devices()
    before = jax.config.values["jax_platforms"]
    yield lambda names: jax.config.update("jax_platforms", names)
    jax.config.update("jax_platforms", before)


def simulator():
    pytest.fail("A simulator was started.")


def thor():
    pytest.importorskip("ai2thor")
    from envs_thor_bridge import make

    make("absent.yaml")


@pytest.mark.parametrize(
    "build",
    [
        lambda: jaxenvs.make("MetaWorld/reach-v3", backend="native"),
        lambda: from_gymnasium(simulator),
        lambda: from_gym3(simulator),
        lambda: HostEnv(None),
        thor,
    ],
    ids=["native", "gymnasium", "gym3", "own worlds", "thor"],
)
def test_the_error_names_the_remedy(build, platforms):
    platforms("cuda")
    with pytest.raises(RuntimeError, match="Set JAX_PLATFORMS=cuda,cpu"):
        build()


@pytest.mark.parametrize("names", ["cuda,cpu", "cpu", "", None])
def test_any_setting_that_keeps_the_cpu_is_taken(names, platforms):
    platforms(names)
    with from_gymnasium("CartPole-v1")[0] as env:
        assert env.num_envs == 1
