"""The broad phase, against the pairs that the C engine finds in contact."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenvs.physics.engine.blocks import Block
from jaxenvs.physics.engine.collision.broad_phase import may_touch, rank_pairs, travel_since
from jaxenvs.physics.engine.collision.shapes import place_geoms
from jaxenvs.physics.engine.kinematics import kinematics, root_frames, split_qpos
from jaxenvs.physics.engine.reader import make_model
from tests.physics.engine import scenes

pytestmark = pytest.mark.usefixtures("quick_compiles")

WORLDS = 64


def test_the_broad_phase_keeps_every_pair_that_touches_now_or_later():
    scene = scenes.workbench()
    model, (states, inputs) = make_model([scene]), scenes.rummage(scene, WORLDS)
    later = scenes.c_steps(scene, states, inputs)[0]
    geoms, listed = np.union1d(scene.model.pair_geom1, scene.model.pair_geom2), model.tables.geoms

    @jax.jit
    def run(qpos, later_qpos, inputs):
        roots, tree = root_frames(inputs.mocap_pos, inputs.mocap_quat), model.tables.tree
        frames = jax.lax.map(
            lambda q: place_geoms(listed, kinematics(tree, split_qpos(tree, q), roots).frames),
            jnp.stack([qpos, later_qpos]),
        )
        ranking = rank_pairs(model.layout, listed, frames[0])
        travel = travel_since(ranking, model.layout, listed, frames[1])
        return ranking.geoms, may_touch(ranking, travel, Block(0, len(ranking.gap)))

    ranked, is_near = map(
        np.array, run(states.qpos.T, later.qpos.T, jax.tree.map(np.transpose, inputs))
    )
    for index in range(WORLDS):
        c_model, data = scenes.load(scene, *scenes.world((later, inputs), index))
        mujoco.mj_forward(c_model, data)
        kept = [set(pair) for pair in geoms[ranked[:, is_near[:, index], index]].T]
        assert all(set(c.geom) in kept for c in data.contact if c.efc_address >= 0)
    assert is_near.mean() < 0.7
