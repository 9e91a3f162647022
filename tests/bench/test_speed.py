import json
from importlib import metadata

import mujoco
import speed


def test_the_results_name_mujocos_version_without_a_distribution_of_that_name(
    monkeypatch, tmp_path
):
    # A plain install has only `mujoco-core`; some extras bring `mujoco` too.
    discover = metadata.Distribution.discover
    monkeypatch.setattr(
        metadata.Distribution,
        "discover",
        lambda **query: iter(()) if query.get("name") == "mujoco" else discover(**query),
    )
    monkeypatch.setitem(speed.SECTIONS, "goright", lambda seconds: {})
    speed.main(["goright"], out=tmp_path)
    results = json.loads((tmp_path / "speed.json").read_text())
    assert results["machine"]["mujoco"] == mujoco.__version__
