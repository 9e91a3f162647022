"""Data recorded from real Unity, which is kept beside the repository and not in it.

The tests that read it are an extra: house.py and episodes.py test the same rules without it.
"""

import gzip
import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "thor"
EPISODES = sorted(FOLDER.glob("episodes/*.json.gz"))

needs_recordings = pytest.mark.skipif(not EPISODES, reason="the recordings from Unity are absent")
each_episode = pytest.mark.parametrize("path", EPISODES, ids=lambda path: path.name.split(".")[0])


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def scene(name):
    return load(FOLDER / "scenes" / f"{name}.json.gz")


def as_case(*values):
    """A case for `parametrize` that needs the recordings."""
    return pytest.param(*values, marks=[pytest.mark.may_skip, needs_recordings], id="recorded")
