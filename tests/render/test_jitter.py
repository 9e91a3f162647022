"""Visual randomisation."""

import pickle
from functools import cache

import chex
import gymnasium as gym
import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.render import Jitter, Marker, Renderer, Snapshot
from tests.render.test_renderer import from_above

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY, ACTION = jax.random.key(0), np.zeros(4, np.float32)
NAMES = "colour_jitter", "texture_jitter", "light_jitter", "camera_jitter"
ALL = dict.fromkeys(NAMES, 1.0)
TWO_BALLS = Renderer(
    [
        from_above(
            '<geom type="plane" size="0 0 1"/><geom size=".1" pos="-.2 0 .1" rgba="1 0 0 1"/>'
        )
    ],
    [[Marker("goal", (1, 0.4, 0.4, 1), 0.1, follows=(1, 0, 0, 1))]],
)
SNAPSHOT = Snapshot(np.zeros(0), np.zeros((0, 3)), np.float32([[0.2, 0, 0.1]]))
looks = pytest.mark.parametrize("look", ["plain", pytest.param("studio", marks=pytest.mark.slow)])


@cache
def drawer(look):
    def draw(jitter):
        return TWO_BALLS.draw(SNAPSHOT, "top", 48, 32, ["rgb", "depth"], look=look, jitter=jitter)

    return jax.jit(jax.vmap(draw))


def draw(look, **amounts):
    """Four worlds. The first and the last have one seed."""
    rows = (np.full(4, amounts.get(name, 0), np.float32) for name in Jitter._fields[1:])
    seen = jax.device_get(drawer(look)(Jitter(np.uint32([0, 1, 2, 0]), *rows)))
    return seen["rgb"].astype(int), seen["depth"]


@pytest.fixture(scope="module")
def reach():
    env, params = jaxenvs.make("MetaWorld/reach-v3", backend="native", goals="fixed")
    return env, params.replace(max_steps_in_episode=2)


@looks
@pytest.mark.parametrize("name", Jitter._fields[1:])
def test_each_amount_changes_pictures_by_seed_and_by_degree(look, name):
    usual, usual_depth = draw(look)
    little, _ = draw(look, **{name: 0.2})
    much, depth = draw(look, **{name: 1})
    np.testing.assert_array_equal(much[0], much[3])
    assert np.abs(much[0] - much[1]).mean() > 1
    assert 0 < np.abs(little - usual).mean() < np.abs(much - usual).mean() / 2
    assert np.array_equal(depth, usual_depth) == (name != "camera")
    assert drawer(look)._cache_size() == 1


def test_a_world_without_jitter_is_untouched_by_its_neighbours():
    usual = TWO_BALLS.rgb(SNAPSHOT, "top", 48, 32)
    mixed, _ = draw("plain", **dict.fromkeys(Jitter._fields[1:], (0, 1, 0.5, 0)))
    np.testing.assert_array_equal(mixed[0], usual)
    assert (mixed[1] != usual).mean() > 0.9


def test_an_object_and_its_goal_keep_matching():
    pictures, _ = draw("plain", colour=1)
    np.testing.assert_allclose(pictures[:, 16, 15], pictures[:, 16, 32], atol=5)
    assert np.ptp(pictures[:, 16, 15], axis=0).max() > 50


def test_the_camera_strays_as_far_as_is_documented():
    def locate(seed):
        return TWO_BALLS.locate(SNAPSHOT, "top", Jitter(seed, camera=1))

    poses, half_heights = jax.vmap(locate)(np.arange(2000, dtype=np.uint32))
    shifts = poses[:, :3, 3] - np.float32([0, 0, 1])
    np.testing.assert_allclose([shifts.min(0), -shifts.max(0)], -0.05, atol=5e-4)
    assert np.abs(np.corrcoef(shifts.T) - np.eye(3)).max() < 0.08
    assert np.degrees(poses[:, 1, 0] - poses[:, 0, 1]).max() / 2 == pytest.approx(5, abs=0.1)
    assert half_heights.max() / np.tan(np.pi / 8) == pytest.approx(1.1, abs=0.002)


@pytest.mark.parametrize("pinned", [False, True])
def test_each_episode_has_its_own_seed_and_the_same_physics(reach, pinned):
    env, params = reach

    def states(params):
        start = env.reset_to(env.goal_sets[0, 0], params) if pinned else env.reset(KEY, params)
        found = [start[1]]
        for key in jax.random.split(KEY, 4):
            found.append(env.step(key, found[-1], ACTION, params)[1])
        return found

    varied = states(params.replace(**ALL))
    a, also_a, b, also_b, c = (int(state.look_seed) for state in varied)
    assert (a, b) == (also_a, also_b) and len({a, b, c}) == 3
    for ours, usual in zip(varied, states(params), strict=True):
        chex.assert_trees_all_equal(ours.replace(look_seed=usual.look_seed), usual)


@pytest.mark.integration
def test_points_stay_true_under_a_jittered_camera(reach):
    env, params = reach
    params = params.replace(camera_jitter=1)
    obs, state = env.reset(KEY, params)
    seen = env.render_all(state, params, None, 120, 90, ["segmentation", "points"])
    on_goal = seen["points"][seen["segmentation"] == env.segment_names.index("goal")] - obs[-3:]
    assert len(on_goal) >= 2
    np.testing.assert_allclose(np.linalg.norm(on_goal, axis=1), 0.02, atol=1e-4)
    assert np.abs(env.extrinsics(state, params) - env.extrinsics(state)).max() > 0.02


@pytest.mark.slow
def test_gymnasium_episodes_from_one_variation_look_different():
    options = {"params.colour_jitter": 1.0, "width": 16, "height": 16, "render_mode": "rgb_array"}
    env = gym.make("jaxenvs/FetchPickAndPlace-v2", **options)
    start = {"variation": [1.3, 0.7, 0.425, 1.4, 0.8, 0.5]}

    def picture(seed):
        env.reset(seed=seed, options=start)
        return env.render()

    np.testing.assert_array_equal(picture(0), picture(0))
    assert (picture(0) != picture(1)).mean() > 0.9


@pytest.mark.parametrize("name", NAMES)
def test_an_amount_out_of_range_is_named(reach, name):
    env, params = reach
    _, state = env.reset(KEY, params)
    for call in (lambda x: env.reset(KEY, x), lambda x: env.render(state, x)):
        with pytest.raises(ValueError, match=f"params.{name} must be from 0 to 1"):
            call(params.replace(**{name: 1.5}))


def test_a_look_that_cannot_vary_its_light_does_not_pretend_to(reach, monkeypatch):
    env, params = reach
    _, state = env.reset(KEY, params)
    monkeypatch.setattr(type(env), "_paint", lambda *_: {"rgb": np.full((1, 1, 3), 9, np.uint8)})

    def picture(amount):
        return env.render(state, params.replace(light_jitter=amount), look="original")

    with pytest.raises(ValueError, match="light_jitter must be 0 with look='original'"):
        picture(0.5)
    assert jax.vmap(picture)(np.float32([0, 0.5]))[:, 0, 0, 0].tolist() == [9, 0]


def test_batches_that_were_pickled_without_the_fields_gain_a_row_for_each_world(reach):
    env, params = reach
    batch = jax.tree.map(lambda x: np.stack([x, x]), (env.reset(KEY, params)[1], params))
    for part in batch:
        for name in ("look_seed", *NAMES):
            vars(part).pop(name, None)
    assert {
        len(leaf) for leaf in jax.tree.leaves(jaxenvs.load_old_pickle(pickle.dumps(batch)))
    } == {2}
