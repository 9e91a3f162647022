from bench.accelerator.kernel_counts import list_work

HLO = """
%body (p: f32[8]) -> f32[8] {
  %p = f32[8]{0} parameter(0)
  ROOT %square = f32[8]{0} fusion(%p, %p), kind=kLoop, metadata={op_name="jit(f)/solver/mul"}
}
%small (q: f32[8]) -> f32[8] {
  ROOT %q = f32[8]{0} parameter(0)
}
%large (r: f32[8]) -> f32[8] {
  %r = f32[8]{0} parameter(0)
  ROOT %both = (pred[4,2]{1,0}, s32[]) fusion(%r), kind=kLoop
}
ENTRY %main (x: f32[8]) -> f32[8] {
  %x = f32[8]{0} parameter(0)
  %fixed = f32[8]{0} while(%x), body=%body, backend_config={"known_trip_count":{"n":"3"}}
  %open = f32[8]{0} while(%fixed), body=%body, metadata={op_name="jit(f)/solver/while"}
  ROOT %if = f32[8]{0} conditional(%x), branch_computations={%large, %small}, metadata={}
}
"""


def test_loops_and_branches_multiply_their_kernels():
    work = list_work(HLO, trips=lambda scope: 2 * ("solver" in scope), taken=lambda _: 0.25)
    kernels = [(each.times, each.size) for each in work if not each.is_wait]
    assert kernels == [(3, 64), (2, 64), (0.25, 44)]
    assert [each.times for each in work if each.is_wait] == [3, 1]
