"""Stand-ins for CUDA's driver and for XLA's side of a call, which run a launch on the CPU.

The handler is the real one. So are the entry and the kernels, but compiled for this processor.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, addressof, c_int, c_int64, c_uint, c_void_p

from jaxenvs.kernel import abi, build, cuda, machine

STREAM, LIBRARY, KERNEL, ERROR = 0x5151, 0x11B, 0xCE11, 0xE440


def address(function):
    return ctypes.cast(function, c_void_p).value


class Driver:
    """Has the functions of libcuda that are used. A launch runs its threads one after another."""

    def __init__(self, choice):
        self.launches, self.modules, self.status, self._ids = [], [], 0, {}
        self._pointers = choice.arrays + 3
        signature = CFUNCTYPE(c_int, c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p)
        self.cuLaunchKernel = signature(self._launch)
        self._registers = {
            name: CFUNCTYPE(c_int)(lambda name=name: self._ids[name])
            for name in ("ctaid.x", "nctaid.x", "tid.x")
        }
        one_lane = machine.host()._replace(lanes=1, cell_words=machine.WARP)
        kernels = build.build(choice.programs, one_lane)
        imports = {build.symbol(x): machine.load(x.code, build.symbol(x), {}) for x in kernels}
        imports |= {name: address(function) for name, function in self._registers.items()}
        entry = build.build_launcher(
            cuda.entry_text(choice._replace(kernels=kernels), one_lane), one_lane
        )
        entry_type = CFUNCTYPE(None, c_int64, *[c_void_p] * self._pointers)
        self._entry = entry_type(machine.load(entry.code, cuda.ENTRY, imports))

    def cuInit(self, flags):
        return 0

    def cuLibraryLoadData(self, library, module, *options):
        self.modules.append(module)
        library._obj.value = LIBRARY
        return 0

    def cuLibraryGetKernel(self, kernel, library, name):
        kernel._obj.value = KERNEL
        return int(library.value != LIBRARY or b".entry " + name not in self.modules[-1])

    def _launch(self, kernel, *rest):
        *sizes, shared_bytes, stream, arguments, extra = rest
        self.launches.append((kernel, tuple(sizes), shared_bytes, stream, extra))
        values = [c_int64.from_address(arguments[x]).value for x in range(1 + self._pointers)]
        for block in range(sizes[0]):
            for thread in range(sizes[3]):
                self._ids = {"ctaid.x": block, "nctaid.x": sizes[0], "tid.x": thread}
                self._entry(*values)
        return self.status


def ask_for_metadata(handler):
    metadata, extension = abi.struct("Metadata")(), abi.struct("Metadata_Extension")()
    extension.extension_base.type = abi.constant("Extension_Metadata")
    extension.metadata = addressof(metadata)
    frame = abi.struct("CallFrame")(extension_start=addressof(extension))
    assert CFUNCTYPE(c_void_p, c_void_p)(handler)(addressof(frame)) is None
    return metadata


def call(handler, operands, results):
    """Call a handler on NumPy arrays as XLA would, and give its error's message, if any."""
    messages, function = [], CFUNCTYPE(c_void_p, c_void_p)

    @function
    def get_stream(arguments):
        abi.struct("Stream_Get_Args").from_address(arguments).stream = STREAM

    @function
    def create_error(arguments):
        text = abi.struct("Error_Create_Args").from_address(arguments).message
        messages.append(ctypes.string_at(text).decode())
        return ERROR

    arrays = [*operands, *results]
    shapes = [(c_int64 * x.ndim)(*x.shape) for x in arrays]
    buffers = [
        abi.struct("Buffer")(data=x.ctypes.data, rank=x.ndim, dims=addressof(shape))
        for x, shape in zip(arrays, shapes, strict=True)
    ]
    listed = (c_void_p * len(buffers))(*map(addressof, buffers))
    api = abi.struct("Api")(
        XLA_FFI_Stream_Get=address(get_stream), XLA_FFI_Error_Create=address(create_error)
    )
    frame = abi.struct("CallFrame")(api=addressof(api))
    frame.args.args, frame.rets.rets = addressof(listed), addressof(listed) + 8 * len(operands)
    return messages.pop() if function(handler)(addressof(frame)) == ERROR else None
