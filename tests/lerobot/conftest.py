"""These tests run in LeRobot's own environment, as .ci/run shows, and are left out elsewhere."""

import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("lerobot") else ["test_*.py"]


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory, quick_compiles):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path_factory.mktemp("datasets"))
        yield
