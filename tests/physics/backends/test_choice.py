"""Which backend `auto` stands for."""

import copy
import dataclasses
import subprocess
import sys

import gymnasium as gym
import jax
import pytest

import jaxenvs
from jaxenvs import kernel
from jaxenvs.kernel import cpu
from jaxenvs.physics import make_stepper, resolve_backend
from jaxenvs.physics.engine import support
from tests.physics.engine import scenes

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.parametrize(
    ("env_id", "options", "backend"),
    [
        ("MetaWorld/reach-v3", {}, "mjx"),
        ("MetaWorld/stick-pull-v3", {"threads": 1}, "mjx"),
        ("FetchPickAndPlace-v2", {}, "mjx"),
        ("FetchRearrangement6-v1", {}, "mjx"),
        ("MetaWorld/reach-v3", {"fused": False}, "mjx"),
        ("MetaWorld/reach-v3", {"tuned": False}, "native"),
    ],
)
def test_a_cpu_gets_the_faster_engine(env_id, options, backend):
    assert jaxenvs.make(env_id, **options)[0].backend == backend


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_scene_that_the_tuned_engine_refuses_gets_the_c_engine_and_a_warning(device, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: device)
    model = copy.copy(scenes.pendulum().model)
    model.opt.impratio = 2
    refused = dataclasses.replace(scenes.pendulum(), model=model)
    assert resolve_backend("auto", [scenes.pendulum()]) == "mjx"
    with pytest.warns(UserWarning, match='impratio.*the backend "native"'):
        assert resolve_backend("auto", [scenes.pendulum(), refused]) == "native"
    with pytest.raises(ValueError, match="impratio"):
        make_stepper([refused], fused=True)
    states, inputs = scenes.rummage(refused, 1)
    with pytest.warns(UserWarning, match="impratio"):
        state, _ = make_stepper([refused])(0, *scenes.world((states, inputs), 0))
    assert (state.qpos != states.qpos[0]).any()


@pytest.fixture
def cannot_load(monkeypatch):
    def refuse(*_):
        raise RuntimeError("Permission denied")

    monkeypatch.setattr(cpu, "register", refuse)
    kernel.load_fault.cache_clear()
    yield
    kernel.load_fault.cache_clear()


def test_where_no_kernel_loads_auto_warns_and_takes_the_c_engine(cannot_load):
    with pytest.warns(UserWarning, match='Permission denied.*uses the backend "native"'):
        assert jaxenvs.make("MetaWorld/reach-v3")[0].backend == "native"
    with pytest.raises(RuntimeError, match=r"fused=True.*Permission denied"):
        jaxenvs.make("MetaWorld/reach-v3", fused=True)
    states, inputs = scenes.world(scenes.rummage(scenes.pendulum(), 1), 0)
    with pytest.warns(UserWarning, match="plain XLA program"):
        assert (
            make_stepper([scenes.pendulum()], "mjx")(0, states, inputs)[0].qpos != states.qpos
        ).any()


@pytest.mark.parametrize("options", [{"backend": "native"}, {"backend": "warp"}, {"tuned": False}])
@pytest.mark.parametrize("fused", [True, False])
def test_fused_is_refused_where_it_would_be_ignored(options, fused):
    with pytest.raises(ValueError, match="`fused` is an option of"):
        jaxenvs.make("FetchReach-v4", fused=fused, **options)


def test_an_accelerator_gets_the_tuned_engine(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert jaxenvs.make("FetchRearrangement3-v1")[0].backend == "mjx"


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("FetchPickAndPlace-v2", {}), ("Meta-World/MT1", {"env_name": "reach-v3"})],
)
def test_an_adapter_with_few_worlds_gets_the_kernel_too(env_id, options):
    assert gym.make_vec(env_id, 2, **options).unwrapped._batch.env.backend == "mjx"


@pytest.mark.parametrize("backend", ["mjx", "native"])
@pytest.mark.parametrize("threads", [0, -3, 1.5])
def test_a_bad_number_of_threads_is_refused(backend, threads):
    with pytest.raises(ValueError, match="`threads` must be a whole number, 1 or more"):
        jaxenvs.make("MetaWorld/reach-v3", backend=backend, threads=threads)


def test_a_scene_that_is_too_large_for_a_kernel_does_without(monkeypatch):
    monkeypatch.setattr(support, "_MOST_KERNEL_DOFS", 0)
    assert resolve_backend("auto", [scenes.pendulum()]) == "native"
    operands = 0, *scenes.world(scenes.rummage(scenes.pendulum(), 1), 0)
    for fused in (None, True):
        step = jax.jit(make_stepper([scenes.pendulum()], "mjx", fused=fused))
        assert ("jaxenvs_kernel" in step.lower(*operands).as_text()) == bool(fused)


def test_fused_is_refused_on_a_tpu():
    step = jax.jit(make_stepper([scenes.pendulum()], fused=True))
    traced = step.trace(0, *scenes.world(scenes.rummage(scenes.pendulum(), 1), 0))
    with pytest.raises(ValueError, match="fused=True needs a CPU or an NVIDIA GPU"):
        traced.lower(lowering_platforms=("tpu",))


def test_the_c_engine_is_taken_where_llvm_does_not_load():
    code = "import sys, jaxenvs; sys.modules['llvmlite.binding'] = None\n"
    code += "print(jaxenvs.make('FetchReach-v4')[0].backend)"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ran.stdout == "native\n" and "cannot load a kernel" in ran.stderr
