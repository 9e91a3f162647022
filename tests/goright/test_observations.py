import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.goright import GoRightState, drawing

pytestmark = pytest.mark.usefixtures("quick_compiles")


def offsets_seen(**options):
    """Observation minus truth, over two episodes of 20 steps."""
    env, params = jaxenvs.make("GoRight-v0", show_prev_status_ind=True, **options)
    params = params.replace(max_steps_in_episode=20)
    steps = jaxenvs.rollout(
        env, params, lambda key, obs: 1, jax.random.key(0), 500, 40, keep_states=True
    )
    truth = {
        "position": steps.state.position[..., None],
        "status_indicator": steps.state.status[..., None],
        "prev_status_indicator": steps.state.previous_status[..., None],
        "prize_indicators": steps.state.lights,
    }
    return {name: np.asarray(steps.obs[name] - value) for name, value in truth.items()}


def test_offsets_are_drawn_once_an_episode():
    offsets = offsets_seen()
    limits = {"position": 0.25, "status_indicator": 1.25, "prize_indicators": 0.25}
    for name, limit in limits.items():
        first, second = offsets[name][:20], offsets[name][20:]
        assert np.ptp(first, axis=0).max() < 1e-5
        assert abs(first[0] - second[0]).mean() > limit / 2
        np.testing.assert_allclose([first.min(), first.max()], [-limit, limit], rtol=0.03)
    np.testing.assert_allclose(
        offsets["prev_status_indicator"], offsets["status_indicator"], atol=1e-5
    )
    draws = np.concatenate([offsets[name][0] for name in limits], axis=1)
    np.testing.assert_allclose(np.corrcoef(draws.T), np.eye(4), atol=0.15)


def test_the_lights_can_go_without_offsets():
    offsets = offsets_seen(has_prize_offset=False)
    assert not offsets["prize_indicators"].any()
    assert offsets["position"].any()


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        ({}, {"status_indicator"}),
        ({"show_status_ind": False}, set()),
        ({"show_prev_status_ind": True}, {"status_indicator", "prev_status_indicator"}),
    ],
)
def test_options_choose_the_entries(options, extra):
    env, params = jaxenvs.make("GoRight10-v0", **options)
    obs, _ = jax.eval_shape(env.reset, jax.random.key(0))
    expected = {"position": (1,), "prize_indicators": (10,)} | dict.fromkeys(extra, (1,))
    assert {name: x.shape for name, x in obs.items()} == expected
    assert env.observation_space(params).spaces.keys() == expected.keys()


@pytest.mark.parametrize(
    "options",
    [
        {"env_length": 1},
        {"env_length": 2.5},
        {"num_prize_indicators": 0},
        {"show_status_ind": "no"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        jaxenvs.make("GoRight-v0", **options)


def state_at(position, phase, lights):
    return GoRightState(0, jnp.int32(position), phase, jnp.array(lights, bool), jnp.zeros(4))


def test_text():
    env, _ = jaxenvs.make("GoRight-v0")
    assert env.render_text(state_at(3, 2, [0, 0])) == "|...A.......| status  5 lights oo"
    assert env.render_text(state_at(10, 4, [1, 0])) == "|..........A| status 10 lights *o"


def test_picture_shows_position_status_and_lights():
    env, params = jaxenvs.make("GoRight-v0")
    render = jax.jit(lambda state: env.render(state, params, width=550, height=60))

    def columns(state, colour):
        picture = np.asarray(render(state))
        assert (picture.shape, picture.dtype) == ((60, 550, 3), np.uint8)
        return np.flatnonzero((picture == colour).all(-1).any(0))

    for position in (0, 4, 10):
        assert columns(state_at(position, 0, [0, 0]), drawing.AGENT).mean() // 50 == position
    bars = [len(columns(state_at(0, phase, [0, 0]), drawing.STATUS)) for phase in (0, 2, 4)]
    lamps = [len(columns(state_at(10, 0, on), drawing.LIGHT)) for on in ([0, 0], [0, 1], [1, 1])]
    for none, half, full in (bars, lamps):
        assert none == 0 and half / full == pytest.approx(0.5, abs=0.03)
