"""Many devices and many hosts. The device count is fixed at start-up, hence child processes."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.experimental import multihost_utils

import jaxenvs
from jaxenvs.train import checkpoint, load_policy
from jaxenvs.train import run as _run
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")

SMALL = "--num-envs 8 --set num_steps=16 --set hidden_sizes=[8] --set eval_episodes=2"


def run_children(*commands):
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(4 // len(commands))}
    with ExitStack() as stack:
        children = []
        for arguments, variables in commands:
            command = [sys.executable, "-m", "tests.train.test_devices", *arguments]
            child = subprocess.Popen(command, env=env | variables, cwd=Path(__file__).parents[2])
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        assert [child.wait(timeout=600) for child in children] == [0] * len(children)


def check_rollouts_agree(env_id, mesh):
    env, params = jaxenvs.make(env_id)
    arguments = (env, params.replace(max_steps_in_episode=np.arange(1, 9)), None, jax.random.key(0))
    sharded = jaxenvs.rollout(*arguments, 8, 5, mesh=mesh)
    assert {shard.data.shape for shard in sharded.reward.addressable_shards} == {(5, 2)}
    jax.tree.map(
        lambda ours, plain: np.testing.assert_allclose(ours, plain, rtol=1e-4, atol=1e-4),
        multihost_utils.process_allgather(sharded, tiled=True),
        jaxenvs.rollout(*arguments, 8, 5),
    )
    with pytest.raises(ValueError, match="multiple of the 4 devices"):
        jaxenvs.rollout(env, params, None, jax.random.key(0), 6, 5, mesh=mesh)


def train_with_equal_copies(arguments):
    """Train, checking at each save that every device of every process has the same learner."""
    save = _run._Session._save

    def checked_save(session):
        for leaf in jax.tree.leaves(session.learner):
            assert len(leaf.sharding.device_set) == 4
            copies = np.stack([shard.data for shard in leaf.addressable_shards])
            assert (copies == copies[0]).all()
        leaves = jax.device_get(jax.tree.leaves(session.learner))
        multihost_utils.assert_equal(np.concatenate(leaves, axis=None, dtype=np.float32))
        save(session)

    _run._Session._save = checked_save
    assert exit_code("train", *arguments, *SMALL.split()) == 0


@pytest.mark.slow
def test_metaworld_on_four_devices(tmp_path):
    run_children((["MetaWorld/reach-v3", "--out", str(tmp_path), "--steps", "256"], {}))
    run, arrays = checkpoint.load(tmp_path)
    assert run.steps == 256
    assert load_policy(tmp_path).obs_moments.count[0] == 256
    assert len(np.unique(arrays["worlds"]["obs"], axis=0)) == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "GoRight-v0 --algorithm sac --set random_steps=128",
        "MetaWorld/reach-v3 --algorithm clone",
        "GoRight-v0 --seeds 2",
    ],
)
def test_every_kind_of_run_on_four_devices(arguments, tmp_path):
    run_children(([*arguments.split(), "--out", str(tmp_path), "--steps", "384"], {}))
    assert len(json.loads((tmp_path / "metrics.json").read_text())["devices"]) == 4
    moments = checkpoint.load(tmp_path)[1]["learner"]["policy"]["obs_moments"]
    assert set(moments["count"].ravel()) == {384}


@pytest.mark.integration
def test_a_kernel_is_built_under_a_mesh_and_sac_updates_again(tmp_path):
    # With a cache, the kernel would come from an earlier test. Fetch's state has an empty array.
    job = "FetchReach-v4 --algorithm sac --set random_steps=128 --set gradient_steps=4 --steps 384"
    empty = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    run_children(([*job.split(), "--out", str(tmp_path / "run")], empty))
    assert load_policy(tmp_path / "run").obs_moments.count[0] == 384


@pytest.mark.integration
def test_two_processes_of_two_devices_then_one(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = f"GoRight-v0 --steps 256 --coordinator {address} --num-processes 2".split()
    loopback = {"JAX_COORDINATOR_BIND_ADDRESS": address}
    run_children(*[([*job, "--out", str(tmp_path), "--process-id", i], loopback) for i in "01"])
    assert len(json.loads((tmp_path / "metrics.json").read_text())["devices"]) == 4
    assert load_policy(tmp_path).obs_moments.count[0] == 256

    jaxenvs.train.resume(tmp_path, total_steps=384, quiet=True)
    assert load_policy(tmp_path).obs_moments.count[0] == 384


if __name__ == "__main__":
    train_with_equal_copies(sys.argv[1:])
    check_rollouts_agree(sys.argv[1], jax.make_mesh((2, 2), ("rows", "columns")))
