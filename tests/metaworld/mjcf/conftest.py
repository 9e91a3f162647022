import warnings

import pytest


@pytest.fixture
def write(tmp_path):
    def write(world, rest=""):
        path = tmp_path / "part.xml"
        path.write_text(f"<mujoco><worldbody>{world}</worldbody>{rest}</mujoco>")
        return path

    return write


@pytest.fixture
def with_meshes():
    warnings.filterwarnings("ignore", ".*mesh is not drawn")
