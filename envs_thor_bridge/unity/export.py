"""Writing Unity's scenes as files, for the household world."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from envs_thor_bridge.unity.simulator import Simulator, check_system
from jaxenvs.household.rooms.scene_files import save_scene
from jaxenvs.storage.files import check_writable
from jaxenvs.thor.config.schema import Config


def export_scenes(
    config: Config, scenes: Sequence[str], folder: Path, overwrite: bool
) -> Iterator[Path]:
    """Load each scene and write it as it starts. Yields each file once it is whole."""
    check_system()
    paths = {scene: folder / f"{scene}.json.gz" for scene in scenes}
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths.values():
        check_writable(path, overwrite)
    simulator = Simulator(config, brief=False)
    try:
        simulator.start(scenes[0])
        for scene, path in paths.items():
            save_scene(path, scene, simulator.load(scene))
            yield path
    finally:
        simulator.stop()
