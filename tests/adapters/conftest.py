import matplotlib
import pytest


@pytest.fixture(autouse=True, scope="module")
def light_and_headless(quick_compiles):
    matplotlib.use("agg")
