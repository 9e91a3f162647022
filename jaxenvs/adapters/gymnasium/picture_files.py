"""What gym-rearrangement's `ImageEnv` does with pictures, under either interface."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jaxenvs.render import video
from jaxenvs.storage.files import atomic_writer


class PictureFiles:
    """Converts a wrapper's observed pictures, and writes them under its `img_path`."""

    episode_cnt: int
    img_path: Any
    metadata: Any
    normalize: bool

    def make_gif(self, path: str | Path | None = None) -> Path:
        """Join the PNG files that were saved in `img_path`, in the order of their numbers.

        The GIF goes in the folder `path`, by default `img_path`, and its own path is returned.
        """
        folder = Path(self.img_path)
        files = [file for file in folder.glob("*.png") if not file.name.startswith("goal")]
        if not files:
            raise FileNotFoundError(f"{self.img_path} has no frames. Save them there as PNG files.")
        files.sort(key=lambda file: (len(file.name), file.name))
        frames = [Image.open(file).convert("RGB") for file in files]
        if len({frame.size for frame in frames}) > 1:
            raise ValueError(f"The PNG files in {self.img_path} are not all of one size.")
        gif = Path(path or self.img_path, f"fetch-{datetime.now():%Y-%m-%d-%H-%M-%S-%f}.gif")
        video._save(gif, iter(frames), round(1000 / self.metadata["render_fps"]))
        return gif

    @staticmethod
    def normalize_img(image: Any) -> np.ndarray:
        """A uint8 picture as floats from 0 to 1."""
        if (image := np.asarray(image)).dtype != np.uint8:
            raise TypeError(f"normalize_img takes a uint8 picture, not one of {image.dtype}.")
        return image / 255

    @staticmethod
    def unnormalize_img(image: Any) -> np.ndarray:
        """The inverse of `normalize_img`."""
        if (image := np.asarray(image)).dtype.kind != "f":
            raise TypeError(f"unnormalize_img takes a picture of floats, not of {image.dtype}.")
        return np.rint(image * 255).astype(np.uint8)

    def recover_img(self, img: Any) -> np.ndarray:
        """An observed picture as uint8, in the shape that `PIL.Image.fromarray` takes."""
        picture = np.rint(np.asarray(img) * 255) if self.normalize else np.asarray(img)
        return (picture[..., 0] if picture.shape[-1] == 1 else picture).astype(np.uint8)

    def _save_goal(self, img: Any) -> None:
        path = Path(self.img_path, "goal", f"episode_{self.episode_cnt:03}.png")
        with atomic_writer(path) as file:
            Image.fromarray(self.recover_img(img)).save(file, "PNG")
