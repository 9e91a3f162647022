"""LLVM's IR builder, with loops and with XLA's structures, for the code that goes round kernels."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from jaxenvs.kernel import abi

I8, I32, I64, POINTER, VOID = (
    ir.IntType(8),
    ir.IntType(32),
    ir.IntType(64),
    ir.PointerType(),
    ir.VoidType(),
)
NULL = ir.Constant(POINTER, None)
HANDLER = "handler"

Value = Any


def number(value: Value | int, type_: Any = I64) -> Value:
    return ir.Constant(type_, value) if isinstance(value, int) else value


class Builder(ir.IRBuilder):
    """Writes one function. Counts and indices are `I64`, and may be Python's integers."""

    def __init__(self, module: Any, name: str, result: Any, *arguments: Any) -> None:
        function = ir.Function(module, ir.FunctionType(result, arguments), name)
        super().__init__(function.append_basic_block())
        self.arguments = function.args

    def at(self, array: Value, index: Value | int, type_: Any) -> Value:
        """The address of `array[index]`."""
        return self.gep(array, [number(index)], source_etype=type_)

    def get(self, array: Value, index: Value | int = 0, type_: Any = I64) -> Value:
        return self.load(self.at(array, index, type_), typ=type_)

    def set(self, array: Value, index: Value | int, value: Value | int) -> None:
        self.store(number(value), self.at(array, index, number(value).type))

    def array(self, type_: Any, length: int = 1) -> Value:
        """Memory on the stack."""
        with self.goto_entry_block():
            memory = self.alloca(type_, length)
        memory.type = POINTER
        return memory

    def table(self, type_: Any, entries: Sequence[Value | int]) -> Value:
        """A constant array."""
        values = ir.Constant(ir.ArrayType(type_, len(entries)), [number(x, type_) for x in entries])
        table = ir.GlobalVariable(self.module, values.type, self.module.get_unique_name("table"))
        table.initializer, table.global_constant, table.linkage = values, True, "private"
        table.type = POINTER
        return table

    def less(self, a: Value | int, b: Value | int) -> Value:
        return self.icmp_signed("<", number(a), number(b))

    def is_set(self, pointer: Value) -> Value:
        return self.icmp_unsigned("!=", pointer, NULL)

    def least(self, a: Value | int, b: Value | int) -> Value:
        return self.select(self.less(a, b), number(a), number(b))

    def external(self, name: str, result: Any, *arguments: Value) -> Value:
        """Call a function that is linked in later."""
        type_ = ir.FunctionType(result, [argument.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, type_, name)
        return self.call(function, arguments)

    @contextmanager
    def repeat(self) -> Iterator[Any]:
        """A loop. It gives a function that leaves it unless a condition holds."""
        head, end = self.append_basic_block(), self.append_basic_block()

        def only_while(condition: Value) -> None:
            self.cbranch(condition, rest := self.append_basic_block(), end)
            self.position_at_end(rest)

        self.branch(head)
        self.position_at_end(head)
        yield only_while
        self.branch(head)
        self.position_at_end(end)

    @contextmanager
    def range(
        self, start: Value | int, stop: Value | int, step: Value | int = 1
    ) -> Iterator[Value]:
        counter = self.array(I64)
        self.set(counter, 0, start)
        with self.repeat() as only_while:
            only_while(self.less(index := self.get(counter), stop))
            yield index
            self.set(counter, 0, self.add(index, number(step)))


class Handler(Builder):
    """Writes the function that XLA calls. XLA first calls it to ask for its version and traits."""

    def __init__(self, module: Any, traits: int = 0) -> None:
        super().__init__(module, HANDLER, POINTER, POINTER)
        (self.frame,) = self.arguments
        extension = self.read(self.frame, "CallFrame", "extension_start")
        with self.if_then(self.is_set(extension)):
            kind = self.read(extension, "Metadata_Extension", "extension_base.type")
            asks = number(abi.constant("Extension_Metadata"), I32)
            with self.if_then(self.icmp_signed("==", kind, asks)):
                metadata = self.read(extension, "Metadata_Extension", "metadata")
                for part, value in zip(("major", "minor"), abi.version(), strict=True):
                    self.write(metadata, "Metadata", f"api_version.{part}_version", value)
                self.write(metadata, "Metadata", "traits", traits)
                self.ret(NULL)

    def address(self, pointer: Value, struct: str, path: str) -> Value:
        return self.at(pointer, abi.member(struct, path)[0], I8)

    def read(self, pointer: Value, struct: str, path: str) -> Value:
        return self.load(self.address(pointer, struct, path), typ=_member_type(struct, path))

    def write(self, pointer: Value, struct: str, path: str, value: Value | int) -> None:
        self.store(number(value, _member_type(struct, path)), self.address(pointer, struct, path))

    def buffers(self, operands: int, results: int) -> list[Value]:
        """The call's `XLA_FFI_Buffer`s."""
        lists = [self.read(self.frame, "CallFrame", path) for path in ("args.args", "rets.rets")]
        return [
            self.get(each, index, POINTER)
            for each, count in zip(lists, (operands, results), strict=True)
            for index in range(count)
        ]

    def length(self, buffer: Value) -> Value:
        return self.get(self.read(buffer, "Buffer", "dims"))

    def api(self, name: str, **fields: Value | int) -> tuple[Value, Value]:
        """Call one of XLA's functions. Gives its result, and the structure of its arguments."""
        struct = f"{name}_Args"
        size = ctypes.sizeof(abi.struct(struct))
        arguments = self.array(I64, size // 8)
        if hasattr(abi.struct(struct), "ctx"):
            fields["ctx"] = self.read(self.frame, "CallFrame", "ctx")
        for field, value in {"struct_size": size, "extension_start": NULL, **fields}.items():
            self.write(arguments, struct, field, value)
        function = self.read(self.read(self.frame, "CallFrame", "api"), "Api", f"XLA_FFI_{name}")
        function.type = ir.FunctionType(POINTER, [POINTER]).as_pointer()
        return self.call(function, [arguments]), arguments

    def fail_if(self, condition: Value, message: str) -> None:
        with self.if_then(condition):
            text = self.table(I8, [*message.encode(), 0])
            code = abi.constant("Error_Code_INTERNAL")
            self.ret(self.api("Error_Create", message=text, errc=code)[0])


def _member_type(struct: str, path: str) -> Any:
    type_ = abi.member(struct, path)[1]
    return POINTER if type_ is ctypes.c_void_p else ir.IntType(8 * ctypes.sizeof(type_))
