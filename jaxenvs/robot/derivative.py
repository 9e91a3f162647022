"""The derivative of a robot's step. It is zero in a diverged world, and stores only states."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.core.transforms.derivatives import Vector, known, push, split_traced, with_tangents
from jaxenvs.physics import PhysicsState, Report, Stepper


class Transition(NamedTuple):
    """A step, before it is scored."""

    state: Any
    outcome: Any
    diverged: jax.Array
    report: Report


def differentiably(advance: Callable[..., Transition], stepper: Stepper, *args: Any) -> Transition:
    """`advance(stepper, *args)`. A backward pass recomputes all of it but the physics' result."""
    traced, rebuild = split_traced(args)

    def again(traced: list[Any], physics: PhysicsState, report: Report) -> Transition:
        def replay(scene_index: Any, state: Any, inputs: Any) -> tuple[PhysicsState, Report]:
            return known(physics, stepper(scene_index, state, inputs)[0]), report

        return advance(replay, *rebuild(traced))

    def rule(primals: Any, tangents: Vector) -> tuple[Transition, Vector]:
        result = transition(*primals)

        # On both sides, since a zero that meets a NaN in between does not stay zero.
        def if_sound(vector: Vector) -> Vector:
            return [jnp.where(result.diverged, 0, x) for x in vector]

        def recomputed(traced: list[Any]) -> Transition:
            return jax.checkpoint(again)(traced, result.state.physics, result.report)

        return result, if_sound(push(recomputed, primals, if_sound(tangents)))

    transition = with_tangents(lambda traced: advance(stepper, *rebuild(traced)), rule)
    return transition(traced)
