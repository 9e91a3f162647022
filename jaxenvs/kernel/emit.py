"""Writes a graph as one function in LLVM's IR, with a world in each SIMD lane or GPU thread.

The function takes a *workspace* of cells, each with 32 bits for every lane: first the inputs, then
the outputs, then the buffers. Lanes that a loop or a branch leaves out are masked: they go on
computing, but keep their values and their memory.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jaxenvs.kernel.analysis import live_nodes, varying_nodes
from jaxenvs.kernel.graph import BOOL, FLOAT, INT, Graph, Node, Region

NAME = "jaxenvs_kernel"
_TYPES = {FLOAT: "float", INT: "i32", BOOL: "i1"}
_BITWISE = {op: op for op in ("and", "or", "xor")}
_INSTRUCTIONS = {
    FLOAT: {"div": "fdiv", "lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq", "ne": "fcmp une"}
    | {op: f"f{op} contract" for op in ("add", "sub", "mul")},
    INT: {"div": "sdiv", "lt": "icmp slt", "le": "icmp sle", "eq": "icmp eq", "ne": "icmp ne"}
    | {op: op for op in ("add", "sub", "mul", "shl", "ashr")}
    | _BITWISE,
    BOOL: _BITWISE,
}
_INTRINSICS = {
    "abs": "fabs",
    "rint": "roundeven",
    "popcount": "ctpop",
    "max": "smax",
    "min": "smin",
}


class Source(NamedTuple):
    """A kernel's IR, and the number of cells in its workspace."""

    text: str
    cells: int


def emit(graph: Graph, lanes: int, cell_bytes: int) -> Source:
    """The IR of a graph, whose function is called `NAME`."""
    return _Emitter(graph, lanes, cell_bytes).source()


@dataclass
class _Body:
    """The code of a scope. It can grow while an inner scope is written, which then follows it.

    Attributes:
        mask: The lanes that run it, or None for all.
        unread: By buffer, the loads that must be done before it is next written to.
    """

    mask: str | None
    lines: list[str] = field(default_factory=list)
    unread: dict[Node, list[Node]] = field(default_factory=lambda: defaultdict(list))


class _Emitter:
    def __init__(self, graph: Graph, lanes: int, cell_bytes: int) -> None:
        self.graph, self.lanes, self.cell_bytes = graph, lanes, cell_bytes
        self.live = live_nodes(graph)
        self.varying = varying_nodes(self.live) if lanes > 1 else set()
        self.types = {
            (kind, varies): f"<{lanes} x {name}>" if varies and lanes > 1 else name
            for kind, name in _TYPES.items()
            for varies in (False, True)
        }
        self.bodies = {graph.root: _Body(None)}
        self.lines = self.bodies[graph.root].lines
        self.values: dict[Any, Any] = {}  # the name of each node, or a buffer's first cell
        self.declarations: dict[str, str] = {}
        self.names, self.cells = 0, len(graph.inputs) + len(graph.outputs)

    def source(self) -> Source:
        graph = self.graph
        self.statements(graph.root)
        for cell, node in enumerate(graph.outputs, len(graph.inputs)):
            self.store(node.kind, self.vector(node), self.address("%work", cell))
        head = f"define void @{NAME}(ptr noalias %work) nounwind {{"
        lines = [*self.declarations.values(), head, *self.lines, "ret void", "}"]
        return Source("\n".join(lines), self.cells)

    # Instructions.

    def name(self) -> str:
        self.names += 1
        return f"%v{self.names}"

    def put(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"{name} = {instruction}")
        return name

    def block(self, label: str | None = None) -> str:
        """Go on in a new basic block, and give its label."""
        label = label or self.name()
        self.lines += [f"br label {label}", f"{label[1:]}:"]
        return label

    def intrinsic(self, name: str, kind: str, varies: bool, *args: str) -> str:
        type_ = self.types[kind, varies]
        name = f"@llvm.{name}.{f'v{self.lanes}' if varies else ''}{kind}32"
        self.declarations[name] = f"declare {type_} {name}({', '.join([type_] * len(args))})"
        return self.put(f"call {type_} {name}({', '.join(f'{type_} {x}' for x in args)})")

    def literal(self, value: Any, kind: str, varies: bool) -> str:
        text = f"0x{struct.pack('>d', value).hex()}" if kind == FLOAT else str(int(value))
        return f"splat ({_TYPES[kind]} {text})" if varies and self.lanes > 1 else text

    def splat(self, kind: str, scalar: str) -> str:
        if self.lanes == 1:
            return scalar
        type_, indices = self.types[kind, True], self.types[INT, True]
        first = self.put(f"insertelement {type_} poison, {_TYPES[kind]} {scalar}, i32 0")
        return self.put(f"shufflevector {type_} {first}, {type_} poison, {indices} zeroinitializer")

    def select(self, kind: str, test: str, a: str, b: str, varies: bool = True) -> str:
        type_ = self.types[kind, varies]
        return self.put(f"select {self.types[BOOL, varies]} {test}, {type_} {a}, {type_} {b}")

    def both(self, mask: str | None, test: str) -> str:
        return self.put(f"and {self.types[BOOL, True]} {mask}, {test}") if mask else test

    def bits(self, mask: str) -> str:
        return self.put(f"bitcast {self.types[BOOL, True]} {mask} to i{self.lanes}")

    def any(self, mask: str) -> str:
        return self.put(f"icmp ne i{self.lanes} {self.bits(mask)}, 0")

    # Values.

    def value(self, node: Node, varies: bool) -> str:
        """A node as a scalar or a vector. If it is new, it is computed in its own scope."""
        if node.op == "constant" or node.op == "unset":
            return self.literal(node.detail, node.kind, varies)
        if node not in self.values:
            self.compute(node)
        if not varies or node in self.varying or self.lanes == 1:
            return self.values[node]
        if (key := (node, "splat")) not in self.values:
            lines, self.lines = self.lines, self.bodies[node.scope].lines
            self.values[key], self.lines = self.splat(node.kind, self.values[node]), lines
        return self.values[key]

    def vector(self, node: Node) -> str:
        return self.value(node, True)

    def compute(self, wanted: Node) -> None:
        """Depth first, which keeps few values waiting in registers."""
        lines, values, pending = self.lines, self.values, [wanted]
        while pending:
            node = pending[-1]
            if node in values:
                pending.pop()
                continue
            missing = [
                x for x in node.args if x not in values and x.op not in ("constant", "unset")
            ]
            if missing and node.op != "copy":
                pending += reversed(missing)
            else:
                self.lines = self.bodies[node.scope].lines
                values[node] = self.instruction(node)
        self.lines = lines

    def instruction(self, node: Node) -> Any:
        op, kind, varies = node.op, node.kind, node in self.varying
        if op == "input":
            return self.load(kind, self.address("%work", node.detail))
        if op == "load":
            return self.load_at(node, self.value(node.args[1], False))
        if op == "table":
            return self.table(node)
        if op == "copy":
            return self.allocate(node)
        args = [self.value(arg, varies) for arg in node.args]
        operand_kind = node.args[-1].kind
        type_, result = self.types[operand_kind, varies], self.types[kind, varies]
        if op in _INSTRUCTIONS[operand_kind]:
            return self.put(f"{_INSTRUCTIONS[operand_kind][op]} {type_} {args[0]}, {args[1]}")
        match op:
            case "select":
                return self.select(kind, args[0], args[1], args[2], varies)
            case "neg" if kind == FLOAT:
                return self.put(f"fneg {type_} {args[0]}")
            case "neg":
                return self.put(f"sub {type_} zeroinitializer, {args[0]}")
            case "abs" if kind == INT:
                negated = self.put(f"sub {type_} zeroinitializer, {args[0]}")
                return self.intrinsic("smax", kind, varies, args[0], negated)
            case "not":
                return self.put(f"xor {type_} {args[0]}, {self.literal(-1, kind, varies)}")
            case "bitcast":
                return self.put(f"bitcast {type_} {args[0]} to {result}")
            case "convert" if kind == FLOAT:
                return self.put(f"sitofp {type_} {args[0]} to {result}")
            case "convert":
                return self.put(f"fptosi {type_} {args[0]} to {result}")
            case "max" | "min" if kind == FLOAT:
                return self.extreme(node, args, varies)
        return self.intrinsic(_INTRINSICS.get(op, op), kind, varies, *args)

    def extreme(self, node: Node, args: Sequence[str], varies: bool) -> str:
        """A comparison and a choice are one instruction on x86. It gives `b` for any NaN."""
        is_number = [arg.op == "constant" and arg.detail == arg.detail for arg in node.args]
        (a, b), type_ = reversed(args) if is_number[1] else args, self.types[FLOAT, varies]
        test = self.put(f"fcmp {'ogt' if node.op == 'max' else 'olt'} {type_} {a}, {b}")
        chosen = self.select(FLOAT, test, a, b, varies)
        if any(is_number) or self.graph.assume_finite:
            return chosen
        return self.select(FLOAT, self.put(f"fcmp uno {type_} {a}, {a}"), a, chosen, varies)

    # Memory.

    def address(self, base: str, cell: int) -> str:
        return self.put(f"getelementptr inbounds i8, ptr {base}, i64 {cell * self.cell_bytes}")

    def indexed(self, base: str, index: str, stride_bytes: int) -> str:
        if index == "0":
            return base
        return self.put(f"getelementptr inbounds [{stride_bytes} x i8], ptr {base}, i32 {index}")

    def load(self, kind: str, address: str, varies: bool = True) -> str:
        if kind != BOOL:
            return self.put(f"load {self.types[kind, varies]}, ptr {address}")
        word = self.load(INT, address, varies)
        return self.put(f"icmp ne {self.types[INT, varies]} {word}, zeroinitializer")

    def store(self, kind: str, value: str, address: str, mask: str | None = None) -> None:
        if kind == BOOL:
            kind = INT
            value = self.put(f"zext {self.types[BOOL, True]} {value} to {self.types[INT, True]}")
        if mask:
            value = self.select(kind, mask, value, self.load(kind, address))
        self.lines.append(f"store {self.types[kind, True]} {value}, ptr {address}")

    def table(self, table: Node) -> str:
        kind, name = INT if table.kind == BOOL else table.kind, f"@{NAME}_{self.name()[1:]}"
        entries = (f"{_TYPES[kind]} {self.literal(x.detail, kind, False)}" for x in table.args)
        array = f"[{len(table.args)} x {_TYPES[kind]}] [{', '.join(entries)}]"
        self.declarations[name] = f"{name} = private constant {array}"
        return name

    def allocate(self, buffer: Node) -> int:
        first, self.cells = self.cells, self.cells + len(buffer.args)
        for cell, entry in enumerate(buffer.args, first):
            if entry.op != "unset":
                self.store(buffer.kind, self.vector(entry), self.address("%work", cell))
        return first

    def load_at(self, load: Node, index: str) -> str:
        """A load, at an index that is the same in all lanes. From a table it is a scalar."""
        buffer, (offset, stride) = load.args[0], load.detail
        if buffer.op == "table":
            first = self.indexed(self.values[buffer], str(offset), 4)
            return self.load(load.kind, self.indexed(first, index, 4 * stride), varies=False)
        base = self.indexed("%work", index, stride * self.cell_bytes)
        return self.load(load.kind, self.address(base, self.values[buffer] + offset))

    def for_each_index(
        self,
        index: Node,
        mask: str | None,
        kinds: Sequence[str],
        access: Callable[[str, str], Sequence[str]],
    ) -> list[str]:
        """Call `access(index, lanes)` for each index that some lanes have, and merge its results.

        Lanes mostly agree, so this is several times faster than gathering from each lane's address.
        """
        indices, masks, lanes = self.types[INT, True], self.types[BOOL, True], f"i{self.lanes}"
        own, before = self.vector(index), self.block()
        head, phis = self.block(), len(self.lines)
        waiting, *earlier = (self.name() for _ in range(1 + len(kinds)))
        self.declarations["cttz"] = f"declare {lanes} @llvm.cttz.{lanes}({lanes}, i1)"
        lane = self.put(f"call {lanes} @llvm.cttz.{lanes}({lanes} {self.bits(waiting)}, i1 true)")
        chosen = self.put(f"extractelement {indices} {own}, {lanes} {lane}")
        hits = self.both(waiting, self.put(f"icmp eq {indices} {own}, {self.splat(INT, chosen)}"))
        merged = [
            self.select(kind, hits, new, old)
            for kind, new, old in zip(kinds, access(chosen, hits), earlier, strict=True)
        ]
        left, end = self.put(f"xor {masks} {waiting}, {hits}"), self.name()
        self.lines += [f"br i1 {self.any(left)}, label {head}, label {end}", f"{end[1:]}:"]
        firsts = [mask or self.literal(1, BOOL, True), *["zeroinitializer"] * len(kinds)]
        self.lines[phis:phis] = [
            f"{name} = phi {self.types[kind, True]} [{first}, {before}], [{later}, {head}]"
            for name, kind, first, later in zip(
                [waiting, *earlier], [BOOL, *kinds], firsts, [left, *merged], strict=True
            )
        ]
        return merged

    # Statements.

    def statements(self, scope: Any) -> None:
        body = self.bodies[scope]
        for statement in scope.statements:
            if statement.op == "read":
                self.read(statement, body)
            elif statement not in self.live:
                continue
            elif isinstance(statement, Region):
                self.region(statement, body)
            elif statement.op == "write":
                self.write(statement, body)
            else:
                self.values[statement] = self.allocate(statement)

    def read(self, statement: Node, body: _Body) -> None:
        index, loads = statement.args[0], [load for load in statement.detail if load in self.live]
        if index not in self.varying:
            for load in loads:
                body.unread[load.args[0]].append(load)
        elif loads:

            def access(chosen: str, _: str) -> list[str]:
                found = ((load, self.load_at(load, chosen)) for load in loads)
                return [self.splat(x.kind, y) if x.args[0].op == "table" else y for x, y in found]

            for load in loads:
                self.compute(load.args[0])
            merged = self.for_each_index(index, body.mask, [load.kind for load in loads], access)
            self.values.update(zip(loads, merged, strict=True))

    def finish_reading(self, buffer: Node, body: _Body) -> None:
        for load in body.unread.pop(buffer, ()):
            self.compute(load)

    def write(self, statement: Node, body: _Body) -> None:
        buffer, index, *entries = statement.args
        self.finish_reading(buffer, body)

        def access(chosen: str, mask: str | None) -> list[str]:
            base = self.indexed("%work", chosen, self.cell_bytes)
            for offset, entry in zip(statement.detail, entries, strict=True):
                value = self.vector(entry)
                self.store(
                    buffer.kind, value, self.address(base, self.values[buffer] + offset), mask
                )
            return []

        if index in self.varying:
            for entry in entries:
                self.vector(entry)
            self.for_each_index(index, body.mask, [], access)
        else:
            # Lanes that were already masked when the buffer was made will never read it.
            is_masked = body.mask != self.bodies[buffer.scope].mask
            access(self.value(index, False), body.mask if is_masked else None)

    def region(self, region: Region, outer: _Body) -> None:
        """`if enters: do body while again`, for as long as any lane is left in it."""
        for buffer in region.buffers:
            self.finish_reading(buffer, outer)
        (enters, again), diverges = region.args, region in self.varying
        inner = self.bodies[region.body] = _Body(self.name() if diverges else outer.mask)
        carries = [pair for pair in region.carries if not self.live.isdisjoint(pair)]
        for inside, _ in carries:
            if inside in self.live:
                self.values[inside] = self.name()

        self.lines = inner.lines
        self.statements(region.body)
        phis: list[tuple[str, str, str, str]] = []  # each one's name, type, first and next value
        results = [self.carry(inside, after, inner, diverges, phis) for inside, after in carries]
        repeats = self.value(again, diverges)
        if diverges:
            staying = self.both(inner.mask, repeats)
            repeats = "0" if again is self.graph.zero[BOOL] else self.any(staying)
        last = self.block()

        self.lines = outer.lines
        starts = self.value(enters, diverges)
        if diverges:
            entering = self.both(outer.mask, starts)
            phis.append((str(inner.mask), self.types[BOOL, True], entering, staying))
            starts = self.any(entering)
        before, head, end = self.block(), self.name(), self.name()
        self.lines += [f"br i1 {starts}, label {head}, label {end}", f"{head[1:]}:"]
        for name, type_, first, later in phis:
            back = "" if repeats == "0" else f", [{later}, {last}]"
            self.lines.append(f"{name} = phi {type_} [{first}, {before}]{back}")
        self.lines += inner.lines
        loops = "" if repeats == "0" else f"i1 {repeats}, label {head}, "
        self.lines += [f"br {loops}label {end}", f"{end[1:]}:"]
        for after, type_, first, later in filter(None, results):
            self.values[after] = self.put(f"phi {type_} [{first}, {before}], [{later}, {last}]")

    def carry(
        self, inside: Node | None, after: Node, body: _Body, diverges: bool, phis: list[Any]
    ) -> tuple[Node, str, str, str] | None:
        """Add the phis of a carried value. If it is used afterwards, give those of its result."""
        inner_lines = self.lines

        def ends(node: Node) -> tuple[str, str, str]:
            varies = node in self.varying
            self.lines = self.bodies[after.scope].lines
            first = self.value(node.args[0], varies)
            self.lines = inner_lines
            return self.types[node.kind, varies], first, self.value(node.args[1], varies)

        is_used_inside = inside is not None and inside in self.live
        # A lane that has left keeps its value: in the same phi, unless that one is a scalar.
        is_shared = is_used_inside and diverges and after in self.live and inside in self.varying
        if inside and is_used_inside and not is_shared:
            phis.append((self.values[inside], *ends(inside)))
        if after not in self.live:
            return None
        type_, first, later = ends(after)
        if diverges:
            kept = self.values[inside] if is_shared else self.name()
            later = self.select(after.kind, str(body.mask), later, kept)
            phis.append((kept, type_, first, later))
        return after, type_, first, later
