"""Five questions about each object of a rearrangement task, in gym-rearrangement's encoding.

A question is a one-hot of `COLOURS`, which names the object, followed by a one-hot of
`QUESTIONS`. An answer is a one-hot of `ANSWERS`. Rows run through the questions of the first
object, then of the second, and so on.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.environment import Env
from jaxenvs.fetch.view import middle_of_table, project

__all__ = ["ANSWERS", "COLOURS", "QUESTIONS", "answer", "answer_text", "ask", "question_text"]

COLOURS = ("blue", "green", "red", "yellow", "magenta", "cyan")
QUESTIONS = (
    "Is the {} object a circle or a rectangle?",
    "Is the {} object in the bottom half?",
    "Is the {} object in the left half?",
    "Which colour is nearest the {} object?",
    "Which colour is farthest from the {} object?",
)
ANSWERS = (*COLOURS, "circle", "rectangle", "yes", "no")


def ask(env: Env) -> np.ndarray:
    """Every question about `env`'s objects, as booleans of shape (5 * objects, 11)."""
    colours = np.eye(len(COLOURS), dtype=bool)[_colours(env)]
    kinds = np.eye(len(QUESTIONS), dtype=bool)
    return np.array([np.r_[colour, kind] for colour in colours for kind in kinds])


def answer(env: Env, state: Any, camera: Any = None, params: Any = None) -> jax.Array:
    """The answers in a square picture of `state`, as booleans of shape (5 * objects, 10).

    They go by where the objects' centres are in the picture, whose halves meet at the middle of
    the table. A lone object is its own nearest and farthest. With `params`, they follow the
    camera's jitter; colours keep their usual names.
    """
    colours, camera = jnp.asarray(_colours(env)), env.default_camera if camera is None else camera
    centres = project(env, state, camera, params)[0] - middle_of_table(env, state, camera, params)
    distances = jnp.linalg.norm(centres[:, None] - centres, axis=-1)
    yes, no = ANSWERS.index("yes"), ANSWERS.index("no")
    outlines = ["circle" if item.shape == "sphere" else "rectangle" for item in env.objects]
    columns = [
        jnp.array([ANSWERS.index(outline) for outline in outlines]),
        jnp.where(centres[:, 1] < 0, yes, no),
        jnp.where(centres[:, 0] < 0, yes, no),
        colours[jnp.where(np.eye(len(colours), dtype=bool), jnp.inf, distances).argmin(1)],
        colours[distances.argmax(1)],
    ]
    return jax.nn.one_hot(jnp.stack(columns, axis=1).ravel(), len(ANSWERS), dtype=bool)


def question_text(question: Any) -> str:
    """One question in words."""
    row = _row("question", question, len(COLOURS) + len(QUESTIONS))
    colour, kind = np.split(row, [len(COLOURS)])
    return QUESTIONS[kind.argmax()].format(COLOURS[colour.argmax()])


def answer_text(answer: Any) -> str:
    """One answer as a word. Given a model's scores, this takes the highest."""
    return ANSWERS[_row("answer", answer, len(ANSWERS)).argmax()]


def _row(what: str, row: Any, size: int) -> np.ndarray:
    if np.shape(row) != (size,):
        raise ValueError(f"One {what} has shape ({size},), not {np.shape(row)}.")
    return np.asarray(row)


def _colours(env: Env) -> list[int]:
    objects = getattr(env, "objects", ())
    if not objects or any(item.colour not in COLOURS for item in objects):
        raise ValueError(f"Questions are about the FetchRearrangement tasks, not {env.name}.")
    return [COLOURS.index(item.colour) for item in objects]
