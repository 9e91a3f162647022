import jax
import numpy as np

from jaxenvs.physics.engine.buckets import Bucket
from jaxenvs.physics.engine.solver import line_search
from jaxenvs.physics.engine.step import step
from tests.physics.engine import scenes


def test_a_search_that_stays_put_is_not_repeated(monkeypatch, quick_compiles):
    monkeypatch.setattr(line_search._Bracket, "crossing", lambda bracket: 0 * bracket.low)
    state, inputs = scenes.rummage(scenes.pendulum(), 8)
    far_off = state.replace(qacc_warmstart=state.qacc_warmstart + 100)
    run = jax.jit(Bucket((scenes.pendulum(),)).run, static_argnums=0)
    effort = run(step, np.zeros(8, np.int32), far_off, inputs)[2]
    assert (effort.iterations == 1).all()
