"""Groups the pairs of geoms whose contacts act between the same dofs, and are felt alike."""

import mujoco
import numpy as np

from jaxenvs.physics.interface import Scene


def couplings_in(scene: Scene) -> list[tuple[int, ...]]:
    model = scene.model
    return sorted(set(coupling_of(scene, np.stack([model.pair_geom1, model.pair_geom2]))))


def coupling_of(scene: Scene, geoms: np.ndarray) -> list[tuple[int, ...]]:
    """For each pair of geoms: their carriers in rising order, and its row of `Couplings.felt`."""
    carriers = carriers_of(scene.model, geoms)
    geoms = np.where(carriers[0] > carriers[1], geoms[::-1], geoms)
    is_felt = [np.isin(geoms, own).astype(int) for own in scene.felt]
    rows = np.vstack([np.sort(carriers, 0), *(first - second for first, second in is_felt)])
    return list(map(tuple, rows.T.tolist()))


def carriers_of(model: mujoco.MjModel, geoms: np.ndarray) -> np.ndarray:
    """Each geom's carrier: the last dof that moves it, or -1."""
    last_dof = np.full(model.nbody, -1)
    for body in range(1, model.nbody):
        own = model.body_dofadr[body] + model.body_dofnum[body] - 1
        last_dof[body] = own if model.body_dofnum[body] else last_dof[model.body_parentid[body]]
    return last_dof[model.geom_bodyid[geoms]]
