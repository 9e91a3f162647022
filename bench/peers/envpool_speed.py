# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["envpool>=1.2.5"]
# ///
"""EnvPool's steps a second under random actions, as JSON: ID WORLDS THREADS SECONDS."""

import json
import resource
import statistics
import sys
import time

import envpool
import numpy as np

LAPS = 5


def main(env_id: str, worlds: int, threads: int, seconds: float) -> None:
    started = time.perf_counter()
    pool = envpool.make_gymnasium(env_id, num_envs=worlds, num_threads=threads)
    pool.reset()
    startup = time.perf_counter() - started
    rng = np.random.default_rng(0)

    def lap() -> float:
        started, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < seconds / LAPS:
            pool.step(rng.uniform(-1, 1, (worlds, 4)).astype(np.float32))
            steps += worlds
        return steps / elapsed

    lap()
    rate = statistics.median(lap() for _ in range(LAPS))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"steps_per_second": rate, "startup_seconds": startup, "peak_mib": peak}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
