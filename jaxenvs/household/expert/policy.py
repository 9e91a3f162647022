"""The scripted policy: walk to a viewpoint for the planner's next subgoal, face it, and act."""

from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.expert.planner import Subgoal
from jaxenvs.household.expert.viewpoints import (
    BATCH,
    MOST_CELLS,
    Lattice,
    StepSizes,
    can_act_from,
    cells_to_try,
    lattice_of,
    orientations,
    turns_needed,
)
from jaxenvs.household.rules.body import is_free
from jaxenvs.household.rules.commands import BEARINGS, CODE
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.household.rules.sight import Lens

_MOVES = np.array([CODE[name] for name in BEARINGS])
_UNREACHED = np.int16(30_000)
# A route's value is this many times its moves, plus its first move's rank by turning needed.
_PER_MOVE = 4


def next_command(
    world: RoomState,
    lens: Lens,
    step_sizes: StepSizes,
    span: int,
    subgoal: Subgoal,
    commands: Collection[str],
) -> jax.Array:
    """The code of the command that brings the agent closer to `subgoal`."""
    pose, lattice = world.pose, lattice_of(world, step_sizes, span)
    # The lattice's four directions, from the one that takes the least turning.
    turns = _signed(lattice.yaw + np.arange(0, 360, 90) - pose.yaw)
    by_turning = jnp.argsort(abs(turns + 1))
    routes = _routes(lattice, span, jnp.argsort(by_turning).astype(jnp.int16))
    metres = jnp.where(routes < _UNREACHED, routes // _PER_MOVE * step_sizes.stride, jnp.inf)
    is_found, cell, yaw, horizon = _viewpoint(world, lens, step_sizes, subgoal, lattice, metres)

    to_way = turns[by_turning[routes[cell] % _PER_MOVE]]
    # It can step sideways and back, if those are enabled, but only along the lattice.
    to_lattice = turns[by_turning[0]] if "MoveBack" in commands else to_way
    move = jnp.asarray(_MOVES)[jnp.round(to_way / 90).astype(jnp.int32) % 4]
    has_arrived = cell == lattice.own
    turn, look = jnp.where(has_arrived, _signed(yaw - pose.yaw), to_lattice), horizon - pose.horizon
    heading = jnp.radians(pose.yaw)
    ahead = (
        pose.x + step_sizes.stride * jnp.sin(heading),
        pose.z + step_sizes.stride * jnp.cos(heading),
    )
    return jnp.select(
        [~is_found, abs(turn) > step_sizes.turn / 2, ~has_arrived, abs(look) > step_sizes.tilt / 2],
        [
            # A move off the lattice opens up other viewpoints.
            jnp.where(is_free(world, *ahead), CODE["MoveAhead"], CODE["RotateRight"]),
            jnp.where(turn > 0, CODE["RotateRight"], CODE["RotateLeft"]),
            move,
            jnp.where(look > 0, CODE["LookDown"], CODE["LookUp"]),
        ],
        subgoal.code,
    )


def _signed(degrees: Any) -> Any:
    return (degrees + 180) % 360 - 180


def _routes(lattice: Lattice, span: int, ranks: jax.Array) -> jax.Array:
    """The value of the best route from the agent to each cell."""
    cells = jnp.arange(span * span)
    values = jnp.where(cells == lattice.own, 0, _UNREACHED).astype(jnp.int16)
    for direction, offset in enumerate((span, 1, -span, -1)):
        is_next = (cells == lattice.own + offset) & lattice.is_free
        values = jnp.where(is_next, _PER_MOVE + ranks[direction], values)
    is_settled = (values < _UNREACHED) | ~lattice.is_free

    def spread(carry: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
        values, _ = carry
        # Rows end in cells beyond the walls, so nothing spreads from one into the next.
        around = jnp.pad(values, span, constant_values=_UNREACHED)
        best = values
        for offset in (span, 1, -span, -1):
            best = jnp.minimum(best, around[span + offset :][: len(values)] + _PER_MOVE)
        best = jnp.where(is_settled, values, best)
        return best, (best != values).any()

    return jax.lax.while_loop(lambda carry: carry[1], spread, (values, True))[0]


def _viewpoint(
    world: RoomState,
    lens: Lens,
    step_sizes: StepSizes,
    subgoal: Subgoal,
    lattice: Lattice,
    metres: jax.Array,
) -> tuple[Any, ...]:
    """Whether any pose would do, and the first such cell with its nearest yaw and horizon."""
    cells, is_reached = (
        x.reshape(-1, BATCH) for x in cells_to_try(world, subgoal, lattice, metres)
    )
    yaws, horizons = orientations(world, step_sizes, lattice)
    efforts = turns_needed(world, step_sizes, yaws, horizons)

    def try_batch(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        batch = cells[carry[0]]
        works = can_act_from(
            world, lens, subgoal, lattice.x[batch], lattice.z[batch], yaws, horizons
        )
        works &= is_reached[carry[0], :, None]
        first = works.any(1).argmax()
        easiest = jnp.where(works[first], efforts, jnp.inf).argmin()
        return carry[0] + 1, works.any(), batch[first], easiest

    _, is_found, cell, easiest = jax.lax.while_loop(
        lambda carry: (carry[0] < MOST_CELLS // BATCH) & ~carry[1], try_batch, (0, False, 0, 0)
    )
    return is_found, cell, yaws[easiest], horizons[easiest]
