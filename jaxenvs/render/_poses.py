"""Rigid poses, many at a time. Components come first, so that the long axis is vectorised."""

from typing import Any, NamedTuple

import jax.numpy as jnp


def dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Any, b: Any) -> list[Any]:
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


class Pose(NamedTuple):
    """Positions of shape (3, ...) and scalar-first unit quaternions of shape (4, ...)."""

    pos: Any
    quat: Any

    def take(self, index: Any) -> "Pose":
        return Pose(self.pos[:, index], self.quat[:, index])

    def then(self, local: "Pose") -> "Pose":
        """The pose that is `local` in this frame."""
        (w, *u), (s, *v) = self.quat, local.quat
        pos = [dot(row, local.pos) + at for row, at in zip(self.matrix(), self.pos, strict=True)]
        vector = [w * b + s * a + c for a, b, c in zip(u, v, _cross(u, v), strict=True)]
        return Pose(jnp.stack(pos), jnp.stack([w * s - dot(u, v), *vector]))

    def inverse(self) -> "Pose":
        w, x, y, z = self.quat
        return Pose(-jnp.stack(self.to_local(self.pos)), jnp.stack([w, -x, -y, -z]))

    def to_local(self, direction: Any) -> list[Any]:
        return [dot(column, direction) for column in zip(*self.matrix(), strict=True)]

    def matrix(self) -> list[list[Any]]:
        w, x, y, z = self.quat
        return [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
