"""The wrappers over other libraries' environments, and in every order."""

import functools
import itertools

import chex
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers import FlattenObservationWrapper, LogWrapper, StickyActionWrapper
from matplotlib import pyplot

import jaxenvs
from jaxenvs import Env
from jaxenvs.adapters import GymnasiumEnv
from jaxenvs.core.foreign import as_env
from jaxenvs.core.rollout import staggered_reset
from jaxenvs.host import from_gymnasium
from jaxenvs.render.video import can_film
from jaxenvs.wrappers import FlattenObservation, FrameStack, ImageObservation, QuestionObservation

KEY = jax.random.key(0)
FETCH = "FetchRearrangement2-v1"
FRAMES, WORLDS, STEPS, LIMIT = 3, 2, 10, 4

COSTLY = pytest.mark.integration
pytestmark = pytest.mark.usefixtures("quick_compiles")


@functools.cache
def make(env_id):
    return (jaxenvs if env_id in jaxenvs.ids() else gymnax).make(env_id)[0]


def stack(env, key="observation"):
    return FrameStack(env, FRAMES, [key])


def run(env):
    params = env.default_params.replace(max_steps_in_episode=LIMIT)
    return jax.device_get(jaxenvs.rollout(env, params, None, KEY, WORLDS, STEPS))


def assert_stacks(wrapped, plain, key="observation"):
    """`wrapped` is the run `plain`, with the entry `key` stacked and nothing else observed."""

    def entry(obs):
        obs = obs[key] if isinstance(obs, dict) else obs
        return obs[..., None] if obs.ndim == 2 else obs

    seen, final = entry(plain.obs), entry(plain.info["final_observation"])
    ended = plain.terminated | plain.truncated
    assert ended[:-1].any(0).all()
    for world, step in np.ndindex(WORLDS, STEPS):
        if step == 0 or ended[step - 1, world]:
            frames = [seen[step, world]] * FRAMES
        np.testing.assert_allclose(wrapped.obs[step, world], np.concatenate(frames, -1), atol=1e-6)
        frames = [*frames[1:], final[step, world]]
        last = wrapped.info["final_observation"][step, world]
        np.testing.assert_allclose(last, np.concatenate(frames, -1), atol=1e-6)
    for name in ("reward", "terminated", "truncated"):
        np.testing.assert_array_equal(getattr(wrapped, name), getattr(plain, name))


@pytest.mark.parametrize(
    ("build", "key"),
    [
        pytest.param(lambda: make("CartPole-v1"), "observation", id="vector"),
        pytest.param(lambda: make("Breakout-MinAtar"), "observation", id="picture", marks=COSTLY),
        pytest.param(lambda: make("FrozenLake-misc"), "observation", id="discrete", marks=COSTLY),
        pytest.param(lambda: make("GoRight-v0"), "position", id="dict", marks=COSTLY),
        pytest.param(
            lambda: StickyActionWrapper(FlattenObservationWrapper(make("DeepSea-bsuite")), 0.5),
            "observation",
            id="gymnax's wrappers",
            marks=COSTLY,
        ),
        pytest.param(
            lambda: from_gymnasium("CartPole-v1", WORLDS)[0], "observation", id="host", marks=COSTLY
        ),
    ],
)
def test_any_environment_runs_as_it_does_unwrapped(build, key):
    inner = build()
    env = FlattenObservation(stack(inner, key), [key])
    wrapped, space = run(env), env.observation_space()
    assert_stacks(wrapped, run(inner), key)
    assert (wrapped.obs.shape[2:], wrapped.obs.dtype) == (space.shape, space.dtype)
    assert space.contains(wrapped.obs)
    assert env.on_host == as_env(inner).on_host


@pytest.mark.integration
def test_a_gymnax_wrapper_counts_the_same_inside_and_outside():
    bare = make("CartPole-v1")
    inside, outside = stack(LogWrapper(bare)), LogWrapper(stack(bare))
    first, second = run(inside), run(outside)
    chex.assert_trees_all_close((first.obs, first.info), (second.obs, second.info))
    assert first.info["returned_episode_lengths"].max() == LIMIT
    assert inside.unwrapped is outside.unwrapped is bare
    chex.assert_trees_all_close(inside.unwrap(first.end[1]), outside.unwrap(second.end[1]))


@pytest.mark.integration
def test_a_staggered_clock_reaches_through_a_gymnax_wrapper():
    env = stack(LogWrapper(make("CartPole-v1")))
    params = env.default_params.replace(max_steps_in_episode=LIMIT)
    obs, state = staggered_reset(env, params, KEY, WORLDS)
    start = obs, state.replace(time=jnp.array([1, 3]))
    truncated = jaxenvs.rollout(env, params, None, KEY, WORLDS, LIMIT, start=start).truncated
    assert truncated.argmax(0).tolist() == [2, 0]


def test_nothing_skips_a_gymnax_wrapper_inside():
    env = FlattenObservation(stack(LogWrapper(make(FETCH))))
    assert not hasattr(env, "reset_to") and not hasattr(env, "at_goal")
    _, state = jax.eval_shape(env.reset, KEY)
    with pytest.raises(TypeError, match="step_env, which LogWrapper does not wrap"):
        env.step_env(KEY, state, jnp.zeros(4), None)
    with pytest.raises(TypeError, match="LogWrapper does not wrap"):
        env.get_obs(state)
    with pytest.raises(TypeError, match="LogWrapper does not wrap"):
        ImageObservation(env)


def test_spaces_follow_the_params_even_if_traced():
    env = FlattenObservation(stack(make("CartPole-v1")))
    params = env.default_params.replace(x_threshold=1.0)

    def high(params):
        return env.observation_space(params).high[::4]

    assert high(params).tolist() == jax.jit(high)(params).tolist() == [2] * FRAMES


@pytest.mark.parametrize(
    ("env_id", "key"),
    [(FETCH, "observation"), ("GoRight-v0", "position"), ("CartPole-v1", "observation")],
)
def test_a_wrapper_offers_what_the_environment_does(env_id, key):
    bare = make(env_id)
    env = FlattenObservation(stack(bare, key), [key])
    described = [name for name in Env.__annotations__ if name in vars(Env) and name[0] != "_"]
    for name in ("task_names", "cameras", *described):
        assert getattr(env, name) == getattr(as_env(bare), name), name
    for name in ("expert", "at_goal", "render_text", "continued"):
        assert hasattr(env, name) == hasattr(bare, name), name
    for name in ("reset_to", "render", "render_depth", "render_segmentation", "compute_reward"):
        assert hasattr(env, name) == hasattr(bare, name), name
    assert can_film(env) == can_film(bare)


@pytest.mark.integration
def test_text_and_figures_are_drawn_from_the_wrappers_state():
    env = stack(make("GoRight-v0"), "position")
    _, state = env.reset(KEY)
    bare_state = env.unwrap(state)
    assert env.render_text(state) == env.render_text(bare_state) == env.env.render_text(bare_state)
    env = stack(make("Catch-bsuite"))
    figure, axes = env.render(env.reset(KEY)[1], env.default_params)
    pyplot.close(figure)
    assert axes.images and not can_film(env)


def test_an_adapter_runs_a_wrapped_gymnax_environment():
    env = GymnasiumEnv(FlattenObservation(stack(make("CartPole-v1"))))
    first, _ = env.reset(seed=0)
    second = env.step(1)[0]
    np.testing.assert_array_equal(second[:-4], first[4:])
    assert second in env.observation_space and (second[-4:] != first[-4:]).any()


def test_an_order_is_refused_only_for_a_missing_key():
    image = functools.partial(ImageObservation, img_size=8)
    flatten = functools.partial(FlattenObservation, append_goal_to_obs=True)
    for order in itertools.permutations([image, QuestionObservation, FrameStack, flatten]):
        build = functools.partial(functools.reduce, lambda env, wrap: wrap(env), order, make(FETCH))
        if order[:2] == (flatten, image) or (order[0], order[-1]) == (image, flatten):
            assert build().unwrapped is make(FETCH)
        else:
            with pytest.raises(ValueError, match="Unknown observation key 'img_obs'"):
                build()


def test_pictures_and_questions_can_go_outside_the_others():
    bare = make(FETCH)
    env = FlattenObservation(stack(bare), append_goal_to_obs=True)
    env = QuestionObservation(FrameStack(ImageObservation(env, 8), 2))
    obs, state = jax.eval_shape(env.reset, KEY)
    assert obs.keys() == env.observation_space().spaces.keys() > {"img_obs", "answer"}
    for key, space in env.observation_space().spaces.items():
        assert (obs[key].shape, obs[key].dtype) == (space.shape, space.dtype)
    stepped = jax.eval_shape(env.step, KEY, state, jnp.zeros(4))
    chex.assert_trees_all_equal_shapes_and_dtypes(stepped[:2], (obs, state))
    chex.assert_trees_all_equal_shapes_and_dtypes(jax.eval_shape(env.at_goal, state), state)
    assert jax.eval_shape(env.expert, obs).shape == (4,)
