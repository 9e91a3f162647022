"""Counts the kernels in a GPU program's HLO, the bytes that they move, and waits for the host."""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench.accelerator.hlo import computations_of

_NO_KERNEL = re.compile(r"parameter|constant|(get-)?tuple.*|bitcast|opt-barrier|after-all|.*-done")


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


def list_work(hlo: str, trips: Frequency, taken: Frequency) -> list[Work]:
    """All that one run does. A kernel is taken to read each operand whole, and once."""
    computations = computations_of(hlo)
    types = {each.name: each.type for members in computations.values() for each in members}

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
