"""Questions about the picture, and their answers, as observations."""

from typing import Any

import jax
import jax.numpy as jnp
from gymnax.environments import spaces

from jaxenvs.fetch import questions
from jaxenvs.wrappers.base import Wrapper, WrapperState


class QuestionObservation(Wrapper):
    """Adds `question` and `answer`: five boolean rows for each object, true of `img_obs`.

    `jaxenvs.fetch.questions` describes the encoding, and turns rows into text.
    """

    _kind = "QuestionObservation"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._checked_keys("keys", ["img_obs"])
        self._questions = questions.ask(self.unwrapped)

    def observation_space(self, params: Any = None) -> spaces.Dict:
        rows, width = self._questions.shape
        added = {
            "question": spaces.Box(0, 1, (rows, width), jnp.bool),
            "answer": spaces.Box(0, 1, (rows, len(questions.ANSWERS)), jnp.bool),
        }
        return spaces.Dict(self._inner_spaces() | added)

    def _present(self, obs: Any, state: WrapperState, params: Any) -> dict[str, jax.Array]:
        answers = questions.answer(self.unwrapped, self.unwrap(state), self.camera)
        return obs | {"question": jnp.asarray(self._questions), "answer": answers}
