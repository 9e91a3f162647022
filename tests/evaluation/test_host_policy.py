"""`evaluate(host=True)`, with policies that JAX cannot trace."""

import jax
import numpy as np
import pytest
from PIL import Image

import envs_thor_bridge
import jaxenvs
from tests.thor.conftest import home, stand_in  # noqa: F401
from tests.train.toy import Copy

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)
ENV, PARAMS = Copy(), Copy.default_params
GORIGHT, GORIGHT_PARAMS = jaxenvs.make("GoRight-v0", **{"params.max_steps_in_episode": 12})


def on_host(policy, episodes=6, env=(ENV, PARAMS), **options):
    return jaxenvs.evaluate(*env, policy, KEY, episodes, host=True, **options)


def assert_same(result, expected):
    jax.tree.map(np.testing.assert_array_equal, result, expected)


def always_the_top(obs):
    target = obs["more"]["target"]
    return {"half": target.astype(int) * 0, "dial": target[..., None]}


@pytest.mark.parametrize("num_envs", [None, 4])
def test_it_plays_the_episodes_that_a_traced_policy_does(num_envs):
    expected = jaxenvs.evaluate(ENV, PARAMS, lambda key, obs: always_the_top(obs), KEY, 14)
    assert 0 < expected.success_rate < 1
    assert_same(on_host(always_the_top, 14, num_envs=num_envs), expected)


def test_chunks_are_played_in_order_and_cut_at_the_time_limit():
    plan, calls = np.array([1, 1, 0, 1, 1] * 3), []

    def chunks(obs):
        calls.append(len(obs["position"]))
        return np.tile(plan[:5], (calls[-1], 1))

    def stepwise(key, obs, time):
        return jax.numpy.asarray(plan)[time], time + 1

    env = GORIGHT, GORIGHT_PARAMS
    expected = jaxenvs.evaluate(*env, stepwise, KEY, 3, memory=0)
    assert_same(on_host(chunks, 3, env), expected)
    assert calls == [3, 3, 3] and expected.mean_return == -plan[:12].sum()


def test_a_policy_is_told_its_tasks_and_when_episodes_start():
    seen = []

    class Policy:
        def reset(self):
            seen.append("reset")

        def __call__(self, obs, running, instructions, starts, task_ids):
            assert task_ids.tolist() == obs["more"]["task"].tolist()
            assert instructions == [ENV.task_names[task] for task in task_ids]
            seen.append((starts.tolist(), running.tolist()))
            return always_the_top(obs)

    on_host(Policy(), 3, num_envs=2)
    # The second task ends at once, and the second batch has a spare world.
    first = "reset", ([True, True], [True, True]), ([False, True], [True, False])
    second = "reset", ([True, True], [True, False]), ([False, True], [True, False])
    assert seen == [*first, *second]


def test_a_policy_may_write_to_its_observations():
    def scribbling(obs):
        actions = jax.tree.map(np.copy, always_the_top(obs))
        obs["more"]["target"][:] = obs["picture"][:] = 0
        return actions

    assert_same(on_host(scribbling), on_host(always_the_top))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda key, obs: 0, "takes the observations"),
        (None, "is a function of obs"),
        (lambda obs: None, "must give numbers"),
        (lambda obs: 1, r"must have shape \(6,\), or \(6, steps\) for chunks, not \(\)"),
        (lambda obs: np.zeros((6, 0), int), "must have shape"),
        (lambda obs: np.zeros((6, 2)), "must be integers"),
        (lambda obs: np.full(6, 2), "from 0 to 1, not 2"),
        (lambda obs: (np.zeros(6, int), None), "not in a tuple"),
    ],
)
def test_a_wrong_policy_is_refused(policy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        on_host(policy, env=(GORIGHT, GORIGHT_PARAMS))


def test_options_that_would_be_ignored_are_refused():
    with pytest.raises(ValueError, match="keeps its own memory"):
        on_host(always_the_top, memory=0)
    with pytest.raises(ValueError, match="needs a folder"):
        on_host(always_the_top, films_per_task=2)
    with pytest.raises(ValueError, match="cannot run under jit"):
        jax.jit(lambda: on_host(always_the_top))()


def test_a_tracer_error_advises_host():
    with pytest.raises(TypeError) as raised:
        jaxenvs.evaluate(GORIGHT, GORIGHT_PARAMS, lambda key, obs: np.array(obs["position"]), KEY)
    assert "host=True" in "".join(raised.value.__notes__)


def test_it_says_that_it_is_compiling_and_then_how_far_it_is(capsys):
    def policy(obs):
        said.append(capsys.readouterr().err)
        return always_the_top(obs)

    said = []
    on_host(policy)
    assert said == ["compiling\n", "3 of 6 episodes, at step 1\n"]
    assert capsys.readouterr().err.startswith("6 of 6 episodes")
    on_host(always_the_top, progress=False)
    assert capsys.readouterr() == ("", "")


def test_films_show_the_episodes_that_failed(tmp_path):
    result = on_host(always_the_top, 14, num_envs=4, films=tmp_path, films_per_task=2)
    names = [
        f"{ENV.task_names[task]}-episode-{2 * turn + task}.gif"
        for task in range(2)
        for turn in np.flatnonzero(~result.success[task])[:2]
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(names) and len(names) == 4
    for name in names:  # The policy fails where the bottom is lit.
        picture = np.array(Image.open(tmp_path / name).convert("L"))
        assert picture[0, 0] < 50 and picture[-1, 0] > 200
    with pytest.raises(FileExistsError, match="not an empty folder"):
        on_host(always_the_top, films=tmp_path)


@pytest.mark.integration
def test_a_pytorch_module_is_a_policy():
    torch = pytest.importorskip("torch")

    class Policy(torch.nn.Module):
        def forward(self, obs, instructions):
            target = torch.from_numpy(obs["more"]["target"]).requires_grad_()
            return {"half": torch.zeros(len(instructions), dtype=int), "dial": target[:, None]}

    assert_same(on_host(Policy()), on_host(always_the_top))


@pytest.mark.integration
def test_meta_worlds_protocol_with_pictures_and_sentences():
    viewing = {"cameras": "corner4", "image_size": 16, "keep_observation": True}
    tasks = ["reach-v3", "push-v3"]
    env, params = jaxenvs.make("MetaWorld/custom", tasks=tasks, goals="set", **viewing)
    params = params.replace(max_steps_in_episode=100)
    goals = set()

    def reach(obs, instructions, starts):
        assert (
            obs["corner4_image"].shape == (4, 16, 16, 3) and obs["corner4_image"].dtype == np.uint8
        )
        assert instructions == list(env.task_descriptions) * 2
        state = obs["observation"]
        goals.update(map(tuple, state[::2, 36:39][starts[::2]]))
        action = np.pad(5 * (state[:, 36:39] - state[:, :3]), ((0, 0), (0, 1)))
        return np.repeat(action[:, None], 4, axis=1)

    result = on_host(reach, 8, (env, params), num_envs=4)
    assert result.success_per_task["reach-v3"] == 1 and result.success_per_task["push-v3"] < 1
    assert len(goals) == 4


@pytest.mark.integration
def test_a_simulator_on_the_host_gives_its_instructions(stand_in):  # noqa: F811
    config = stand_in.config(max_episode_steps=3)
    env, params = envs_thor_bridge.make(None, config, 2)
    heard = []

    def policy(obs, instructions):
        heard.extend(instructions)
        return np.zeros(2, int)

    with env:
        assert on_host(policy, 4, (env, params)).episodes == 4
    assert len(heard) == 12 and all("mug" in sentence.lower() for sentence in heard)
