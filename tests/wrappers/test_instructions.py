import pickle
from pathlib import Path

import gymnasium
import jax
import pytest
from gymnax.environments.classic_control.cartpole import CartPole

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs.cli.options import parse_pairs
from jaxenvs.wrappers.options import wrap

MIX = {"tasks": ["reach-v3", "push-v3"]}


def sentences(instructions, env_id="MetaWorld/custom", options=MIX):
    return jaxenvs.make(env_id, instructions=instructions, **options)[0].task_descriptions


def test_a_dict_changes_the_tasks_that_it_names_and_a_list_changes_all():
    reach, push = sentences(None)
    assert sentences({"push-v3": "Shove it"}) == (reach, "Shove it")
    assert sentences(["Go", "Shove it"]) == ("Go", "Shove it")
    assert sentences(None) == (reach, push)


@pytest.mark.parametrize("env_id", ["GoRight-v0", "MetaWorld/reach-v3", "FetchReach-v4"])
def test_one_task_takes_a_sentence_under_any_wrapper(env_id):
    env, _ = jaxenvs.make(env_id, instructions="Allez à droite", action_repeat=2)
    for each in (env, env.unwrapped, pickle.loads(pickle.dumps(env))):
        assert each.task_descriptions == ("Allez à droite",)


def test_the_states_are_those_of_the_plain_environment():
    plain, told = (
        jax.eval_shape(jaxenvs.make("GoRight-v0", instructions=x)[0].reset, jax.random.key(0))
        for x in (None, "Go")
    )
    assert plain == told


def test_they_reach_gymnasium_and_datasets():
    options = parse_pairs(["instructions=Go right", "params.max_steps_in_episode=2"])
    assert gymnasium.make("GoRight-v0", instructions="Go").unwrapped.task_descriptions == ("Go",)
    demos = demonstrations.collect("GoRight-v0", 1, policy="random", options=options)
    assert demos.instructions == ["Go right"]


def test_another_librarys_environment_is_copied_and_needs_every_sentence():
    env = CartPole()
    assert wrap(env, instructions="Balance").task_descriptions == ("Balance",)
    assert not hasattr(env, "task_descriptions")
    with pytest.raises(ValueError, match="has no instructions"):
        wrap(env, instructions={})


@pytest.mark.parametrize(
    ("instructions", "message"),
    [
        ({"push-v2": "Push"}, "Did you mean 'push-v3'"),
        ({"push-v3": "Push", "PUSH-v3": "Shove"}, "twice"),
        ({"push-v3": ["Push", "Shove"]}, "must be text"),
        ({"push-v3": " "}, "empty"),
        (["Go"], "takes 2 instructions"),
        ("Go", "takes 2 instructions"),
        ("sentences.json", "not the name of a file"),
        (Path("sentences"), "not the name of a file"),
        ("{'push-v3': 'Push'}", "must be JSON"),
        (3, "a dict, a list or a sentence"),
    ],
)
def test_what_cannot_be_meant_is_refused(instructions, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sentences(instructions)
