"""Pickles name the module of each class, so the modules of version 0.1.0 must still import.

When a class that can be pickled moves to another file, point its old module at the new one here.
"""

import importlib
import re
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# Every other module only lost its leading underscore.
_MOVED = {
    "envs_thor_bridge._assignment": "jaxenvs.thor.tasks.assignment",
    "envs_thor_bridge._config": "jaxenvs.thor.config.schema",
    "envs_thor_bridge._env": "envs_thor_bridge.gymnasium_env",
    "envs_thor_bridge._graph": "jaxenvs.thor.tasks.task",
    "envs_thor_bridge._jax": "envs_thor_bridge.jax_env",
    "envs_thor_bridge._loading": "jaxenvs.thor.config.loading",
    "envs_thor_bridge._presets": "jaxenvs.thor.config.presets",
    "envs_thor_bridge._properties": "jaxenvs.thor.tasks.properties",
    "envs_thor_bridge._relations": "jaxenvs.thor.tasks.relations",
    "envs_thor_bridge._scenes": "jaxenvs.thor.config.scenes",
    "envs_thor_bridge._setup": "jaxenvs.thor.tasks.setup",
    "envs_thor_bridge._simulator": "envs_thor_bridge.unity.simulator",
    "envs_thor_bridge._tasks": "jaxenvs.thor.tasks.predefined",
    "jaxenvs._env": "jaxenvs.core.autoreset",
    "jaxenvs._registry": "jaxenvs.core.registry",
    "jaxenvs._rollout": "jaxenvs.core.rollout",
    "jaxenvs.adapters._entry_points": "jaxenvs.adapters.gymnasium.entry_points",
    "jaxenvs.adapters._env": "jaxenvs.adapters.gymnasium.single",
    "jaxenvs.adapters._from_gym3": "jaxenvs.adapters.gym3.host_worlds",
    "jaxenvs.adapters._gym3": "jaxenvs.adapters.gym3.gym3_env",
    "jaxenvs.adapters._gym3_types": "jaxenvs.adapters.gym3.value_types",
    "jaxenvs.adapters._metaworld_batch": "jaxenvs.compat.metaworld.batch",
    "jaxenvs.adapters._metaworld_entry_points": "jaxenvs.compat.metaworld.entry_points",
    "jaxenvs.adapters._metaworld_env": "jaxenvs.compat.metaworld.gymnasium_env",
    "jaxenvs.adapters._old_gym": "jaxenvs.adapters.gymnasium.old_gym",
    "jaxenvs.adapters._rearrangement": "jaxenvs.compat.rearrangement",
    "jaxenvs.adapters._vector": "jaxenvs.adapters.gymnasium.vector",
    "jaxenvs.adapters._window": "jaxenvs.adapters.gymnasium.window",
    "jaxenvs.fetch._env": "jaxenvs.fetch.fetch_env",
    "jaxenvs.goright._env": "jaxenvs.goright.goright_env",
    "jaxenvs.host._env": "jaxenvs.host.host_env",
    "jaxenvs.host._gymnasium": "jaxenvs.host.gymnasium_worlds",
    "jaxenvs.metaworld._env": "jaxenvs.metaworld.sawyer_env",
    "jaxenvs.physics._backends": "jaxenvs.physics.backends.choice",
    "jaxenvs.physics._blueprint": "jaxenvs.physics.scene.blueprint",
    "jaxenvs.physics._kinematics": "jaxenvs.physics.scene.kinematics",
    "jaxenvs.physics._parts": "jaxenvs.physics.scene.parts",
    "jaxenvs.physics._types": "jaxenvs.physics.interface",
    "jaxenvs.train._episodes": "jaxenvs.core.episodes",
    "jaxenvs.train._evaluate": "jaxenvs.train.evaluation",
    "jaxenvs.train._spaces": "jaxenvs.core.spaces",
}

# These parts of the bridge, with everything in them, are now in `jaxenvs.thor`.
_SHARED = re.compile(r"envs_thor_bridge(?=\.(actions|config|errors|objects|tasks)\b)")


def _new_name(old_name: str) -> str:
    return _SHARED.sub("jaxenvs.thor", _MOVED.get(old_name, old_name.replace("._", ".")))


class _Forwarder:
    """Python asks this finder last, about the modules that nothing else could find."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_ours = name.startswith(("jaxenvs.", "envs_thor_bridge."))
        if is_ours and _new_name(name) != name and (new := find_spec(_new_name(name))):
            is_package = new.submodule_search_locations is not None
            return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # An old package stays empty, or Python would load its modules again under the old names.
        if not hasattr(module, "__path__"):
            sys.modules[module.__name__] = importlib.import_module(_new_name(module.__name__))


def forward_old_modules() -> None:
    sys.meta_path.append(_Forwarder())
