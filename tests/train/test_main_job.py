import json

import pytest

from tests.command_line import exit_code


@pytest.mark.slow
def test_the_defaults_solve_reach(tmp_path):
    assert exit_code("train", "MetaWorld/reach-v3", "--out", tmp_path) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["backend"] == "mjx"
    assert metrics["success_rate"] >= 0.9
