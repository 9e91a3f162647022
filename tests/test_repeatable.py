"""A GPU applies a scatter's updates in any order, so none may add up floats."""

import jax
import numpy as np
import pytest
from jax.extend.core import subjaxprs

import jaxenvs
from jaxenvs.train.algorithm import Schedule
from jaxenvs.train.checkpoint import ALGORITHMS, Run, spaces_of
from jaxenvs.train.config import configure

KEY = jax.random.key(0)


def float_scatters(jaxpr):
    """The shapes of the results of those that add or multiply."""
    own = [
        (equation.primitive.name, equation.outvars[0].aval.shape)
        for equation in jaxpr.eqns
        if equation.primitive.name in ("scatter-add", "scatter-mul")
        and equation.outvars[0].aval.dtype == np.float32
        and not equation.params["unique_indices"]
    ]
    return own + [found for inner in subjaxprs(jaxpr) for found in float_scatters(inner)]


@pytest.mark.parametrize("algorithm", ["sac", "ppo"])
@pytest.mark.parametrize("env_id", ["GoRight-v0", "FetchReach-v4"])
def test_an_update_has_no_scatter_of_floats(env_id, algorithm):
    env, params = jaxenvs.make(env_id)
    config = configure(env_id, {}, algorithm)
    run = Run(
        env_id=env_id, env_options={}, algorithm=algorithm, config=config, **spaces_of(env, params)
    )
    built = ALGORITHMS[algorithm](env, params, config, run.network, None)
    starts = (jax.eval_shape(f, KEY) for f in (built.initial_learner, built.initial_worlds))
    assert not float_scatters(jax.make_jaxpr(built.update)(*starts, KEY, Schedule(1e-3, 0.0)).jaxpr)


def test_shadows_add_no_scatter_of_floats():
    """The textures' has a factor from the one shape that a pixel shows, and ones from the rest."""
    env, params = jaxenvs.make("MetaWorld/reach-v3")
    state = jax.eval_shape(env.reset, KEY, params)[1]
    drawn = jax.make_jaxpr(lambda state: env.render(state, params, look="studio"))(state)
    assert [name for name, _ in float_scatters(drawn.jaxpr)] == ["scatter-mul"]
