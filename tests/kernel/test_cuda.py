"""Kernels for CUDA, as far as they can be tested with no GPU."""

import shutil
import subprocess

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.kernel import abi, build, cuda, machine
from jaxenvs.kernel.rows import Choice
from tests.kernel import random_programs, stand_in_driver
from tests.kernel.support import in_xla, program_of

WORLDS = 150
OPERANDS = random_programs.operands(0, WORLDS)
needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs CUDA's ptxas")


def joined(seed):
    """A random function, with one array as its result."""
    function = random_programs.function(seed)
    return lambda *operands: jax.numpy.hstack([x.ravel() for x in function(*operands)])[-40:]


@pytest.fixture(scope="module")
def choice():
    programs = [program_of(joined(seed), *OPERANDS)[0] for seed in range(3)]
    return Choice(build.build(programs, machine.CUDA), programs, programs[0].inputs, (40,))


@pytest.fixture
def driver(choice, monkeypatch):
    driver = stand_in_driver.Driver(choice)
    monkeypatch.setattr(cuda, "driver", lambda: driver)
    return driver


def launch(choice, index, warps):
    order = np.array(cuda.in_whole_warps(index, len(choice.kernels)))
    found = np.full((WORLDS, 40), 77, np.float32)
    workspaces = np.full((warps, choice.cells * machine.WARP), -1, np.int32)
    handler = cuda.load_handler(choice)
    return found, stand_in_driver.call(handler, [order, index, *OPERANDS], [found, workspaces])


@pytest.mark.parametrize("warps", [2, 8])
def test_a_mix_is_one_launch_on_xlas_stream_with_xlas_results(choice, driver, warps):
    index = np.random.default_rng(0).integers(4, size=WORLDS).astype(np.int32)
    found, error = launch(choice, index, warps)
    expected = [*(in_xla(joined(seed), *OPERANDS) for seed in range(3)), np.zeros_like(found)]
    np.testing.assert_array_equal(found, np.choose(index[:, None], expected))
    sizes = warps, 1, 1, machine.WARP, 1, 1
    assert driver.launches == [(stand_in_driver.KERNEL, sizes, 0, stand_in_driver.STREAM, None)]
    assert error is None


def test_a_failed_launch_is_an_error(choice, driver):
    driver.status = 701
    assert "fused=False" in launch(choice, np.zeros(WORLDS, np.int32), 1)[1]


def test_the_handler_says_that_a_graph_can_capture_it(choice, driver):
    metadata = stand_in_driver.ask_for_metadata(cuda.load_handler(choice))
    assert metadata.traits == abi.constant("HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE")
    assert (metadata.api_version.major_version, metadata.api_version.minor_version) == abi.version()


@pytest.mark.parametrize("counts", [(1, 0, 0, 0), (33, 1, 65, 1), (32, 32, 0, 31)])
def test_no_warp_has_two_kernels(counts):
    index = np.random.default_rng(0).permutation(np.repeat(np.arange(4, dtype=np.int32), counts))
    order = np.array(cuda.in_whole_warps(index, 3))
    assert sorted(order[order >= 0]) == list(range(len(index)))
    assert all(len(set(index[x[x >= 0]])) <= 1 for x in order.reshape(-1, machine.WARP))


def modules_of_a_step(env_id, monkeypatch, **options):
    """The choices of kernels in a step that is lowered for CUDA."""
    choices = []
    monkeypatch.setattr(cuda, "register", lambda choice: choices.append(choice) or "a_kernel")
    env, params = jaxenvs.make(env_id, backend="mjx", **options)
    keys = jax.random.split(jax.random.key(0), 64)
    _, states = jax.eval_shape(jax.vmap(lambda key: env.reset(key, params)), keys)
    step = jax.jit(jax.vmap(lambda key, state: env.step(key, state, np.zeros(4), params)))
    text = step.trace(keys, states).lower(lowering_platforms=("cuda",)).as_text()
    assert text.count("@a_kernel") == len(choices)
    return choices


def test_a_gpu_gets_no_kernel_unless_it_is_asked_for(monkeypatch):
    assert not modules_of_a_step("MetaWorld/reach-v3", monkeypatch)


@needs_ptxas
@pytest.mark.may_skip
@pytest.mark.parametrize(
    "env_id",
    [
        pytest.param("MetaWorld/pick-place-v3", marks=pytest.mark.integration),
        *(
            pytest.param(env_id, marks=pytest.mark.slow)
            for env_id in jaxenvs.ids()
            if env_id == "MetaWorld/MT50" or (env_id.startswith("Fetch") and "Dense" not in env_id)
        ),
    ],
)
def test_ptxas_takes_every_kernel_of_a_step(env_id, monkeypatch, tmp_path):
    choices = modules_of_a_step(env_id, monkeypatch, fused=True)
    assert len(choices) >= 3
    for choice in choices:
        (tmp_path / "step.ptx").write_bytes(cuda.ptx(choice))
        subprocess.run(["ptxas", "-arch=sm_90", "step.ptx"], cwd=tmp_path, check=True)
