import json

import pytest

from tests.command_line import exit_code


@pytest.mark.slow
def test_the_defaults_solve_reach(tmp_path):
    assert exit_code("train", "MetaWorld/reach-v3", "--out", tmp_path) == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["success_rate"] >= 0.9
