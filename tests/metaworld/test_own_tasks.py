"""Users' tasks: sizes past those of the built-in ones, mixes, modules, and mistakes."""

import itertools
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import (
    Outcome,
    Task,
    Variations,
    benchmarks,
    motions,
    register_task,
    variations,
)
from jaxenvs.metaworld.stage import stage_of
from jaxenvs.metaworld.tasks import built_in_tasks
from jaxenvs.physics import Body, Box, Free, Hinge, Inertia, Site
from tests.test_docs import ROOT, blocks

KEY = jax.random.key(0)
GUIDE = ROOT / "docs" / "guides" / "writing-a-task.md"

pytestmark = pytest.mark.usefixtures("quick_compiles")


def cube(name):
    """Described at the origin, which is outside the rim, and where all the others are too."""
    inertia = Inertia(0.1, (3e-5, 3e-5, 3e-5))
    return Body(name, [Free(), Box((0.02, 0.02, 0.02))], pos=(0, 0, 0.02), inertia=inertia)


class Cubes(Task):
    name = "cubes-v0"
    count, memory_size, time_limit = 4, 5, 600
    variations = Variations(4 * (-0.3, 0.5), 4 * (0.3, 0.9), 0.15, positions=(0, 2, 4, 6))
    held = ("0", "3", "1")

    def parts(self):
        return [cube(str(index)) for index in range(self.count)]

    def place(self, variation):
        return {str(index): xy for index, xy in enumerate(variation.reshape(-1, 2))}

    def goal(self, w):
        return (0.1, 0.2, 0.3)

    def objects(self, w):
        return [
            part for name in map(str, range(self.count)) for part in (w.pos(name), w.quat(name))
        ]

    def remember(self, w):
        return w.memory + jnp.arange(self.memory_size)

    def score(self, w):
        return Outcome(w.memory[-1], w.touching[1], w.touching[0], 0, 0, 0, 0)

    def expert(self, o):
        lift = motions.move(o, o.hand.at[2].set(0.2), motions.CLOSE)
        return motions.carry(o, motions.offset(o.positions[-1], z=0.03), lift)


def variant(**changes):
    return type("Variant", (Cubes,), changes)


def make(*tasks, **options):
    return jaxenvs.make("MetaWorld/custom", tasks=tasks, goals="fresh", backend="native", **options)


def play(env, params, task_ids, steps):
    pinned = params.replace(task_id=jnp.array(task_ids))
    return jaxenvs.rollout(env, pinned, lambda key, obs: env.expert(obs), KEY, len(task_ids), steps)


@pytest.fixture(scope="module")
def mixed():
    env, params = make(Cubes, "pick-place-v3", use_one_hot=True)
    return env, params, jax.device_get(play(env, params, [0, 1], 100))


def test_further_objects_follow_the_originals_numbers(mixed):
    env, params, steps = mixed
    obs, start = steps.obs[:, 0], steps.end[1].variation[0].reshape(4, 2)
    assert obs.shape[1:] == env.observation_space(params).shape == (39 + 28 + 2,)
    assert (env.num_objects, env.variation_size, params.max_steps_in_episode) == (4, 8, 600)
    poses = np.r_[obs[0, 4:18], obs[0, 39:53]].reshape(4, 7)
    upright = np.tile([0.02, 1, 0, 0, 0], (4, 1))
    np.testing.assert_allclose(poses, np.c_[start, upright], atol=1e-3)
    np.testing.assert_allclose(obs[-1, 36:39], (0.1, 0.2, 0.3))
    np.testing.assert_array_equal(obs[1:, 53:67], obs[:-1, 39:53])
    np.testing.assert_array_equal(obs[1:, 18:36], obs[:-1, :18])
    assert obs[-1, 48] > 0.1  # the expert has lifted the last cube


def test_a_task_has_its_own_memory_and_touches(mixed):
    steps = mixed[2]
    np.testing.assert_array_equal(steps.reward[:, 0], 4 * np.arange(1, 101))
    assert steps.info["success"][[0, -1], 0].tolist() == [0, 1]
    assert not steps.info["near_object"][:, 0].any()


def test_a_built_in_task_is_the_same_beside_a_larger_one(mixed):
    steps = mixed[2]
    env, params = jaxenvs.make("MetaWorld/pick-place-v3", backend="native")
    start = jax.vmap(env.reset_to)(steps.end[1].variation[1:, :6])
    alone = jaxenvs.rollout(env, params, lambda key, obs: env.expert(obs), KEY, 1, 100, start=start)
    np.testing.assert_allclose(steps.obs[:, 1, :39], alone.obs[:, 0], atol=1e-3)
    assert not steps.obs[:, 1, 39:67].any()
    assert steps.info["grasp_success"][-1, 1] == alone.info["grasp_success"][-1, 0] == 1


def test_hiding_the_goal_leaves_further_objects():
    shown, hidden = (make(Cubes, goal_observable=flag)[0] for flag in (True, False))
    obs, state = shown.reset(KEY)
    np.testing.assert_array_equal(hidden.get_obs(state), obs.at[36:39].set(0))


def closest(draws, starts):
    pairs = itertools.combinations(starts, 2)
    return min(np.hypot(*(draws[:, a : a + 2] - draws[:, b : b + 2]).T).min() for a, b in pairs)


def test_every_two_positions_are_kept_apart(mixed):
    env, params, _ = mixed
    draw = jax.jit(
        jax.vmap(lambda key, task: env.sample_variation(key, params.replace(task_id=task)))
    )
    cubes, puck = (np.array(draw(jax.random.split(KEY, 300), np.full(300, i))) for i in (0, 1))
    for draws, starts in ((cubes, (0, 2, 4, 6)), (env.goal_sets[0], (0, 2, 4, 6)), (puck, (0, 3))):
        assert 0.15 <= closest(draws, starts) < 0.16
    assert not puck[:, 6:].any()
    in_threes = Variations(11 * (0,), 11 * (1,), min_separation=0.3)
    draws = variations.goal_sets([in_threes], 0)[0]
    assert closest(draws, (0, 3, 6)) >= 0.3 > closest(draws, (0, 9))


XY, XYZ, TURN = [(-0.1, 0.1), (0.5, 0.7)], [(-0.1, 0.1), (0.5, 0.7), (0.02, 0.02)], [(-1, 1)]
RIGHT, OFFSET = [(0.2, 0.4), (0.5, 0.7)], [(-0.1, 0.1), (-0.2, 0.2)]


@pytest.mark.parametrize(
    ("ranges", "starts"),
    [
        (2 * XY, (0, 2)),
        (3 * XY, (0, 2, 4)),
        (3 * XY + RIGHT, (0, 2, 4, 6)),
        (4 * [(0, 1)], (0, 2)),
        (3 * OFFSET, (0, 2, 4)),
        (XYZ + XY, (0, 3)),
        (2 * XYZ + 2 * TURN, (0, 3)),
        (2 * (XY + TURN), (0, 3)),
        ([*XYZ, *RIGHT, (0.2, 0.3)], (0, 3)),
    ],
)
def test_positions_are_found_from_their_ranges(ranges, starts):
    spread = Variations(*np.transpose(ranges), min_separation=0.08)
    assert spread.separated_pairs() == list(itertools.combinations(starts, 2))
    assert closest(variations.goal_sets([spread], 0)[0], starts) >= 0.08


@pytest.mark.parametrize(
    "ranges",
    [XY, XYZ, XYZ + TURN, XY + XYZ, 2 * XY + TURN, 2 * (XYZ + TURN), 2 * XYZ + XY, 3 * RIGHT],
)
def test_a_separation_of_positions_in_doubt_is_refused(ranges):
    with pytest.raises(ValueError, match=r"`min_separation`.*`positions"):
        Variations(*np.transpose(ranges), min_separation=0.08)


def test_two_pairs_are_kept_apart_in_fresh_starts():
    pairs = Variations(*np.transpose(2 * XY), min_separation=0.15)
    env, _ = make(variant(count=2, held=None, variations=pairs))
    draws = jax.vmap(env.sample_variation)(jax.random.split(KEY, 300))
    assert 0.15 <= closest(np.array(draws), (0, 2)) < 0.16


class Nested(Cubes):
    """The shape to grasp is in a grandchild, beside which a bystander has a layer's name."""

    count, held = 2, ("0", "child", "object")
    variations = Variations((0.2, 0.7, 0, 0.6), (0.2, 0.7, 0, 0.6))

    def parts(self):
        free, shape = cube("0").parts
        inner = Body("child", [Body("grandchild", [shape])])
        bystander = replace(cube("1"), parts=[free, Body("object", [shape])])
        return [replace(cube("0"), parts=[free, inner]), bystander]

    def place(self, variation):
        return {"1": variation[:2], "0": variation[2:]}

    def objects(self, w):
        return [w.pos("1"), w.quat("1"), w.pos("0"), w.quat("0")]

    def score(self, w):
        return Outcome(0, *w.touching, 0, 0, 0)


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "native"},
        pytest.param({"backend": "mjx"}, marks=pytest.mark.slow),
        pytest.param({"backend": "mjx", "tuned": False}, marks=pytest.mark.slow),
    ],
)
def test_a_held_body_is_felt_through_what_is_welded_to_it(options):
    steps = play(*jaxenvs.make("MetaWorld/custom", tasks=[Nested], **options), [0], 80)
    assert steps.obs[-1, 0, 13] > 0.1
    flags = [steps.info[name][[0, -1], 0] for name in ("success", "near_object", "grasp_success")]
    np.testing.assert_array_equal(flags, [[0, 1], [0, 1], [0, 0]])


def test_a_child_with_a_joint_is_a_body_apart():
    lid = replace(cube("lid"), parts=[Hinge("hinge", (1, 0, 0)), Body("knob", cube("").parts[1:])])
    chest = Body("chest", [Body("base", cube("").parts[1:]), lid], pos=(0.3, 0.8, 0))
    scene = stage_of(variant(parts=with_part(chest), held=("chest", "lid"))).scene
    felt = [[scene.model.pair(x).name.split("|")[1] for x in row] for row in scene.touch_pairs]
    assert [[name.split("/")[0] for name in row] for row in felt] == 2 * [["base"]] + 2 * [["knob"]]


def test_a_task_follows_edits_to_its_class_and_to_what_it_reads():
    settings = {"x": 0.1}
    task = variant(goal=lambda self, w: (settings["x"], 0.6, 0.1))
    for x in (0.1, -0.2):
        settings["x"], task.hand_start = x, (x, 0.6, 0.2)
        obs, _ = make(task)[0].reset(KEY)
        np.testing.assert_allclose(obs[np.array([0, 36])], x, atol=0.02)


def test_a_built_in_task_is_shared_until_it_is_edited(monkeypatch):
    task = built_in_tasks()["reach-v3"]
    stage = stage_of(task)
    assert stage is stage_of(task) and stage.sources == {}
    monkeypatch.setattr(task, "has_rim", False)
    assert stage_of(task).scene.model.ngeom == stage.scene.model.ngeom - 4


def test_a_start_may_have_no_numbers():
    spots = {str(index): (0.1 * index, 0.7) for index in range(4)}
    env, params = make(variant(variations=Variations((), ()), place=lambda self, variation: spots))
    obs, _ = env.reset_to(env.sample_variation(KEY), params)
    np.testing.assert_allclose(obs[46:48], (0.3, 0.7))


@pytest.mark.slow
def test_forty_cubes_have_room():
    grid = np.array(list(itertools.product(np.arange(-4, 4) * 0.0399, 0.7 + np.arange(5) * 0.0399)))
    env, params = make(variant(count=40, variations=Variations(grid.ravel(), grid.ravel())))
    _, state = env.reset(KEY, params)
    after, *_, info = env.step(KEY, state, jnp.zeros(4), params)
    assert not (info["overflow"] or info["diverged"])
    positions = motions.Observation.of(after, env.num_objects).positions
    np.testing.assert_allclose(positions, np.c_[grid, np.full(40, 0.02)], atol=2e-3)
    with pytest.raises(ValueError, match=r"number of dofs \(1 to 128\)"):
        jaxenvs.make("MetaWorld/custom", tasks=[type(env._stages[0].task)], backend="mjx")


def with_part(part):
    return lambda self: [*Cubes.parts(self), part]


MISTAKES = {
    "`memory_size` is 5": {"remember": lambda self, w: jnp.zeros(6)},
    r"goal of cubes-v0 must have shape \(3,\)": {"goal": lambda self, w: jnp.zeros(4)},
    "success of cubes-v0 is not one": {"score": lambda self, w: Outcome(0, w.touching, *5 * [0])},
    r"places '0' with the shape \(4,\)": {"place": lambda self, variation: {"0": variation[:4]}},
    "put its parts on a hinge": {
        "parts": with_part(Body("shelf", [], movable=True)),
        "place": lambda self, variation: {"shelf": variation[:7]},
    },
    r"robot's: \['hand'\]": {"parts": with_part(Site("hand"))},
    "is not a part": {"parts": with_part([cube("in a list")])},
    "'ghost' has no solid shape": {
        "parts": with_part(Body("ghost", [Box((1, 1, 1), solid=False)])),
        "held": "ghost",
    },
    "can never touch 'core'": {
        "parts": with_part(Box((0.01, 0.01, 0.01), name="core", layer="inner")),
        "held": "core",
    },
    "still in the air": {
        "parts": lambda self: [replace(x, pos=(0, 0, 3)) for x in Cubes.parts(self)]
    },
    "`time_limit`": {"time_limit": 0},
    "Hardly any draw": {"variations": Variations(8 * (0,), 8 * (0.1,), 1)},
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_in_a_task_is_named(words):
    with pytest.raises((ValueError, TypeError), match=words):
        env, params = make(variant(**MISTAKES[words]))
        jax.eval_shape(lambda: env.step_env(KEY, env.reset(KEY)[1], jnp.zeros(4), params))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (((0, 0), (1,)), "one length"),
        (((1,), (0,)), "never above"),
        (((0, 0, 0), (1, 1, 1), 0.1, None, (0, 2)), "at most 1"),
        (((0, 0, 0), (1, 1, 1), 0.1, None, (0,)), "two or more"),
        (((0, 0, 0), (1, 1, 1), 0.1, None, (0, 1)), "never the y"),
        ((6 * (0,), 6 * (1,), -0.1), "0 or more"),
        ((6 * (0,), 6 * (1,), np.nan), "0 or more"),
        ((6 * (0,), 6 * (1,), 0.1, (0, 0.8, 0)), "second position"),
    ],
)
def test_a_mistake_in_variations_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        Variations(*arguments)


def test_a_mix_imports_a_users_module(users_folder, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(benchmarks, "_registered", {})
    monkeypatch.setattr(benchmarks, "register_users_id", lambda *arguments: None)
    env, _ = make("my_tasks:stack-v0", "push-v3")
    del sys.modules["my_tasks"]
    assert env.task_names == ("stack-v0", "push-v3")
    assert env.task_descriptions[0].startswith("Put the green block")


def test_only_a_whole_task_registers():
    with pytest.raises(TypeError, match="subclass of Task"):
        register_task(Cubes())
    with pytest.raises(TypeError, match="variations"):
        register_task(type("Bare", (Task,), {"name": "bare-v0"}))


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """The guide's block.xml and my_tasks.py, and a function that runs Python beside them."""
    *_, write_block, module, _ = blocks(GUIDE, "python")
    monkeypatch.chdir(tmp_path)
    exec(write_block, {})
    Path("my_tasks.py").write_text(module)
    return lambda *arguments: subprocess.run([sys.executable, *arguments], check=True)


@pytest.mark.integration
def test_gymnasium_makes_a_task_from_a_users_module(users_folder):
    script = """
import gymnasium
env = gymnasium.make("my_tasks:MetaWorld/stack-v0")
assert env.reset(seed=0)[0].shape == env.step(env.action_space.sample())[0].shape == (53,)
assert env.spec.max_episode_steps == 300
assert gymnasium.make_vec("my_tasks:jaxenvs/stack-v0", 2).observation_space.shape == (2, 53)
"""
    users_folder("-c", script)


@pytest.mark.parametrize(
    ("command", "small"),
    [
        pytest.param("collect", "--episodes 1", marks=pytest.mark.integration),
        pytest.param("play", "--steps 4 --width 32 --height 32", marks=pytest.mark.slow),
        pytest.param(
            "train", "--steps 256 --num-envs 4 --set eval_episodes=2", marks=pytest.mark.slow
        ),
    ],
)
def test_the_guides_commands_run(command, small, users_folder):
    (line,) = re.findall(rf"(?m)^jaxenvs ({command} .*)", *blocks(GUIDE, "bash"))
    arguments = shlex.split(line)
    subprocess.run(
        [Path(sys.executable).with_name("jaxenvs"), *arguments, *small.split()], check=True
    )
    assert Path(arguments[arguments.index("--out") + 1]).exists()


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "mjx"])
def test_the_guides_expert_stacks(backend, users_folder):
    script = f"""
import jax, jaxenvs
env, params = jaxenvs.make("my_tasks:MetaWorld/stack-v0", backend={backend!r})
steps = jaxenvs.rollout(env, params, lambda key, obs: env.expert(obs), jax.random.key(0), 128, 300)
assert steps.info["success"][-1].mean() > 0.95 and not steps.info["overflow"].any()
"""
    users_folder("-c", script)
