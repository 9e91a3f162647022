"""A contact sheet of the Meta-World tasks as they start."""

from pathlib import Path

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import jaxenvs

COLUMNS = 10
LABEL_HEIGHT = 16
# The part of the `corner4` camera's picture that the tasks happen in: left, top, right, bottom.
CROP = np.array([0.22, 0.15, 0.96, 0.89])


def main(
    env_id: str = "MetaWorld/MT50", out: Path = Path("docs/images/tasks.jpg"), size: int = 160
) -> None:
    env, params = jaxenvs.make(env_id, goals="fixed", backend="native")
    side, count = 2 * size, len(env.task_names)

    def picture(task_id: jax.Array) -> jax.Array:
        _, state = env.reset(jax.random.key(0), params.replace(task_id=task_id))
        return env.render(state, params, "corner4", side, side, look="film")

    draw, cell = jax.jit(picture), size + LABEL_HEIGHT
    sheet = Image.new("RGB", (COLUMNS * size, -(-count // COLUMNS) * cell), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for task_id, name in enumerate(env.task_names):
        left, top = task_id % COLUMNS * size, task_id // COLUMNS * cell
        whole = Image.fromarray(np.asarray(draw(task_id)))
        sheet.paste(whole.resize((size - 2, size), box=tuple(CROP * side)), (left + 1, top))
        label = (left + size / 2, top + size + 1)
        pen.text(label, name.removesuffix("-v3"), "black", font, anchor="ma")
    out.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(out, quality=80, optimize=True)
