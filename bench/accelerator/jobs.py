"""Runs commands one after another against a deadline, and writes their results as they come."""

import json
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RESULTS, LOG = "results.jsonl", "stderr.log"
_ERROR_LINES = 3


@dataclass(frozen=True)
class Job:
    """A command that gives one row of a part.

    Attributes:
        needs: A file without which the job is skipped.
        leaves: A JSON file that the command writes, whose numbers are results.
        reports_on_stderr: Whether its stderr holds results too, and so does not go to the log.
    """

    name: str
    command: Sequence[str | Path]
    needs: Path | None = None
    leaves: Path | None = None
    reports_on_stderr: bool = False


class Runner:
    """Adds to the files in `out`, so that several calls can share the folder."""

    def __init__(self, out: Path, environment: Mapping[str, str]) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self._out, self._environment = out, environment
        self.unfinished: list[str] = []

    def run_part(self, part: str, jobs: Sequence[Job], seconds: float) -> None:
        """Give each job a status: ok, failed, skipped, or cut once `seconds` have passed."""
        deadline = time.monotonic() + seconds
        for job in jobs:
            label, started = {"part": part, "row": job.name}, time.monotonic()
            if job.needs and not job.needs.exists():
                outcome = {"status": "skipped", "why": f"{job.needs} is absent"}
            elif started >= deadline:
                outcome = {"status": "cut", "why": "no time was left to start it"}
            else:
                outcome = self._run(job, label, deadline - started)
            self.write(label | outcome | {"wall_seconds": time.monotonic() - started})
            if outcome["status"] != "ok":
                self.unfinished.append(f"{part}: {job.name} ({outcome['status']})")

    def write(self, row: Mapping[str, Any]) -> None:
        rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()}
        line = json.dumps(rounded, ensure_ascii=False)
        with (self._out / RESULTS).open("a", encoding="utf-8") as results:
            print(line, file=results)
        print(line, flush=True)

    def _run(self, job: Job, label: dict[str, str], seconds: float) -> dict[str, str]:
        is_late = threading.Event()
        with (self._out / LOG).open("a+", errors="replace") as log:
            print(f"== {label['part']}: {job.name}", file=log, flush=True)
            log_start = log.tell()
            process = subprocess.Popen(
                job.command,
                env={**self._environment, "PYTHONUNBUFFERED": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if job.reports_on_stderr else log,
                text=True,
                errors="replace",
            )

            def cut() -> None:
                is_late.set()
                process.kill()

            timer = threading.Timer(seconds, cut)
            timer.start()
            try:
                for line in filter(str.strip, process.stdout or ()):
                    self.write(label | _parse(line))
                status = process.wait()
            finally:
                timer.cancel()
                process.kill()  # It is still running only if we were interrupted.
            log.seek(log_start)
            errors = log.read().splitlines()[-_ERROR_LINES:]
        if status and is_late.is_set():
            return {"status": "cut", "why": "it was running at the deadline"}
        if status:
            return {"status": "failed", "why": "\n".join([*errors, f"exit status {status}"])}
        if job.leaves:
            figures = json.loads(job.leaves.read_text())
            self.write(label | {k: v for k, v in figures.items() if isinstance(v, int | float)})
        return {"status": "ok"}


def _parse(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except ValueError:
        row = None
    return row if isinstance(row, dict) else {"text": line.rstrip()}
