"""The household world's observation, made from Unity's metadata."""

from typing import Any

from gymnasium import spaces

from jaxenvs.household.observation import bounds, item_numbers, observe
from jaxenvs.household.rooms.metadata import read_scene
from jaxenvs.household.rules.scoring import candidate_rows, with_pieces
from jaxenvs.household.rules.sight import Lens, adopt_sight
from jaxenvs.thor.config.schema import ControllerParameters
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.task import Scorer


def object_list_spaces(actions: int) -> dict[str, spaces.Space]:
    boxes = {
        name: spaces.Box(low, high, dtype=low.dtype.type) for name, (low, high) in bounds().items()
    }
    return {**boxes, "last_action": spaces.Discrete(actions + 1)}


class ObjectList:
    """Observes the events of the episode that starts as `first`."""

    def __init__(self, settings: ControllerParameters, scorer: Scorer, first: Metadata) -> None:
        self._lens = Lens.of(settings)
        _, self._labels = read_scene(first, with_pieces=False)
        self._rows = candidate_rows(scorer, self._labels.ids)

    def observe(self, metadata: Metadata, succeeded: bool) -> dict[str, Any]:
        world, _ = read_scene(metadata, with_pieces=False, earlier=self._labels)
        items = item_numbers(with_pieces(self._rows, world), len(world.slots))
        return observe(adopt_sight(world, self._lens), items, succeeded)
