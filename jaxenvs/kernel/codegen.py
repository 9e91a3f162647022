"""LLVM's IR to machine code or PTX.

llvmlite compiles one module at a time in a process. So this file is a program too, which imports
nothing else of ours, and several copies of it can work side by side.
"""

import os
import subprocess
import sys
from typing import Any

import llvmlite.binding as llvm

_LONG = 200_000  # characters of IR that are worth a process


def to_code(text: str, triple: str, processor: str, features: str, optimise: bool) -> bytes:
    """An object file, or PTX. Only a function that is not a kernel needs `optimise`."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        processor,
        features,
        opt=1,
        reloc="pic",
        codemodel="small",
        jit=True,
    )
    module: Any = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    if optimise:
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
        passes.getModulePassManager().run(module, passes)
    if triple.startswith("nvptx"):
        return machine.emit_assembly(module).encode()
    return machine.emit_object(module)


def to_code_apart(text: str, triple: str, processor: str, features: str) -> bytes:
    """`to_code` for a kernel, in another process if it is long."""
    if len(text) < _LONG:
        return to_code(text, triple, processor, features, optimise=False)
    command = [sys.executable, "-P", __file__, triple, processor, features]
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    # In a group of its own, so that Ctrl-C is for this process to handle.
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=os.environ | paths, process_group=0
    ) as process:
        assert process.stdin and process.stdout
        # `communicate` would write in small pieces, and wait for Python's lock after each.
        with process.stdin:
            process.stdin.write(text.encode())
        code = process.stdout.read()
    if process.returncode:
        raise RuntimeError(f"LLVM ended with status {process.returncode} on a kernel.")
    return code


if __name__ == "__main__":
    # A quarter of the time, for an order that the processor finds by itself. Options are global, so
    # they are not set in a process that may hold other users of LLVM.
    for option in ("-disable-post-ra", "-enable-misched=false"):
        llvm.set_option("", option)
    triple, processor, features = sys.argv[1:]
    source = sys.stdin.buffer.read().decode()
    sys.stdout.buffer.write(to_code(source, triple, processor, features, optimise=False))
