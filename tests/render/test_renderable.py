"""Pictures of the robot environments."""

from functools import cache

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS
from jaxenvs.metaworld.benchmarks import mix
from tests.render import opengl

pytestmark = pytest.mark.usefixtures("quick_compiles")

WIDTH, HEIGHT = 160, 120
TASKS = ("pick-place-v3", "door-open-v3", "button-press-topdown-v3")


@cache
def posed(tasks):
    """A mix of tasks with a world of each, every joint moved from its start."""
    env = mix("mix", tasks, backend="native")

    def start(task_id):
        return env.reset(jax.random.key(0), env.default_params.replace(task_id=task_id))[1]

    states = jax.device_get(jax.jit(jax.vmap(start))(np.arange(len(tasks))))
    qpos = states.physics.qpos.copy()
    qpos += np.random.default_rng(0).uniform(0, 0.04, qpos.shape)
    return env, states.replace(physics=states.physics.replace(qpos=qpos))


@cache
def pictures(tasks, method, camera):
    env, states = posed(tasks)
    draw = jax.vmap(lambda state: getattr(env, method)(state, None, camera, WIDTH, HEIGHT))
    return np.asarray(draw(states))


def names_seen(tasks, camera):
    return np.array(posed(tasks)[0].segment_names)[pictures(tasks, "render_segmentation", camera)]


def check_against_opengl(folder, tasks, cameras):
    env, states = posed(tasks)
    jobs = []
    for index, stage in enumerate(env._stages):
        qpos, mocap_pos = states.physics.qpos[index], states.mocap_pos[index]
        goal = np.asarray(stage.moment(states.variation[index], qpos, mocap_pos).goal)
        markers = {"goal": (goal, 0.02)} if stage.task.goal_rgba else {}
        jobs.append((stage.model, qpos, mocap_pos, markers, cameras))
    for index, theirs in enumerate(opengl.draw(folder, jobs, WIDTH, HEIGHT)):
        for camera, depth, names in zip(cameras, theirs["depth"], theirs["names"], strict=True):
            error = np.abs(pictures(tasks, "render_depth", camera)[index] - depth)
            agree = (error < 0.002 * np.maximum(depth, 1)) & (
                names_seen(tasks, camera)[index] == names
            )
            case = tasks[index], camera
            assert agree.mean() >= 0.98, case
            # The table and the floor fill most of a picture, and must not carry the rest.
            assert agree[~np.isin(names, ["world", "background"])].mean() >= 0.9, case


@opengl.needs_osmesa
def test_depth_and_segmentation_agree_with_mujocos_renderer(tmp_path):
    check_against_opengl(tmp_path, TASKS, ["corner4"])


@pytest.mark.slow
@opengl.needs_osmesa
def test_every_task_agrees_with_mujocos_renderer_from_every_camera(tmp_path):
    tasks = BENCHMARKS["MT50"]
    check_against_opengl(tmp_path, tasks, list(posed(tasks)[0].cameras))


@pytest.mark.integration
def test_each_world_of_a_mix_shows_its_own_task():
    own = [set(np.unique(names)) for names in names_seen(TASKS, "corner4")]
    assert {"puck", "goal", "link4", "left_claw"} <= own[0]
    assert "button" in own[2] - own[0] - own[1]
    assert not {"puck", "goal"} & own[2]


@pytest.mark.integration
def test_colours_follow_the_segmentation():
    colours, names = pictures(TASKS, "render", "corner4")[0], names_seen(TASKS, "corner4")[0]
    assert (colours.shape, colours.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
    stage = posed(TASKS)[0]._stages[0]
    for name, rgb in [("left_claw", (0, 1, 1)), ("goal", stage.task.goal_rgba[:3])]:
        seen = colours[names == name].astype(float)
        hue = seen / seen.max(1, keepdims=True)
        np.testing.assert_allclose(hue.mean(0), np.divide(rgb, max(rgb)), atol=0.03)


def test_the_originals_cameras_are_there_and_none_is_upside_down():
    env = mix("mix", TASKS, backend="native")
    corners = {"corner", "corner2", "corner3", "corner4"}
    assert set(env.cameras) == {"topview", "behindGripper", "gripperPOV", *corners}
    model = env._stages[0].model
    for camera in [*corners, "behindGripper"]:
        right, up, _ = model.camera(camera).mat0.reshape(3, 3).T
        assert up[2] > 0.4 and abs(right[2]) < 0.1, camera


def test_a_batch_of_states_or_a_wrong_camera_is_refused():
    env, _ = jaxenvs.make("MetaWorld/reach-v3")
    _, states = jax.eval_shape(jax.vmap(env.reset), jax.random.split(jax.random.key(0), 2))
    states = states.replace(time=np.zeros(2, int))
    with pytest.raises(ValueError, match=r"Use jax\.vmap"):
        env.render(states)
    with pytest.raises(ValueError, match="Did you mean 'topview'"):
        env.render(states, camera="top_view")


def test_a_hidden_goal_is_still_marked():
    env, params = jaxenvs.make("MetaWorld/reach-v3", goal_observable=False)
    variation = np.float32([0, 0.6, 0.02, 0.07, 0.85, 0.25])
    _, state = jax.jit(env.reset_to)(variation, params)
    np.testing.assert_allclose(env._take_snapshot(state, params).marker_pos, [variation[3:]])
