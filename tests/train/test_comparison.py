import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxenvs.train.comparison import compare
from tests.command_line import exit_code

DATA = Path(__file__).parents[1] / "data"


def run_in(folder, seed, success, env_options=None, **settings):
    metrics = json.loads((DATA / "metrics-v2.json").read_text())
    metrics["config"] |= {"seed": seed, **settings}
    metrics |= {"success_rate": success, "return": 10 * success, "env_options": env_options or {}}
    metrics["curve"] = [{"steps": x, "success_rate": success, "return": x} for x in (10, 20)]
    folder.mkdir()
    (folder / "metrics.json").write_text(json.dumps(metrics))
    return folder


def test_runs_are_grouped_by_the_settings_that_differ(tmp_path, capsys):
    rates = [0.0, 0.5, 0.6, 1.0, 1.0]
    runs = [run_in(tmp_path / f"a{n}", n, x, epochs=1) for n, x in enumerate(rates)]
    runs.append(run_in(tmp_path / "b", 0, 0.25, {"name": "$x_$"}, epochs=3))
    assert exit_code("compare", *runs, "--out", tmp_path / "both.png") == 0
    heading, first, second, _ = map(str.split, capsys.readouterr().out.splitlines())
    assert heading == ["epochs", "option.name", "seeds", "success", "return"]
    assert first[:4] == ["1", "-", "5", "70.0%"] and second == ["3", "$x_$", "1", "25.0%", "2.5"]
    assert Image.open(tmp_path / "both.png").format == "PNG"

    every_draw = np.sort(np.stack(np.meshgrid(*[rates] * 5), -1).reshape(-1, 5))
    exact = np.quantile(every_draw[:, 1:4].mean(1), [0.025, 0.975])
    assert compare(runs)[0].estimate("success_rate")["interval"] == pytest.approx(exact, abs=0.04)


def test_a_seed_counts_once(tmp_path):
    first, again = run_in(tmp_path / "a", 0, 1.0), run_in(tmp_path / "b", 0, 0.0)
    assert compare([first, first])[0].as_dict()["seeds"] == [0]
    with pytest.warns(UserWarning, match="b is left out: it repeats seed 0"):
        assert compare([first, again])[0].estimate("success_rate") == {"iqm": 1, "interval": None}


def test_a_run_that_has_trained_on_gives_no_stale_figure(tmp_path, capsys):
    folder = run_in(tmp_path / "a", 0, 1.0)
    shutil.copy(DATA / "checkpoint-v4.msgpack", folder / "checkpoint.msgpack")
    assert exit_code("compare", folder, "--json", "--out", tmp_path / "a.svg") == 0
    (group,) = json.loads(capsys.readouterr().out)["groups"]
    assert (group["seeds"], len(group["unfinished"]), group["success_rate"]) == ([], 1, None)


def test_runs_of_two_releases_are_kept_apart(tmp_path):
    for version in (1, 2):
        (tmp_path / str(version)).mkdir()
        shutil.copy(DATA / f"metrics-v{version}.json", tmp_path / str(version) / "metrics.json")
    old, new = compare([tmp_path / "1", tmp_path / "2"])
    assert (old.settings["jaxenvs"], new.settings["jaxenvs"]) == ("unknown", "0.2.0")
    assert old.estimate("return") and new.estimate("return")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "not the folder of a run"),
        ("{", "metrics.json"),
        ('{"format_version": 2}', "metrics.json"),
        ('{"format_version": 99}', "format version 99"),
    ],
)
def test_what_is_not_a_run_is_named(content, message, tmp_path, capsys):
    if content:
        (tmp_path / "metrics.json").write_text(content)
    assert exit_code("compare", tmp_path, "--out", tmp_path / "a.png") == 1
    assert message in capsys.readouterr().err and not (tmp_path / "a.png").exists()
