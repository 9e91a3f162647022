"""Reads the text of a compiled XLA program."""

import re
from collections import defaultdict
from typing import NamedTuple

_LINE = re.compile(r"\s+(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z-]*)\(([^)]*)\)(.*)")


class Instruction(NamedTuple):
    name: str
    type: str
    opcode: str
    operands: str
    attributes: str

    def attribute(self, pattern: str) -> str:
        return found[1] if (found := re.search(pattern, self.attributes)) else ""


def computations_of(hlo: str) -> dict[str, list[Instruction]]:
    """By name, or "ENTRY" for the one that the program starts in."""
    computations: dict[str, list[Instruction]] = defaultdict(list)
    for line in hlo.splitlines():
        if header := re.match(r"(ENTRY)? ?%(\S+) \(", line):
            members = computations[header[1] or header[2]]
        elif found := _LINE.match(line):
            members.append(Instruction(*found.groups()))
    return computations
