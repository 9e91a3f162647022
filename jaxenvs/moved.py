"""Pickles name the module of each class, so the modules of version 0.1.0 must still import.

When a class that can be pickled moves to another file, point its old module at the new one here.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Every other module only lost its leading underscore.
_MOVED = {
    "envs_thor_bridge._assignment": "envs_thor_bridge.tasks.assignment",
    "envs_thor_bridge._config": "envs_thor_bridge.config.schema",
    "envs_thor_bridge._env": "envs_thor_bridge.gymnasium_env",
    "envs_thor_bridge._graph": "envs_thor_bridge.tasks.task",
    "envs_thor_bridge._jax": "envs_thor_bridge.jax_env",
    "envs_thor_bridge._loading": "envs_thor_bridge.config.loading",
    "envs_thor_bridge._presets": "envs_thor_bridge.config.presets",
    "envs_thor_bridge._properties": "envs_thor_bridge.tasks.properties",
    "envs_thor_bridge._relations": "envs_thor_bridge.tasks.relations",
    "envs_thor_bridge._scenes": "envs_thor_bridge.config.scenes",
    "envs_thor_bridge._setup": "envs_thor_bridge.tasks.setup",
    "envs_thor_bridge._simulator": "envs_thor_bridge.unity.simulator",
    "envs_thor_bridge._tasks": "envs_thor_bridge.tasks.predefined",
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


def _new_name(old_name: str) -> str:
    return _MOVED.get(old_name, old_name.replace("._", "."))


class _Forwarder:
    """Python asks this finder last, about the modules that nothing else could find."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_ours = name.startswith(("jaxenvs.", "envs_thor_bridge."))
        if is_ours and _new_name(name) != name and importlib.util.find_spec(_new_name(name)):
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_new_name(module.__name__))


def forward_old_modules() -> None:
    sys.meta_path.append(_Forwarder())
