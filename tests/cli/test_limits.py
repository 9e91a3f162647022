"""Sizes, seeds and names that cannot work get one line at once, and leave nothing behind."""

import sys
import warnings
from pathlib import Path

import jax
import pytest

from jaxenvs.cli import listing
from jaxenvs.cli.cache import compilation_cache
from jaxenvs.core.checks import unknown
from jaxenvs.core.machine import limits
from jaxenvs.train import PPOConfig
from tests.command_line import exit_code
from tests.full_disk import files_limited_to

pytestmark = pytest.mark.usefixtures("quick_compiles")
HUGE = 10**22
TRAIN = "train GoRight-v0"
COLLECT = "collect MetaWorld/reach-v3 --out new/a.npz"
VQA = "vqa FetchRearrangement1-v1 --out new/a.h5"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{TRAIN} --num-envs 1000000", "with num_envs=1000000, "),
        (f"{TRAIN} --num-envs {HUGE}", "Bad num_envs"),
        (f"{TRAIN} --set num_steps=100000000", "num_steps on each device can be at most"),
        (f"{TRAIN} --set epochs=1000000", "epochs=1000000 needs"),
        (f"{TRAIN} --set hidden_sizes=[99999,99999]", "hidden_sizes=(99999, 99999), "),
        (f"{TRAIN} --set eval_episodes={HUGE}", "eval_episodes can be at most"),
        (f"{TRAIN} --set num_envs=true", "Bad num_envs True"),
        (f"{TRAIN} --set lr=0.1", "Did you mean 'learning_rate'?"),
        (f"{TRAIN} --set seed=1 --seed 2", "seed is given twice"),
        (f"{TRAIN} --seed {HUGE}", "Bad seed"),
        ("train MetaWorld/reach-v3 --option seed=abc", "seed must be a whole number"),
        ("train MetaWorld/MT1 --option seed=abc", "seed must be a whole number"),
        ("bench GoRight-v0 --num-envs 4 --num-envs 10000000000", "GB of memory"),
        ("bench GoRight-v0 --seconds inf", "--seconds can be at most"),
        ("bench MetaWorld/MT1 --backend mjx --option backend=native", "backend is given twice"),
        ("play GoRight-v0 --episodes 900 --width 40 --height 40", "there are only 1.0 GB"),
        (f"{COLLECT} --camera corner --width 999 --height 999", "needs at least 1.5 GB"),
        (f"{COLLECT} --episodes {HUGE}", "episodes can be at most"),
        (f"{COLLECT} --seed {HUGE}", "seed can be at most"),
        (f"{VQA} --seed {HUGE}", "seed can be at most"),
        (f"{VQA} --samples {HUGE}", "samples can be at most"),
    ],
)
def test_refused(command, message, tmp_path_factory, tmp_path, monkeypatch, capsys):
    container = tmp_path_factory.mktemp("container") / "memory.max"
    container.write_text(f"{10**9}\n")
    monkeypatch.setattr(limits, "_CONTAINER_LIMITS", [container, container.with_name("absent")])
    monkeypatch.chdir(tmp_path)
    assert exit_code(*command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["play GoRight-v0", "eval run", "parity"])
def test_a_seed_past_32_bits_is_a_usage_error(command):
    assert exit_code(*command.split(), "--seed", 2**32) == 2


def test_a_name_is_suggested_only_if_it_is_near():
    def message(name, valid=PPOConfig.model_fields):
        return str(unknown("name", name, valid))

    assert "mean 'num_envs'" in message("N_ENVS")
    assert "mean" not in message("gamma") and "'discount'" in message("gamma")
    sawyers = [env_id for env_id in listing.ids() if env_id.startswith("MetaWorld/")]
    assert message("reach", sawyers).endswith("mean 'MetaWorld/reach-v3'?")
    assert message("Pong", range(300)).endswith("199 and 100 more.")
    assert len(message([["x" * 10**6] * 99] * 99)) < 5000


def test_output_to_a_full_disk(tmp_path, monkeypatch, capsys):
    with (tmp_path / "ids.txt").open("w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        with files_limited_to(10):
            assert exit_code("list") == 1
        assert output.closed  # or Python would try again at exit
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("File too large: 'standard output'")


def test_a_command_runs_for_a_user_with_no_home_folder(monkeypatch):
    def home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.setattr(Path, "home", home)
    monkeypatch.delenv("XDG_CACHE_HOME")
    folder = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", None)
    try:
        assert exit_code("list") == 0
    finally:
        jax.config.update("jax_compilation_cache_dir", folder)


def test_a_full_disk_leaves_no_half_of_a_compiled_program(recwarn):
    folder = Path(jax.config.values["jax_compilation_cache_dir"])

    def never_cached(x):
        return x + 1

    with compilation_cache(), files_limited_to(10):
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.jit(never_cached)(1)
        warnings.warn("Another warning", stacklevel=1)
    assert [str(warning.message) for warning in recwarn] == ["Another warning"]
    assert not list(folder.glob("jit_never_cached*"))
