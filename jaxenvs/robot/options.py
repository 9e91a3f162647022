"""The options that every robot has, and what they make of a scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import check_choice, check_flag, match_choice
from jaxenvs.core.params import POSITIVE, check_value
from jaxenvs.physics import Blueprint, Scaling, Scene
from jaxenvs.physics.scene.scalings import scalings_in
from jaxenvs.render.raycast.hashing import draws, mix
from jaxenvs.robot.arm import JOINTS, Arm
from jaxenvs.robot.control import CONTROLS

Factors = dict[str, dict[str, Any]]  # as in factors["puck"]["mass"]
_KINDS = ("mass", "friction", "size", "damping", "gain")
_STREAM = 0x5CA1E  # of an episode's seed, which the visual randomisation does not use
_ONLY_FOR = {
    "mass": "A body needs a mass that a joint moves, and must not be the robot's",
    "friction": "A body needs a contact with friction",
    "size": "A body must be free or movable, with no joint inside it, and no solid mesh",
    "damping": "A joint, or a free body, needs some damping",
    "gain": 'The only gain is "arm.gain"',
}


@dataclass(frozen=True)
class RobotOptions:
    """Those that decide a scene.

    Attributes:
        control: "position", "pose" or "joints".
        finger_forces: Whether they are observed.
        randomised: The names of the factors that are drawn, in the order of `Inputs.factors`.
        has_forces: Whether the scene reports forces. The fingers' are then the first two.
    """

    control: str = "position"
    finger_forces: bool = False
    randomised: tuple[str, ...] = ()
    has_forces: bool = False

    @classmethod
    def of(
        cls, control: str, finger_forces: bool, randomise: Any, is_felt: bool = False
    ) -> "RobotOptions":
        """From the options of `make`. `is_felt` is whether any task reads a force."""
        control = match_choice("control", control, CONTROLS)
        check_flag("finger_forces", finger_forces)
        names = tuple(checked_ranges("randomise", randomise) or ())
        return cls(control, finger_forces, names, finger_forces or is_felt)

    def scene(self, blueprint: Blueprint, arm: Arm) -> Scene:
        if self.control == "joints":
            blueprint = arm.with_servos(blueprint)
        if self.has_forces:
            blueprint = replace(blueprint, felt=[*arm.fingers, *blueprint.felt])
        scene = blueprint.scene()
        if not self.randomised:
            return scene
        known = scalings_in(scene, JOINTS)
        for name in self.randomised:
            owner, kind = name.rsplit(".", 1)
            if name not in known and (owner == "arm" or _has(scene.model, owner)):
                others = [x for x in known if x.endswith(f".{kind}")]
                raise ValueError(f"{name!r} cannot vary. {_ONLY_FOR[kind]}. These can: {others}.")
        # In a mix, a task without the body has nothing for its factor to multiply.
        scalings = (known.get(x, Scaling(x.rsplit(".", 1)[1])) for x in self.randomised)
        return replace(scene, scalings=tuple(scalings))

    def check_all_act(self, scenes: Sequence[Scene]) -> None:
        for index, name in enumerate(self.randomised):
            if not any(scene.scalings[index].members for scene in scenes):
                known = {x for scene in scenes for x in scalings_in(scene, JOINTS)}
                check_choice("thing to randomise", name, sorted(known))

    def draw(self, seed: jax.Array, ranges: Any) -> Factors | None:
        """Uniformly, from an episode's seed."""
        if not self.randomised:
            return None
        shares = (draws(mix(seed, _STREAM), len(self.randomised)) + 1) / 2
        factors: Factors = {}
        for name, share in zip(self.randomised, shares, strict=True):
            (owner, kind), (low, high) = name.rsplit(".", 1), ranges[name]
            factors.setdefault(owner, {})[kind] = jnp.float32(low + share * (high - low))
        return factors

    def in_order(self, factors: Factors | None) -> jax.Array | None:
        """`Inputs.factors`."""
        if factors is None:
            return None
        paths = (name.rsplit(".", 1) for name in self.randomised)
        return jnp.array([factors[owner][kind] for owner, kind in paths], jnp.float32)


def checked_ranges(what: str, ranges: Any) -> dict[str, tuple[Any, Any]] | None:
    """Sorted by name, with None for none."""
    if ranges is not None and not isinstance(ranges, Mapping):
        raise TypeError(f'{what} is a dict such as {{"puck.mass": (0.5, 2)}}, not {ranges!r}.')
    found = {}
    for name, ends in (ranges or {}).items():
        if not isinstance(name, str) or "." not in name:
            raise ValueError(f'{what} takes names such as "puck.mass", not {name!r}.')
        check_choice(f"property in {name!r}", name.rsplit(".", 1)[1], _KINDS)
        if isinstance(ends, str) or not hasattr(ends, "__len__") or len(ends) != 2:
            raise ValueError(f"{what}[{name!r}] is the lowest and highest factor, not {ends!r}.")
        for end in ends:
            check_value(f"A factor in {what}[{name!r}]", end, POSITIVE)
        if not any(isinstance(end, jax.core.Tracer) for end in ends):
            if ends[0] > ends[1]:
                raise ValueError(f"{what}[{name!r}] must have its lowest factor first: {ends}.")
            ends = np.array(ends, float).tolist()
        found[name] = tuple(ends)
    return dict(sorted(found.items())) or None


def sizes_in(factors: Factors | None) -> dict[str, Any]:
    """The factor of each body whose size varies."""
    return {name: own["size"] for name, own in (factors or {}).items() if "size" in own}


def _has(model: mujoco.MjModel, name: str) -> bool:
    kinds = mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_JOINT
    return any(mujoco.mj_name2id(model, kind, name) >= 0 for kind in kinds)
