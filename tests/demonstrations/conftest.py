import pytest

from jaxenvs import demonstrations
from jaxenvs.core import registry
from tests.demonstrations.support import FETCH, MIX, Walk


@pytest.fixture(scope="module", autouse=True)
def walk(private_registry, quick_compiles):
    registry.register("Walk", Walk)


@pytest.fixture(scope="module", params=[MIX, FETCH], ids=["mix", "fetch"])
def collected(request):
    """The arguments of a collection, and what `collect` gives for them."""
    return request.param, demonstrations.collect(**request.param)
