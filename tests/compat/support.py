"""What the tests of the original's API share."""

import pickle
from pathlib import Path

import numpy as np

import jaxenvs.compat.metaworld as metaworld

ACTIONS = np.random.default_rng(0).uniform(-1, 1, (12, 4)).astype(np.float32)
SIZE = {"width": 32, "height": 24}
ROOT = Path(__file__).parents[2]


def is_metaworld(module):
    return module.partition(".")[0] == "metaworld"


def reach(kind="observable", **options):
    classes = getattr(metaworld, f"ALL_V3_ENVIRONMENTS_GOAL_{kind.upper()}")
    return classes[f"reach-v3-goal-{kind}"](**{"seed": 0} | options)


def rand_vecs(tasks):
    return [pickle.loads(task.data)["rand_vec"] for task in tasks]
