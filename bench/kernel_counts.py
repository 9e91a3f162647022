"""Counts the kernels in a GPU program's HLO, the bytes that they move, and waits for the host."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

_NO_KERNEL = re.compile(r"parameter|constant|(get-)?tuple.*|bitcast|opt-barrier|after-all|.*-done")
_LINE = re.compile(r"\s+(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z-]*)\(([^)]*)\)(.*)")


class Work(NamedTuple):
    """A kernel or a wait, and how often one run of the program comes to it."""

    scope: str  # the `jax.named_scope`s round it
    times: float
    size: int = 0  # bytes of a kernel's operands and results
    is_wait: bool = False
    text: str = ""


# From the scope of a loop or a branch whose course depends on data to its mean number of trips,
# or to the share of runs that take its larger side.
Frequency = Callable[[str], float]


class _Instruction(NamedTuple):
    name: str
    type: str
    opcode: str
    operands: str
    attributes: str

    def attribute(self, pattern: str) -> str:
        return found[1] if (found := re.search(pattern, self.attributes)) else ""


def list_work(hlo: str, trips: Frequency, taken: Frequency) -> list[Work]:
    """All that one run does. A kernel is taken to read each operand whole, and once."""
    computations: dict[str, list[_Instruction]] = defaultdict(list)
    types: dict[str, str] = {}
    for line in hlo.splitlines():
        if header := re.match(r"(ENTRY)? ?%(\S+) \(", line):
            members = computations[header[1] or header[2]]
        elif found := _LINE.match(line):
            members.append(_Instruction(*found.groups()))
            types[found[1]] = found[2]

    def walk(name: str, times: float) -> Iterator[Work]:
        for each in computations[name]:
            scope = each.attribute(r'op_name="([^"]*)')
            if each.opcode == "while":
                count = each.attribute(r'known_trip_count":\{"n":"(\d+)')
                repeats = int(count) if count else trips(scope)
                if not count:
                    yield Work(scope, times * (repeats + 1), is_wait=True)
                yield from walk(each.attribute(r"body=%([\w.-]+)"), times * repeats)
            elif each.opcode == "conditional":
                sides = re.findall(r"%([\w.-]+)", each.attributes.partition("metadata")[0])
                sides.sort(key=lambda side: sum(work.size for work in walk(side, 1)))
                yield Work(scope, times, is_wait=True)
                yield from walk(sides[0], times * (1 - taken(scope)))
                yield from walk(sides[-1], times * taken(scope))
            elif each.opcode == "call":
                yield from walk(each.attribute(r"to_apply=%([\w.-]+)"), times)
            elif not _NO_KERNEL.fullmatch(each.opcode):
                read = [
                    types[name] for name in sorted(set(re.findall(r"%([\w.-]+)", each.operands)))
                ]
                text = f"{each.name}: {' '.join(read)} -> {each.type}"
                yield Work(scope, times, sum(map(_bytes, [each.type, *read])), text=text)

    return [work for work in walk("ENTRY", 1) if work.times]


def _bytes(types: str) -> int:
    """Of an HLO type such as `(f32[3,8]{1,0}, pred[8]{0})`."""
    return sum(
        math.prod(map(int, filter(None, sizes.split(",")))) * int(bits or 8) // 8
        for bits, sizes in re.findall(r"[a-z](\d*)\[([\d,]*)\]", types)
    )
