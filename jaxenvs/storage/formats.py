"""Every format that jaxenvs stores, with the version that it writes. All earlier ones are read.

A change to a format needs a new version here, a migration beside its reader, and a sample in
tests/data.
"""

from typing import Any, NamedTuple


class Format(NamedTuple):
    name: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        """The entries by which a file's metadata names its format."""
        return {"format": self.name, "format_version": self.version}

    def check(self, source: object, version: object) -> None:
        """Refuse a version that this release does not know."""
        if version not in range(1, self.version + 1):
            raise self.refusal(source, version)

    def refusal(self, source: object, version: object) -> ValueError:
        return ValueError(
            f"{source} has format version {version}; this jaxenvs reads up to {self.version}."
        )


ADAPTER_STATE = Format("jaxenvs-state", 5)  # adapter_state.py
CHECKPOINT = Format("jaxenvs-checkpoint", 6)  # checkpoint.py
GOAL_CHECKPOINT = Format("jaxenvs-goals", 2)  # goal_checkpoint.py
PICKLE = Format("jaxenvs-pickle", 3)  # pickles.py; version 1 is old_pickles.py's
# These two are archives (archive.py). Later versions of the first only added entries.
DEMONSTRATIONS = Format("jaxenvs-demonstrations", 3)
PARITY_RECORDING = Format("jaxenvs-parity", 1)
# These are plain JSON or HDF5.
EVALUATION = Format("jaxenvs-evaluation", 1)
METRICS = Format("jaxenvs-metrics", 2)
QUESTION_DATASET = Format("jaxenvs-questions", 1)
SCENE_FILE = Format("jaxenvs-scene", 1)
