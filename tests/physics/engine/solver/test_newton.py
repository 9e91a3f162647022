import jax
import numpy as np

from jaxenvs.physics.engine.buckets import Bucket
from jaxenvs.physics.engine.solver import line_search
from jaxenvs.physics.engine.step import step
from tests.physics.engine import scenes


def test_a_search_that_stays_put_is_not_repeated(monkeypatch, quick_compiles):
    state, inputs = scenes.rummage(scenes.pendulum(), 8)
    far_off = state.replace(qacc_warmstart=state.qacc_warmstart + 100)
    searches = []

    def search(derivatives, first_slope, is_open):
        jax.debug.callback(searches.append, is_open)
        return 0 * first_slope

    monkeypatch.setattr(line_search, "search", search)
    monkeypatch.setattr(line_search, "search_roughly", search)
    run = jax.jit(Bucket((scenes.pendulum(),)).run, static_argnums=0)
    run(step, np.zeros(8, np.int32), far_off, inputs)
    jax.effects_barrier()
    assert len(searches) == scenes.pendulum().substeps
