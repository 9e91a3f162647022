"""The speed suite from its command to its page, with made-up figures in place of measurements."""

import json
import subprocess
from contextlib import contextmanager
from importlib import metadata
from pkgutil import resolve_name
from types import SimpleNamespace

import mujoco
import pytest

from bench.speed import metaworld, others, rate, release, suite

FIGURES = {"steps_per_second": 2000.0, "peak_mib": 512.0, "compile_seconds": 4.0, "seconds": 5.0}
TABLES = [
    "peers",
    "mt50",
    "sweep",
    "tuned",
    "release",
    "objects",
    "mt10",
    "mix-mjx",
    "original-api",
]


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs the suite on a page with these tables, and gives the parts that it measured."""

    @contextmanager
    def worker(*_, **__):
        yield lambda *_, **__: FIGURES

    def call(command, function, **arguments):
        return FIGURES | ({"steps_per_second": 50.0} if function == "speed" else {})

    monkeypatch.setattr(rate, "call", call)
    monkeypatch.setattr(release, "unpack", lambda _: None)
    monkeypatch.setattr(release, "train", lambda *_: (30.0, 1))
    monkeypatch.setattr(release.os, "environ", {})
    monkeypatch.setattr(metaworld, "jaxenvs", SimpleNamespace(make=lambda *_, **__: ()))
    for module in (metaworld, release):
        monkeypatch.setattr(module, "connect", worker)
    for module in (metaworld, others):
        monkeypatch.setattr(module, "Stopwatch", lambda *_, **__: SimpleNamespace(lap=lambda: 9.0))

    def run(tables, failing=None, resume=False):
        page, measured = tmp_path / "page.md", []
        page.write_text(
            "".join(f"<!-- bench: {x} -->\n\n| old |\n|---|\n\nText.\n" for x in tables)
        )

        def ask(function, **arguments):
            (name,) = (x for x in suite.PARTS if function == f"bench.speed.{suite.PARTS[x]}")
            if name == failing:
                raise subprocess.CalledProcessError(1, function)
            measured.append(name)
            return list(resolve_name(function)(**arguments))

        monkeypatch.setattr(suite, "connect", contextmanager(lambda _: (yield ask)))
        suite.run_all(resume, out=tmp_path, page=page, image=tmp_path / "speed.png")
        return measured

    return run


def test_the_suite_writes_each_table_and_the_plot(run, tmp_path):
    run(TABLES)
    page = (tmp_path / "page.md").read_text()
    assert "| old |" not in page
    assert page.count("|\n\nText.\n") == len(TABLES)
    assert "| jaxenvs, `mjx` | 1,024 | 2,000 | 40.0 | 0.5 GiB | 4.0 or 4.0 |" in page
    assert (tmp_path / "speed.png").exists()


def test_a_part_that_fails_leaves_the_others_and_is_all_that_a_resumed_run_measures(run, tmp_path):
    run(["tuned", "objects"])
    with pytest.raises(SystemExit, match="failed: tuned"):
        run(["tuned", "objects"], failing="tuned")
    assert (tmp_path / "page.md").read_text().count("| old |") == 1
    assert run(["tuned", "objects"], resume=True) == ["tuned"]
    assert "| old |" not in (tmp_path / "page.md").read_text()


def test_an_unknown_table_is_refused_before_anything_is_measured(run, tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'peers'"):
        run(["tuned", "peer"])
    assert not list(tmp_path.glob("*.json"))


def test_the_results_name_mujocos_version_without_a_distribution_of_that_name(
    run, monkeypatch, tmp_path
):
    # A plain install has only `mujoco-core`; some extras bring `mujoco` too.
    discover = metadata.Distribution.discover
    monkeypatch.setattr(
        metadata.Distribution,
        "discover",
        lambda **query: iter(()) if query.get("name") == "mujoco" else discover(**query),
    )
    run(["tuned"])
    (machine,) = json.loads((tmp_path / "machine.json").read_text())
    assert machine["MuJoCo"] == mujoco.__version__
