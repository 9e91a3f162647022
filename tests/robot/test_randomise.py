"""`randomise=`, and the forces and velocities that a task can read, beside the C engine."""

import copy
import pickle
from dataclasses import replace

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs import adapters, demonstrations
from jaxenvs.metaworld import Outcome, Task, Variations, sawyer
from jaxenvs.physics import Body, Box, Free, Hinge, Inertia, Site, Sphere, Surface
from jaxenvs.physics.backends.scaling import scaled_fields

KEY = jax.random.key(0)
PUSH = "MetaWorld/push-v3"
RANGES = {"puck.mass": (0.5, 2), "puck.friction": (0.5, 1.5), "puck.size": (0.7, 1.3)}
EDITS = {
    "block.mass": 3.0,
    "block.friction": 1.3,
    "block.size": 1.25,
    "swing.damping": 4.0,
    "arm.gain": 0.5,
}
BACKENDS = [
    {},
    pytest.param({"backend": "native"}, marks=pytest.mark.slow),
    pytest.param({"fused": False}, marks=pytest.mark.slow),
    pytest.param({"backend": "mjx", "tuned": False}, marks=pytest.mark.slow),
    pytest.param({"backend": "warp"}, marks=pytest.mark.slow),
]
pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("quick_compiles")]


def bench(mass=1.0, friction=1.0, size=1.0, damping=1.0):
    """A task with a block to push, and a flap that swings down onto a post."""

    class Bench(Task):
        name, felt = "bench-v0", ("block", "post", "flap")
        variations = Variations((-0.01, 0.67), (0.01, 0.68))
        hand_start = (0, 0.6, 0.06)

        def parts(self):
            knob = Body(
                "knob",
                [Sphere(0.01 * size), Site("top", (0, 0, 0.01 * size))],
                pos=(0, 0, 0.03 * size),
            )
            moments = tuple(mass * size**2 * np.array([1e-4, 1.5e-4, 2e-4]))
            block = Body(
                "block",
                [
                    Free(),
                    Box(tuple(size * np.array([0.03, 0.025, 0.02])), (0, 0, 0.005 * size)),
                    knob,
                ],
                pos=(0, 0.75, 0.015 * size),
                inertia=Inertia(0.3 * mass, moments, (0, 0, 0.004 * size)),
                surface=Surface(tuple(friction * np.array([2.0, 0.1, 0.002])), condim=4),
            )
            swing = Hinge("swing", (0, 1, 0), damping=0.02 * damping)
            flap = [swing, Box((0.05, 0.02, 0.005), (0.05, 0, 0))]
            inertia = Inertia(0.2, (1e-4,) * 3, (0.05, 0, 0))
            post = Body("post", [Sphere(0.01)], pos=(0.38, 0.6, 0.18), layer="inner")
            return [
                block,
                Body("flap", flap, pos=(0.3, 0.6, 0.2), inertia=inertia, layer="object"),
                post,
            ]

        def place(self, variation):
            return {"block": variation, "swing": -1.0}

        def goal(self, w):
            return np.zeros(3)

        def objects(self, w):
            pair = [w.pos("top"), w.quat("block")]
            motion = [w.velocity("top"), w.angular_velocity("block"), w.joint_speed("swing")]
            return [*pair, *motion, *map(w.force, self.felt)]

        def score(self, w):
            return Outcome(reward=w.force("block")[1], success=False)

    return Bench


def make(task, **options):
    return jaxenvs.make("MetaWorld/custom", tasks=[task], goals="fresh", **options)


def pushing(env, params, steps=40):
    """The states and actions of a hand that is driven into the block."""
    action = env._control.translated
    readings = lambda obs: env.named_readings(obs[env._readings_span])  # noqa: E731
    policy = lambda key, obs: action(jnp.array([0, 0.4, -0.1, 0]), readings(obs))  # noqa: E731
    run = jaxenvs.rollout(env, params, policy, KEY, 1, steps, keep_states=True)
    return jax.tree.map(lambda x: x[:, 0], run.replace(end=None))


def stepped(env, params, run, factors=None):
    def step(state, action):
        state = state.replace(factors=env.reset(KEY, params)[1].factors)
        state = env.place(state, factors) if factors else state
        return env.step_env(KEY, state, action, params)[:2]

    return jax.jit(jax.vmap(step))(run.state, run.action)


@pytest.mark.parametrize("control", ["position", pytest.param("joints", marks=pytest.mark.slow)])
@pytest.mark.parametrize("backend", BACKENDS, ids=str)
def test_each_factor_is_the_c_engine_on_a_model_with_that_value(backend, control, monkeypatch):
    ranges = dict.fromkeys(EDITS, (1, 1))
    env, params = make(bench(), randomise=ranges, control=control, **backend)
    with monkeypatch.context() as patch:
        gain = EDITS["arm.gain"]
        patch.setattr(sawyer, "WELD", replace(sawyer.WELD, solref=(0.02, gain**-0.5)))
        softer = {"gains": tuple(gain * x for x in sawyer.ARM.gains)}
        softer["servo_seconds"] = sawyer.ARM.servo_seconds / gain
        patch.setattr(sawyer, "ARM", replace(sawyer.ARM, **softer))
        values = {name.split(".")[1]: x for name, x in EDITS.items() if name != "arm.gain"}
        # Plain MJX has its own contact points between boxes, so it is its own reference.
        reference = backend if "tuned" in backend else {"backend": "native"}
        run = pushing(*make(bench(**values), control=control, **reference))
    expected = run.state.physics.qvel[1:]
    step = jax.jit(lambda factors: stepped(env, params, run, jax.tree.map(jnp.float32, factors)))

    def error(factors):
        found = step(factors)[1].physics.qvel[:-1]
        errors = np.abs(found - expected).mean(1)
        # In many steps, rounding alone decides which of those points it takes.
        return np.quantile(errors, 0.25) if "tuned" in backend else errors.mean()

    assert (close := error(EDITS)) < 1e-4
    for name in EDITS:
        assert error(EDITS | {name: 1.0}) > 10 * close, name
    obs = step(EDITS)[0]
    np.testing.assert_allclose(obs[:-1, 4:7], run.obs[1:, 4:7], atol=5e-4)  # a site on the block


def test_the_scaled_fields_are_those_of_a_model_compiled_with_the_values():
    names = ["block.friction", "block.mass", "block.size", "swing.damping"]
    (scene,) = make(bench(), randomise=dict.fromkeys(names, (1, 1)))[0].scenes
    (edited,) = make(bench(**{name.split(".")[1]: EDITS[name] for name in names}))[0].scenes
    fields = scaled_fields(scene, list(np.array([1, 1, *map(EDITS.get, names)])))
    fields["body_pos"][edited.model.body("block").id, 2] *= EDITS["block.size"]  # its start
    for name, value in fields.items():
        np.testing.assert_allclose(value, getattr(edited.model, name), 1e-6, 1e-12, err_msg=name)


def test_the_objects_mass_scale_acts_on_a_massless_child_as_a_named_mass_does():
    (scene,) = make(bench(), randomise={"block.mass": (1, 1)})[0].scenes
    knob = scene.model.body("knob")
    for factors in ([3.0, 1, 1], [1, 1, 3.0]):
        scaled = scaled_fields(scene, list(np.array(factors)))["body_invweight0"][knob.id]
        np.testing.assert_allclose(scaled, knob.invweight0 / 3)
    assert knob.invweight0.all()


def test_a_mass_that_no_joint_moves_is_refused():
    class Framed(bench()):
        def parts(self):
            block, flap, post = super().parts()
            frame = Body("frame", [Sphere(0.01)], inertia=Inertia(1.0, (1e-3,) * 3))
            return [block, Body("cabinet", [frame, flap]), post]

    with pytest.raises(ValueError, match=r"'frame.mass' cannot vary.*'cabinet.mass'"):
        make(Framed, randomise={"frame.mass": (1, 2)})


def c_readings(env, state, inputs):
    """The C engine's velocities after a step, and the contact forces of its last substep."""
    (scene,), stage = env.scenes, env._stages[0]
    model = copy.copy(scene.model)
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-12
    data, drawn = mujoco.MjData(model), mujoco.MjData(stage.model)
    data.qpos, data.qvel, data.mocap_quat = state.physics.qpos, state.physics.qvel, stage.mocap_quat
    data.mocap_pos, data.ctrl = inputs
    mujoco.mj_step(model, data, scene.substeps)
    mujoco.mj_rnePostConstraint(model, data)
    drawn.qpos, drawn.qvel = data.qpos, data.qvel
    mujoco.mj_forward(stage.model, drawn)
    twist, top = np.zeros(6), stage.model.site("top").id
    mujoco.mj_objectVelocity(stage.model, drawn, mujoco.mjtObj.mjOBJ_SITE, top, twist, 0)
    groups = [["block", "knob"], ["post"], ["flap"], ["left_claw"], ["right_claw"]]
    forces = [sum(data.body(name).cfrc_ext[3:] for name in group) for group in groups]
    return np.r_[twist[3:], twist[:3], data.joint("swing").qvel], np.array(forces)


@pytest.mark.parametrize("backend", BACKENDS, ids=str)
def test_forces_and_velocities_are_the_c_engines(backend):
    run = pushing(*make(bench(), finger_forces=True, backend="native"))
    env, params = make(bench(), finger_forces=True, **backend)
    obs, states = stepped(env, params, run)
    worlds = [jax.tree.map(lambda x, at=at: x[at], run.state) for at in range(len(obs))]
    found = [c_readings(env, x, (m, (0, 0))) for x, m in zip(worlds, states.mocap_pos, strict=True)]
    motion, forces = map(np.array, zip(*found, strict=True))
    ours = np.hstack([obs[:, 39:48], obs[:, -6:]]).reshape(-1, 5, 3)
    size = np.linalg.norm(forces, axis=-1)
    assert (size.max(0)[:4] > 0.5).all()
    if "tuned" in backend:  # Its boxes touch at other points, which leaves the flap on the post.
        ours, forces, size = (x[:, 1:3] for x in (ours, forces, size))
    else:
        np.testing.assert_allclose(obs[:, 11:18], motion, rtol=0.02, atol=5e-3)
    assert (np.linalg.norm(ours - forces, axis=-1) <= 0.02 * size + 1e-3).all()


def test_a_force_a_mass_and_a_friction_have_gradients():
    env, params = make(bench(), randomise=dict.fromkeys(EDITS, (1, 1)))
    state = jax.tree.map(lambda x: x[-1], pushing(env, params).state)

    @jax.jit
    def results(factors):
        moved = env.place(state, dict(zip(EDITS, factors, strict=True)))
        obs, *_ = env.step_env(KEY, moved, np.float32([0, 0.4, -0.1, 0]), params)
        return jnp.array([obs[12], obs[17], obs[41] / 10])  # two speeds and a force

    ones, nudges = np.ones(5, np.float32), np.float32(0.003 * np.eye(5))
    differences = np.array([(results(ones + x) - results(ones - x)) / 0.006 for x in nudges]).T
    assert (np.abs(differences).max(0)[:2] > 1e-3).all() and np.abs(differences[2]).max() > 1e-2
    smooth = [0, 1, 3, 4]  # Another size makes and breaks contacts.
    slopes = jax.jacrev(results)(ones)
    np.testing.assert_allclose(slopes[:, smooth], differences[:, smooth], rtol=0.05, atol=3e-3)


def test_episodes_draw_anew_from_ranges_that_can_change_with_no_compilation():
    env, params = jaxenvs.make(PUSH, randomise=RANGES, backend="native")
    plain, plain_params = jaxenvs.make(PUSH, backend="native")
    traces = []

    @jax.jit
    def masses(params):
        traces.append(1)
        run = jaxenvs.rollout(env, params, None, KEY, 64, 6, keep_states=True)
        return run.state.factors["puck"], run.state.variation[0]

    drawn, starts = masses(params.replace(max_steps_in_episode=2))
    for kind, values in drawn.items():
        low, high = RANGES[f"puck.{kind}"]
        assert (values[::2] == values[1::2]).all() and len(np.unique(values)) == 3 * 64
        assert low <= values.min() < low + 0.1 and high - 0.1 < values.max() <= high
    assert abs(np.corrcoef(drawn["mass"].ravel(), drawn["size"].ravel())[0, 1]) < 0.2
    same = jaxenvs.rollout(plain, plain_params, None, KEY, 64, 1, keep_states=True)
    np.testing.assert_array_equal(starts, same.state.variation[0])
    heavy = params.replace(
        max_steps_in_episode=2, randomise=params.randomise | {"puck.mass": (5.0, 6.0)}
    )
    assert masses(heavy)[0]["mass"].min() >= 5 and len(traces) == 1


@pytest.mark.parametrize(
    ("env_id", "name"),
    [(PUSH, "puck"), pytest.param("FetchPush-v4", "object0", marks=pytest.mark.slow)],
)
def test_a_body_of_another_size_starts_at_rest_and_is_drawn_so(env_id, name):
    def seen(size):
        params = first.replace(randomise={f"{name}.size": (size, size)})
        state = start = env.reset(KEY, params)[1]
        for _ in range(10):
            state = env.step(KEY, state, np.float32([0, 0, 1, 0]), params)[1]
        spot = env.locate(start, name)[:3]
        view = jaxenvs.render.View(pos=spot + np.r_[0.2, 0, 0.2], look_at=spot, fovy=25)
        mask = env.render_segmentation(state, params, view, 96, 96) == env.segment_names.index(name)
        return float(env.locate(state, name)[2] - spot[2]), int(mask.sum())

    env, first = jaxenvs.make(env_id, randomise={f"{name}.size": (1, 1)}, backend="native")
    (sunk, area), (large_sunk, large_area) = seen(1.0), seen(1.4)
    assert large_sunk == pytest.approx(sunk, abs=2e-4)
    assert large_area / area == pytest.approx(1.4**2, rel=0.08)


@pytest.mark.slow
def test_the_objects_scales_multiply_the_draws():
    env, params = jaxenvs.make(PUSH, randomise={"puck.mass": (2, 2), "puck.friction": (0.5, 0.5)})
    plain, plain_params = jaxenvs.make(PUSH)
    runs = [
        jaxenvs.rollout(each, own, lambda key, obs: plain.expert(obs), KEY, 2, 50).obs
        for each, own in [
            (env, params.replace(object_mass_scale=2.0)),
            (plain, plain_params.replace(object_mass_scale=4.0, object_friction_scale=0.5)),
            (plain, plain_params),
        ]
    ]
    assert np.abs(runs[0] - runs[1]).max() < 0.1 * np.abs(runs[0] - runs[2]).max()


def test_a_mix_varies_the_tasks_that_have_the_body():
    tasks, ranges = ["push-v3", "door-open-v3"], {"puck.size": (1.5, 1.5)}
    env, _ = jaxenvs.make("MetaWorld/custom", tasks=tasks, randomise=ranges, finger_forces=True)
    plain, _ = jaxenvs.make("MetaWorld/custom", tasks=tasks)
    ours, theirs = (
        jaxenvs.rollout(x, x.default_params.replace(task_id=np.arange(2)), None, KEY, 2, 5).obs
        for x in (env, plain)
    )
    np.testing.assert_allclose(ours[:, 1, :39], theirs[:, 1], atol=1e-5)
    np.testing.assert_allclose(ours[:, 0, 6] - theirs[:, 0, 6], 0.01, atol=5e-4)


def test_datasets_and_adapters_keep_the_draws(tmp_path):
    options = {"randomise": RANGES, "finger_forces": True, "backend": "native"}
    short = options | {"params.max_steps_in_episode": 4}
    demonstrations.collect(PUSH, 2, options=short, states=True).save(tmp_path / "d.npz")
    demos = demonstrations.load(tmp_path / "d.npz")
    replay = demonstrations.Replay(demos.metadata, backend="native")
    state = jax.tree.map(lambda x: x[1, 2], replay.restore(demos.states))
    assert state.factors["puck"]["size"] == demos.states["factors.puck.size"][1, 2] != 1
    obs = replay.env.step_env(KEY, state, demos.actions[1, 2], replay.params)[0]
    np.testing.assert_allclose(obs, demos.observations[1, 3], atol=1e-6)

    env, action = adapters.GymnasiumEnv(PUSH, **options), np.zeros(4, np.float32)
    heights = [env.reset(seed=seed)[0][6] for seed in (0, 1)]
    saved, twin = env.get_state(), pickle.loads(pickle.dumps(env))
    obs = env.step(action)[0]
    env.reset()
    env.set_state(saved)
    np.testing.assert_array_equal([env.step(action)[0], twin.step(action)[0]], [obs, obs])
    assert heights[0] != heights[1]


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"puk.mass": (1, 2)}, "'puck.mass'"),
        ({"puck.colour": (1, 2)}, "'friction'"),
        ({"puck": (1, 2)}, "names such as"),
        ({"puck.mass": 2}, "lowest and highest"),
        ({"puck.mass": (2, 1)}, "lowest factor first"),
        ({"puck.mass": (0, 1)}, "above 0"),
        ({"hand.mass": (1, 2)}, "must not be the robot's"),
        ({"hand.size": (1, 2)}, "free or movable"),
        ({"puck.damping": (1, 2)}, "needs some damping"),
        (["puck.mass"], "is a dict"),
    ],
)
def test_a_range_that_would_not_act_is_refused(ranges, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jaxenvs.make(PUSH, randomise=ranges)


def test_params_and_states_cannot_smuggle_in_bad_factors():
    env, params = jaxenvs.make(PUSH, randomise=RANGES, backend="native")
    with pytest.raises(ValueError, match="Only `make`"):
        env.reset(KEY, params.replace(randomise={"puck.mass": (1, 2)}))
    state = jax.jit(env.place)(env.reset(KEY, params)[1], {"puck.mass": -1.0})
    assert env.step(KEY, state, np.zeros(4), params)[-1]["diverged"]
