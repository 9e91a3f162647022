"""Questions about the picture, and their answers, as observations."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.fetch import questions
from jaxenvs.wrappers.base import StateWrapper
from jaxenvs.wrappers.transform import Entries, Simulation, Transform, box_at, by_key, with_entries


@dataclass(frozen=True)
class Questioning(Transform):
    """The transform of `QuestionObservation`."""

    asked: np.ndarray
    camera: str

    def space(self, inner: Entries) -> spaces.Dict:
        added = {
            "question": spaces.Box(0, 1, self.asked.shape, jnp.bool),
            "answer": spaces.Box(0, 1, (len(self.asked), len(questions.ANSWERS)), jnp.bool),
        }
        return with_entries(inner, added)

    def observe(self, memory: None, obs: Entries, simulation: Simulation) -> Entries:
        env, state, params = simulation
        answers = questions.answer(env, state, self.camera, params)
        return obs | {"question": jnp.asarray(self.asked), "answer": answers}


class QuestionObservation(StateWrapper):
    """Adds `question` and `answer`: five boolean rows for each object, true of `img_obs`.

    `jaxenvs.fetch.questions` describes the encoding, and turns rows into text.
    """

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        box_at(by_key(self._inner_space()), "img_obs")  # raises if there is no picture
        self._questions = questions.ask(self.unwrapped)
        self.observation_space()  # raises if the keys are taken

    @property
    def _transform(self) -> Questioning:
        return Questioning(self._questions, self.camera)
