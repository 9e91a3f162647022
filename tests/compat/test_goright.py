"""`import goright`."""

import copy
import itertools
import pickle

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jaxenvs.compat.goright.env import GoRight
from jaxenvs.goright import GoRightState, drawing, rules

pytestmark = pytest.mark.usefixtures("quick_compiles")


def test_the_readmes_loop_has_no_time_limit(install_all):
    install_all()
    import goright  # noqa: F401

    env = gym.make("GoRight-v0")
    env.reset()
    steps = [env.step(env.action_space.sample()) for _ in range(600)]
    env.close()
    assert {step[1] for step in steps} <= {-1, 0, 3}
    assert {(*step[2:4], len(step[4])) for step in steps} == {(False, False, 0)}
    assert gym.make("GoRight10-v0").reset()[0]["prize_indicators"].shape == (10,)
    assert gym.spec("jaxenvs/GoRight-v0").max_episode_steps == 500


def test_a_seed_gives_the_originals_start():
    env = GoRight(seed=7)
    obs, _ = env.reset()
    # From cruz-lucas/goright at cecd931.
    assert np.concatenate(list(obs.values())).tolist() == pytest.approx(
        [0.06255, 0.99303, 0.13784, -0.1374], abs=1e-5
    )
    assert env.state.get_state().tolist() == [0, 0, 0, 0, 0]
    check_env(env, skip_render_check=True)


def test_every_reachable_state_moves_as_in_jax():
    env, move = GoRight(3, 4), jax.jit(rules.move, static_argnums=2)
    env.reset()
    dark = [(position, np.zeros(3, bool)) for position in range(4)]
    lit = [(3, lights) for lights in (*np.eye(3, dtype=bool), np.ones(3, bool))]
    for (position, lights), phase, action in itertools.product(dark + lit, range(9), (0, 1)):
        state = GoRightState(0, position, phase, lights, None)
        env.state.set_state(position, int(state.status), lights * 1, int(state.previous_status))
        moved, reward = move(state, np.bool_(action), 3)
        assert env.step(action)[1] == reward
        expected = moved.position, moved.previous_status, moved.status, *moved.lights
        assert env.state.get_state().tolist() == list(map(int, expected))


def test_a_model_can_replace_the_rules_and_the_attributes():
    class Hopeful(GoRight):
        def _compute_next_status(self, previous_status, current_status):
            return 10

        def _compute_reward(self, prize_indicators, action, next_pos):
            return 2 * super()._compute_reward(prize_indicators, action, next_pos)

    env = Hopeful()
    env.env_length, env.max_offset_pos = 3, 0
    env.reset(seed=0)
    steps = [env.step(1) for _ in range(4)]
    assert [(step[0]["position"], step[1]) for step in steps] == [(1, -2), (2, -2), (2, 6), (2, 6)]


def test_copies_go_on_alone():
    env = GoRight(seed=0)
    env.reset()
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        twin.step(1)
        assert (twin.state.position, env.state.position) == (1, 0)


def test_text_is_printed_and_pictures_have_the_windows_size(capsys):
    env = GoRight(render_mode="ansi")
    env.reset()
    env.step(1)
    text = env.render()
    assert "|.A........." in text and capsys.readouterr().out == f"{text}\n"
    env.render_mode, env.window_size = "rgb_array", (220, 100)
    assert env.render().shape == (100, 220, 3)
    planned = env.render_with_bbox(1, 2, 5, 8, "rgb_array")
    for colour, cells in ((drawing.PREDICTED, {8}), (drawing.LIGHT, {2, 3, 4, 5})):
        columns = np.flatnonzero((planned == colour).all(-1).any(0))
        assert set((columns / 220 - 0.02) // (0.96 / 11)) == cells


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("env.step(1)", gym.error.ResetNeeded, "reset"),
        ("env.reset(); env.step(2)", ValueError, "action"),
        ("env.reset(options={'position': 3})", ValueError, "no options"),
        ("env.window = None", AttributeError, "pygame"),
        ("type('Mine', (type(env),), {'_draw_grid': print})().reset()", TypeError, "Mine has"),
        ("import goright.jax.env", ModuleNotFoundError, "not provide goright.jax. It is another"),
    ],
)
def test_what_cannot_act_raises(code, error, words, install_all):
    install_all()
    with pytest.raises(error, match=words):
        exec(code, {"env": GoRight(), "__name__": "script"})
