import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
import typer
from typer.testing import CliRunner

from bench.accelerator import pack as packer
from bench.accelerator import suite
from bench.accelerator.jobs import RESULTS, Job, Runner
from bench.processes import ROOT

pytestmark = pytest.mark.integration
PAGES = [page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md")]
MANUAL = next((text for text in PAGES if "python -m bench accelerator all OUT" in text), "")


def python(name, code, **options):
    return Job(name, [sys.executable, "-c", code], **options)


def rows(folder):
    return [json.loads(line) for line in (folder / RESULTS).read_text().splitlines()]


def statuses(folder):
    return {row["row"]: row["status"] for row in rows(folder) if "status" in row}


def wheel(folder, name, needs=()):
    folder.mkdir(parents=True, exist_ok=True)
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0"]
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        metadata += [f"Requires-Dist: {need}" for need in needs]
        archive.writestr(f"{name}-1.0.dist-info/METADATA", "\n".join(metadata))
        archive.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")


def test_a_row_is_on_disk_while_its_job_still_runs(tmp_path, capsys):
    code = f"""
import pathlib, time
print('{{"rate": 1.23456}}')
results = pathlib.Path({str(tmp_path / RESULTS)!r})
while not (results.exists() and results.read_text()): time.sleep(0.01)
print("done")
"""
    Runner(tmp_path, os.environ).run_part("part", [python("job", code)], 30)
    label = {"part": "part", "row": "job"}
    assert rows(tmp_path)[:2] == [label | {"rate": 1.235}, label | {"text": "done"}]
    assert statuses(tmp_path) == {"job": "ok"}
    assert capsys.readouterr().out == (tmp_path / RESULTS).read_text()


def test_the_deadline_cuts_the_rest_of_a_part_but_not_the_next(tmp_path):
    runner = Runner(tmp_path, os.environ)
    runner.run_part("a", [python("slow", "import time; time.sleep(60)"), python("next", "")], 0.3)
    runner.run_part("b", [python("other", "")], 30)
    assert statuses(tmp_path) == {"slow": "cut", "next": "cut", "other": "ok"}
    assert rows(tmp_path)[0]["wall_seconds"] < 30
    assert runner.unfinished == ["a: slow (cut)", "a: next (cut)"]


@pytest.mark.parametrize(
    ("parts", "status"), [(["good"], 0), (["failed", "good"], 1), (["skipped", "good"], 1)]
)
def test_the_status_is_zero_only_if_every_row_was_measured(parts, status, tmp_path, monkeypatch):
    plan = {
        "good": [python("good", "")],
        "failed": [python("failed", "raise MemoryError('too many worlds')")],
        "skipped": [python("skipped", "", needs=tmp_path / "absent")],
    }
    monkeypatch.setattr(suite, "plan", lambda *_: plan)
    monkeypatch.setattr(suite, "setup", lambda *_: [])
    assert suite.main([str(tmp_path), *parts]) == status
    assert statuses(tmp_path) == {name: name.replace("good", "ok") for name in parts}
    assert ("too many worlds" in str(rows(tmp_path))) == ("failed" in parts)


def test_a_cpu_is_not_measured_in_place_of_an_accelerator(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(suite, "PACK", tmp_path / "absent")
    assert suite.main([str(tmp_path), "headline", "--deadline", "120"]) == 1
    assert statuses(tmp_path) == {"device": "failed"}
    assert "no accelerator" in rows(tmp_path)[-2]["why"]


def test_the_run_starts_with_only_the_standard_library():
    command = [sys.executable, "-S", "-m", "bench", "accelerator", "all", "--help"]
    assert "--deadline" in subprocess.check_output(command, cwd=ROOT, text=True)


def test_the_run_keeps_the_cpu_backend_that_native_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    assert suite.environment(tmp_path, small=False)["JAX_PLATFORMS"] == "cuda,cpu"


def test_the_manual_has_the_parts_in_order_and_its_commands_parse(tmp_path):
    parts = list(suite.plan(tmp_path, small=False))
    assert re.findall(r"(?m)^\| `([\w-]+)` \|", MANUAL) == parts
    commands = re.findall(r"(?m)python -m bench accelerator all (.*)$", MANUAL)
    assert commands
    for command in commands:
        arguments = suite.parser().parse_args(shlex.split(command, comments=True))
        assert set(arguments.parts) <= set(parts)


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is absent")
def test_what_only_installed_packages_need_is_not_packed(tmp_path, monkeypatch):
    needs = {"top": ["below", "has_it"], "has_it": ["its_own"], "below": [], "its_own": []}
    for name, needed in needs.items():
        wheel(tmp_path, name, needed)
    project = tmp_path / "pyproject.toml"
    project.write_text('[project]\nname = "x"\nversion = "1"\ndependencies = ["top"]')
    settings = tmp_path / "uv.toml"
    settings.write_text(f"no-index = true\nfind-links = [{json.dumps(str(tmp_path))}]")
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    pins = packer.lacking(project, "Has.It==0.9\nunrelated @ file:///x\n", tmp_path)
    assert pins == ["below==1.0", "top==1.0"]


@pytest.fixture
def pack(tmp_path, monkeypatch):
    """The manual's command, in a checkout of 1 MiB and with stand-ins for the downloads."""

    def download(pins, folder):
        wheel(folder, pins[0].partition("==")[0])

    def record_original(folder):
        folder.mkdir()
        (folder / "recording.npz").touch()

    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    files = {"source": "0" * 2**20, "ignored": "0" * 2**21, ".gitignore": "ignored\n.offline"}
    files |= {"installed.txt": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(packer, "ROOT", tmp_path)
    monkeypatch.setattr(packer, "PACK", tmp_path / ".offline")
    monkeypatch.setattr(packer, "lacking", lambda *_: ["top==1.0"])
    monkeypatch.setattr(packer, "download", download)
    monkeypatch.setattr(packer, "record_original", record_original)
    app = typer.Typer()
    app.command()(packer.main)
    (command,) = re.findall(r"(?m)^uv run python -m bench accelerator pack (.*)", MANUAL)
    return lambda *more: CliRunner().invoke(app, [*shlex.split(command), *more])


def test_the_pack_holds_wheels_and_recordings(pack, tmp_path):
    (tmp_path / ".offline").mkdir()
    (tmp_path / ".offline" / "stale.whl").touch()
    assert pack("--limit-mib", "1.1").exit_code == 0
    found = {path.name for path in (tmp_path / ".offline").rglob("*") if path.is_file()}
    assert found == {"top-1.0-py3-none-any.whl", "recording.npz"}


def test_a_pack_over_the_limit_is_refused(pack, tmp_path):
    result = pack("--limit-mib", "0.9")
    assert result.exit_code == 1
    assert "1.0 MiB, over the limit of 0.9" in result.output
    assert not (tmp_path / ".offline").exists()
