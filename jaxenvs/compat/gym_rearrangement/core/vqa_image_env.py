"""Questions about the pictures, observed and written to the original's files."""

import sys
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from jaxenvs.compat.gym_rearrangement.any_gym import gym
from jaxenvs.compat.gym_rearrangement.core.image_env import ImageEnv
from jaxenvs.compat.gym_rearrangement.core.wrapper_env import with_entries
from jaxenvs.compat.refusals import Refusing, by_name
from jaxenvs.core.checks import check_count, import_extra
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.fetch import questions

_BOTTOM, _LEFT = 1, 2  # among an object's questions


@owned_jit()
def _answers(task: Any, state: Any, camera: Any) -> Any:
    return questions.answer(task, state, camera)


class FetchVQAImageEnv(ImageEnv, Refusing):
    """Adds `question` and `answer`, which are true of `img_obs`.

    Each step adds a group for each question to data.hy in `vqa_data_path`, and its name to
    idx.txt. As in the original, the program exits when there are `data_size` of them.
    """

    _REFUSED: ClassVar = by_name(
        {
            "generate_image generate_questions generate_answer num_shape": (
                "The answers are those of jaxenvs.fetch.questions. Override _update_obs()."
            ),
            "f id_file": "The files are open only during generate_vqa_data().",
        }
    )

    def __init__(
        self,
        wrapped_env: Any,
        *args: Any,
        data_size: int = 1000,
        vqa_data_path: str | Path = "/tmp/fetch/vqa_dataset",
        **options: Any,
    ) -> None:
        super().__init__(wrapped_env, *args, **options)
        check_count("data_size", data_size)
        self._questions = questions.ask(self.unwrapped._world.jax_env)
        self._fix(num_shape=self.n_object)
        rows, width = self._questions.shape
        self.observation_space = with_entries(
            self,
            question=gym.spaces.Box(0, 1, (rows, width), bool),
            answer=gym.spaces.Box(0, 1, (rows, len(questions.ANSWERS)), bool),
        )
        import_extra("h5py", "vqa")
        self.data_size, self.vqa_data_path, self.data_cnt = data_size, vqa_data_path, 0
        Path(vqa_data_path).mkdir(parents=True, exist_ok=True)

    def reset(self) -> Any:
        self._check_overrides()
        return super().reset()

    def step(self, action: Any) -> Any:
        obs, *outcome = super().step(action)
        self.generate_vqa_data(obs)
        return obs, *outcome

    def generate_vqa_data(self, obs: Any) -> None:
        h5py, folder = import_extra("h5py", "vqa"), Path(self.vqa_data_path)
        image, mode = self.recover_img(obs["img_obs"]), "a" if self.data_cnt else "w"
        pairs = list(zip(obs["question"], obs["answer"], strict=True))
        with h5py.File(folder / "data.hy", mode) as file, (folder / "idx.txt").open(mode) as names:
            for question, answer in pairs[: self.data_size - self.data_cnt]:
                group = file.create_group(str(self.data_cnt))
                group.update(image=image, question=question, answer=answer)
                print(self.data_cnt, file=names)
                self.data_cnt += 1
        if self.data_cnt >= self.data_size:
            print(f"Wrote {self.data_size} samples to {folder}.")
            sys.exit(0)

    def _update_obs(self, obs: Any) -> Any:
        robot = self.unwrapped
        task, name = robot._world.jax_env, self.default_camera
        camera = robot.viewer.cam.view() if name is None else task.camera_view(name)
        answers = np.array(_answers(task, robot._world.state, camera))
        # The picture is mirrored or upside down, which swaps yes and no for one question.
        turned = answers[_LEFT if self.transform else _BOTTOM :: len(questions.QUESTIONS)]
        turned[:, -2:] = ~turned[:, -2:]
        return super()._update_obs(obs) | {"question": self._questions.copy(), "answer": answers}
