"""A program as a graph of scalar values, which simplifies itself as it is built.

Arithmetic has no order: a node is computed when something first needs it. Only loops, branches and
accesses to memory are *statements*, which run in the order in which they were added to their scope.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

FLOAT, INT, BOOL = "f", "i", "b"  # the kinds of value, named as in NumPy
DTYPES: dict[str, Any] = {FLOAT: np.float32, INT: np.int32, BOOL: np.bool_}

# Every operation, with how it is computed for constants.
OPERATIONS: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: a / b if a.dtype.kind == FLOAT else int(int(a) / int(b)),
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "rint": np.rint,
    "max": np.maximum,
    "min": np.minimum,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,
    "ashr": np.right_shift,
    "popcount": lambda a: np.bitwise_count(a.view(np.uint32)),
    "convert": lambda a: a.astype(np.int32 if a.dtype.kind == FLOAT else np.float32),
    "bitcast": lambda a: a.view(np.int32 if a.dtype.kind == FLOAT else np.float32),
}
_COMMUTATIVE = {"add", "mul", "max", "min", "and", "or", "xor", "eq", "ne"}


class Scope:
    """The whole program, or the body of a loop or a branch."""

    def __init__(self, parent: "Scope | None", region: "Region | None", is_branch: bool) -> None:
        self.parent, self.region = parent, region
        self.depth: int = parent.depth + 1 if parent else 0
        # What does not change in a loop is computed before it, but nothing leaves a branch.
        self.outermost: Scope = self if is_branch or parent is None else parent.outermost
        self.statements: list[Node] = []
        self.is_open = True


class Node:
    """A value or a statement. `detail` is a constant's value, or what else its `op` needs."""

    __slots__ = ("args", "detail", "kind", "number", "op", "scope")

    def __init__(
        self, graph: "Graph", op: str, kind: str, args: Any, scope: Scope, detail: Any = None
    ) -> None:
        self.op, self.kind, self.scope, self.detail = op, kind, scope, detail
        self.args: tuple[Any, ...] = args
        self.number = graph.size
        graph.size += 1


class Region(Node):
    """A loop, or a branch, which is a loop that never repeats.

    Its arguments are whether to enter it and whether to go round again.

    Attributes:
        carries: For each value that it changes: the node that stands for it in the body, if any,
            and the one for it afterwards. The arguments of both are its first and next values.
        buffers: The memory of outer scopes that it may write to.
    """

    __slots__ = ("body", "buffers", "carries")
    body: Scope
    buffers: list[Any]
    carries: list[tuple[Node | None, Node]]


class Graph:
    """Builds nodes, folding constants and sharing repeats.

    Args:
        assume_finite: Whether to ignore NaN, infinity and the sign of zero, so that `0 * x` is 0.
    """

    def __init__(self, assume_finite: bool) -> None:
        self.assume_finite, self.size = assume_finite, 0
        self.root = self.scope = Scope(None, None, is_branch=False)
        self.inputs: list[Node] = []
        self.outputs: list[Node] = []
        self.known: dict[Any, Any] = {}
        self.zero = {kind: self.constant(0, kind) for kind in DTYPES}
        self.one = {kind: self.constant(1, kind) for kind in DTYPES}
        self.unset = {kind: Node(self, "unset", kind, (), self.root, 0) for kind in DTYPES}

    def constant(self, value: Any, kind: str) -> Node:
        if self.assume_finite and value == 0:
            value = 0
        # The sign tells -0.0 from 0.0, and a NaN does not equal itself.
        key = kind, value if value == value else "nan", math.copysign(1, value)
        if (node := self.known.get(key)) is None:
            node = Node(self, "constant", kind, (), self.root, DTYPES[kind](value))
            self.known[key] = node
        return node

    def input(self, kind: str) -> Node:
        self.inputs.append(Node(self, "input", kind, (), self.root, len(self.inputs)))
        return self.inputs[-1]

    def apply(self, op: str, kind: str, *args: Node) -> Node:
        """One of `OPERATIONS`, or "select", with a result of this kind."""
        first, last = args[0], args[-1]
        if first.op == "constant" and last.op == "constant":
            return self.constant(OPERATIONS[op](*[arg.detail for arg in args]), kind)
        if first.number > last.number and op in _COMMUTATIVE:
            args = last, first
        node = self.known.get(key := (op, args))
        if node is None or not node.scope.is_open:
            node = self.known[key] = Node(self, op, kind, args, self.scope_for(args))
        return node

    def scope_for(self, args: Any) -> Scope:
        """The outermost scope in which a function of these values may be computed."""
        scope = self.scope.outermost
        for arg in args:
            if arg.scope.depth > scope.depth:
                scope = arg.scope
        return scope

    @contextmanager
    def region(self, enters: Node, is_branch: bool) -> Iterator[Region]:
        """Add a loop or a branch, whose body is what is built meanwhile."""
        outer = self.scope
        region = Region(self, "region", BOOL, (enters, self.zero[BOOL]), outer)
        region.carries, region.buffers = [], []
        region.body = self.scope = Scope(outer, region, is_branch)
        yield region
        region.body.is_open, self.scope = False, outer
        outer.statements.append(region)

    # Negations move outwards, so that `a * b` and `-a * b` share their product.

    def neg(self, a: Node) -> Node:
        return a.args[0] if a.op == "neg" else self.apply("neg", a.kind, a)

    def add(self, a: Node, b: Node) -> Node:
        zero = self.zero[a.kind]
        if a is zero or b is zero:
            return b if a is zero else a
        if b.op == "neg":
            return self.sub(a, b.args[0])
        if a.op == "neg":
            return self.sub(b, a.args[0])
        return self.apply("add", a.kind, a, b)

    def sub(self, a: Node, b: Node) -> Node:
        zero = self.zero[a.kind]
        if b is zero:
            return a
        if self.assume_finite and (a is b or a is zero):
            return zero if a is b else self.neg(b)
        if b.op == "neg":
            return self.add(a, b.args[0])
        return self.apply("sub", a.kind, a, b)

    def mul(self, a: Node, b: Node) -> Node:
        if a.op == "constant":
            a, b = b, a
        if b.op == "constant":
            if b.detail == 0 and (self.assume_finite or a.kind == INT):
                return self.zero[a.kind]
            if b is self.one[a.kind]:
                return a
            if b.detail < 0 and a.kind == FLOAT:
                return self.neg(self.mul(a, self.neg(b)))
        if a.op == "neg":
            return self.neg(self.mul(a.args[0], b))
        if b.op == "neg":
            return self.neg(self.mul(a, b.args[0]))
        return self.apply("mul", a.kind, a, b)

    def div(self, a: Node, b: Node) -> Node:
        """For integers, the divisor must be neither 0 nor -1."""
        if a is self.zero[a.kind] and self.assume_finite:
            return a
        if a.kind == FLOAT and a.op != "constant" == b.op and 1e-30 < abs(b.detail) < 1e30:
            return self.mul(a, self.constant(1 / b.detail, FLOAT))  # as XLA does
        return self.apply("div", a.kind, a, b)

    def abs(self, a: Node) -> Node:
        return self.apply("abs", a.kind, a.args[0] if a.op == "neg" else a)

    def invert(self, a: Node) -> Node:
        return a.args[0] if a.op == "not" else self.apply("not", a.kind, a)

    def select(self, test: Node, if_true: Node, if_false: Node) -> Node:
        if test.op == "constant":
            return if_true if test.detail else if_false
        if test.op == "not":
            return self.select(test.args[0], if_false, if_true)
        if if_true is if_false:
            return if_true
        return self.apply("select", if_true.kind, test, if_true, if_false)

    def logic(self, op: str, a: Node, b: Node) -> Node:
        """The operation "and" or "or", of booleans or of each bit of integers."""
        if a.op == "constant":
            a, b = b, a
        if b.op == "constant" and (a.kind == BOOL or b.detail == 0):
            return b if bool(b.detail) == (op == "or") else a
        return a if a is b else self.apply(op, a.kind, a, b)

    def extreme(self, op: str, a: Node, b: Node) -> Node:
        """The operation "max" or "min". As in XLA, either is NaN if an argument is."""
        if a.kind == BOOL:
            return self.logic("or" if op == "max" else "and", a, b)
        if a.op == "constant":
            a, b = b, a
        if a.kind == INT and b.op == "constant" and b.detail == np.iinfo(np.int32).max:
            return b if op == "max" else a  # which is what a list is padded with, to be sorted
        return a if a is b else self.apply(op, a.kind, a, b)

    def compare(self, op: str, a: Node, b: Node) -> Node:
        """The operation "lt", "le", "eq" or "ne"."""
        if a.kind == BOOL:
            a, b = self.convert(a, INT), self.convert(b, INT)
        return self.apply(op, BOOL, a, b)

    def clamp_index(self, index: Node, highest: int) -> Node:
        if highest == 0:
            return self.zero[INT]
        above = self.extreme("max", index, self.zero[INT])
        return self.extreme("min", above, self.constant(highest, INT))

    def convert(self, a: Node, kind: str) -> Node:
        if a.kind == kind:
            return a
        if kind == BOOL:
            if a.op == "select" and a.args[1:] == (self.one[a.kind], self.zero[a.kind]):
                return a.args[0]
            return self.compare("ne", a, self.zero[a.kind])
        if a.kind == BOOL:
            return self.select(a, self.one[kind], self.zero[kind])
        if kind == FLOAT:
            return self.apply("convert", FLOAT, a)
        # As in XLA, a NaN becomes zero, and what does not fit becomes the nearest that does.
        limits = np.iinfo(np.int32)
        above = self.extreme("max", a, self.constant(limits.min, FLOAT))
        is_large = self.compare("le", self.constant(2.0**31, FLOAT), a)
        fitted = self.select(
            is_large, self.constant(limits.max, INT), self.apply("convert", INT, above)
        )
        return self.select(self.compare("eq", a, a), fitted, self.zero[INT])
