"""Finds the stage of each kernel in a trace, from the `jax.named_scope`s in the program's HLO."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from bench.accelerator.hlo import computations_of

OTHER = "other"
# Their time is that of the kernels inside them, unless a CPU compiled a call as one kernel.
_CONTAINERS = ("while", "conditional", "call")
_CALLED = r"(?:calls|to_apply)=%([\w.-]+)"


class Launch(NamedTuple):
    """One event of a trace: the instruction that launched it and, on a GPU, the kernel's name."""

    hlo_op: str
    nanoseconds: float
    kernel: str = ""


class _Instruction(NamedTuple):
    opcode: str
    scopes: list[str]
    called: list[str]  # the instructions of the computation that it calls
    group: str  # the same for equal fusions, which on a GPU share the kernel of one of them


def launches(trace: Any) -> Iterator[Launch]:
    """What ran on the accelerator in a `jax.profiler.ProfileData` or, with none, on the CPU."""
    planes = list(trace.planes)
    devices = [plane for plane in planes if re.match("/device:[GT]PU", plane.name)]
    for plane in devices or planes:
        lines = list(plane.lines)
        if devices:  # Their other lines repeat these events, by module or by scope.
            streams = [line for line in lines if line.name.startswith("Stream")]
            lines = streams or [line for line in lines if line.name == "XLA Ops"]
        for event in (event for line in lines for event in line.events):
            if plane.name.startswith("/device:GPU"):
                yield Launch(dict(event.stats).get("hlo_op", ""), event.duration_ns, event.name)
            else:
                yield Launch(event.name, event.duration_ns)


def stage_times(hlo: str, events: Iterable[Launch], stages: Sequence[str]) -> Counter[str]:
    """Nanoseconds in each stage's kernels.

    Inside a CUDA graph only a kernel's name is known. If fusions of several stages share that
    kernel, its time goes to "one or another".
    """
    program = _parse(hlo)
    groups = defaultdict(list)
    for name, instruction in program.items():
        groups[instruction.group].append(name)

    # By the instructions that may have launched it. A library's kernel in a graph has none.
    spent: dict[tuple[str, ...], float] = defaultdict(float)
    for event in events:
        launcher, kernel = _symbol(event.hlo_op), _symbol(event.kernel)
        if kernel and (launcher not in program or program[launcher].opcode in _CONTAINERS):
            sharers = groups[program[kernel].group] if kernel in program else []
            spent[tuple(sharers)] += event.nanoseconds
        elif launcher in program:
            spent[(launcher,)] += event.nanoseconds

    def stage_of(name: str) -> str:
        """The innermost stage around it or, if XLA made it, the commonest among its parts."""
        own = [scope for scope in program[name].scopes if scope in stages]
        parts = [stage for stage in map(stage_of, program[name].called) if stage != OTHER]
        return own[-1] if own else max(parts, key=parts.count, default=OTHER)

    seen = set().union(*spent)

    def holds_kernels(name: str) -> bool:
        opcode, _, called, _ = program[name]
        return not seen.isdisjoint(called) if opcode == "call" else opcode in _CONTAINERS

    times: Counter[str] = Counter()
    for names, nanoseconds in spent.items():
        if not any(map(holds_kernels, names)):
            times[" or ".join(sorted(set(map(stage_of, names)))) or OTHER] += round(nanoseconds)
    if not times.keys() - {OTHER}:
        raise RuntimeError(
            f"No kernel in the trace belongs to any of the stages {', '.join(stages)}."
            f" {len(seen)} of the program's {len(program)} instructions were found in it."
        )
    return times


def _symbol(name: str) -> str:
    """`loop_add_fusion_6`, as a GPU has it, for a CPU's `loop_add_fusion.6` or a TPU's `%… = …`."""
    return re.sub(r"\W", "_", name.removeprefix("%").partition(" = ")[0])


def _parse(hlo: str) -> dict[str, _Instruction]:
    computations = computations_of(hlo)
    return {
        _symbol(each.name): _Instruction(
            opcode=each.opcode,
            scopes=re.split(r"[/();]", each.attribute(r'op_name="([^"]*)')),
            called=[_symbol(x.name) for x in computations.get(each.attribute(_CALLED), ())],
            group=_symbol(each.attribute(r'deduplicated_name="([^"]*)') or each.name),
        )
        for members in computations.values()
        for each in members
    }
