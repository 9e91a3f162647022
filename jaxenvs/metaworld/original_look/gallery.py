"""The installed original's scenes as one model, in which a picture switches one of them on.

An OpenGL context for each scene would take about 100 MB, and half a second to make.
"""

import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from jaxenvs.metaworld.original_look import textures
from jaxenvs.metaworld.original_look.counterparts import COUNTERPARTS

INSTALL = "`pip install --no-deps metaworld==3.1.2`"
_HIDDEN_GROUP = 3  # the first that MuJoCo does not draw


class Exhibit(NamedTuple):
    """What belongs to one scene, as ids in the gallery's model.

    Attributes:
        geoms, sites: Those that the original draws.
        all_geoms: With those that only collide.
        extent: The scene's size, which sets the range of its cameras and of its shadows.
    """

    prefix: str
    joints: np.ndarray
    geoms: np.ndarray
    all_geoms: np.ndarray
    sites: np.ndarray
    lights: np.ndarray
    extent: float


class Gallery(NamedTuple):
    """`model` has every shape and light switched off. Pictures are taken with its camera 0."""

    model: Any
    exhibits: dict[str, Exhibit]


def scenes_folder() -> Path:
    """Where the original keeps its scenes. It is not imported, as it needs an older MuJoCo."""
    # Every place is tried, since `jaxenvs.compat.metaworld` may have taken the name.
    specs = [finder.find_spec("metaworld", None) for finder in sys.meta_path]
    packages = [path for spec in specs if spec for path in spec.submodule_search_locations or ()]
    for package in (*packages, *(f"{entry or '.'}/metaworld" for entry in sys.path)):
        if (folder := Path(package, "assets", "sawyer_xyz")).is_dir():
            return folder
    raise ImportError(
        'look="original" needs the meshes and textures of the package `metaworld`, version 3.'
        f" Run {INSTALL}; without --no-deps it would bring an older MuJoCo."
    )


@cache
def gallery_of(folder: Path) -> Gallery:
    whole, extents = mujoco.MjSpec(), {}
    whole.worldbody.add_camera()
    kept: dict[Any, str] = {}
    asset_names: dict[Any, str] = {}
    for scene in sorted({counterpart.scene for counterpart in COUNTERPARTS.values()}):
        path = folder / f"sawyer_{scene}.xml"
        try:
            spec = mujoco.MjSpec.from_file(str(path))
            spec.compiler.usethread = False  # threads leave 300 MB of fragments in the heap
            extents[scene] = spec.compile().stat.extent
        except ValueError as error:
            raise ImportError(
                f"{path} cannot be read. Uninstall `metaworld` and run {INSTALL}. {error}"
            ) from error
        whole.visual, whole.option = spec.visual, spec.option  # the same in all of them
        for number, element in enumerate((*spec.joints, *spec.geoms, *spec.sites, *spec.lights)):
            element.name = element.name or str(number)  # so that it gets the prefix
        asset_names |= _drop_copies(spec, f"{scene}/", kept)
        whole.attach(spec, prefix=f"{scene}/", frame=whole.worldbody.add_frame())
    _point_at_kept_assets(whole, asset_names)
    model = whole.compile()
    textures.shift_floor(model)
    for name, quat in textures.MESH_AXES.items():
        textures.turn_mesh_axes(model, model.mesh(asset_names[mujoco.MjsMesh, name]).id, quat)
    exhibits = {scene: _exhibit(model, f"{scene}/", extent) for scene, extent in extents.items()}
    model.geom_group[:] = model.site_group[:] = _HIDDEN_GROUP
    model.light_active[:] = False
    return Gallery(model, exhibits)


def _drop_copies(spec: Any, prefix: str, kept: dict[Any, str]) -> dict[Any, str]:
    """Delete the assets that an earlier scene brought, and say what each is called from now on."""
    meshes = [(mesh, (mesh.file, *mesh.scale)) for mesh in spec.meshes]
    images = [(texture, (texture.file, texture.type)) for texture in spec.textures]
    names = {}
    for asset, identity in meshes + images:
        name = prefix + asset.name
        names[type(asset), name] = kept.setdefault(identity, name)
        if kept[identity] != name:
            spec.delete(asset)
    return names


def _point_at_kept_assets(spec: Any, names: dict[Any, str]) -> None:
    for geom in spec.geoms:
        geom.meshname = names.get((mujoco.MjsMesh, geom.meshname), "")
    for material in spec.materials:
        material.textures = [names.get((mujoco.MjsTexture, x), "") for x in material.textures]


def _exhibit(model: Any, prefix: str, extent: float) -> Exhibit:
    def own(element: Any, count: int) -> np.ndarray:
        return np.flatnonzero([element(i).name.startswith(prefix) for i in range(count)])

    geoms, sites = own(model.geom, model.ngeom), own(model.site, model.nsite)
    return Exhibit(
        prefix,
        joints=own(model.joint, model.njnt),
        geoms=geoms[model.geom_group[geoms] < _HIDDEN_GROUP],
        all_geoms=geoms,
        sites=sites[model.site_group[sites] < _HIDDEN_GROUP],
        lights=own(model.light, model.nlight),
        extent=extent,
    )
