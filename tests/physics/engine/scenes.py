"""Scenes that use every feature of the tuned engine, and the C engine as their reference."""

import copy
import functools
import itertools

import jax
import mujoco
import numpy as np

from jaxenvs.physics import Inputs, PhysicsState, Report, Scene
from tests.physics import meshes

_HEAD = """<mujoco><option timestep="0.0025" cone="elliptic"/>
<default><geom contype="0" conaffinity="0"/></default>"""
_ARM = """
<body name="target" mocap="true" pos="0.3 0 0.1"/>
<body pos="0 0 0.3" euler="5 0 10">
  <joint name="swing" axis="0 0 1" damping="2" armature="0.01" ref="10"/>
  <joint axis="0 1 0" pos="0.02 0 0.01" damping="1" stiffness="3" springref="15"/>
  <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/>
  <body pos="0.2 0 0">
    <joint type="slide" axis="1 0 -1" range="-0.06 0.08" margin="0.005" damping="5"
           solreflimit="-8000 -150" solimplimit="0.8 0.97 0.01 0.3 {power}"/>
    <geom size="0.02"/>
    <body name="hand" pos="0.1 0 -0.2" euler="0 20 0">
      <geom name="palm" type="box" size="0.03 0.04 0.02"/>
      <body pos="0 0.05 0">
        <joint name="grip" type="slide" axis="0 1 0" range="0 0.03" armature="100" damping="1000"/>
        <geom name="finger" type="capsule" size="0.012 0.03"/>
      </body>
    </body>
  </body>
</body>"""
_FIXTURE = """
<body name="fixture" mocap="true" pos="0.38 0 0.03">
  <geom name="post" type="box" size="0.02 0.1 0.03"/>
  <body pos="0 0 0.05">
    <joint name="lid" axis="0 1 0" range="-20 40" damping="0.01"/>
    <geom name="flap" type="box" size="0.04 0.05 0.005" pos="-0.04 0 0"/>
  </body>
</body>"""
_OBJECTS = """
<body name="block" pos="0.28 -0.03 0.03"><freejoint/>
  <geom name="cube" type="box" size="0.03 0.02 0.025" pos="0.005 0 0" euler="0 0 20"/>
</body>
<body name="club" pos="0.28 0.05 0.03"><joint type="free" damping="0.001"/>
  <geom name="rod" type="capsule" size="0.012" fromto="-0.05 0 0 0.04 0 0"/>
  <geom name="ball" size="0.02" pos="0.05 0 0"/>
</body>"""
_TAIL = """
<equality><weld body1="target" body2="hand" torquescale="0.3" anchor="0.01 0 0"
                relpose="0 0.01 0 -1 0 0.2 0"/></equality>
<actuator><position joint="grip" kp="400" kv="5" gear="2" ctrlrange="-1 1" forcerange="-90 300"/>
          <motor joint="swing" gear="0.5"/></actuator></mujoco>"""
_SURFACES = (
    'condim="4" friction="1.5 1.5 0.02" solref="0.01 1" solimp="0.95 0.99 0.01"',
    'condim="3" friction="0.7 0.7"',
    'condim="3" margin="0.002" gap="0.001"',
    'condim="1"',
)


def workbench_xml(with_fixture=True, power=2):
    bodies = [["floor"], ["palm", "finger"], ["cube"], ["rod", "ball"]]
    bodies += [["post", "flap"]] * with_fixture
    pairs = [
        pair
        for first, second in itertools.combinations(bodies, 2)
        for pair in itertools.product(first, second)
        if pair != ("floor", "post")
    ]
    listed = "".join(
        f'<pair geom1="{a}" geom2="{b}" {surface}/>'
        for (a, b), surface in zip(pairs, itertools.cycle(_SURFACES))
    )
    arm = _ARM.format(power=power)
    parts = arm + _FIXTURE + _OBJECTS if with_fixture else _OBJECTS + arm
    floor = '<geom name="floor" type="plane" size="1 1 1"/>'
    return f"{_HEAD}<worldbody>{floor}{parts}</worldbody><contact>{listed}</contact>{_TAIL}"


def from_xml(xml):
    model = mujoco.MjModel.from_xml_string(xml)
    objects = [b for b in range(model.nbody) if model.body(b).name in ("block", "club")]
    geoms = np.stack([model.pair_geom1, model.pair_geom2])

    def pairs_of(*names):
        has = [np.isin(geoms, [model.geom(n).id for n in group]).any(0) for group in names]
        return tuple(np.flatnonzero(np.all(has, 0)).tolist())

    if not objects:
        return Scene(model, 6, (), (), (), max_pairs=0, max_contacts=0)
    things = ["cube", "rod", "ball"]
    touches = pairs_of(["floor"], ["cube"]), pairs_of(["palm", "finger"], things)
    return Scene(model, 6, tuple(objects), pairs_of(things), touches, max_pairs=7, max_contacts=24)


@functools.cache
def workbench():
    return from_xml(workbench_xml())


@functools.cache
def other_workbench():
    """Nearly as large as `workbench`, with its trees in another order."""
    return from_xml(workbench_xml(with_fixture=False, power=3))


@functools.cache
def pyramidal_workbench():
    """With MuJoCo's default cone, and a box for a floor."""
    xml = workbench_xml().replace('cone="elliptic"', 'cone="pyramidal"')
    return from_xml(
        xml.replace('type="plane" size="1 1 1"', 'type="box" size="1 1 1" pos="0 0 -1"')
    )


@functools.cache
def hull_workbench():
    """Two hulls, which meet each other, a plane, boxes and a cylinder."""
    assets = meshes.asset("cube", meshes.pebble(20)) + meshes.asset("ball", meshes.prism(4))
    xml = workbench_xml(with_fixture=False)
    for old, new in {
        'type="box" size="0.03 0.02 0.025"': 'type="mesh" mesh="cube"',
        'name="ball" size="0.02"': 'name="ball" type="mesh" mesh="ball"',
        'name="finger" type="capsule"': 'name="finger" type="cylinder"',
        "<worldbody>": f"<asset>{assets}</asset><worldbody>",
    }.items():
        xml = xml.replace(old, new)
    return from_xml(xml)


@functools.cache
def stiff_workbench():
    """Dry friction in hinges and in a free joint, some of which stick while others slip."""
    xml = workbench_xml()
    for old, new in {
        'name="swing"': 'name="swing" frictionloss="3" solreffriction="0.01 1"',
        'name="lid"': 'name="lid" frictionloss="0.05" solimpfriction="0.99 0.999 0.001"',
        'type="free"': 'type="free" frictionloss="0.002"',
    }.items():
        xml = xml.replace(old, new)
    return from_xml(xml)


@functools.cache
def pendulum():
    """No contact, weld, actuator or mocap body."""
    link = '<body pos="0 0 1"><joint axis="0 1 0"/><geom size="0.05" pos="0.3 0 0"/></body>'
    return from_xml(f"{_HEAD}<worldbody>{link}</worldbody></mujoco>")


def stack(items):
    return jax.tree.map(lambda *x: np.stack(x), *items)


def world(tree, index):
    return jax.tree.map(lambda x: x[index], tree)


def load(scene, state, inputs):
    """A fully converging C model with one world's scales, and its data."""
    model, bodies = copy.copy(scene.model), list(scene.object_bodies)
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-12
    model.body_mass[bodies] *= inputs.mass_scale
    model.body_inertia[bodies] *= inputs.mass_scale
    model.body_subtreemass[bodies] *= inputs.mass_scale
    model.body_invweight0[bodies] /= inputs.mass_scale
    model.dof_invweight0[np.isin(model.dof_bodyid, bodies)] /= inputs.mass_scale
    model.dof_M0[np.isin(model.dof_bodyid, bodies)] *= inputs.mass_scale
    model.pair_friction[list(scene.object_pairs)] *= inputs.friction_scale
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.qacc_warmstart = state.qpos, state.qvel, state.qacc_warmstart
    data.ctrl, data.mocap_pos, data.mocap_quat = inputs.ctrl, inputs.mocap_pos, inputs.mocap_quat
    return model, data


def _state(data):
    arrays = data.qpos, data.qvel, data.qacc_warmstart
    return PhysicsState(*(np.array(x, np.float32) for x in arrays))


def c_step(scene, state, inputs):
    """One world's environment step in the C engine."""
    model, data = load(scene, state, inputs)
    mujoco.mj_step(model, data, scene.substeps)
    forces = np.zeros((data.ncon, 6))
    for index, force in enumerate(forces):
        mujoco.mj_contactForce(model, data, index, force)
    loaded = [set(geoms) for geoms in data.contact.geom[forces[:, 0] > 0]]
    touch = [
        any({model.pair_geom1[p], model.pair_geom2[p]} in loaded for p in pairs)
        for pairs in scene.touch_pairs
    ]
    return _state(data), Report(np.array(touch, bool), np.False_)


def c_steps(scene, states, inputs):
    return stack([c_step(scene, *world((states, inputs), w)) for w in range(len(states.qpos))])


@functools.cache
def rummage(scene, worlds):
    """States and inputs from runs in which the hand pushes dropped objects about."""
    rng, model, samples = np.random.default_rng(0), scene.model, []
    while len(samples) < worlds:
        data = mujoco.MjData(model)
        for first in model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]:
            data.qpos[first + 2] += rng.uniform(0.01, 0.03)
            data.qpos[first + 3 : first + 7] += rng.normal(0, 0.3, 4)
        mujoco.mj_normalizeQuat(model, data.qpos)
        quat = data.mocap_quat + rng.normal(0, 0.05, data.mocap_quat.shape)
        quat /= np.linalg.norm(quat, axis=1, keepdims=True)
        state, pos, scales = _state(data), data.mocap_pos.copy(), rng.uniform(0.5, 2, 2)
        for step in range(40):
            pos[:1] += rng.normal([0, 0, -0.002], 0.004)
            values = rng.uniform(-1.5, 1.5, model.nu), pos, quat, *scales
            inputs = Inputs(*(np.array(x, np.float32) for x in values))
            if step % 5 == 4:
                samples.append((state, inputs))
            state = c_step(scene, state, inputs)[0]
    return stack(samples[:worlds])
