"""What an agent calls as it plays."""

from pathlib import Path
from typing import Any, Generic, TypeVar

Obs = TypeVar("Obs")


class BaseCallback(Generic[Obs]):
    """A subclass overrides the methods that it needs, and may read `verbose`."""

    def __init__(self, verbose: int = 1) -> None:
        self.verbose = verbose

    def on_reset(self) -> None:
        """After each reset."""

    def on_step(
        self,
        obs: Any = None,
        reward: float = 0,
        terminated: bool = False,
        truncated: bool = False,
        info: dict[str, Any] | None = None,
    ) -> None:
        """After each step."""

    def on_close(self) -> None:
        """After the environment is closed."""


class RecordVideoCallback(BaseCallback[Any]):
    """Writes each step's frame to a video, in the format that the path's ending names."""

    def __init__(self, path_to_write: str | Path, frame_rate: int = 30) -> None:
        super().__init__()
        try:
            import imageio
        except ModuleNotFoundError as error:
            raise ImportError('Videos need imageio: pip install "imageio[ffmpeg]"') from error
        Path(path_to_write).parent.mkdir(parents=True, exist_ok=True)
        self.video_writer = imageio.get_writer(path_to_write, fps=frame_rate)

    def on_step(self, obs: Any = None, *outcome: Any, **named: Any) -> None:
        self.video_writer.append_data(obs["env_obs"])

    def on_close(self) -> None:
        self.video_writer.close()
