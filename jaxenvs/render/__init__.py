"""A ray caster in JAX for scenes of primitives: colour, depth and segmentation, without OpenGL."""

from jaxenvs.render._renderable import Renderable
from jaxenvs.render._renderer import Renderer
from jaxenvs.render._scenery import Marker, Snapshot

__all__ = ["Marker", "Renderable", "Renderer", "Snapshot"]
