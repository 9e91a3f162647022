"""A ray caster in JAX for scenes of primitives: colour, depth and segmentation, without OpenGL."""

from jaxenvs.render.renderable import Renderable
from jaxenvs.render.renderer import Renderer
from jaxenvs.render.scenery import Marker, Snapshot

__all__ = ["Marker", "Renderable", "Renderer", "Snapshot"]
