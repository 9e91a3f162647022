"""Puts each dependency of an installed package to its real use. check-wheel runs this.

Usage: use_installed.py lowest|newest
"""

import io
import os
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib.metadata import requires, version
from pathlib import Path

import filelock
import gymnasium
import jax
import numpy as np
from packaging.requirements import Requirement
from packaging.version import Version
from PIL import Image

import envs_thor_bridge
import jaxenvs
from jaxenvs import adapters, cli, fetch, train

CHECKOUT = Path(__file__).resolve().parents[1]
LIGHT_EXTRAS = ("thor", "vqa")


def run_command(line: str, exit_code: int = 0) -> None:
    try:
        cli.main(line.split())
    except SystemExit as stop:
        assert stop.code == exit_code, f"`jaxenvs {line}` exited with {stop.code}."


def check_every_file_is_installed() -> None:
    """The data files, `py.typed`, and the `__init__.pyi` stubs, which are read at run time."""
    for package in (jaxenvs, envs_thor_bridge):
        site = Path(package.__file__).parents[1]
        assert site.name == "site-packages", package
        listing = ["git", "-C", CHECKOUT, "ls-files", package.__name__]
        names = subprocess.check_output(listing, text=True).splitlines()
        missing = [name for name in names if not (site / name).is_file()]
        assert names and not missing, missing


def check_versions_are_the_lower_bounds() -> None:
    """A bound is not proved if another package has forced a newer version."""
    for needed in map(Requirement, requires("jaxenvs")):
        bounds = [Version(each.version) for each in needed.specifier if each.operator == ">="]
        assert bounds, f"{needed.name} has no lower bound."
        if not needed.marker or any(needed.marker.evaluate({"extra": x}) for x in LIGHT_EXTRAS):
            installed = Version(version(needed.name))
            assert bounds == [installed], f"{needed} was installed at {installed}."


def use_trainer() -> None:
    """Flax, Optax, pydantic, Typer, Rich, Matplotlib, Pillow and filelock."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as complaint:
        run_command("train --help")
        run_command("eval", exit_code=2)
    assert "Missing argument" in complaint.getvalue()
    run_command("train GoRight-v0 --out run --steps 256 --num-envs 4 --set eval_episodes=2")
    with Image.open("run/learning_curve.png") as curve, Image.open("run/video.gif") as video:
        assert np.ptp(curve) > 0 and video.n_frames > 1
    assert train.load_policy("run") is not None
    with filelock.FileLock("run/.lock"):
        try:
            train.resume("run", total_steps=512)
        except FileExistsError as error:
            assert "Another run" in str(error), error
        else:
            raise AssertionError("Two runs could write to one folder.")


def use_gymnasium() -> None:
    """Gymnasium and MuJoCo's C engine, in a task that reads a packaged file."""
    envs = gymnasium.make_vec("jaxenvs/disassemble-v3", num_envs=2, backend="native")
    first, _ = envs.reset(seed=0)
    obs, *_ = envs.step(np.ones((2, 4), np.float32))
    assert np.isfinite(obs).all() and (obs != first).any()
    envs.close()


def use_tuned_engine() -> None:
    """llvmlite, and XLA's foreign function interface."""
    env, params = jaxenvs.make("MetaWorld/reach-v3", fused=True)
    steps = jaxenvs.rollout(env, params, lambda _, obs: env.expert(obs), jax.random.key(0), 2, 80)
    assert steps.info["success"].any(axis=0).all()


def use_question_dataset() -> None:
    """h5py, and the ray caster."""
    run_command("vqa FetchRearrangement1-v1 --out questions.h5 --samples 2 --size 48")
    with Image.open("questions-sheet.png") as sheet:
        assert np.ptp(sheet) > 0


def use_thor() -> None:
    """PyYAML, SciPy's assignment, msgspec, and the ai2thor client against Unity's stand-in."""
    sys.path.append(str(CHECKOUT / "tests" / "thor"))
    from launcher import StandIn

    Path("tasks.yaml").write_text("max_episode_steps: 1")
    with envs_thor_bridge.ITHOREnv("tasks.yaml", StandIn(Path.cwd()).config()) as env:
        env.reset()
        pick_up = {"action_index": env.action_names.index("PickupObject")}
        _, reward, _, truncated, _ = env.step(pick_up)
    assert reward == 1 and truncated


def check_missing_extras_are_named() -> None:
    envs_thor_bridge.ITHOREnv()  # reads the packaged configuration, and needs no extra yet
    for extra, needs_it in {
        "brax": lambda: adapters.BraxEnv,
        "sb3": lambda: adapters.SB3VecEnv,
        "torch": lambda: adapters.TorchVectorEnv,
        "thor": envs_thor_bridge.make,
        "vqa": lambda: fetch.write_contact_sheet("questions.h5", "sheet.png"),
        "warp": lambda: jaxenvs.make("MetaWorld/reach-v3", backend="warp"),
    }.items():
        try:
            needs_it()
        except ImportError as error:
            assert f".[{extra}]" in str(error), error
        else:
            raise AssertionError(f"The extra {extra} is installed, or was not needed.")


BOTH = [check_every_file_is_installed, use_trainer, use_gymnasium]
STEPS = {
    "lowest": [
        check_versions_are_the_lower_bounds,
        *BOTH,
        use_tuned_engine,
        use_question_dataset,
        use_thor,
    ],
    "newest": [*BOTH, check_missing_extras_are_named],
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HOME"] = folder  # The ai2thor client writes there, and deletes old builds.
        os.environ["JAXENVS_TRACEBACK"] = "1"
        for step in STEPS[sys.argv[1]]:
            step()
