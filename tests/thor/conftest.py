import pytest

from tests.thor.launcher import StandIn


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The client writes to the home folder, and deletes old builds from it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("DISPLAY", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def stand_in(tmp_path):
    pytest.importorskip("ai2thor")
    stand_in = StandIn(tmp_path)
    yield stand_in
    assert stand_in.survivors == []
