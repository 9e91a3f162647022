"""The household's list of objects, put in slots that each keep one meaning.

The list is sorted by distance, so the knife is in another row after each step, and an MLP would
have to learn every row's lesson apart. Here the first slot is always the task's first item.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.observation import OBJECT_COLUMNS
from jaxenvs.household.rules.kinds import KINDS

_ROLES = ("pickup_target", "put_target", "open_target", "toggle_target", "isPickedUp")
_BRIEF_STATE = ("pickup_target", "isInteractable", "isOpen", "isToggled")
_SPARE_SLOTS = 2
_TYPE_SIZE = 4
# In metres. Lengths count finely up to about these, and coarsely past them.
_STRIDE, _TOUCHING, _LEVEL = 0.25, 0.2, 0.1
_AT_THE_CENTRE = 0.1  # where a direction means little


class Slots(NamedTuple):
    """A batch of observations, in which an empty slot is all zeros.

    First comes the nearest object of each item. Then come the objects that the actions would
    take, the one that is held, and the first rows that are in no other slot.

    Attributes:
        columns: For each of `OBJECT_COLUMNS`, a row for each world with an entry for each slot.
    """

    items: int
    columns: dict[str, jax.Array]
    types: jax.Array

    @classmethod
    def of(cls, obs: Any, items: int) -> "Slots":
        # Rounded, as `observation_noise` reaches the flags too.
        rows = _by_name(obs["objects"].round())
        wanted = [rows["item"] == 1 + index for index in range(items)]
        chosen = [_nth(mask, 1) for mask in wanted + [rows[role] > 0 for role in _ROLES]]
        is_spare = (rows["present"] > 0) & ~jnp.stack(chosen).any(0)
        chosen += [_nth(is_spare, 1 + index) for index in range(_SPARE_SLOTS)]
        masks = jnp.stack(chosen, 1)
        row, is_filled = masks.argmax(-1), masks.any(-1)
        objects = jnp.take_along_axis(obs["objects"], row[..., None], 1) * is_filled[..., None]
        types = jnp.take_along_axis(obs["object_types"], row, 1) * is_filled
        return cls(items, _by_name(objects), types)

    def vector(self) -> jax.Array:
        """Where each object is and its state, and how each two items lie to each other."""
        columns, items = self.columns, self.items
        right, up, ahead = columns["right"], columns["up"], columns["ahead"]
        places = [
            *(columns["present"], columns["distance"], up),
            *(jnp.arcsinh(right / _STRIDE), jnp.arcsinh(ahead / _STRIDE)),
            right / (jnp.hypot(right, ahead) + _AT_THE_CENTRE),
            up / (abs(columns["distance"]) + _AT_THE_CENTRE),
        ]
        states = OBJECT_COLUMNS[OBJECT_COLUMNS.index("temperature") :]
        of_items = [columns[name][:, :items] for name in states]
        of_others = [columns[name][:, items:] for name in _BRIEF_STATE]
        of_others.append(columns["item"][:, items:].clip(max=1))

        # No column says what an object is in, but being close above another shows it.
        these, those = np.triu_indices(items, 1)
        sees_both = columns["present"][:, these] * columns["present"][:, those]
        across, above, along = (x[:, these] - x[:, those] for x in (right, up, ahead))
        pairs = [1 / (1 + jnp.hypot(across, along) / _TOUCHING), jnp.arcsinh(above / _LEVEL)]
        return jnp.hstack([*places, *of_items, *of_others, *(sees_both * x for x in pairs)])

    def embedded_types(self) -> jax.Array:
        """Learned, so for use within a network. An item's slot needs none to say what it holds."""
        embed = nn.Embed(len(KINDS), _TYPE_SIZE, embedding_init=nn.initializers.normal(0.5))
        return embed(self.types[:, self.items :]).reshape(len(self.types), -1)


def _by_name(objects: jax.Array) -> dict[str, jax.Array]:
    return {name: objects[..., index] for index, name in enumerate(OBJECT_COLUMNS)}


def _nth(mask: jax.Array, n: int) -> jax.Array:
    """Each row of `mask` with only its nth true entry, counted from 1."""
    return mask & (jnp.cumsum(mask, -1) == n)
