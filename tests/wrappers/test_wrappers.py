"""The wrappers, alone and stacked, on both families of robots."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers import LogWrapper
from PIL import Image

import jaxenvs
from jaxenvs.core.rollout import staggered_reset
from jaxenvs.fetch import questions
from jaxenvs.wrappers import FlattenObservation, FrameStack, ImageObservation, QuestionObservation

KEY = jax.random.key(0)
FETCH, SAWYER = "FetchRearrangement2-v1", "MetaWorld/pick-place-v3"
SIZE, FRAMES, WORLDS, STEPS, LIMIT = 32, 3, 3, 8, 4

pytestmark = pytest.mark.usefixtures("quick_compiles")


@functools.cache
def make(env_id):
    return jaxenvs.make(env_id)[0]


def types(tree):
    return jax.tree.map(lambda x: (x.shape, x.dtype, x.weak_type), tree)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(FETCH, marks=pytest.mark.integration),
        pytest.param(SAWYER, marks=pytest.mark.slow),
    ],
)
def stacked(request):
    """A stack of wrappers, and a run of it in which worlds end at different steps."""
    env = ImageObservation(make(request.param), SIZE, reward_type="img_distance")
    env = FrameStack(QuestionObservation(env) if request.param == FETCH else env, FRAMES)
    params = env.default_params.replace(max_steps_in_episode=LIMIT)
    obs, state = jax.jit(lambda: staggered_reset(env, params, KEY, WORLDS))()
    start = obs, state.replace(time=jnp.arange(WORLDS, dtype=jnp.int32))
    run = jaxenvs.rollout(env, params, None, KEY, WORLDS, STEPS, start=start, keep_states=True)
    return env, params, start, jax.device_get(run)


def test_worlds_run_as_they_do_unwrapped(stacked):
    env, params, (_, state), run = stacked
    bare, state = env.unwrapped, env.unwrap(state)
    start = jax.vmap(bare.get_obs)(state), state
    expected = jaxenvs.rollout(
        bare, params, None, KEY, WORLDS, STEPS, start=start, keep_states=True
    )
    chex.assert_trees_all_close(env.unwrap(run.state), expected.state, atol=1e-2, rtol=1e-2)
    chex.assert_trees_all_close(env.unwrap(run.state).variation, expected.state.variation)
    np.testing.assert_array_equal(run.truncated, expected.truncated)
    assert run.truncated.argmax(0).tolist() == [3, 2, 1]


def test_frames_shift_and_are_refilled_at_each_start(stacked):
    *_, run = stacked
    final = run.info["final_observation"]
    np.testing.assert_array_equal(final["img_obs"][..., :-3], run.obs["img_obs"][..., 3:])
    np.testing.assert_array_equal(final["img_obs"][..., -3:], final["img_achieved_goal"])
    starts = np.vstack([np.ones(WORLDS, bool), run.truncated[:-1]])
    refilled = np.tile(run.obs["img_achieved_goal"], FRAMES)
    np.testing.assert_array_equal(run.obs["img_obs"][starts], refilled[starts])
    assert (run.obs["img_obs"] != refilled).any()


def test_pictures_are_of_the_state_and_of_its_goal(stacked):
    env, params, _, run = stacked
    bare = env.unwrapped

    def draw(state):
        now = env.render(state, params, width=SIZE, height=SIZE)
        return now, bare.render(bare.at_goal(env.unwrap(state)), width=SIZE, height=SIZE)

    now, goal = jax.jit(jax.vmap(jax.vmap(draw)))(run.state)
    assert (run.obs["img_achieved_goal"] == now).mean() > 0.999
    starts = run.state.time == 0
    assert (run.obs["img_desired_goal"][starts] == goal[starts]).mean() > 0.999
    changed = (np.diff(run.obs["img_desired_goal"], axis=0) != 0).any((2, 3, 4))
    np.testing.assert_array_equal(changed, run.truncated[:-1])
    assert env.observation_space(params).contains(run.obs)


def test_the_reward_is_minus_the_distance_between_pictures(stacked):
    env, _, _, run = stacked
    now, goal = (run.info["final_observation"][f"img_{x}_goal"] for x in ("achieved", "desired"))
    distance = np.sqrt(((now / 255 - goal / 255) ** 2).sum((2, 3, 4)))
    assert distance.min() > 0
    for reward in (run.reward, -run.info["img_distance"], env.compute_reward(now, goal, None)):
        np.testing.assert_allclose(reward, -distance, rtol=1e-4)
    np.testing.assert_array_equal(run.info["img_success"], distance <= 5)


@pytest.mark.integration
@pytest.mark.parametrize("stacked", [FETCH], indirect=True)
def test_questions_are_observations(stacked):
    env, _, _, run = stacked
    answer = jax.jit(jax.vmap(jax.vmap(functools.partial(questions.answer, env.unwrapped))))
    np.testing.assert_array_equal(run.obs["answer"], answer(env.unwrap(run.state)))
    assert (run.obs["question"] == questions.ask(env.unwrapped)).all()
    assert len(np.unique(run.obs["answer"].reshape(-1, 10, 10), axis=0)) > 1


@pytest.mark.integration
def test_the_goal_picture_has_the_objects_at_their_goals():
    env = make(FETCH)
    obs, state = env.reset(KEY)
    np.testing.assert_array_equal(
        env.at_goal(state).physics.qpos[9:].reshape(2, 7)[:, :3].ravel(), obs["desired_goal"]
    )
    for task, seen in [
        ("pick-place", slice(4, 7)),
        ("reach", slice(3)),
        ("door-open", slice(4, 7)),
    ]:
        env = make(f"MetaWorld/{task}-v3")
        obs = env.get_obs(jax.jit(env.at_goal)(env.reset(KEY)[1]))
        np.testing.assert_allclose(obs[seen], obs[-3:], atol=0.06)


@pytest.mark.integration
def test_grayscale_and_normalisation():
    options = [{}, {"grayscale": True}, {"grayscale": True, "normalize": True}]
    envs = [ImageObservation(make(FETCH), SIZE, "overview", **each) for each in options]
    variation = make(FETCH).sample_variation(KEY)
    colour, gray, unit = (env.reset_to(variation)[0] for env in envs)
    for key in ("img_obs", "img_desired_goal"):
        luma = np.asarray(Image.fromarray(np.asarray(colour[key])).convert("L"), float)
        np.testing.assert_allclose(gray[key][..., 0], luma, atol=1)
        np.testing.assert_allclose(unit[key], gray[key] / 255, atol=1e-6)
    assert envs[2].observation_space().contains(unit) and unit["img_obs"].dtype == np.float32


@pytest.mark.parametrize(("normalize", "white"), [(False, np.uint8(255)), (True, np.float32(1))])
def test_the_sparse_picture_reward(normalize, white):
    env = ImageObservation(make(FETCH), 8, normalize=normalize, reward_type="img_sparse")
    pictures = (white * (np.arange(192) < np.c_[[0, 24, 26]])).reshape(3, 8, 8, 3)
    np.testing.assert_array_equal(env.compute_reward(pictures[0], pictures), [0, 0, -1])
    with pytest.raises(ValueError, match="goals are pictures"):
        env.compute_reward(np.zeros(6), np.zeros(6))


def test_compute_reward_is_there_only_if_it_can_answer():
    assert hasattr(ImageObservation(make(FETCH)), "compute_reward")
    assert hasattr(ImageObservation(make(SAWYER), reward_type="img_sparse"), "compute_reward")
    assert not hasattr(ImageObservation(make(SAWYER)), "compute_reward")


def test_flattening_joins_the_chosen_keys_in_order(monkeypatch):
    bare = make(FETCH)
    monkeypatch.setattr(bare, "expert", lambda obs: obs)
    env = FlattenObservation(bare, ["observation", "achieved_goal"], append_goal_to_obs=True)
    obs, flat = bare.reset(KEY)[0], env.reset(KEY)[0]
    keys = ("observation", "achieved_goal", "desired_goal")
    np.testing.assert_array_equal(flat, np.hstack([obs[key] for key in keys]))
    chex.assert_trees_all_equal(env.expert(flat), obs)
    with pytest.raises(ValueError, match="needs \\['desired_goal'\\]"):
        FlattenObservation(bare).expert(obs["observation"])


@pytest.mark.parametrize(
    ("env_id", "keys", "shape", "dtype"),
    [
        (FETCH, ["img_obs", "img_desired_goal"], (8, 8, 9), np.uint8),
        (SAWYER, ["img_obs", "observation"], (8 * 8 * 6 + 39,), np.float32),
    ],
)
def test_a_whole_stack_keeps_its_types_and_fits_its_space(env_id, keys, shape, dtype):
    env = FlattenObservation(FrameStack(ImageObservation(make(env_id), 8), 2), keys)
    space, logged = env.observation_space(), LogWrapper(env)
    obs, state = jax.eval_shape(env.reset, KEY)
    assert (obs.shape, obs.dtype) == (space.shape, space.dtype) == (shape, dtype)
    stepped = jax.eval_shape(env.step, KEY, state, jnp.zeros(4))
    assert types(stepped[:2]) == types((obs, state))
    assert types(jax.eval_shape(logged.reset, KEY)[0]) == types(obs)


@pytest.mark.integration
def test_a_lone_vector_can_be_stacked_and_its_start_pinned():
    bare = make(SAWYER)
    env = FrameStack(bare, 2, keys=["observation"])
    params = env.default_params.replace(max_steps_in_episode=1)
    obs, state = env.reset_to(env.sample_variation(KEY), params)
    first = obs["observation"][:39]
    np.testing.assert_array_equal(jax.jit(env.expert)(obs), jax.jit(bare.expert)(first))
    again, *_, truncated, _ = env.step(KEY, state, jnp.ones(4), params)
    assert truncated and env.observation_space().contains(again)
    np.testing.assert_allclose(again["observation"], np.tile(first, 2), atol=1e-6)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda env: ImageObservation((env, env.default_params)), "first of its two"),
        (lambda env: ImageObservation(LogWrapper(env)), "outside these"),
        (lambda env: ImageObservation(make("GoRight-v0")), "robot environment"),
        (lambda env: ImageObservation(ImageObservation(env)), "'img_desired_goal'\\] already"),
        (lambda env: FlattenObservation(make(SAWYER), ["img_obs"]), "outside the one that adds it"),
        (lambda env: ImageObservation(env, camera="corner"), "'external_camera_0'"),
        (lambda env: ImageObservation(env, 0), "img_size"),
        (lambda env: ImageObservation(env, reward_type="dense"), "'img_sparse'"),
        (lambda env: ImageObservation(env, img_threshold=float("nan")), "img_threshold"),
        (lambda env: FrameStack(ImageObservation(env), 0), "n_frames"),
        (lambda env: FlattenObservation(env, ["observations"]), "Did you mean 'observation'"),
        (lambda env: FlattenObservation(env, []), "one or more"),
        (lambda env: QuestionObservation(ImageObservation(make(SAWYER))), "FetchRearrangement"),
    ],
)
def test_bad_arguments_are_named(wrap, message):
    with pytest.raises((ValueError, TypeError), match=message):
        wrap(make(FETCH))
