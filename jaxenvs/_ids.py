"""The built-in ids. Factories are named, not imported, so that importing jaxenvs stays light."""

from jaxenvs._metaworld_names import BENCHMARKS, MT10, MT50
from jaxenvs._registry import register

register("GoRight-v0", "jaxenvs.goright:GoRight")
register("GoRight10-v0", "jaxenvs.goright:GoRight", num_prize_indicators=10)


def _register_metaworld() -> None:
    def add(name: str, factory: str, **presets: object) -> None:
        env_id = f"MetaWorld/{name}"
        register(env_id, f"jaxenvs.metaworld._benchmarks:{factory}", name=env_id, **presets)

    for task in MT50:
        add(task, "mix", tasks=(task,))
    for name, tasks in BENCHMARKS.items():
        multi_task = name.startswith("MT")
        add(
            name,
            "mix",
            tasks=tasks,
            goals="set",
            goal_observable=multi_task,
            use_one_hot=multi_task,
        )
    for name in ("MT1", "ML1-train", "ML1-test"):
        add(name, "one_task", goals="set", goal_observable=name == "MT1")
    add("custom", "mix", tasks=MT10, goals="set")


_register_metaworld()


def _register_fetch() -> None:
    def add(env_id: str, factory: str, **presets: object) -> None:
        register(env_id, f"jaxenvs.fetch:{factory}", name=env_id, **presets)

    for suffix, reward_type in (("", "sparse"), ("Dense", "dense")):
        add(f"FetchPickAndPlace{suffix}-v2", "PickAndPlace", reward_type=reward_type)
        for count in (1, 2, 3, 4, 6):
            env_id = f"FetchRearrangement{count}{suffix}-v1"
            add(env_id, "Rearrangement", n_object=count, reward_type=reward_type)


_register_fetch()
