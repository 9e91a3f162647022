"""The layout of XLA's foreign function interface, read from the header that JAX installs."""

import ctypes
import functools
import re
from pathlib import Path
from typing import Any

import jax

KNOWN_MAJOR_VERSION = 0
_INTEGERS = {"size_t": ctypes.c_size_t, "int": ctypes.c_int, "int64_t": ctypes.c_int64}
_INTEGERS |= {"int32_t": ctypes.c_int32, "uint32_t": ctypes.c_uint32}


def header_path() -> Path:
    return Path(jax.ffi.include_dir(), "xla", "ffi", "api", "c_api.h")


@functools.cache
def _header() -> str:
    text = re.sub(r"//.*", "", header_path().read_text(encoding="utf-8"))
    return re.sub(r"_XLA_FFI_API_STRUCT_FIELD\((\w+)\);", r"void* \1;", text)


def _find(pattern: str) -> str:
    if found := re.search(pattern, _header()):
        return found[1]
    raise LookupError(f"{header_path()} has nothing like {pattern!r}.")


def version() -> tuple[int, int]:
    major, minor = (int(_find(rf"XLA_FFI_API_{part} (\d+)")) for part in ("MAJOR", "MINOR"))
    if major != KNOWN_MAJOR_VERSION:
        raise LookupError(f"XLA's foreign function interface has the unknown version {major}.")
    return major, minor


def constant(name: str) -> int:
    """A member of one of the header's enumerations."""
    number, _, shift = _find(rf"XLA_FFI_{name} = ([\du <]+)").partition("u <<")
    return int(number) << int(shift or 0)


@functools.cache
def struct(name: str) -> Any:
    """One of the header's structures, by its name after `XLA_FFI_`, as a class of ctypes."""
    members = re.findall(r"([^;]*[\s*])(\w+);", _find(rf"struct XLA_FFI_{name} \{{([^}}]*)\}}"))
    fields = [(member, _type(words.strip())) for words, member in members]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def _type(words: str) -> Any:
    if words.endswith("*"):
        return ctypes.c_void_p
    if words in _INTEGERS:
        return _INTEGERS[words]
    if f"struct {words} {{" in _header():
        return struct(words.removeprefix("XLA_FFI_"))
    is_enumeration = re.search(rf"typedef enum \{{[^}}]*\}} {words};", _header())
    return ctypes.c_int if is_enumeration else _type(_find(rf"typedef (\w+) {words};"))


def member(name: str, path: str) -> tuple[int, Any]:
    """The offset and the type of a structure's member, such as "args.size" of "CallFrame"."""
    offset, type_ = 0, struct(name)
    for part in path.split("."):
        offset, type_ = offset + getattr(type_, part).offset, dict(type_._fields_)[part]
    return offset, type_
