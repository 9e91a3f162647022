import pytest

from jaxenvs import _registry


@pytest.fixture(scope="module", autouse=True)
def private_registry():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_registry, "_entries", dict(_registry._entries))
        yield
