"""A test double for Unity: a program that speaks the `ai2thor` client's pipe protocol.

It is not AI2-THOR. It plays the toy room of room.py, or replays a recording. `StandIn` in
launcher.py installs it, and describes its settings.
"""

import copy
import gzip
import json
import os
import signal
import struct
import sys
import time
from pathlib import Path

import msgpack
from room import Hang, Room, kitchen, thing

HEADER = struct.Struct("!BI")
METADATA, RGB, PATCH, END = 1, 4, 11, 255
SCENES = [f"FloorPlan{base + n}_physics" for base in (0, 200, 300, 400) for n in range(1, 31)]


def misbehave(fault):
    print(f"stand-in: told to {fault}", flush=True)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "exit":
        sys.exit(3)
    elif fault == "stall":
        time.sleep(120)


class Player:
    def __init__(self, settings):
        self.settings = settings
        self.width = int(sys.argv[sys.argv.index("-screen-width") + 1])
        self.height = int(sys.argv[sys.argv.index("-screen-height") + 1])
        self.recording = None
        # A CloudRendering build ignores the quality on its command line.
        self.is_coarse = settings.get("cloud", False)
        if "replay" in settings:
            self.recording = json.loads(gzip.decompress(Path(settings["replay"]).read_bytes()))
        self.load("FloorPlan1_physics")

    def load(self, scene):
        self.scene, self.position = scene, 0
        # Only the scenes numbered as kitchens have a kitchen in them.
        objects = kitchen() if scene in SCENES[:30] else [thing("Laptop", "openable isOpen")]
        objects = copy.deepcopy(self.settings.get("room", objects))
        padding = range(len(objects), self.settings.get("objects", 0))
        self.room = Room(objects + [thing(f"Shelf|{n}", "receptacle", 9, 9) for n in padding])

    def answer(self, command):
        action = command["action"]
        if action == "Reset":
            self.load(command["sceneName"])
        elif action == "ChangeResolution":
            self.width, self.height = command["x"], command["y"]
        elif action == "ChangeQuality":
            self.is_coarse = command["quality"] != "Ultra"
        try:
            metadata = self.replay(command) if self.recording else self.room.send(**command)
        except Hang:
            misbehave("stall")
        if action == "GetScenesInBuild":
            metadata["actionReturn"] = SCENES
        elif action == "Initialize":
            metadata["actionReturn"] = {"cameraNearPlane": 0.1, "cameraFarPlane": 20.0}
        return metadata

    def replay(self, command):
        """Move on if this is the recording's next command, and otherwise stay put."""
        for expected in self.recording["actions"][self.position + 1 :][:1]:
            self.position += all(expected.get(k) == command.get(k) for k in ("action", "objectId"))
        return dict(self.recording["events"][self.position])

    def message(self, metadata, sequence):
        if metadata.get("lastAction") in self.settings.get("patched", ()):
            return framed((PATCH, msgpack.dumps({**self.room.outcome, "agentId": 0})))
        event = {**metadata, "sceneName": self.scene, "thirdPartyCameras": [], "colors": None}
        event |= {"screenWidth": self.width, "screenHeight": self.height}
        body = {"agents": [event], "sequenceId": sequence, "activeAgentId": 0}
        body["thirdPartyCameras"] = None
        # Rows go bottom first. The top one is white, and the rest show where the agent is.
        colour = [int(128 + 60 * self.room.x), int(128 + 60 * self.room.z), int(self.is_coarse)]
        pixel = bytes(colour + [255] * self.settings.get("alpha", False))
        frame = pixel * (self.width * (self.height - 1)) + b"\xff" * (len(pixel) * self.width)
        return framed((METADATA, msgpack.dumps(body)), (RGB, frame))


def framed(*fields):
    fields = [*fields, (END, b"")]
    return b"".join(part for kind, data in fields for part in (HEADER.pack(kind, len(data)), data))


def read_command(pipe):
    header = pipe.read(HEADER.size)
    if not header:
        sys.exit(0)
    body = pipe.read(HEADER.unpack(header)[1])
    pipe.read(HEADER.size)
    return json.loads(body)


def main():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    folder = Path(sys.argv[1])
    settings = json.loads((folder / "settings.json").read_text())
    faults = settings.get("faults", {})
    journal = (folder / f"{os.getpid()}.journal").open("w", buffering=1)
    if "launch" in faults:
        misbehave(faults["launch"])
    player = Player(settings)
    replies = Path(os.environ["AI2THOR_FIFO_SERVER_PIPE_PATH"]).open("wb", 0)  # noqa: SIM115
    if "greeting" in faults:
        misbehave(faults["greeting"])
    replies.write(player.message(player.answer({"action": "Pass"}), 0))
    commands = Path(os.environ["AI2THOR_FIFO_CLIENT_PIPE_PATH"]).open("rb")  # noqa: SIM115
    while True:
        command = read_command(commands)
        due = time.monotonic() + settings.get("seconds_per_step", 0)
        print(json.dumps(command), file=journal)
        if fault := faults.get(command["action"]):
            misbehave(fault)
        reply = player.message(player.answer(command), command["sequenceId"] + (fault == "garble"))
        if (remaining := due - time.monotonic()) > 0:
            time.sleep(remaining)
        replies.write(reply)


if __name__ == "__main__":
    main()
