"""Fetch on the native backend: pick-and-place beside EnvPool's, and the cost of more objects.

    uv run python bench/fetch_speed.py

Every figure is the median of five laps under random actions, taken in a process of its own. Run
nothing else meanwhile.
"""

import json
from pathlib import Path

import typer
from speed import HERE, RATE, THREADS, ours, peer


def main(seconds: float = 4.0, worlds: int = 1024, out: Path = HERE / "results") -> None:
    native = ours("FetchPickAndPlace-v2", "native", worlds, seconds)
    # EnvPool is also run on few worlds, and compared at its better rate.
    pools = {
        size: peer("envpool_speed.py", "FetchPickAndPlace-v4", size, THREADS, seconds)
        for size in {32, worlds}
    }
    ratio = native[RATE] / max(row[RATE] for row in pools.values())
    by_objects = {
        count: ours(f"FetchRearrangement{count}-v1", "native", worlds, seconds)
        for count in (1, 2, 3, 4, 6)
    }
    costs = {count: by_objects[1][RATE] / row[RATE] for count, row in by_objects.items()}

    print(f"Pick-and-place: {native[RATE]:,.0f} steps a second, {ratio:.2f} times EnvPool's")
    for count, row in by_objects.items():
        print(
            f"{count} objects: {row[RATE]:,.0f} steps a second, {costs[count]:.2f} times the cost"
        )
    results = {
        "threads": THREADS,
        "worlds": worlds,
        "pick_and_place": {"native": native, "envpool": pools, "times_envpool": ratio},
        "rearrangement": {"native": by_objects, "cost_over_one_object": costs},
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / "fetch_speed.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    typer.run(main)
