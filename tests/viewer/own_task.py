"""A user's task, with a mesh, no expert, and markup wherever it can go."""

import tempfile
from pathlib import Path

from jaxenvs.metaworld import Outcome, Task, Variations, parts, register_task, rewards
from tests.physics import meshes

INSTRUCTION = 'Lift the <b>gem</b> <img src="x" onerror="document.title=1"> **now** {1 + 1}'


@register_task
class Gem(Task):
    name = "<i>gem-v0"
    description = INSTRUCTION
    variations = Variations(low=(0.1, 0.6, 0.02), high=(0.15, 0.65, 0.02))

    def parts(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "gem.xml")
            path.write_text(
                f"<mujoco><asset>{meshes.asset('gem', meshes.prism(6, 0.06))}</asset><worldbody>"
                '<body name="gem"><freejoint/><geom type="mesh" mesh="gem" rgba="1 0 1 1"/></body>'
                "</worldbody></mujoco>"
            )
            return [parts.from_mjcf(path)]

    def place(self, variation):
        return {"gem": variation}

    def goal(self, w):
        return w.pos("gem")

    def objects(self, w):
        return [w.pos("gem"), w.quat("gem")]

    def score(self, w):
        return Outcome(reward=-rewards.distance(w.tcp, w.goal), success=w.obj[2] > 0.1)
