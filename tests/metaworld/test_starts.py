"""The starts in which something is knocked aside as the arm settles, against the original's."""

from pathlib import Path

import numpy as np
import pytest

from jaxenvs.metaworld import MetaWorld
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.parity import recording
from jaxenvs.parity.comparison import CHAOTIC_STARTS, misses, start_figures
from jaxenvs.parity.playback import Playback

# 400 starts of each task, from `jaxenvs parity --clumsy --seed 100`, cut to their first step.
STARTS = Path(__file__).with_name("starts")
DISTURBED = [name for name, task in built_in_tasks().items() if task.settled_starts]

pytestmark = pytest.mark.usefixtures("quick_compiles")


def missed(task):
    kept = recording.load(STARTS / f"{task.name}.npz")
    first = Playback(MetaWorld([task], backend="native"), [kept]).first_observations()[0]
    return {figure.name for _, figure, *_ in misses({task.name: start_figures(kept, first)})}


@pytest.mark.parametrize("name", DISTURBED)
def test_starts_are_within_the_limits_of_all_other_tasks(name):
    assert not missed(built_in_tasks()[name])


@pytest.mark.parametrize("name", sorted(set(CHAOTIC_STARTS) - {"box-close-v3"}))
def test_an_undisturbed_start_would_miss(name):
    assert "start_mm" in missed(type("Calm", (built_in_tasks()[name],), {"settled_starts": None}))


def test_the_lid_topples_where_the_originals_does():
    kept = recording.load(STARTS / "box-close-v3.npz")
    env = MetaWorld([built_in_tasks()["box-close-v3"]], backend="native")
    first = Playback(env, [kept]).first_observations()[0]
    ours, theirs = (np.abs(x[:, 8:10]).max(1) > 0.05 for x in (first, kept.first_observations))
    assert theirs.sum() >= 8 and (ours != theirs).sum() <= 2


def test_a_fixture_beyond_the_table_of_starts_disturbs_nothing():
    shifts = built_in_tasks()["door-lock-v3"]().disturbance(np.float32([0.3, 0.81, 0.15]))
    assert shifts and not any(shifts.values())
