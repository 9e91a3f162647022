from types import SimpleNamespace

import jax
import jax.numpy as jnp
import pytest

from bench.accelerator import profile
from bench.accelerator.kernel_stages import Launch, launches, stage_times

pytestmark = pytest.mark.integration
STAGES = ("smooth", "solver")
# In the form that XLA gives for an H100.
HLO = """
%fused_copy (p: f32[8]) -> f32[8] {
  %sin.1 = f32[8]{0} sine(%p), metadata={op_name="jit(f)/while/body/vmap(smooth)/sin"}
  ROOT %copy.1 = f32[8]{0} copy(%sin.1)
}

%body (arg: (s32[], f32[8])) -> (s32[], f32[8]) {
  %loop_add_fusion.6 = f32[8]{0} fusion(%x), metadata={op_name="jit(f)/while/body/solver/add"}
  %loop_copy_fusion = f32[8]{0} fusion(%x), kind=kLoop, calls=%fused_copy
  %twin.1 = f32[8]{0} fusion(%x), metadata={op_name="jit(f)/smooth/mul" deduplicated_name="twin"}
  %twin = f32[8]{0} fusion(%x), metadata={op_name="jit(f)/solver/mul" deduplicated_name="twin"}
  %custom-call.2 = (f32[8]{0}, s8[4]{0}) custom-call(%x), metadata={op_name="jit(f)/solver/dot"}
  ROOT %counter = s32[] fusion(%i), metadata={op_name="jit(f)/while/body/presolver/add"}
}

ENTRY %main (x: f32[8]) -> f32[8] {
  %command_buffer = f32[8]{0} call(%x), to_apply=%body
  ROOT %while.5 = (s32[], f32[8]{0}) while(%t), body=%body, metadata={op_name="jit(f)/solver/while"}
}
"""


@pytest.mark.parametrize(
    ("hlo_op", "kernel", "stage"),
    [
        ("loop_add_fusion.6", "", "solver"),
        ("%loop_add_fusion.6 = f32[8]{0} fusion(%x)", "", "solver"),
        ("", "loop_add_fusion_6", "solver"),
        ("command_buffer", "loop_add_fusion_6", "solver"),
        ("while.5", "loop_copy_fusion", "smooth"),
        ("twin", "twin_1", "solver"),
        ("twin.1", "", "smooth"),
        ("command_buffer", "twin_1", "smooth or solver"),
        ("command_buffer_3", "twin", "smooth or solver"),
        ("custom-call.2", "sm90_gemm", "solver"),
        ("command_buffer", "sm90_gemm", "other"),
        ("counter", "counter", "other"),
    ],
)
def test_a_kernel_goes_to_its_stage(hlo_op, kernel, stage):
    times = stage_times(HLO, [Launch(hlo_op, 7, kernel), Launch("loop_copy_fusion", 100)], STAGES)
    times.subtract(smooth=100)
    assert +times == {stage: 7}


def test_what_holds_kernels_is_not_counted_again():
    events = [Launch(name, 5) for name in ("while.5", "command_buffer", "twin", "PjitFunction(f)")]
    assert stage_times(HLO, events, STAGES) == {"solver": 5}


@pytest.mark.parametrize(("name", "stages"), [("unknown", STAGES), ("twin", ("renamed",))])
def test_a_profile_that_matches_nothing_is_an_error(name, stages):
    with pytest.raises(RuntimeError, match="No kernel"):
        stage_times(HLO, [Launch("", 5, name)], stages)


def test_on_a_gpu_only_its_streams_are_read():
    event = SimpleNamespace(name="twin_1", duration_ns=5, stats=[("hlo_op", "twin")])

    def plane(name, *lines):
        return SimpleNamespace(
            name=name, lines=[SimpleNamespace(name=line, events=[event]) for line in lines]
        )

    planes = [plane("/host:CPU", "python"), plane("/device:GPU:0", "Stream #7(Compute)", "XLA Ops")]
    assert list(launches(SimpleNamespace(planes=planes))) == [Launch("twin", 5, "twin_1")]


def test_a_real_trace_names_the_costly_stage(monkeypatch):
    def step(x):
        with jax.named_scope("smooth"):
            x = jnp.sin(x)
        with jax.named_scope("solver"):
            return jax.lax.fori_loop(0, 50, lambda _, x: jnp.tanh(x @ x), x)

    monkeypatch.setattr(profile, "STAGES", STAGES)
    x = jnp.ones((256, 256))
    program = jax.jit(step).lower(x).compile(profile.WITHOUT_CUDA_GRAPHS)
    times = profile.profile(program, [(x,)])
    assert times["solver"] > times["smooth"] > 0
