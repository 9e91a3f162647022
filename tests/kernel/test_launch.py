"""Calling kernels from XLA on a CPU: mixes, threads, the cache, and the interface's layout."""

import ctypes
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxenvs import kernel
from jaxenvs.core.transforms.batching import Bound, grouped_switch
from jaxenvs.kernel import abi, build, cache, codegen, cpu, machine
from jaxenvs.kernel.rows import Choice
from tests.kernel.support import assert_same, in_kernel, in_xla, jitted, program_of


def costly(x):
    """Enough work to be shared, with results that are too small to be normal numbers."""
    return lax.fori_loop(0, 20, lambda _, x: jnp.sin(jnp.cumsum(x)) / 2, x), x * 1e-30 * 1e-10


def test_no_result_depends_on_the_threads_the_batch_or_other_callers():
    x = np.random.default_rng(0).normal(size=(1000, 64)).astype(np.float32)
    expected = in_kernel(costly, x, threads=1)
    for worlds in (1, 15, 17, 999):
        assert_same(in_kernel(costly, x[-worlds:], threads=7), tuple(y[-worlds:] for y in expected))
    program, like = program_of(costly, x)
    run, index = jitted([program], like), np.zeros(len(x), np.int32)
    with ThreadPoolExecutor(4) as callers:
        for found in callers.map(lambda _: jax.device_get(run(index, x)), range(40)):
            assert_same(found, expected)


@pytest.mark.may_skip
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_the_pools_threads_share_the_blocks(monkeypatch):
    """A stand-in for the kernel notes which thread calls it."""
    seen = set()

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def note(workspace):
        seen.add(threading.get_ident())
        time.sleep(0.002)

    monkeypatch.setattr(cpu, "_address", lambda _: ctypes.cast(note, ctypes.c_void_p).value)
    x = np.ones((1024, 61), np.float32)  # a shape that no other test has
    for threads in (1, 2):
        seen.clear()
        in_kernel(costly, x, threads=threads)
        assert len(seen) == threads


def test_each_world_gets_its_own_kernel_on_the_start_of_its_rows():
    rng = np.random.default_rng(0)
    x, index = rng.integers(9, size=(70, 4)).astype(np.int32), rng.integers(3, size=70)
    (long, like), (short, _) = program_of(jnp.cumsum, x), program_of(jnp.negative, x[:, :2])
    expected = np.choose(index[:, None], [x.cumsum(1), -x * [1, 1, 0, 0], 0 * x])
    np.testing.assert_array_equal(jitted([long, short], like)(index, x), expected)
    with pytest.raises(ValueError, match="cannot take"):
        jitted([long], like)(index, x[:, :2])


def scaled(by, x):
    return jnp.tanh(x * by).sum()


def test_a_fused_switch_has_the_values_and_derivatives_of_a_plain_one():
    fuser, branches = kernel.Fuser(kernel.Options(None, 2)), [Bound(scaled, (n,)) for n in range(3)]
    x, index = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32), np.arange(20) % 3

    def results(switch):
        every = lambda x, i: (switch(x, i), jax.grad(switch)(x, i), jax.jacfwd(switch)(x, i))  # noqa: E731
        lowered = jax.jit(jax.vmap(every)).lower(x, index)
        return lowered.compile()(x, index), lowered.as_text().count("@jaxenvs_kernel")

    found, kernels = results(lambda x, i: grouped_switch(i, branches, x, fuse=fuser))
    expected, _ = results(lambda x, i: lax.switch(i, branches, x))
    assert kernels >= 3
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-6), found, expected)


def test_what_cannot_be_fused_is_left_to_xla():
    fuser, x = kernel.Fuser(kernel.Options(None, 2)), np.linspace(-1, 1, 9, dtype=np.float32)
    found = jax.vmap(lambda x: grouped_switch(0, [lax.erf], x, fuse=fuser))(x)
    np.testing.assert_array_equal(found, lax.erf(x))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(build, "_built", {})
    return tmp_path / "jaxenvs" / "kernels"


def built(function=jnp.sin, target=None, **changes):
    """A kernel, as a new process would get it."""
    build._built.clear()
    program = program_of(function, np.ones((1, 3), np.float32))[0]._replace(**changes)
    return build.build([program], target or machine.host())[0]


def test_a_kernel_is_compiled_once_and_one_with_an_identity_is_traced_once(folder, monkeypatch):
    first, named = built(), built(identity="sine")
    monkeypatch.setattr(codegen, "to_code_apart", lambda *_: pytest.fail("compiled again"))
    assert built() == first
    assert built(identity="sine", graph=lambda: pytest.fail("traced again")) == named


def test_another_function_processor_or_compiler_has_another_entry(folder, monkeypatch):
    keys = [built().key, built(jnp.cos).key]
    keys.append(built(target=machine.host()._replace(processor="generic", features="")).key)
    monkeypatch.setattr(cache, "_COMPILER", "a later version")
    keys.append(built().key)
    assert sorted(path.name for path in folder.iterdir()) == sorted(set(keys)) == sorted(keys)


@pytest.mark.parametrize("damage", ["empty", "cut", "one bit", "another kernel"])
def test_a_damaged_entry_is_built_again(folder, damage):
    first, other = built(), built(jnp.cos)
    path = folder / first.key
    whole, middle = path.read_bytes(), path.stat().st_size // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    options = {"empty": b"", "cut": whole[:middle], "one bit": flipped}
    path.write_bytes(options.get(damage, (folder / other.key).read_bytes()))
    assert built() == first
    assert path.read_bytes() == whole


def test_a_folder_that_cannot_be_written_is_done_without(folder):
    folder.parent.write_text("A file in its place stops the superuser too.")
    x = np.linspace(0, 1, 5, dtype=np.float32)
    assert_same(in_kernel(lambda x: x + 17, x), in_xla(lambda x: x + 17, x))


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    old, used = built(jnp.cos), built()
    for kept in (old, used):
        os.utime(folder / kept.key, (0, 0))
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * (folder / used.key).stat().st_size)
    built()
    new = built(lambda x: jnp.sin(-x))
    assert {path.name for path in folder.iterdir()} == {used.key, new.key}


def test_a_mix_shows_its_progress_on_a_terminal(folder, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    programs = [program_of(f, np.ones((1, 3), np.float32))[0] for f in (jnp.sin, jnp.cos)]
    build.build(programs, machine.host())
    assert "Compiling kernels" in capsys.readouterr().err


def test_the_launcher_compiles_for_arm():
    arm = machine.Machine("aarch64-unknown-linux-gnu", "generic", "+neon", lanes=4, cell_words=4)
    program, _ = program_of(jnp.sin, np.ones((1, 3), np.float32))
    text = cpu.launcher_text(Choice(build.build([program], arm), [program], (3,), (3,)), arm)
    assert build.build_launcher(text, arm).code[18:20] == b"\xb7\0"


@pytest.mark.may_skip
@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler to read the header")
def test_the_layout_is_what_a_c_compiler_makes_of_the_installed_header(tmp_path):
    calls = ["Error_Create", "Error_Destroy", "Stream_Get", "ThreadPool_NumThreads"]
    names = ["Api", "Api_Version", "Args", "Rets", "Buffer", "CallFrame", "Metadata"]
    names += ["Metadata_Extension", *(f"{call}_Args" for call in [*calls, "ThreadPool_Schedule"])]
    facts = dict(zip(("XLA_FFI_API_MAJOR", "XLA_FFI_API_MINOR"), abi.version(), strict=True))
    for name in (
        "Extension_Metadata",
        "Error_Code_INTERNAL",
        "HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE",
    ):
        facts[f"XLA_FFI_{name}"] = abi.constant(name)
    for name in names:
        facts[f"sizeof(XLA_FFI_{name})"] = ctypes.sizeof(abi.struct(name))
        for member, type_ in abi.struct(name)._fields_:
            facts[f"offsetof(XLA_FFI_{name}, {member})"] = abi.member(name, member)[0]
            facts[f"sizeof(XLA_FFI_{name}::{member})"] = ctypes.sizeof(type_)
    checks = [f"static_assert({expression} == {value});" for expression, value in facts.items()]
    (tmp_path / "check.cc").write_text("\n".join([f'#include "{abi.header_path()}"', *checks]))
    # The header gives some members the names of their types.
    command = ["c++", "-std=c++17", "-fsyntax-only", "-fpermissive", "-w", tmp_path / "check.cc"]
    subprocess.run(command, check=True)
    assert len(checks) > 150
