"""Installs the stand-in as an executable, and reads back what it was sent."""

import json
import shlex
import sys
from pathlib import Path

import psutil

PLACE_MUG = {"placed_object_type": "Mug", "receptacle_type": "CounterTop"}


def tasks(task_type="PlaceIn", scenes="FloorPlan1", **args):
    args = PLACE_MUG | args if task_type == "PlaceIn" else args
    return {"task_blueprints": [{"task_type": task_type, "args": args, "scenes": scenes}]}


class StandIn:
    def __init__(self, folder):
        self.folder = Path(folder)
        # The space is deliberate: the client splits its command as a shell would.
        self.executable = self.folder / "stand in"
        command = [sys.executable, str(Path(__file__).with_name("stand_in.py")), str(self.folder)]
        self.executable.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        self.executable.chmod(0o755)
        self.set()

    def set(self, **settings):
        """Settings for the processes that start from now on.

        room: the objects of every scene. replay: a recording to play in place of a room.
        seconds_per_step: how long each reply takes.
        objects: pad the room to this many. alpha: send four channels.
        cloud: be a CloudRendering build, whose frames have a blue of 1 until its quality is set.
        patched: commands that are answered by a patch to the last reply.
        faults: a command's name, "launch" or "greeting", mapped to crash, exit, stall or garble.
        """
        (self.folder / "settings.json").write_text(json.dumps(settings))

    def config(self, controller=None, **sections):
        """A `config_override` that runs the stand-in, with small frames."""
        parameters = {"local_executable_path": str(self.executable), "server_timeout": 60}
        parameters |= {"frame_width": 16, "frame_height": 12, **(controller or {})}
        return {"controller_parameters": parameters, "tasks": tasks(), **sections}

    @property
    def pids(self):
        return sorted(int(path.stem) for path in self.folder.glob("*.journal"))

    @property
    def survivors(self):
        """Its processes that still exist, if only as zombies."""
        return [pid for pid in self.pids if psutil.pid_exists(pid)]

    def commands(self, pid=None):
        (pid,) = [pid] if pid else self.pids
        lines = (self.folder / f"{pid}.journal").read_text().splitlines()
        return [{k: v for k, v in json.loads(line).items() if k != "sequenceId"} for line in lines]
