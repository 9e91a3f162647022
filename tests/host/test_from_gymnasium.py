import signal
import threading
import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

import jaxenvs
from jaxenvs.core.rollout import staggered_reset
from jaxenvs.host import StaleStateError, from_gymnasium

pytestmark = pytest.mark.usefixtures("quick_compiles")


class Tally(gym.Env):
    """Adds up its actions, ends at 10 or more, and logs every call."""

    observation_space = spaces.Box(0, 1e6, (1,), np.float64)
    action_space = spaces.Discrete(100)

    def __init__(self, before_step=lambda action: None):
        self.calls, self.before_step, self.closed = [], before_step, False

    def reset(self, *, seed=None, options=None):
        self.calls.append("reset")
        self.total = 0
        return np.zeros(1), {}

    def step(self, action):
        assert isinstance(action, np.int64)
        self.before_step(action)
        self.calls.append(int(action))
        self.total += action
        info = {"odd": True} if action % 2 else {}
        return np.array([self.total], float), float(action), self.total >= 10, False, info

    def close(self):
        self.closed = True


class Echo(gym.Env):
    observation_space = action_space = spaces.Dict(
        {
            "z": spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
            "a": spaces.MultiDiscrete([2, 3]),
            "image": spaces.Box(0, 255, (2, 2, 3), np.uint8),
            "x": spaces.Box(-1, 1, (), np.float64),
        }
    )

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space["z"].contains(action["z"])
        return action, 0, False, False, {}


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


KEY = jax.random.key(0)


@pytest.mark.parametrize("threads", [True, False])
def test_only_finished_worlds_are_reset(threads):
    env, params = from_gymnasium(Tally, 3, info={"odd": False}, threads=threads)
    with env:
        _, state = jax.vmap(env.reset, (0, None))(keys(3), params)
        obs, state, reward, terminated, truncated, info = jax.jit(
            jax.vmap(env.step, (0, 0, 0, None))
        )(keys(3), state, jnp.array([1, 12, 4]), params)
        assert [e.calls for e in env.worlds.envs] == [
            ["reset", 1],
            ["reset", 12, "reset"],
            ["reset", 4],
        ]
    assert obs[:, 0].tolist() == [1, 0, 4]
    assert info["final_observation"][:, 0].tolist() == reward.tolist() == [1, 12, 4]
    assert terminated.tolist() == [False, True, False]
    assert not truncated.any()
    assert state.time.tolist() == [1, 0, 1]
    assert info["odd"].tolist() == [True, False, False]


def test_calls_arrive_once_and_in_order_when_their_results_are_unused():
    env, _ = from_gymnasium(Tally, 2)

    def episode(key):
        _, state = env.reset(key)
        state, _ = jax.lax.scan(lambda s, a: (env.step(key, s, a)[1], None), state, jnp.arange(3))
        env.step(key, state, 5)
        env.step(key, env.reset(key)[1], 7)

    with env:
        jax.jit(jax.vmap(episode))(keys(2))
        jax.effects_barrier()
        assert [e.calls for e in env.worlds.envs] == [["reset", 0, 1, 2, 5, "reset", 7]] * 2


def test_nested_vmap_is_one_callback_that_steps_all_worlds_at_once():
    everyone = threading.Barrier(6, timeout=20)
    env, _ = from_gymnasium(Tally, 6, before_step=lambda _: everyone.wait())
    grid, actions = keys(6).reshape(2, 3), jnp.arange(6).reshape(2, 3)
    with env:
        _, state = jax.vmap(jax.vmap(env.reset))(grid)
        step = jax.jit(jax.vmap(jax.vmap(env.step)))
        assert step.lower(grid, state, actions).as_text().count("python_cpu_callback") == 1
        np.testing.assert_array_equal(step(grid, state, actions)[2], actions)


def test_a_stale_state_is_refused_and_the_current_one_still_works():
    env, _ = from_gymnasium(Tally)
    other, _ = from_gymnasium(Tally)
    with env, other:
        _, first = env.reset(KEY)
        second = env.step(KEY, first, 1)[1]
        with pytest.raises(StaleStateError, match="stale"):
            env.step(KEY, first, 1)
        with pytest.raises(jax.errors.JaxRuntimeError, match="stale"):
            jax.block_until_ready(jax.jit(env.step)(KEY, first, 1))
        with pytest.raises(StaleStateError):
            env.step(KEY, other.reset(KEY)[1], 1)
        assert env.step(KEY, second, 2)[0] == 3


def test_wrong_batches_and_actions_are_refused_before_reaching_the_host():
    env, _ = from_gymnasium(Tally, 2)
    with env:
        with pytest.raises(ValueError, match="num_envs=2, but was called for 1"):
            env.reset(KEY)
        with pytest.raises(ValueError, match="num_envs=2, but was called for 3"):
            jax.jit(jax.vmap(env.reset)).lower(keys(3))
        _, state = jax.vmap(env.reset)(keys(2))
        step = jax.vmap(env.step)
        with pytest.raises(ValueError, match=r"must have shape \(\)"):
            step(keys(2), state, jnp.zeros((2, 3), int))
        with pytest.raises(ValueError, match="must be an integer"):
            step(keys(2), state, jnp.zeros(2))
        with pytest.raises(ValueError, match=r"Use jax\.vmap"):
            env.step(KEY, state, 0)
        with pytest.raises(StaleStateError, match="reordered"):
            step(keys(2), jax.tree.map(lambda x: x[::-1], state), jnp.zeros(2, int))
        assert [e.calls for e in env.worlds.envs] == [["reset"]] * 2


def test_step_env_never_resets():
    env, params = from_gymnasium(Tally)
    with env:
        _, state = env.reset(KEY)
        obs, state, _, terminated, _ = env.step_env(KEY, state, 11, params)
        assert (obs, terminated, state.time) == (11, True, 1)
        assert env.worlds.envs[0].calls == ["reset", 11]


@pytest.mark.parametrize("limit", [3, 205])
def test_the_time_limit_of_an_id_can_be_lowered_and_raised(limit):
    env, params = from_gymnasium("MountainCar-v0", threads=False)
    assert params.max_steps_in_episode == 200
    params = params.replace(max_steps_in_episode=limit)

    def advance(state, _):
        _, state, _, terminated, truncated, _ = env.step(KEY, state, 1, params)
        return state, (terminated, truncated)

    with env:
        _, (terminated, truncated) = jax.lax.scan(advance, env.reset(KEY)[1], length=2 * limit)
    assert np.flatnonzero(truncated).tolist() == [limit - 1, 2 * limit - 1]
    assert not terminated.any()


def test_cartpole_follows_gymnasium_and_its_start_follows_the_key():
    env, _ = from_gymnasium("CartPole-v1")
    reference = gym.make("CartPole-v1")
    with env:
        other = env.reset(jax.random.key(1))[0]
        start, state = env.reset(KEY)
        seed = env.worlds.envs[0].np_random_seed
        np.testing.assert_array_equal(start, reference.reset(seed=seed)[0])
        for action in [0, 1, 1, 0]:
            obs, state, *_ = env.step(KEY, state, action)
            np.testing.assert_array_equal(obs, reference.step(action)[0])
        np.testing.assert_array_equal(env.reset(KEY)[0], start)
        assert (other != start).all()


def test_nested_spaces_make_the_round_trip():
    env, params = from_gymnasium(Echo, 32, threads=False)
    with env:
        actions = jax.jit(jax.vmap(env.action_space(params).sample))(keys(32))
        _, state = jax.vmap(env.reset)(keys(32))
        obs = jax.vmap(env.step)(keys(32), state, actions)[0]
        with pytest.raises(ValueError, match=r"needs an entry \['a'\]"):
            jax.vmap(env.step)(keys(32), state, {"x": actions["x"]})
    jax.tree.map(np.testing.assert_array_equal, obs, dict(actions))
    assert set(obs["z"][0].tolist()) == {-1, 0, 1}
    assert set(obs["a"][:, 1].tolist()) == {0, 1, 2}
    assert jax.jit(jax.vmap(env.observation_space(params).contains))(obs).all()


def test_a_step_can_sit_inside_a_differentiated_function():
    env, _ = from_gymnasium("Pendulum-v1")
    with env:
        _, state = env.reset(KEY)
        value, grad = jax.value_and_grad(lambda w: w * env.step(KEY, state, w[None])[2])(
            jnp.float32(2)
        )
    assert value == pytest.approx(2 * grad)


def test_an_exception_comes_home_and_closes_every_world():
    def fail_on_one(action):
        if action == 1:
            raise OSError("the robot is on fire")

    env, _ = from_gymnasium(Tally, 2, before_step=fail_on_one)
    envs = env.worlds.envs
    _, state = jax.vmap(env.reset)(keys(2))
    with pytest.raises(OSError, match="on fire"):
        jax.vmap(env.step)(keys(2), state, jnp.arange(2))
    assert all(e.closed for e in envs)
    with pytest.raises(RuntimeError, match="is closed"):
        jax.vmap(env.reset)(keys(2))


def test_a_failing_factory_leaves_nothing_open():
    built, tickets = [], iter(range(3))

    def factory():
        if next(tickets) == 2:
            raise OSError("no licence")
        time.sleep(0.05)
        built.append(Tally())
        return built[-1]

    with pytest.raises(OSError, match="no licence"):
        from_gymnasium(factory, 3)
    assert [e.closed for e in built] == [True, True]


def test_bad_arguments():
    text, shared = Tally(), Tally()
    text.observation_space = spaces.Text(5)
    with pytest.raises(ValueError, match="no fixed shape"):
        from_gymnasium(text)
    with pytest.raises(ValueError, match="is one world"):
        from_gymnasium(Tally(), 2)
    with pytest.raises(ValueError, match="a new environment each time"):
        from_gymnasium(lambda: shared, 2)
    with pytest.raises(ValueError, match="num_envs must be"):
        from_gymnasium(Tally, 0)
    with pytest.raises(ValueError, match="value of `threads` 4"):
        from_gymnasium(Tally, 2, threads=4)


def test_ctrl_c_stops_a_scan_but_one_that_was_handled_earlier_does_not():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    env, _ = from_gymnasium(Tally, before_step=lambda a: a and signal.raise_signal(signal.SIGINT))
    (tally,) = env.worlds.envs

    @jax.jit
    def run(actions):
        def advance(carry, action):
            # Work of this size makes XLA move the loop off the main thread.
            weights = jnp.tanh(carry[1] @ carry[1])
            return (env.step(KEY, carry[0], action * (weights.sum() > 0))[1], weights), None

        return jax.lax.scan(advance, (env.reset(KEY)[1], jnp.ones((256, 256))), actions)[0]

    try:
        quiet = jnp.zeros(40, int)
        jax.block_until_ready(run(quiet))
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        jax.block_until_ready(run(quiet))
        tally.calls.clear()
        with pytest.raises((KeyboardInterrupt, jax.errors.JaxRuntimeError)):
            jax.block_until_ready(run(quiet.at[10].set(1)))
        assert len(tally.calls) <= 12
        assert tally.closed
    finally:
        signal.signal(signal.SIGINT, previous)


def test_an_action_arrives_with_the_order_and_dtypes_of_its_space():
    class Listener(Tally):
        action_space = spaces.Dict(
            [("z", spaces.Box(0, 1, (1,), np.float64)), ("a", spaces.Discrete(2))]
        )

        def step(self, action):
            self.calls.append([(name, x.dtype) for name, x in action.items()])
            return np.zeros(1), 0, False, False, {}

    with from_gymnasium(Listener)[0] as env:
        jax.block_until_ready(env.step(KEY, env.reset(KEY)[1], {"a": 1, "z": jnp.ones(1)}))
        assert env.worlds.envs[0].calls[-1] == [("z", np.float64), ("a", np.int64)]


def test_a_rollout_takes_the_whole_batch_on_one_device():
    env, params = from_gymnasium(Tally, 2)
    with env:
        mesh = jax.make_mesh((1,), ("worlds",), devices=jax.devices()[:1])
        steps = jaxenvs.rollout(env, params, lambda key, obs: 4, KEY, 2, 3, mesh=mesh)
        assert steps.terminated.T.tolist() == [[False, False, True]] * 2
        assert not staggered_reset(env, params, KEY, 2)[1].time.any()
        with pytest.raises(ValueError, match="num_envs=2, not 3"):
            jaxenvs.rollout(env, params, None, KEY, 3, 1)
