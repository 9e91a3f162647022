import pytest
import typer

from bench.fidelity import mjcf
from tests.physics import meshes

FILES = {
    "gem": '<body euler="3 2 0"><geom type="mesh" mesh="m"/></body>',
    "ball": '<body><joint type="ball"/><geom size=".1"/></body>',
}


@pytest.mark.integration
def test_the_survey_counts_what_loads_and_measures_where_it_rests(tmp_path):
    asset = f"<compiler angle='degree'/><asset>{meshes.asset('m', meshes.prism(4))}</asset>"
    for name, body in FILES.items():
        text = f"<mujoco>{asset}<worldbody>{body}</worldbody></mujoco>"
        (tmp_path / f"{name}.xml").write_text(text)
    rows = mjcf.main([tmp_path])
    row = next(rows)
    assert [row[x] for x in ("Files", "Load", "On the tuned engine", "Within 1.5 mm")] == [
        2,
        1,
        1,
        1,
    ]
    with pytest.raises(typer.Exit) as verdict:
        next(rows)
    assert verdict.value.exit_code == 1  # as only half load
