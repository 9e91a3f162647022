"""Scene parts and materials that several tasks share."""

from jaxenvs.metaworld.mjcf import from_mjcf
from jaxenvs.physics import Body, Cylinder, Free, Inertia, Surface

__all__ = [
    "BLUE",
    "CHROME",
    "FIRM",
    "GRIPPY",
    "HARD",
    "RED",
    "STEEL",
    "UNSEEN",
    "WHITE",
    "WOOD",
    "from_mjcf",
    "puck",
]

HARD = Surface(solref=(0.01, 1.0), solimp=(0.99, 0.99, 0.01))
# Twice as stiff as HARD against a pad. For thin boxes, which a finger would otherwise sink through.
FIRM = Surface(solref=(0.01, 0.414), solimp=HARD.solimp)
GRIPPY = Surface(friction=(1.0, 0.1, 0.002), condim=4, solref=HARD.solref, solimp=HARD.solimp)

BLUE = (0.0, 0.0, 0.8, 1.0)
CHROME = (0.75, 0.75, 0.75, 1.0)
RED = (0.8, 0.1, 0.1, 1.0)
STEEL = (0.45, 0.46, 0.5, 1.0)
UNSEEN = (0.0, 0.0, 0.0, 0.0)
WHITE = (0.9, 0.9, 0.88, 1.0)
WOOD = (0.55, 0.36, 0.2, 1.0)


def puck() -> Body:
    """A free red cylinder, 4 cm wide and tall, named "puck"."""
    return Body(
        "puck",
        [Free(), Cylinder(0.02, (0, 0, -0.02), (0, 0, 0.02))],
        pos=(0, 0.6, 0.02),
        inertia=Inertia(0.75, (8.80012e-4, 8.80012e-4, 8.80012e-4)),
        surface=GRIPPY,
        rgba=RED,
    )
