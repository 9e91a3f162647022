"""Every notebook runs in a real kernel, at reduced size."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.thor.launcher import StandIn

pytestmark = pytest.mark.integration
NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
# By each notebook's number: the extra that it needs, and what replaces its parameters.
REDUCED = {
    "1": (None, "WORLDS, STEPS, BATCH_SIZES = 4, 10, [4]"),
    "2": (
        None,
        "TASKS, TOTAL_STEPS, EPISODE_STEPS = TASKS[:2], 512, 5\n"
        "SETTINGS = {'num_envs': 4, 'eval_episodes': 2}\n"
        # The run's video, which the notebook drops, takes minutes with unoptimised code.
        "from jaxenvs.train import results\n"
        "results.can_film = lambda env: False",
    ),
    "3": ("h5py", "OBJECTS, STEPS, SAMPLES = 1, 6, 2"),
    "4": (
        "ai2thor",
        "ROOMS, START_SIMULATORS = 1, True\nCONTROLLER['local_executable_path'] = STAND_IN",
    ),
    "5": (None, "STEPS = 5"),
    "6": (None, "FIT_ITERATIONS = DESCENT_ITERATIONS = MPPI_ITERATIONS = 1\nMPPI_SAMPLES = 2"),
}


def pictures(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return sum("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_draws_its_pictures(path, tmp_path, monkeypatch, quick_compiles):
    module, reduced = REDUCED[path.name[0]]
    if module:
        pytest.importorskip(module)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "MPLBACKEND"):
        monkeypatch.delenv(name, raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = pictures(notebook)
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", ()))
    parameters.source += f"\nSTAND_IN = {str(StandIn(tmp_path).executable)!r}\n{reduced}"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures(notebook) >= stored > 0
