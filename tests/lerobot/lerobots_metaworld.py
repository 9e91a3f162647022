"""Takes a step in LeRobot's own Meta-World environment, on our simulator, and saves what it gives.

Usage: lerobots_metaworld.py OUT.pickle
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from jaxenvs.compat import metaworld

metaworld.install(look="original")

from lerobot.sim.integrations.metaworld import MetaworldEnv, canonical_observation  # noqa: E402

env, action = MetaworldEnv("push-v3", obs_type="pixels_agent_pos"), np.ones(4, np.float32)
env.reset(seed=0)
found = {
    "start": env._env._last_rand_vec,
    "action": action,
    "observation": canonical_observation(env.step(action)[0]),
    "sentence": env.task_description,
}
Path(sys.argv[1]).write_bytes(pickle.dumps(found))
