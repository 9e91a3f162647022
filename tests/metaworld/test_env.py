"""Goals, mixes of tasks, options and domain randomisation."""

from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS, Task
from jaxenvs.metaworld.task import description_of
from jaxenvs.metaworld.tasks import built_in_tasks

KEY = jax.random.key(0)
KEYS = jax.random.split(KEY, 400)
MIXED = ("push-v3", "door-open-v3", "window-close-v3")
STATES = Path(__file__).with_name("states")

pytestmark = pytest.mark.usefixtures("quick_compiles")


@cache
def make(name, **options):
    return jaxenvs.make(f"MetaWorld/{name}", **{"backend": "native"} | options)


def variations(env, params):
    return np.array(jax.jit(jax.vmap(lambda key: env.sample_variation(key, params)))(KEYS))


def test_fresh_goals_are_new_in_range_and_apart():
    drawn = variations(*make("push-v3"))
    assert len(np.unique(drawn, axis=0)) == len(KEYS)
    np.testing.assert_allclose(drawn.min(0), [-0.1, 0.6, 0.02, -0.1, 0.8, 0.01], atol=0.005)
    np.testing.assert_allclose(drawn.max(0), [0.1, 0.7, 0.02, 0.1, 0.9, 0.02], atol=0.005)
    assert 0.15 <= np.linalg.norm(drawn[:, :2] - drawn[:, 3:5], axis=1).min() < 0.155


def test_goals_come_from_the_set_or_are_pinned():
    env, params = make("MT1", env_name="push-v3")
    goal_set = env.goal_sets[0].astype(np.float32)
    np.testing.assert_array_equal(
        np.unique(variations(env, params), axis=0), np.unique(goal_set, axis=0)
    )
    assert (variations(env, params.replace(goal_id=7)) == goal_set[7]).all()
    assert (variations(*make("push-v3", goals="fixed")) == goal_set[0]).all()


def test_seeded_goals_are_the_originals():
    for task in BENCHMARKS["MT50"]:
        with np.load(STATES / f"{task}.npz") as original:
            ours = make("MT1", env_name=task, seed=int(original["seed"]))[0].goal_sets[0]
            np.testing.assert_allclose(ours, original["goal_set"], atol=1e-6, err_msg=task)


def test_meta_learning_splits_hide_the_goal_and_are_disjoint():
    train, test = (make(f"ML1-{split}", env_name="push-v3")[0] for split in ("train", "test"))
    assert not {tuple(v) for v in train.goal_sets[0]} & {tuple(v) for v in test.goal_sets[0]}
    assert (train.reset(KEY)[0][36:] == 0).all()
    overlaps = {
        size: set(BENCHMARKS[f"ML{size}-train"]) & set(BENCHMARKS[f"ML{size}-test"])
        for size in (10, 25, 45)
    }
    assert overlaps == {10: set(), 25: {"basketball-v3"}, 45: set()}
    assert [len(set(BENCHMARKS[name])) for name in BENCHMARKS] == [10, 25, 50, 10, 5, 25, 5, 45, 5]


def play(env, params, variation, steps=70):
    """An expert's episode from a chosen start."""

    def step(carry, _):
        obs, state = carry
        action = env.expert(obs, state.task_id)
        obs, state, reward, _, _, info = env.step(KEY, state, action, params)
        return (obs, state), (obs, reward, info)

    return jax.lax.scan(step, env.reset_to(variation, params), length=steps)[1]


def test_a_world_in_a_mix_is_the_same_as_in_its_own_task():
    mixed, params = make("custom", tasks=MIXED, use_one_hot=True)
    task_ids = jnp.array([2, 0, 1, 0, 2])
    starts = jnp.asarray(mixed.goal_sets[task_ids, np.arange(5)], jnp.float32)
    obs, reward, info = jax.jit(
        jax.vmap(lambda task_id, start: play(mixed, params.replace(task_id=task_id), start, 30))
    )(task_ids, starts)
    assert (info["task_id"] == task_ids[:, None]).all()
    assert (obs[..., 39:] == np.eye(3)[task_ids][:, None]).all()
    for world in range(3):
        env, _ = make(MIXED[task_ids[world]])
        start = starts[world, : env.variation_size]
        own_obs, own_reward, _ = jax.jit(lambda start, env=env: play(env, params, start, 30))(start)
        np.testing.assert_allclose(obs[world, :, :39], own_obs, atol=1e-4)
        np.testing.assert_allclose(reward[world], own_reward, atol=1e-3)


def test_the_observation_holds_the_last_frame_and_the_goal():
    env, params = make("pick-place-v3")
    start = jnp.array([0.05, 0.62, 0.02, -0.05, 0.85, 0.2])
    obs, _, info = jax.jit(lambda: play(env, params, start))()
    np.testing.assert_array_equal(obs[1:, 18:36], obs[:-1, :18])
    assert (obs[:, 36:] == start[3:]).all()
    assert (info["grasp_success"][0], info["grasp_success"][-1]) == (0, 1)
    assert info["success"][-1] == 1


@pytest.mark.parametrize(
    "backend", ["native", "mjx", pytest.param("plain", marks=pytest.mark.slow)]
)
def test_mass_and_friction_differ_per_world(backend):
    options = {"backend": "mjx", "tuned": False} if backend == "plain" else {"backend": backend}
    env, params = make("pick-place-v3", **options)
    start = jnp.array([0.0, 0.6, 0.02, 0.0, 0.85, 0.25])

    def final_height(mass, friction):
        scaled = params.replace(object_mass_scale=mass, object_friction_scale=friction)
        return play(env, scaled, start, 120)[0][-1, 6]  # by when a dropped puck has landed

    # The original's puck is carried at a friction scale of 0.3, and slips at 0.1.
    heights = jax.jit(jax.vmap(final_height))(
        jnp.array([1.0, 1.0, 200.0, 1.0, 1.0]), jnp.array([1.0, 0.3, 1.0, 0.1, 0.002])
    )
    assert (heights[:2] > 0.2).all()
    assert (abs(heights[2:] - 0.02) < 0.03).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("reach-v3", {"reward_function_version": "v3"}, "'v1', 'v2'"),
        ("reach-v3", {"backend": "nativ"}, "Did you mean 'native'"),
        ("reach-v3", {"goal_observeable": True}, "Did you mean 'goal_observable'"),
        ("reach-v3", {"goals": "random"}, "'fresh', 'set', 'fixed'"),
        ("reach-v3", {"threads": 0}, "threads"),
        ("MT1", {"env_name": "push-v2"}, "Did you mean 'push-v3'"),
        ("custom", {"tasks": "push-v3"}, "a list of"),
    ],
)
def test_wrong_options_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        make(name, **options)


def test_wrong_params_and_shapes_are_named():
    env, params = make("push-v3")
    with pytest.raises(ValueError, match=r"shape \(6,\)"):
        env.reset_to(jnp.zeros(3), params)
    with pytest.raises(ValueError, match="goal_id must be -1 or from 0 to 49"):
        env.reset(KEY, params.replace(goal_id=50))


def test_disassembles_ring_starts_turned_as_the_original_does():
    # The peg's position, and the turn in degrees that the original's first observation shows.
    originals = np.array([
        (0.08277, 0.63683, 248), (0.07535, 0.64843, -17), (0.09617, 0.66523, 24),
        (0.05412, 0.62492, 25), (0.04593, 0.60561, -58), (0.05929, 0.62341, -116),
        (0.08765, 0.64247, -202), (0.08356, 0.62537, 66), (0.08947, 0.63804, -173),
        (0.05895, 0.60220, 23), (0.06604, 0.62210, -148), (0.07685, 0.61905, -22),
        (0.06913, 0.61607, -172), (0.08673, 0.65689, 36), (0.08103, 0.63076, 151),
        (0.07265, 0.63285, 47), (0.05256, 0.61341, -16), (0.09650, 0.63615, -50),
        (0.05215, 0.62781, 21), (0.07583, 0.63238, 88), (0.05, 0.74, 0),
        (0.05, 0.5, 0),
    ])  # fmt: skip
    env, params = make("disassemble-v3")
    starts = np.c_[originals[:, :2], np.tile([0.025, -0.1, 0.75, 0.17], (len(originals), 1))]
    obs = jax.jit(jax.vmap(lambda start: env.reset_to(start, params)[0]))(starts)
    errors = abs(np.degrees(2 * np.arctan2(obs[:, 10], obs[:, 7])) - 90 - originals[:, 2])
    # Some throws are chaotic, which no grid can follow.
    assert np.median(errors) < 4
    assert errors[-2:].max() < 0.5


def test_the_holed_tables_seams_push_aside_a_cube_that_starts_across_one():
    env, params = make("hand-insert-v3")

    def settled_x(x):
        start = jnp.array([x, 0.65, 0.05, 0, 0.85, -0.02])
        return play(env, params, start, 16)[0][-1, 4]

    found = jax.jit(jax.vmap(settled_x))(jnp.array([0.0373, 0.0753, -0.0795, 0.0807]))
    np.testing.assert_allclose(found, [0.0373, 0.0624, -0.0635, 0.0965], atol=2e-3)  # the original


def test_every_task_has_an_instruction_of_its_own():
    tasks = built_in_tasks().values()
    assert len({vars(task)["description"] for task in tasks}) == len(tasks) == 50
    assert make("custom", tasks=MIXED, use_one_hot=True)[0].task_descriptions == (
        "Push the puck across the table to the goal.",
        "Pull the door of the safe wide open.",
        "Slide the window shut.",
    )


def test_a_task_without_an_instruction_is_described_by_its_name():
    push = built_in_tasks()["push-v3"]
    renamed = type("Renamed", (push,), {"name": "shove-a_box-v0"})
    assert description_of(renamed) == "Shove a box."
    assert description_of(type("Tuned", (push,), {})) == push.description
    family = type("Family", (Task,), {"description": "Wave."})
    assert description_of(type("Member", (family,), {"name": "left-v0"})) == "Wave."
