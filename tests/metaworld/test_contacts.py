"""How things touch: as a user's surfaces say, and in built-in scenes as in MuJoCo 3.3."""

from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import Outcome, Task, Variations, parts
from jaxenvs.physics import Body, Box, Cylinder, Free, Inertia, Surface

KEY = jax.random.key(0)
BACKENDS = ["mjx", "native"]
CUBE = Box((0.02, 0.02, 0.02))


def with_body(shape, inertia=(2e-5, 2e-5, 2e-5), **attributes):
    class Loose(Task):
        name = "loose-v0"
        variations = Variations((0.3, 0.6), (0.3, 0.6))

        def parts(self):
            own = shape if isinstance(shape, Body) else Body("it", [Free(), shape])
            return [replace(own, pos=(0.3, 0.6, 0.02), inertia=Inertia(0.1, inertia))]

        def place(self, variation):
            return {"it": variation}

        def goal(self, w):
            return (0, 0.6, 0.1)

        def objects(self, w):
            return [w.pos("it"), w.quat("it")]

        def score(self, w):
            return Outcome(0, 0, 0, 0, 0, 0, 0)

    return type("Loose", (Loose,), attributes)


def after_a_shove(task, backend, velocity, steps):
    """Where the free body ends."""
    env, params = jaxenvs.make("MetaWorld/custom", tasks=[task], backend=backend)
    state = env.reset(KEY, params)[1]
    qvel = state.physics.qvel.at[9:15].set(np.float32(velocity))
    state = state.replace(physics=state.physics.replace(qvel=qvel))

    def step(state, _):
        return env.step_env(KEY, state, np.zeros(4), params)[1], None

    return np.asarray(
        jax.jit(lambda x: jax.lax.scan(step, x, length=steps))(state)[0].physics.qpos[9:12]
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_imported_cylinder_rolls(backend, tmp_path):
    path = tmp_path / "roller.xml"
    geom = '<geom type="cylinder" size=".02 .04" zaxis="0 1 0"/>'
    path.write_text(
        f'<mujoco><worldbody><body name="it"><freejoint/>{geom}</body></worldbody></mujoco>'
    )
    roller = with_body(parts.from_mjcf(path))
    ended = after_a_shove(roller, backend, (0.2, 0, 0, 0, 10, 0), steps=80)
    np.testing.assert_allclose(ended, (0.3 + 0.2, 0.6, 0.02), atol=0.005)


@pytest.mark.slow
def test_a_cylinder_that_slides_on_its_cap_has_a_gradient():
    task = with_body(Cylinder(0.04, (0, 0, -0.02), (0, 0, 0.02)), inertia=(5e-5, 5e-5, 8e-5))
    env, params = jaxenvs.make("MetaWorld/custom", tasks=[task])
    start = env.reset(KEY, params)[1]

    @jax.jit
    def reached(speed):
        state = start.replace(
            physics=start.physics.replace(qvel=start.physics.qvel.at[9].set(speed))
        )
        return env.step_env(KEY, state, np.zeros(4), params)[1].physics.qpos[9]

    difference = float(reached(0.051) - reached(0.049)) / 0.002
    assert difference > 1e-3
    np.testing.assert_allclose(jax.grad(reached)(0.05), difference, rtol=0.05)


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_leaves_the_table_lands_on_the_floor(backend):
    ended = after_a_shove(with_body(CUBE), backend, (1.5, 0, 2.5, 0, 0, 0), steps=120)
    assert ended[0] > 0.7 and ended[2] == pytest.approx(-0.913 + 0.02, abs=0.002)


def test_a_users_boxes_are_as_stiff_as_their_surfaces_say():
    def softness(**attributes):
        cube = replace(CUBE, surface=Surface(solref=(0.04, 0.8), solimp=(0.8, 0.9, 0.003)))
        task = with_body(cube, **attributes)
        model = jaxenvs.make("MetaWorld/custom", tasks=[task], backend="native")[0].scenes[0].model
        (pair,) = [
            x
            for x in map(model.pair, range(model.npair))
            if "far_rim" in x.name and "it/" in x.name
        ]
        return [*pair.solref, *pair.solimp[:3]]

    np.testing.assert_allclose(softness(), [0.03, 0.9, 0.85, 0.925, 0.002])
    halved = [0.03, 0.9 * 2**0.5, 0.85, 0.925, 0.004]
    np.testing.assert_allclose(softness(imitates_mujoco_3_3=True), halved)


@pytest.mark.parametrize(("imitates", "is_one"), [(True, True), (False, False)])
def test_only_the_originals_cylinders_stand_on_one_point(imitates, is_one):
    task = with_body(Cylinder(0.02, (0, 0, -0.02), (0, 0, 0.02)), imitates_mujoco_3_3=imitates)
    model = jaxenvs.make("MetaWorld/custom", tasks=[task], backend="native")[0].scenes[0].model
    data = mujoco.MjData(model)
    data.qpos[11] -= 0.0005
    mujoco.mj_forward(model, data)
    assert data.ncon >= 1 and (data.ncon == 1) == is_one


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_slippery_puck_is_twisted_out_of_the_fingers(backend):
    """The squeeze would hold it by Coulomb's law alone. The original loses it too."""
    env, params = jaxenvs.make("MetaWorld/pick-place-v3", backend=backend)
    scaled = params.replace(object_friction_scale=np.repeat(np.float32([0.5, 0.02]), 8))
    played = jaxenvs.rollout(env, scaled, lambda key, obs: env.expert(obs), KEY, 16, 150)
    grippy, slippery = np.asarray(played.info["success"]).max(0).reshape(2, 8).mean(1)
    assert grippy == 1 and slippery <= 0.25


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_levers_ball_rides_on_the_end_of_the_palm(backend):
    """The hand ends where it does in metaworld 3.1.2. With a palm of cylinders it is 14 mm off."""
    strokes = [(1, -0.5, -0.8, -0.9), (1, 0.5, 0.2, -0.3), (0.9, 0.9, 1, -0.8)]
    strokes += [(-0.1, 1, 1, -1), (-0.3, 0.6, 0.5, -0.7)]
    env, params = jaxenvs.make("MetaWorld/lever-pull-v3", backend=backend)
    obs, state = env.reset_to(np.float32([0.071, 0.703, 0]), params)
    for action in np.float32(strokes).repeat(9, 0):
        obs, state, *_ = env.step(KEY, state, action, params)
    np.testing.assert_allclose(obs[:3], (0.1804, 0.5847, 0.3366), atol=0.008)
    np.testing.assert_allclose(obs[4:7], (0.191, 0.6483, 0.4424), atol=0.008)
