import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.train.checkpoint import spaces_of
from jaxenvs.wrappers import CameraObservation

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)
SIDE = {"pos": [0.75, 0.075, 0.7], "look_at": [0, 0.6, 0.1], "fovy": 60}


def test_by_default_there_are_pictures_and_nothing_else():
    env, params = jaxenvs.make("MetaWorld/push-v3", cameras="corner4, gripperPOV")
    assert {key: x.shape for key, x in env.observation_space(params).spaces.items()} == {
        "corner4_image": (84, 84, 3),
        "gripperPOV_image": (84, 84, 3),
    }
    assert not hasattr(env, "expert")


@pytest.mark.integration
def test_every_entry_is_what_the_environment_draws_and_lies_in_its_space():
    flags = ("depth", "segmentation", "proprioception", "goal_image", "keep_observation")
    env, params = jaxenvs.make(
        "MetaWorld/push-v3",
        cameras={"side": SIDE},
        image_size=[24, 32],
        **dict.fromkeys(flags, True),
    )
    first, state = env.reset(KEY, params)
    obs, state, *_ = env.step_env(KEY, state, env.expert(first), params)
    assert env.observation_space(params).contains(obs)
    drawn = env.render_all(state, params, jaxenvs.render.View(**SIDE), 32, 24)
    # Separate compilations may round a pixel at an edge differently.
    assert (obs["side_image"] != drawn["rgb"]).mean() < 0.01
    assert (obs["side_segmentation"][..., 0] != drawn["segmentation"]).mean() < 0.01
    assert np.isclose(obs["side_depth"][..., 0], drawn["depth"], rtol=1e-4).mean() > 0.99
    assert len(np.unique(obs["side_segmentation"])) > 3
    np.testing.assert_array_equal(obs["proprioception"], obs["observation"][:4])
    np.testing.assert_array_equal(obs["side_goal"], first["side_goal"])
    assert (first["side_goal"] != first["side_image"]).any()


def test_stacked_pictures_keep_their_kind_for_the_trainer():
    options = {"depth": True, "goal_image": True, "grayscale": True, "proprioception": True}
    env, params = jaxenvs.make(
        "FetchPickAndPlace-v2", cameras={"top": SIDE}, image_size=16, frame_stack=3, **options
    )
    leaves = {x.path[0]: (x.shape, x.is_image) for x in spaces_of(env, params)["observations"]}
    assert leaves == {
        "top_image": ((16, 16, 3), True),
        "top_depth": ((16, 16, 3), True),
        "top_goal": ((16, 16, 1), True),
        "proprioception": ((30,), False),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cameras": ["corner", "griperPOV"]}, "Did you mean 'gripperPOV'"),
        ({"cameras": ["corner", "corner"]}, "each once"),
        ({"cameras": []}, "one or more"),
        ({"cameras": 2}, "must be names"),
        ({"image_size": (1, 2, 3)}, r"one number or \(height, width\)"),
        ({"image_size": 0}, "image_size must be a whole number"),
        ({"depth": "yes"}, "depth"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CameraObservation(jaxenvs.make("MetaWorld/push-v3")[0], **arguments)
