"""The values of `--env.type` that the plug-in adds."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from lerobot.configs import parser
from lerobot.envs import EnvConfig, HubEnvConfig
from lerobot.utils.constants import HF_LEROBOT_HOME

from jaxenvs.demonstrations.lerobot import read_description
from jaxenvs.lerobot.sources import benchmark_of

_HUB_PATH = f"{Path(__file__).parent}:envhub.py"
_logger = logging.getLogger(__name__)


@dataclass
class _Config(HubEnvConfig):
    # Options of jaxenvs.make, as JSON. A null takes one back to its default.
    options: dict[str, Any] = field(default_factory=dict)
    # False has LeRobot step each task in a worker process of its own, which compiles anew.
    use_native_batch: bool = True

    # As class variables, these are no longer flags. The code to trust is this package's own.
    hub_path: ClassVar[str] = _HUB_PATH
    trust_remote_code: ClassVar[bool] = True
    make_env_kwargs: ClassVar[dict[str, Any]] = {}
    fps: ClassVar[None] = None

    def __post_init__(self) -> None:
        if self.max_parallel_tasks != 1:
            raise ValueError(
                "With max_parallel_tasks, LeRobot's threads share one policy, whose queued actions"
                " then go to other tasks. Raise --eval.batch_size instead."
            )
        if "params.task_id" in self.options:
            raise ValueError("Choose tasks with --env.task, and not with params.task_id.")
        # Now, so that a mistake does not wait for a trainer's first evaluation.
        benchmark_of(json.dumps(self._source()))

    def sim_settings(self) -> dict[str, Any]:
        kwargs = {"hub_path": self.hub_path, "trust_remote_code": True}
        source = {"make_env_kwargs": {"source": json.dumps(self._source())}}
        return {"type": "envhub", "task": self.task or "", "kwargs": kwargs | source}

    def _source(self) -> dict[str, Any]:
        return {"tasks": _split(self.task), "options": self.options}


@EnvConfig.register_subclass("jaxenvs_metaworld")
@dataclass
class MetaWorldConfig(_Config):
    """Our Meta-World, with the tasks and inputs of `--env.type=metaworld`."""


@EnvConfig.register_subclass("jaxenvs")
@dataclass
class DatasetConfig(_Config):
    """The environment that a dataset of `jaxenvs collect` was made in, with the same inputs."""

    # The dataset's folder. By default, that of the one being trained on, or the checkpoint's.
    dataset: str | None = None
    # Modules of yours that the dataset's tasks are in, between commas.
    imports: str | None = None

    def __post_init__(self) -> None:
        trained_on, checkpoint = _training_data()
        if not (folder := self.dataset or trained_on):
            raise ValueError("Give the folder of the policy's dataset, as --env.dataset=FOLDER.")
        self.dataset = str(Path(folder).expanduser().resolve())
        if not Path(self.dataset).is_dir():
            raise FileNotFoundError(
                f"There is no dataset at {self.dataset}. Give its folder as --env.dataset=FOLDER."
            )
        super().__post_init__()
        written = Path(self.dataset, "meta/jaxenvs.json").stat().st_mtime
        if trained_on and trained_on.resolve() != Path(self.dataset):
            doubt = f"the policy's dataset is {trained_on}"
        elif checkpoint and checkpoint.stat().st_mtime < written:
            doubt = "that was written after the checkpoint"
        else:
            return
        _logger.warning("The policy gets the inputs of %s, but %s.", self.dataset, doubt)

    def _source(self) -> dict[str, Any]:
        own = {"dataset": self.dataset, "description": read_description(Path(str(self.dataset)))}
        return super()._source() | own | {"imports": _split(self.imports)}


def _training_data() -> tuple[Path | None, Path | None]:
    """The folder of the command's policy's dataset, and the checkpoint's file that names it.

    A config is given nothing but its own flags. LeRobot's own read the others in this way too.
    """
    dataset = {key: parser.parse_arg(f"dataset.{key}") for key in ("root", "repo_id", "subfolder")}
    file = None
    if not any(dataset.values()) and (policy := parser.get_path_arg("policy")):
        file = Path(policy, "train_config.json")
        if not file.is_file():
            return None, None
        dataset = json.loads(file.read_text())["dataset"]
    if not any(dataset.values()):
        return None, None
    root = dataset.get("root") or HF_LEROBOT_HOME / dataset["repo_id"]
    return Path(root, dataset.get("subfolder") or "").expanduser(), file


def _split(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]
