"""Data recorded from real Unity, which is kept beside the repository and not in it."""

import gzip
import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "thor"
EPISODES = sorted(FOLDER.glob("episodes/*.json.gz"))

needs_recordings = pytest.mark.skipif(not EPISODES, reason="../shared/thor is absent")


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def scene(name):
    return load(FOLDER / "scenes" / f"{name}.json.gz")
