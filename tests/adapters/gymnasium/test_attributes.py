"""An attribute that is set takes effect, or raises."""

import gymnasium as gym
import pytest

import jaxenvs
from jaxenvs.adapters import GymnasiumEnv, OldGymEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*infinity")
FETCH = "FetchPickAndPlaceDense-v2"


def test_the_camera_and_the_size_can_be_changed(monkeypatch):
    view = {"render_mode": "depth_array", "camera_name": "overview", "width": 12, "height": 8}
    env = gym.make(FETCH).unwrapped
    monkeypatch.setattr(env.jax_env, "render_depth", lambda state, params, **asked: asked)
    assert (env.camera_name, env.camera_id, env.width) == (None, None, 480)
    for name, value in view.items():
        setattr(env, name, value)
    env.reset(seed=0)
    assert env.render().item() == {"camera": "overview", "width": 12, "height": 8}
    assert env.cameras[env.camera_id] == "overview"
    env.camera_id = 0
    assert (env.camera_name, env.width, env.height) == (env.cameras[0], 12, 8)
    for name, value in [("camera_name", "corner"), ("width", 0), ("render_mode", "ansi")]:
        with pytest.raises(ValueError, match=name):
            setattr(env, name, value)


def test_each_world_of_a_vector_has_its_own_view():
    envs = gym.make_vec("GoRight-v0", 3)
    envs.reset()
    envs.set_attr("render_mode", "rgb_array")
    envs.set_attr("width", [352, 176, 352])
    assert [picture.shape[1] for picture in envs.render()] == [352, 176, 352]
    assert envs.render_mode == "rgb_array"


@pytest.mark.parametrize(
    "set_it",
    [
        lambda env_id, *item: setattr(gym.make(env_id).unwrapped, *item),
        lambda env_id, *item: setattr(OldGymEnv(gym.make(env_id)), *item),
        lambda env_id, *item: gym.make_vec(env_id).set_attr(*item),
        lambda env_id, *item: gym.make_vec(env_id, vectorization_mode="sync").set_attr(*item),
    ],
    ids=["single", "old Gym", "vector", "Gymnasium's vector"],
)
@pytest.mark.parametrize(
    ("env_id", "name", "alternative"),
    [
        ("GoRight-v0", "env_length", "Pass env_length to make"),
        ("GoRight-v0", "has_state_offset", "Pass has_state_offset to make"),
        (FETCH, "use_reach_policy", "assist_reach"),
        (FETCH, "goal", "variation"),
        (FETCH, "default_camera", "options of jaxenvs.make"),
        ("jaxenvs/reach-v3", "_freeze_rand_vec", "jaxenvs/MT1"),
        ("jaxenvs/reach-v3", "hand_init_pos", "Task"),
    ],
)
def test_what_is_fixed_is_refused_with_the_alternative(set_it, env_id, name, alternative):
    with pytest.raises(AttributeError, match=f"{name}.*{alternative}"):
        set_it(env_id, name, 7)


def test_labels_and_unchanged_values_are_accepted():
    env = gym.make(FETCH).unwrapped
    env.name, env.label, env.reward_type = "mine", 3, "dense"
    assert (env.name, env.label, env.reward_type) == ("mine", 3, "dense")


def test_old_gym_sets_the_attributes_that_it_reads():
    env = OldGymEnv(gym.make("GoRight-v0"))
    env.max_steps_in_episode, env.label = 1, "mine"
    env.reset()
    assert env.step(1)[2] and env.label == "mine"


def test_a_param_that_began_as_a_whole_number_takes_a_fraction():
    jax_env, params = jaxenvs.make(FETCH)
    env = GymnasiumEnv((jax_env, params.replace(object_mass_scale=2)))
    env.object_mass_scale = 1.5
    assert env.params.object_mass_scale == 1.5
