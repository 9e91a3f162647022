"""A benchmark from a description in JSON, which LeRobot can hand to its workers."""

import functools
import json

from jaxenvs.core.registry import import_users_module
from jaxenvs.demonstrations.lerobot import Description
from jaxenvs.lerobot.benchmark import Benchmark
from jaxenvs.lerobot.from_dataset import from_dataset
from jaxenvs.lerobot.like_metaworld import like_metaworld


# A trainer makes its environments again for each evaluation, and these keep what was compiled.
@functools.lru_cache(maxsize=4)
def benchmark_of(source: str) -> Benchmark:
    """`source` is the JSON of a config's `_source`."""
    given = json.loads(source)
    if "dataset" not in given:
        return like_metaworld(given["tasks"], given["options"])
    for module in given["imports"]:
        import_users_module(module)
    dataset = Description(*given["description"])
    return from_dataset(given["dataset"], dataset, given["tasks"], given["options"])
