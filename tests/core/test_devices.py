"""What is done for a machine with a GPU, tested with stand-ins for one."""

import os
import subprocess
import sys

import jax.extend.backend
import pytest

from jaxenvs.cli import train

pytestmark = pytest.mark.usefixtures("quick_compiles")
# The second CPU device plays the GPU, as the default device of a backend that is not the CPU's.
FEW_WORLDS = """
import gymnasium, jax, jaxenvs
first, second = jax.devices()
jax.default_backend, jax.local_devices = lambda: "gpu", lambda backend=None: [second]
for worlds, device in ((2, second), (64, first)):
    envs = gymnasium.make_vec("jaxenvs/GoRight-v0", worlds)
    envs.reset(seed=0)
    assert envs.unwrapped._batch.states.time.devices() == {device}
    envs.step(envs.action_space.sample())
    assert envs.unwrapped._batch.states.time.devices() == {device}
"""
# JAX reads the variable when its backend starts, and importing gymnax starts it.
MEMORY = """
import os, sys, gymnasium, jaxenvs
assert "gymnax" not in sys.modules and "XLA_PYTHON_CLIENT_PREALLOCATE" not in os.environ
def watch(event, arguments):
    if event == "import" and arguments[0] == "gymnax":
        print(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"))
sys.addaudithook(watch)
gymnasium.make({})
"""


def run(code, **variables):
    own = {name: value for name, value in os.environ.items() if "CLIENT_" not in name}
    return subprocess.check_output([sys.executable, "-c", code], env=own | variables, text=True)


def test_a_few_worlds_of_an_adapter_stay_on_the_cpu():
    run(FEW_WORLDS, JAX_NUM_CPU_DEVICES="2")


@pytest.mark.parametrize(
    ("arguments", "variables", "expected"),
    [
        ("'jaxenvs/GoRight-v0'", {}, "false"),
        ("'Meta-World/MT1', env_name='reach-v3'", {}, "false"),
        ("'jaxenvs/GoRight-v0'", {"XLA_CLIENT_MEM_FRACTION": "0.5"}, "None"),
    ],
)
def test_an_adapter_leaves_the_cards_memory_to_be_shared(arguments, variables, expected):
    assert run(MEMORY.format(arguments), **variables).split()[0] == expected


@pytest.mark.parametrize(
    ("variables", "devices"),
    [
        ({"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2"}, [0, 1, 2, 3]),
        ({"SLURM_NTASKS": "8", "SLURM_STEP_NUM_NODES": "2"}, None),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, [0, 1, 2, 3]),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, None),
        ({"JAX_LOCAL_DEVICE_IDS": "1"}, None),
    ],
)
def test_a_process_alone_on_its_host_takes_all_its_gpus(variables, devices, monkeypatch):
    calls = []
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_device_count", lambda: 4)
    monkeypatch.setattr(jax.extend.backend, "clear_backends", lambda: None)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *arguments: calls.append(arguments))
    train._join_job(None, None, None)
    assert calls == [(None, None, None, devices)]
