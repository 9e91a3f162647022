"""Reads a dataset with LeRobot's own loader, in its own environment, and saves what it gives.

Usage: read_lerobot.py FOLDER OUT.npz
"""

import io
import json
import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from PIL import Image

folder, out = sys.argv[1:]
dataset = LeRobotDataset("local/demos", root=folder)
frames = [dataset[index] for index in range(len(dataset))]
found = {name: np.array([np.asarray(frame[name]) for frame in frames]) for name in frames[0]}

episodes = list(dataset.meta.episodes)
for name in (name for name in episodes[0] if name.startswith("final/")):
    values = [episode[name] for episode in episodes]
    if isinstance(values[0], dict):
        values = [np.asarray(Image.open(io.BytesIO(value["bytes"]))) for value in values]
    found[name] = np.array(values)
for name, figures in dataset.meta.stats.items():
    found |= {f"stats/{name}/{figure}": x for figure, x in figures.items()}

# As a policy that predicts chunks of actions reads one episode.
offsets = {"action": [step / dataset.fps for step in range(3)]}
last = len(episodes) - 1
chunks = LeRobotDataset("local/demos", root=folder, episodes=[last], delta_timestamps=offsets)
chunk = chunks[len(chunks) - 2]
found |= {"chunk": chunk["action"].numpy(), "chunk_is_pad": chunk["action_is_pad"].numpy()}

about = {"fps": dataset.fps, "episodes": dataset.num_episodes, "cameras": dataset.meta.camera_keys}
np.savez(out, about=json.dumps(about), **found)
