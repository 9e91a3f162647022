"""The seven properties that every on-device environment has, over the whole registry.

Checks that compile nothing run on every id. The rest run on a few of them, and on every id and
backend with `-m slow`. Each case compiles the step twice: for one world, and for a grid of them.
"""

import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization
from gymnax.environments.environment import Environment

import jaxenvs
from jaxenvs.core.spaces import FlatSpace

pytestmark = pytest.mark.usefixtures("quick_compiles")

REPRESENTATIVES = {
    ("GoRight-v0", None),
    ("Household/PickupPotato-v0", None),
    ("MetaWorld/pick-place-v3", "native"),
    ("MetaWorld/pick-place-v3", "mjx"),
    ("MetaWorld/MT10", "native"),
    ("MetaWorld/MT10", "mjx"),
    ("FetchPickAndPlace-v2", "native"),
    ("FetchPickAndPlace-v2", "mjx"),
}
IN_THE_LATER_STAGE = {("Household/PickupPotato-v0", None)}  # a long program
IN_A_NEW_PROCESS = ("MetaWorld/pick-place-v3", "mjx")
WITHOUT_PHYSICS = ("GoRight", "Household")
GRID, STEPS = (2, 2), 5
TIME_LIMITS = np.array([[3, 4], [4, 3]], np.int32)
MOST_STATE_BYTES = 4096
KEY = jax.random.key(0)


def cases(is_quick):
    def marks(*spec):
        later = pytest.mark.integration if spec in IN_THE_LATER_STAGE else ()
        return later if is_quick(*spec) else pytest.mark.slow

    return [
        pytest.param(
            (env_id, backend),
            id=f"{env_id}-{backend}" if backend else env_id,
            marks=marks(env_id, backend),
        )
        for env_id in jaxenvs.ids()
        for backend in ([None] if env_id.startswith(WITHOUT_PHYSICS) else ["native", "mjx"])
    ]


def options_for(env_id, backend):
    options = {"backend": backend} if backend else {}
    if env_id in ("MetaWorld/MT1", "MetaWorld/ML1-train", "MetaWorld/ML1-test"):
        options["env_name"] = "push-v3"
    if env_id.startswith("Household"):
        options["num_rooms"] = 2
    return options


def at(tree, *index):
    return jax.tree.map(lambda x: x[index], tree)


def types(tree):
    return jax.tree.map(lambda x: (x.shape, x.dtype, x.weak_type), tree)


def differ(first, second):
    return not jax.tree.all(jax.tree.map(np.array_equal, first, second))


def over_grid(function):
    return jax.vmap(jax.vmap(function))


class Case:
    def __init__(self, env_id, backend):
        self.env_id, self.backend = env_id, backend
        self.options = options_for(env_id, backend)
        self.env, self.params = jaxenvs.make(env_id, **self.options)
        self.action_space = self.env.action_space(self.params)
        self.observation_space = self.env.observation_space(self.params)
        self.play = jax.jit(over_grid(self._play_world))

    def _play_world(self, state, keys, actions, params):
        def step(state, inputs):
            obs, state, reward, *_, info = self.env.step(inputs[0], state, inputs[1], params)
            return state, {"obs": obs, "state": state, "reward": reward, **info}

        return jax.lax.scan(step, state, (keys, actions))[1]

    @functools.cached_property
    def grid_params(self):
        params = jax.tree.map(
            lambda x: np.tile(jnp.asarray(x), GRID + (1,) * np.ndim(x)), self.params
        )
        return params.replace(max_steps_in_episode=TIME_LIMITS)

    @functools.cached_property
    def starts(self):
        reset = jax.jit(over_grid(self.env.reset))
        return jax.device_get(reset(jax.random.split(KEY, GRID), self.grid_params))

    @functools.cached_property
    def keys(self):
        return jax.random.split(jax.random.key(1), (*GRID, STEPS))

    @functools.cached_property
    def actions(self):
        return np.asarray(over_grid(jax.vmap(self.action_space.sample))(self.keys))

    @functools.cached_property
    def baseline(self):
        return self.run()

    def run(self, **changes):
        """Every output of `step`, with the axes (row, column, step)."""
        inputs = {"state": self.starts[1], "keys": self.keys, "actions": self.actions} | changes
        return jax.device_get(self.play(*inputs.values(), self.grid_params))


def calls_the_host(traced):
    """The engine is chosen when a program is lowered, so its jaxpr would not show a callback."""
    return bool(re.search(r"custom_call @\w*callback", traced.lower().as_text()))


def assert_fits(space, shapes):
    layout = FlatSpace.of_space(space)
    expected = layout.join(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in layout.leaves)
    chex.assert_trees_all_equal_shapes_and_dtypes(shapes, expected)


def is_quick_to_trace(env_id, backend):
    is_costly = backend == "mjx" or env_id.startswith("Household")
    return not is_costly or (env_id, backend) in REPRESENTATIVES


@pytest.mark.parametrize("spec", cases(is_quick_to_trace))
def test_without_compiling(spec):
    case = Case(*spec)
    env, params = case.env, case.params
    assert isinstance(env, Environment)
    assert getattr(env, "backend", None) == case.backend

    obs, state = jax.eval_shape(env.reset, KEY, params)
    action = jax.eval_shape(case.action_space.sample, KEY)
    step = jax.jit(env.step).trace(KEY, state, action, params)
    next_obs, next_state, reward, terminated, truncated, info = step.out_info
    assert types((next_obs, next_state)) == types((obs, state))
    assert types(info["final_observation"]) == types(obs)
    assert_fits(case.observation_space, obs)
    assert (reward.shape, reward.dtype) == ((), jnp.float32)
    for flag in (terminated, truncated, info["diverged"], info["overflow"]):
        assert (flag.shape, flag.dtype) == ((), bool)
    assert sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state)) <= MOST_STATE_BYTES
    assert calls_the_host(step) == (case.backend == "native")

    for shape in [(7, *action.shape), (11,)]:
        with pytest.raises(ValueError, match="action must have shape"):
            jax.eval_shape(env.step, KEY, state, jnp.zeros(shape, action.dtype), params)
    with pytest.raises(ValueError, match=f"Did you mean '{case.env_id}'"):
        jaxenvs.make(case.env_id + "_")
    with pytest.raises(ValueError, match="no_such_option"):
        jaxenvs.make(case.env_id, **case.options, no_such_option=1)
    if case.backend:
        with pytest.raises(ValueError, match="'native'"):
            jaxenvs.make(case.env_id, **case.options | {"backend": "bullet"})


@pytest.fixture(scope="module", params=cases(lambda *spec: spec in REPRESENTATIVES))
def case(request):
    yield Case(*request.param)
    jax.clear_caches()


def test_autoreset_draws_a_fresh_start(case):
    out = case.baseline
    restarts = [at(out["obs"], *world, TIME_LIMITS[world] - 1) for world in np.ndindex(GRID)]
    firsts = [at(case.starts[0], *world) for world in np.ndindex(GRID)]
    # Some families draw from a short list of starts, so two draws may be alike.
    assert sum(map(differ, restarts, firsts)) >= 3
    assert any(differ(restarts[0], other) for other in restarts[1:])


def test_nothing_leaks_from_the_last_episode(case):
    other_starts = jax.tree.map(lambda x: x[::-1, ::-1], case.starts[1])
    other_actions = np.concatenate([case.actions[::-1, :, :3], case.actions[:, :, 3:]], axis=2)
    out = case.run(state=other_starts, actions=other_actions)
    assert differ(at(out["obs"], 0, 0, 1), at(case.baseline["obs"], 0, 0, 1))
    for name in ("obs", "state"):
        after_restart = (0, 0, slice(2, None))
        chex.assert_trees_all_equal(
            at(out[name], *after_restart), at(case.baseline[name], *after_restart)
        )


@pytest.mark.may_skip
def test_a_pinned_start_survives_autoreset(case):
    if not case.backend:
        pytest.skip("only robots have reset_to")

    def pin(key, params):
        return case.env.reset_to(case.env.sample_variation(key, params), params)

    obs, state = jax.device_get(jax.jit(over_grid(pin))(case.keys[..., 0], case.grid_params))
    out = case.run(state=state)
    for world in np.ndindex(GRID):
        restart = (*world, TIME_LIMITS[world] - 1)
        assert out["truncated"][restart]
        chex.assert_trees_all_close(
            at((out["obs"], out["state"]), *restart), at((obs, state), *world), atol=1e-5
        )


def test_transforms_agree_with_one_world(case):
    for world in np.ndindex(GRID):
        params = at(case.grid_params, *world)
        obs, state = case.env.reset(jax.random.split(KEY, GRID)[world], params)
        chex.assert_trees_all_close((obs, state), at(case.starts, *world), atol=1e-5)
        for step in range(STEPS):
            key, action = case.keys[*world, step], case.actions[*world, step]
            obs, state, reward, _, truncated, _ = case.env.step(key, state, action, params)
            expected = at(case.baseline, *world, step)
            chex.assert_trees_all_close(obs, expected["obs"], atol=1e-3)
            np.testing.assert_allclose(reward, expected["reward"], atol=1e-3, rtol=1e-2)
            assert truncated == expected["truncated"]


def continue_saved(env_id, backend, folder):
    case = Case(env_id, backend)
    template = jax.eval_shape(case.env.reset, KEY, case.params)[1]
    state = serialization.from_bytes(template, (folder / "state").read_bytes())
    keys, actions = (jnp.roll(x, -1, axis=2) for x in (case.keys, case.actions))
    out = case.play(state, keys, np.asarray(actions), case.grid_params)
    (folder / "out").write_bytes(serialization.to_bytes(out))


@pytest.mark.integration
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only the CPU repeats bit for bit")
@pytest.mark.parametrize("case", cases(lambda *spec: spec == IN_A_NEW_PROCESS), indirect=True)
def test_a_saved_state_continues_in_a_new_process(case, tmp_path):
    state = jax.tree.map(lambda x: x[:, :, 0], case.baseline["state"])
    (tmp_path / "state").write_bytes(serialization.to_bytes(state))
    spec = json.dumps([case.env_id, case.backend])
    subprocess.run([sys.executable, __file__, spec, tmp_path], check=True)
    out = serialization.from_bytes(case.baseline, (tmp_path / "out").read_bytes())
    chex.assert_trees_all_equal(
        jax.tree.map(lambda x: x[:, :, :-1], out),
        jax.tree.map(lambda x: x[:, :, 1:], case.baseline),
    )


def test_a_time_limit_truncates(case):
    out = case.baseline
    np.testing.assert_array_equal(
        out["truncated"], np.arange(1, STEPS + 1) == TIME_LIMITS[..., None]
    )
    assert not (out["terminated"] | out["diverged"] | out["overflow"]).any()
    assert not out["state"].time[out["truncated"]].any()
    going_on = ~out["truncated"]
    chex.assert_trees_all_equal(at(out["final_observation"], going_on), at(out["obs"], going_on))
    assert differ(out["final_observation"], out["obs"])


def test_observations_lie_in_their_space(case):
    for obs in (case.starts[0], case.baseline["obs"], case.baseline["final_observation"]):
        assert case.observation_space.contains(obs)


def assert_only_first_world_restarts(case, out):
    assert np.argwhere(out["diverged"]).tolist() == [[0, 0, 0]]
    assert out["truncated"][0, 0, 0] and not out["terminated"].any()
    assert out["state"].time[0, 0, :2].tolist() == [0, 1]
    chex.assert_tree_all_finite(out)
    assert case.observation_space.contains(out["final_observation"])
    others = np.array([[False, True], [True, True]])
    chex.assert_trees_all_equal(at(out, others), at(case.baseline, others))


def test_a_nan_action_restarts_its_world_alone(case):
    actions = case.actions.astype(np.float32)
    actions.flat[0] = np.nan
    assert_only_first_world_restarts(case, case.run(actions=actions))


@pytest.mark.parametrize("speed", [np.nan, 1e30])
@pytest.mark.may_skip
def test_a_diverged_world_restarts_alone(case, speed):
    if not case.backend:
        pytest.skip("only physics can diverge")

    def blow_up(path, leaf):
        leaf = leaf.copy()
        if jax.tree_util.keystr(path).endswith("qvel"):
            leaf[0, 0, :3] = speed
        return leaf

    state = jax.tree.map_with_path(blow_up, case.starts[1])
    assert_only_first_world_restarts(case, case.run(state=state))


if __name__ == "__main__":
    continue_saved(*json.loads(sys.argv[1]), Path(sys.argv[2]))
