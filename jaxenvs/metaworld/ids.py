"""Meta-World's ids and time limit."""

from jaxenvs.core.gymnasium_ids import register_entry_points, register_in_gymnasium
from jaxenvs.core.registry import register
from jaxenvs.metaworld.names import BENCHMARKS, MT10, MT50, SEQUENCES

TIME_LIMIT = 500
SEQUENCE_TIME_LIMIT = 200
_ONE_TASK_BENCHMARKS = ("MT1", "ML1-train", "ML1-test")
_ONLY_IN_GYMNASIUM = ("goal_hidden", "goal_observable", "custom-mt-envs", "custom-ml-envs")


def register_metaworld() -> None:
    # These go first: in Gymnasium, a name that the original has keeps the original's options.
    for name in (*BENCHMARKS, *_ONE_TASK_BENCHMARKS, *_ONLY_IN_GYMNASIUM):
        module = "jaxenvs.compat.metaworld.entry_points"
        register_entry_points(name, f"Meta-World/{name}", module, kwargs={"benchmark": name})
    for task in MT50:
        _add(task, "mix", tasks=(task,))
    for name, tasks in BENCHMARKS.items():
        is_multi_task = name.startswith("MT")
        presets = {"goal_observable": is_multi_task, "use_one_hot": is_multi_task}
        _add(name, "mix", tasks=tasks, goals="set", **presets)
    for name in _ONE_TASK_BENCHMARKS:
        _add(name, "one_task", goals="set", goal_observable=name == "MT1")
    _add("custom", "mix", tasks=MT10, goals="set")
    for name, tasks in SEQUENCES.items():
        _add(name, "sequence", SEQUENCE_TIME_LIMIT, tasks=tasks)


def _add(name: str, factory: str, time_limit: int = TIME_LIMIT, **presets: object) -> None:
    env_id = f"MetaWorld/{name}"
    register(env_id, f"jaxenvs.metaworld.benchmarks:{factory}", name=env_id, **presets)
    register_in_gymnasium(env_id, time_limit)
