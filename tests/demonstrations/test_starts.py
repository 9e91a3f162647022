"""A dataset's episodes differ from each other, and from those of other seeds."""

import numpy as np
import pytest

from jaxenvs import demonstrations
from jaxenvs.demonstrations.recorder import Recorder, Request

pytestmark = pytest.mark.usefixtures("quick_compiles")
ONE_STEP = {"params.max_steps_in_episode": 1}


def starts(env_id, episodes, seed=0, **options):
    demos = demonstrations.collect(env_id, episodes, seed=seed, options=ONE_STEP | options)
    return [row.tobytes() for row in demos.observations[:, 0]]


def test_a_benchmarks_episodes_are_distinct_within_and_across_seeds():
    assert len({*starts("MetaWorld/MT1", 60), *starts("MetaWorld/MT1", 60, seed=1)}) == 120


def test_the_seeded_goals_are_all_taken_before_any_comes_again():
    with pytest.warns(UserWarning, match="reach-v3 has fewer starts"):
        taken = starts("MetaWorld/MT1", 60, goals="set")
    assert len(set(taken[:50])) == len(set(taken)) == 50 and len(set(taken[50:])) == 10


def test_all_64_bits_of_a_seed_count():
    seeds = [1, 1 + 2**32, 1 - 2**32, 2**32 - 1, -1]
    assert len({starts("Walk", 1, seed)[0] for seed in seeds}) == len(seeds)


@pytest.mark.integration
def test_each_seed_has_rooms_of_its_own():
    def room_seed(seed, **options):
        request = Request("Household/PickupPotato-v0", 1, seed, options={"num_rooms": 2} | options)
        return Recorder(request).metadata["options"]["room_seed"]

    assert [room_seed(3), room_seed(3, room_seed=9)] == [3, 9]
    assert room_seed(3 + 2**32) != 3


def test_states_of_no_numbers_need_not_be_stored():
    demos = demonstrations.collect("FetchReach-v4", 1, options=ONE_STEP, states=True)
    stored = {name: x for name, x in demos.states.items() if x.size}
    assert len(stored) < len(demos.states)
    restored = demonstrations.Replay(demos.metadata).restore(stored)
    np.testing.assert_array_equal(restored.physics.qpos, demos.states["physics.qpos"])
