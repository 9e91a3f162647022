"""An installation with no extras has its data, and names each extra where it is needed."""

from importlib.resources import files

import jax

import envs_thor_bridge
import jaxenvs
from jaxenvs import adapters, fetch

for package in (jaxenvs, envs_thor_bridge):
    assert "site-packages" in package.__file__, package
    assert files(package).joinpath("py.typed").is_file(), package

# Each of these reads a packaged file.
envs_thor_bridge.ITHOREnv()
jaxenvs.make("MetaWorld/disassemble-v3")[0].reset(jax.random.key(0))

for extra, needs_it in {
    "brax": lambda: adapters.BraxEnv,
    "sb3": lambda: adapters.SB3VecEnv,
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
