# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["envpool>=1.2.5"]
# ///
"""EnvPool under random actions."""

import envpool
import numpy as np

from bench.processes import serve
from bench.timing import median_rate, peak_mib


def speed(env_id: str, worlds: int, threads: int, seconds: float) -> dict[str, float]:
    pool = envpool.make_gymnasium(env_id, num_envs=worlds, num_threads=threads)
    pool.reset()
    rng = np.random.default_rng(0)

    def step() -> int:
        pool.step(rng.uniform(-1, 1, (worlds, 4)).astype(np.float32))
        return worlds

    return {"steps_per_second": median_rate(step, seconds), "peak_mib": peak_mib()}


if __name__ == "__main__":
    serve()
