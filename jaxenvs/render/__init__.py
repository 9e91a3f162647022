"""A ray caster in JAX for scenes of primitives: colour, depth and segmentation, without OpenGL."""

from jaxenvs.render.jitter import Jitter
from jaxenvs.render.look import Look
from jaxenvs.render.projection import point_cloud
from jaxenvs.render.raycast.scenery import Marker, Snapshot
from jaxenvs.render.renderable import Renderable
from jaxenvs.render.renderer import Renderer
from jaxenvs.render.view import View

__all__ = ["Jitter", "Look", "Marker", "Renderable", "Renderer", "Snapshot", "View", "point_cloud"]
