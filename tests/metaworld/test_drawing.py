"""The goal's marker in Meta-World's pictures."""

import jax
import numpy as np
import pytest

import jaxenvs

pytestmark = pytest.mark.usefixtures("quick_compiles")

METHODS = ("render", "render_depth", "render_segmentation")
# Two starts of reach-v3 that differ in the goal alone.
STARTS = np.float32([[0, 0.6, 0.02, 0.07, 0.85, 0.25], [0, 0.6, 0.02, -0.08, 0.8, 0.1]])


def pictures(env, params, states, method):
    draw = jax.vmap(lambda state: getattr(env, method)(state, params, "corner4", 64, 64))
    return np.asarray(draw(states))


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("reach-v3", {}), ("custom", {"tasks": ["reach-v3", "drawer-open-v3"]})],
)
@pytest.mark.integration
def test_without_visual_targets_no_picture_tells_where_the_goal_is(env_id, options):
    marked, params = jaxenvs.make(f"MetaWorld/{env_id}", **options)
    hidden, _ = jaxenvs.make(f"MetaWorld/{env_id}", visual_targets=False, **options)
    _, states = jax.jit(jax.vmap(marked.reset_to))(STARTS)
    assert "goal" not in hidden.segment_names

    segments = pictures(marked, params, states, "render_segmentation")
    is_marker = segments == marked.segment_names.index("goal")
    assert is_marker.any((1, 2)).all()
    for method in METHODS:
        first, second = pictures(hidden, params, states, method)
        np.testing.assert_array_equal(first, second)
    names = np.array(hidden.segment_names)[first]
    assert ((names != np.array(marked.segment_names)[segments]) == is_marker).all()
