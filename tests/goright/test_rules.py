"""Every reachable state and both actions, against the rules written out in plain Python."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.goright import GoRightState

pytestmark = pytest.mark.usefixtures("quick_compiles")

LEFT, RIGHT = 0, 1
CYCLE = [0, 0, 5, 0, 10, 5, 5, 10, 10]
PAIRS = [(CYCLE[i - 1], CYCLE[i]) for i in range(9)]
NEXT_STATUS = {pair: CYCLE[(i + 1) % 9] for i, pair in enumerate(PAIRS)}


def rules(state, action, length):
    position, previous, status, lights = state
    count, end = len(lights), length - 1
    arrival = NEXT_STATUS[previous, status]
    target = min(position + 1, end) if action == RIGHT else max(position - 1, 0)
    if target != end:
        lit = []
    elif position != end:
        lit = range(count) if arrival == 10 else []
    elif all(lights):
        lit = range(count)
    else:
        lit = [lights.index(True) + 1] if any(lights) else [0]
    reward = 0 if action == LEFT else 3 if all(lights) else -1
    return (target, status, arrival, tuple(i in lit for i in range(count))), reward


@functools.cache
def explore(env_id, **options):
    """The starts, and every transition that `step_env` can reach from them."""
    env, params = jaxenvs.make(env_id, has_state_offset=False, show_prev_status_ind=True, **options)
    step = jax.jit(env.step_env)

    def read(obs):
        names = ("position", "prev_status_indicator", "status_indicator")
        return (*(obs[name].item() for name in names), tuple(obs["prize_indicators"] == 1))

    keys = jax.random.split(jax.random.key(0), 200)
    obs, states = jax.device_get(jax.vmap(env.reset)(keys))
    worlds = [jax.tree.map(lambda x, i=i: x[i], (obs, states)) for i in range(len(keys))]
    frontier = {read(obs): state for obs, state in worlds}
    starts, table = list(frontier), {}
    while frontier:
        name, state = frontier.popitem()
        for action in (LEFT, RIGHT):
            obs, after, reward, terminated, _ = jax.device_get(step(keys[0], state, action, params))
            assert not terminated
            table[name, action] = read(obs), reward.item()
            if (read(obs), LEFT) not in table:
                frontier[read(obs)] = after
    return starts, table


@pytest.mark.parametrize(
    ("env_id", "options", "length", "lights"),
    [
        ("GoRight-v0", {}, 11, 2),
        ("GoRight10-v0", {}, 11, 10),
        ("GoRight-v0", {"env_length": 2, "num_prize_indicators": 3}, 2, 3),
        ("GoRight-v0", {"env_length": 4, "num_prize_indicators": 1}, 4, 1),
    ],
)
def test_every_reachable_transition(env_id, options, length, lights):
    starts, table = explore(env_id, **options)
    assert set(starts) == {(0, *pair, (False,) * lights) for pair in PAIRS}
    assert {state[0] for state, _ in table} == set(range(length))
    for (state, action), outcome in table.items():
        assert outcome == rules(state, action, length), (state, action)


@pytest.mark.parametrize("env_id", ["GoRight-v0", "GoRight10-v0"])
def test_optimal_return(env_id):
    starts, table = explore(env_id)
    values = {state: 0.0 for state, _ in table}
    for _ in range(200):
        values = {
            state: max(table[state, a][1] + 0.9 * values[table[state, a][0]] for a in (LEFT, RIGHT))
            for state in values
        }
    assert np.mean([values[state] for state in starts]) == pytest.approx(3.423, abs=5e-4)


def test_starting_pair_is_uniform():
    env, _ = jaxenvs.make("GoRight-v0")
    _, states = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), 18_000))
    pairs = np.stack([states.previous_status, states.status], 1)
    found, counts = np.unique(pairs, axis=0, return_counts=True)
    assert found.tolist() == [list(pair) for pair in itertools.product((0, 5, 10), repeat=2)]
    np.testing.assert_allclose(counts, 2000, rtol=0.08)


def test_success_is_the_prize():
    env, params = jaxenvs.make("GoRight-v0")
    for lights, action, success in [([1, 1], RIGHT, 1), ([1, 1], LEFT, 0), ([0, 1], RIGHT, 0)]:
        state = GoRightState(0, 10, 0, jnp.array(lights, bool), jnp.zeros(4))
        assert env.step_env(jax.random.key(0), state, action, params)[-1]["success"] == success


@pytest.mark.parametrize("action", [-1, 2])
def test_an_action_outside_the_space_is_flagged(action):
    env, params = jaxenvs.make("GoRight-v0")
    key = jax.random.key(0)
    *_, truncated, info = env.step(key, env.reset(key)[1], action, params)
    assert info["diverged"] and truncated
