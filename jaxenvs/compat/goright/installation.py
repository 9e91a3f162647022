"""What `import goright` gives."""

import gymnasium

from jaxenvs.compat.finder import Original, same_names
from jaxenvs.goright.ids import PRESETS


def _take_ids() -> None:
    """They have no time limit, as in the original. The ids under `jaxenvs/` stay as they are."""
    for env_id, presets in PRESETS.items():
        gymnasium.registry.pop(env_id, None)
        gymnasium.register(env_id, f"{__package__}.env:GoRight", kwargs=dict(presets))


ORIGINAL = Original(
    same_names("env utils"),
    alternatives={
        "jax": "It is another task, with two prizes. GoRight in JAX is jaxenvs.make('GoRight-v0').",
        "play": "Run that script by its path, from the original's repository.",
    },
    on_import=_take_ids,
)
