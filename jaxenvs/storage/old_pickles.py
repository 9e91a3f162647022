"""The migration of pickles from version 0.1, which hold whole objects and name their modules."""

import importlib
import inspect
import io
import pickle
import pkgutil
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from jaxenvs.core.params import completed
from jaxenvs.storage.files import decoding
from jaxenvs.storage.pickles import CAMERA_PARTS

# Patterns for old modules, applied in turn, in which a dot is only a dot.
_MOVES = {
    r"._": ".",  # In the first release, their names began with "_".
    r"envs_thor_bridge.(assignment|properties|relations|setup)$": r"jaxenvs.thor.tasks.\1",
    r"envs_thor_bridge.(loading|presets|scenes)$": r"jaxenvs.thor.config.\1",
    r"envs_thor_bridge.config$": "jaxenvs.thor.config.schema",
    r"envs_thor_bridge.graph$": "jaxenvs.thor.tasks.task",
    r"envs_thor_bridge.tasks$": "jaxenvs.thor.tasks.predefined",
    r"envs_thor_bridge.(?=(actions|config|errors|objects|tasks)\b)": "jaxenvs.thor.",
    r"bridge.env$": "bridge.gymnasium_env",
    r"adapters.(entry_points|old_gym|vector|window)$": r"adapters.gymnasium.\1",
    r"adapters.env$": "adapters.gymnasium.single",
    r"adapters.gym3$": "adapters.gym3.gym3_env",
    r"adapters.gym3_types$": "adapters.gym3.value_types",
    r"adapters.metaworld_(batch|entry_points)$": r"compat.metaworld.\1",
    r"adapters.metaworld_env$|compat.metaworld.gymnasium_env$": "compat.metaworld.sawyer_xyz_env",
    r"(adapters|compat).rearrangement$": "adapters.gymnasium.goal_wrappers",
    r"^jaxenvs.(fetch|goright|host).env$": r"jaxenvs.\1.\1_env",
    r"metaworld.env$": "metaworld.sawyer_env",
    r"physics.(blueprint|kinematics|parts)$": r"physics.scene.\1",
    r"physics.types$": "physics.interface",
    r"household.world$": "household.rules.room_state",
    r"household.goals$": "household.expert.goals",
    r"render.scenery$": "render.raycast.scenery",
    r"^jaxenvs.(registry|rollout)$": r"jaxenvs.core.\1",
    r"train.(episodes|spaces)$": r"core.\1",
    r"^jaxenvs.env$|^jaxenvs.core.autoreset$": "jaxenvs.core.environment",
}
_RENAMES = {
    "jaxenvs.compat.metaworld.sawyer_xyz_env:MetaWorldEnv": "SawyerXYZEnv",
    "jaxenvs.core.environment:AutoresetEnv": "Env",
    "jaxenvs.household.rules.room_state:World": "RoomState",
    "jaxenvs.metaworld.task:World": "Moment",
    "jaxenvs.thor.tasks.task:Task": "HouseholdTask",
    "jaxenvs.thor.tasks.task:_Edge": "Edge",
}
_JITTERS = ("colour_jitter", "texture_jitter", "light_jitter", "camera_jitter")
_Attributes = dict[str, Any]


def load_old_pickle(data: bytes) -> Any:
    """What `pickle.dumps` or `cloudpickle.dumps` was given under jaxenvs 0.1, ready for use.

    As with any pickle, this runs the code that the bytes name, so give it only your own.
    """
    reader = _Reader(io.BytesIO(data))
    with decoding("The pickle", "one that jaxenvs 0.1 wrote"):
        loaded = reader.load()
    for old in reader.read:
        object.__setattr__(old, "__class__", type(old).kind)
    for base, upgrade in _UPGRADES.items():
        for each in reader.read:
            if base in _lineage(type(each)):
                upgrade(each, vars(each))
    return loaded


class _HasEveryName(type):
    def __getattr__(cls, name: str) -> Any:
        return cls


class _Gone(metaclass=_HasEveryName):
    """Stands for a lost class or module. Only parts that an upgrade replaces refer to it."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __new__(cls, *arguments: Any) -> Any:
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        pass


class _Reader(pickle.Unpickler):
    """Notes in `read` the objects that need an upgrade. Until then they only hold attributes."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.read: list[Any] = []

    def find_class(self, module: str, name: str) -> Any:
        if (module.partition(".")[0], name) == ("cloudpickle", "subimport"):
            return partial(_find, name=None)
        if not module.startswith(("jaxenvs.", "envs_thor_bridge.")):
            found = super().find_class(module, name)
            return self._holder_for(found) if name == "EnvSpec" else found
        if name in CAMERA_PARTS:
            return SimpleNamespace
        found = _find(module, name)
        if name == "MetaWorldEnv":  # It drew as our other environments do.
            return self._holder_for(found, _is_upright=True)
        is_upgraded = isinstance(found, type) and _UPGRADES.keys() & _lineage(found)
        return self._holder_for(found) if is_upgraded else found

    def _holder_for(self, kind: type, **attributes: Any) -> type:
        def new(holder: type, *arguments: Any) -> Any:
            if arguments:  # It was pickled as a call of its class.
                return kind(*arguments)
            self.read.append(object.__new__(holder))
            vars(self.read[-1]).update(attributes)
            return self.read[-1]

        return type("Holder", (), {"kind": kind, "__new__": new})


def _moved(module: str) -> str:
    for old, new in _MOVES.items():
        module = re.sub(old.replace(".", r"\."), new, module)
    return module


def _find(module: str, name: str | None) -> Any:
    if not module.startswith(("jaxenvs.", "envs_thor_bridge.")):
        return importlib.import_module(module)
    module = _moved(module)
    try:
        return pkgutil.resolve_name(f"{module}:{_RENAMES.get(f'{module}:{name}', name or '')}")
    except (ModuleNotFoundError, AttributeError):
        return _Gone


def _lineage(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__}


def _spec(spec: Any, fields: _Attributes) -> None:
    def moved(entry: Any) -> Any:
        is_ours = isinstance(entry, str) and entry.startswith(("jaxenvs.", "envs_thor_bridge."))
        return re.sub(r"^[^:]+", lambda module: _moved(module[0]), entry) if is_ours else entry

    fields |= {name: moved(fields[name]) for name in ("entry_point", "vector_entry_point")}
    wrappers = spec.additional_wrappers
    spec.additional_wrappers = tuple(replace(x, entry_point=moved(x.entry_point)) for x in wrappers)


def _robot_params(params: Any, fields: _Attributes) -> None:
    shape = np.shape(fields["max_steps_in_episode"])  # A batch has a row for each world.
    for name in _JITTERS:
        fields.setdefault(name, np.zeros(shape, np.float32) if shape else 0.0)


def _robot_state(state: Any, fields: _Attributes) -> None:
    fields.setdefault("look_seed", np.zeros(np.shape(fields["time"]), np.uint32))
    if "mocap_pos" in fields:
        fields["goal_shift"] = np.zeros((*np.shape(fields["time"]), 3), np.float32)


def _robot(env: Any, fields: _Attributes) -> None:
    """Only cloudpickle took one. Its scenes and its backend are built anew."""
    family = next(x for x in type(env).__mro__ if x.__name__ in ("MetaWorld", "FetchEnv"))
    given = fields | {
        "name": fields["_name"],
        "tasks": [type(stage.task) for stage in fields.get("_stages", ())],
        "reward_fn": fields.get("_reward_fn"),
        "fix_goal": fields.get("_fixed_goals"),
        "tuned": fields.get("_is_differentiable", True) or fields["backend"] != "mjx",
        "look": env.look,
        "threads": None,
        "fused": None,
    }
    for cached in ("renderer", "_renderer", "_original_pictures", "_programs"):
        fields.pop(cached, None)
    options = inspect.signature(family).parameters
    family.__init__(env, **{name: given[name] for name in options if name in given})  # type: ignore[misc]
    env.param_rules = env.param_rules | given.get("param_rules", {})
    fields |= {name: given[name] for name in ("_goal_sets",) if name in given}


def _evaluation(result: Any, fields: _Attributes) -> None:
    tasks, *_ = shape = np.shape(fields["success"])
    fields["task_id"] = np.broadcast_to(np.arange(tasks)[:, None, None], shape)
    fields["returns_until_success"] = fields.pop("returns")
    fields["has_diverged"], fields["has_success_flag"] = np.zeros(shape, bool), np.True_


def _batch(batch: Any, fields: _Attributes) -> None:
    fields["records"] = fields.pop("ledger")
    fields["members"] = fields.pop("worlds" if "worlds" in fields else "members")
    fields["_uploads"] = pkgutil.resolve_name("jaxenvs.adapters.rows:Uploads")()
    if batch.env.on_host:
        batch.__class__ = pkgutil.resolve_name("jaxenvs.adapters.batch:HostBatch")
    worlds = (jax.tree.map(lambda x, at=at: x[at], batch.params) for at in range(batch.size))
    rows = [completed(batch.env, params) for params in worlds]
    batch.params = jax.tree.map(lambda *x: np.array(x, jax.numpy.result_type(x[0])), *rows)


def _goal_wrapper(wrapper: Any, fields: _Attributes) -> None:
    """In the first release it held a functional wrapper and that one's state."""
    if "_functional" in fields:
        state = fields.pop("_state")
        fields["_transform"] = fields.pop("_functional")._transform
        fields["_has_reset"], fields["_memory"] = state is not None, state and state.memory


def _image_env(wrapper: Any, fields: _Attributes) -> None:
    fields.setdefault("recompute_reward", True)
    fields["img_threshold"] = fields["_transform"].img_threshold


# By the name of a base class, in the order in which they run.
_UPGRADES: dict[str, Callable[[Any, _Attributes], None]] = {
    "EnvSpec": _spec,
    "RobotParams": _robot_params,
    "RobotState": _robot_state,
    "RobotEnv": _robot,
    "Evaluation": _evaluation,
    "Batch": _batch,
    "SawyerXYZEnv": lambda env, fields: env.__setstate__(fields),
    "_TransformWrapper": _goal_wrapper,
    "ImageEnv": _image_env,
}
