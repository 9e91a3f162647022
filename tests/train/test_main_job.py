import json

import pytest

from jaxenvs._cli import main


@pytest.mark.slow
def test_the_defaults_solve_reach(tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "MetaWorld/reach-v3", "--out", str(tmp_path)])
    assert json.loads((tmp_path / "metrics.json").read_text())["success_rate"] >= 0.9
