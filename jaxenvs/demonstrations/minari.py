"""Episodes as a Minari dataset in HDF5."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from flax import traverse_util
from gymnasium.envs.registration import EnvSpec

from jaxenvs.adapters.spaces import to_gymnasium
from jaxenvs.core.checks import import_extra
from jaxenvs.core.episodes import episode_length
from jaxenvs.demonstrations.episode import AddEpisode, Episode
from jaxenvs.demonstrations.recorder import Recorder
from jaxenvs.storage.files import atomic_folder, check_folder_writable
from jaxenvs.storage.formats import DEMONSTRATIONS
from jaxenvs.storage.hdf5 import hdf5_writer
from jaxenvs.wrappers.transform import by_key

_ID = re.compile(r"([-\w][-\w/]*[-\w]/)?[-\w]+-v\d+")
_BYTES_PER_CHUNK = 1 << 20
_OPTIONS_THAT_CHANGE_PICTURES = {"cameras", "frame_stack", "observation_noise"}


def check_path(path: Path, overwrite: bool) -> None:
    for module in ("minari", "h5py"):
        import_extra(module, "minari")
    _dataset_id(path)
    check_folder_writable(path, overwrite, "data/metadata.json", {"data"})


@contextmanager
def writer(path: Path, recorder: Recorder) -> Iterator[AddEpisode]:
    import minari
    from minari.dataset.minari_storage import MinariStorage

    spaces = _observation_space(recorder), to_gymnasium(recorder.action_space)
    about, indices, steps = recorder.metadata, itertools.count(), 0
    with atomic_folder(path) as folder:
        storage = MinariStorage.new(folder / "data", *spaces, jpeg_encoding=False)
        # Minari's own writer stores pictures either as JPEG or with no compression.
        with hdf5_writer(folder / "data" / "main_data.hdf5") as (file, check_written):

            def add(episode: Episode) -> None:
                nonlocal steps
                _write_episode(file, next(indices), episode, recorder)
                check_written()
                steps += len(episode.rewards)

            yield add
        # Minari opens no dataset that lacks an id and a version, so these come last.
        storage.update_metadata(
            {
                "dataset_id": _dataset_id(path),
                "minari_version": minari.__version__,
                "total_episodes": next(indices),
                "total_steps": steps,
                "dataset_size": float(storage.get_size()),
                "env_spec": _env_spec(recorder).to_json(),
                "algorithm_name": about["policy"],
                "description": f"Episodes of {about['env_id']}, recorded by jaxenvs.",
                "jaxenvs": DEMONSTRATIONS.header | about,
            }
        )


def _dataset_id(path: Path) -> str:
    """The path below Minari's folder of datasets, or elsewhere an id made of the folder's name."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    path = path.resolve()
    if not path.is_relative_to(root):
        name = re.sub(r"[^-\w]", "-", path.name)
        return name if _ID.fullmatch(name) else f"{name}-v0"
    if not _ID.fullmatch(dataset_id := path.relative_to(root).as_posix()):
        raise ValueError(
            f"In Minari's folder {root}, a dataset's path must be an id such as push-v0 or"
            f" metaworld/push-v0, not {dataset_id!r}."
        )
    return dataset_id


def _with_pictures(observations: Any, pictures: dict[str, Any]) -> Any:
    """Arrays or spaces, under the keys that `CameraObservation` gives them."""
    if not pictures:
        return observations
    entries = dict(observations) if isinstance(observations, Mapping) else by_key(observations)
    added = {f"{name}_image": x for name, x in pictures.items()}
    if taken := entries.keys() & added.keys():
        raise ValueError(f"The observation has {min(taken)} already. Rename or drop that camera.")
    return entries | added


def _observation_space(recorder: Recorder) -> gymnasium.Space:
    pictures = {
        name: gymnasium.spaces.Box(0, 255, frames.shape[1:], np.uint8)
        for name, frames in recorder.shapes.pictures.items()
    }
    space = to_gymnasium(recorder.env.observation_space(recorder.params))
    return gymnasium.spaces.Dict(_with_pictures(space, pictures)) if pictures else space


def _env_spec(recorder: Recorder) -> EnvSpec:
    """For `recover_environment`. It names its entry point, so it needs no registration."""
    env_id, options, cameras = (recorder.metadata[x] for x in ("env_id", "options", "cameras"))
    are_named = all(isinstance(camera, str) for camera in cameras.values())
    if cameras and are_named and not options.keys() & _OPTIONS_THAT_CHANGE_PICTURES:
        size = next(iter(recorder.shapes.pictures.values())).shape[1:3]
        options = options | {"cameras": cameras, "image_size": size, "keep_observation": True}
    return EnvSpec(
        "jaxenvs/" + re.sub(r"[^-\w]", "-", re.split("[:/]", env_id)[-1]),
        "jaxenvs.adapters:GymnasiumEnv",
        kwargs={"env": env_id, **options},
        max_episode_steps=episode_length(recorder.env, recorder.params),
    )


def _write_episode(file: Any, index: int, episode: Episode, recorder: Recorder) -> None:
    group, about = file.create_group(f"episode_{index}"), recorder.metadata
    group.attrs.update(
        id=index,
        total_steps=len(episode.rewards),
        task_id=episode.task_id,
        task_name=about["task_names"][episode.task_id],
        instruction=about["task_descriptions"][episode.task_id],
        **{
            f"rewards_{figure}": float(getattr(episode.rewards, figure)())
            for figure in ("sum", "mean", "std", "max", "min")
        },
    )
    # Minari's infos start with that of the reset.
    infos: dict[str, Any] = {
        "task_id": np.full(len(episode.rewards) + 1, episode.task_id, np.int32)
    }
    if recorder.has_success:
        infos["success"] = np.append(False, episode.success)
    infos["states"] = episode.states
    arrays = {
        "observations": _with_pictures(episode.observations, episode.pictures),
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": episode.terminated,
        "truncations": episode.truncated,
        "infos": infos,
    }
    for name, array in traverse_util.flatten_dict(arrays, sep="/").items():
        group.create_dataset(name, data=array, fletcher32=array.size > 0, **_compression(array))


def _compression(array: np.ndarray) -> dict[str, Any]:
    """Pictures are compressed several at a time, as each is much like the one before."""
    if array.ndim <= 3:
        return {}
    frames = int(np.clip(_BYTES_PER_CHUNK // array[0].nbytes, 1, len(array)))
    return {"chunks": (frames, *array.shape[1:]), "compression": "gzip"}
