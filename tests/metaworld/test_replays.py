"""Every task's expert, and episodes of every task from the original, replayed here."""

from dataclasses import replace
from pathlib import Path

import pytest

from jaxenvs.metaworld import BENCHMARKS, MetaWorld
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.parity import recording
from jaxenvs.parity.comparison import compare, misses
from jaxenvs.physics import Body, Capsule, Hinge

REPLAYS = Path(__file__).with_name("replays")
every_task = pytest.mark.parametrize("name", BENCHMARKS["MT50"])

# These episodes never change, so they are held to more than `jaxenvs parity` asks of any seed.
TIGHTER_LIMITS = {"hand_mm": 15, "object_mm": 10, "return_pct": 15}
# Where we miss a limit, and the ceiling instead. docs/results/fidelity.md says why.
CEILINGS = {
    ("box-close-v3", "reward_pct"): 6,
    ("coffee-push-v3", "object_mm"): 20,
    ("coffee-push-v3", "return_pct"): 30,
    ("hammer-v3", "object_mm"): 13,
    ("plate-slide-side-v3", "object_mm"): 20,
    ("push-back-v3", "return_pct"): 18,
    ("sweep-into-v3", "object_mm"): 14,
}


def compared(tasks, backend="auto"):
    recordings = [recording.load(REPLAYS / f"{task.name}-seed1.npz") for task in tasks]
    return compare(MetaWorld(tasks, backend=backend), recordings)


def past_the_commands_limits(results):
    return {(task, figure.name) for task, figure, _, _ in misses(results)}


@pytest.fixture(
    scope="module",
    params=[
        "auto",
        pytest.param("native", marks=pytest.mark.integration),
        pytest.param("one lane", marks=pytest.mark.slow),
    ],
)
def results(request, quick_compiles):
    """A kernel with one lane is the program that each thread of a GPU runs."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "one lane":
            patch.setenv("JAXENVS_LANES", "1")
        backend = "native" if request.param == "native" else "auto"
        return compared([built_in_tasks()[name] for name in BENCHMARKS["MT50"]], backend)


@every_task
def test_the_expert_solves_every_start(name, results):
    assert results[name]["expert_pct"] == 100


@every_task
def test_replays_follow_the_original(name, results):
    for figure, limit in TIGHTER_LIMITS.items():
        assert results[name][figure] <= CEILINGS.get((name, figure), limit), figure


def test_the_commands_limits_hold(results):
    for task, figure, value, _ in misses(results):
        assert (task, figure.name) in CEILINGS and value <= CEILINGS[task, figure.name]


def with_parts_changed(name, kind, **changes):
    """The task with these changes to each of its parts of one kind."""

    def changed(part):
        if isinstance(part, Body):
            return replace(part, parts=list(map(changed, part.parts)))
        return replace(part, **changes) if isinstance(part, kind) else part

    class Broken(built_in_tasks()[name]):
        def parts(self):
            return list(map(changed, super().parts()))

    return Broken


class Underpaid(built_in_tasks()["pick-place-v3"]):
    def score(self, moment):
        outcome = super().score(moment)
        return outcome._replace(reward=0.9 * outcome.reward)


FAULTS = {
    "a hinge's axis": (with_parts_changed("faucet-open-v3", Hinge, axis=(0, 1, 0)), "object_mm"),
    "a hinge's range": (with_parts_changed("door-open-v3", Hinge, range=(-0.8, 0)), "object_mm"),
    # The gripper has no contact pairs with this layer, so it passes through the drawer's handle.
    "a contact pair": (with_parts_changed("drawer-open-v3", Capsule, layer="inner"), "object_mm"),
    "a reward": (Underpaid, "reward_pct"),
}


@pytest.fixture(scope="module")
def broken_results(quick_compiles):
    return compared([task for task, _ in FAULTS.values()])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.integration
def test_the_comparison_notices(fault, broken_results):
    task, figure = FAULTS[fault]
    assert (task.name, figure) in past_the_commands_limits(broken_results)
