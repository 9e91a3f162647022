"""The figures by which LeRobot normalises a feature, gathered in memory that does not grow."""

from typing import Any

import numpy as np

_QUANTILES = (1, 10, 50, 90, 99)
_SAMPLE = 2**14
_LEAST_SPREAD = 1e-3  # Below a millimetre, what varies is the simulator's jitter.


class Statistics:
    """Of each number in a vector, of each colour in a picture, or of all of any other array.

    Quantiles are those of a uniform sample of 16,384 values. The other figures are exact.
    """

    def __init__(self, frames: np.ndarray, is_picture: bool) -> None:
        self._is_picture, self._frames = is_picture, len(frames)
        rows = frames.reshape(-1, frames.shape[-1] if is_picture or frames.ndim == 2 else 1)
        self._count = len(rows)
        each = [_moments(column) for column in rows.T]
        self._least, self._most, self._mean, self._variance = np.array(each).T
        generator, size = np.random.default_rng(0), min(len(rows), _SAMPLE)
        self._sample = rows[generator.choice(len(rows), size, replace=False)]

    def merge(self, other: "Statistics | None") -> "Statistics":
        """Take in the frames of `other`."""
        if other is None:
            return self
        count = self._count + other._count
        mine, theirs = self._count / count, other._count / count
        gap = other._mean - self._mean
        self._variance = mine * self._variance + theirs * other._variance + mine * theirs * gap**2
        self._mean = self._mean + theirs * gap
        self._least = np.minimum(self._least, other._least)
        self._most = np.maximum(self._most, other._most)
        generator, size = np.random.default_rng(count), min(count, _SAMPLE)
        taken = int((generator.choice(count, size, replace=False) < self._count).sum())
        parts = (self._sample, taken), (other._sample, size - taken)
        self._sample = np.vstack([generator.choice(x, n, replace=False) for x, n in parts])
        self._count, self._frames = count, self._frames + other._frames
        return self

    def figures(self) -> dict[str, Any]:
        figures = {"min": self._least, "max": self._most, "mean": self._mean}
        figures["std"] = np.sqrt(self._variance)
        quantiles = np.percentile(self._sample.astype(float), _QUANTILES, axis=0)
        figures |= {f"q{percent:02}": x for percent, x in zip(_QUANTILES, quantiles, strict=True)}
        if self._is_picture:
            figures = {name: x[:, None, None] / 255 for name, x in figures.items()}
        return {name: x.tolist() for name, x in figures.items()} | {"count": [self._frames]}

    def for_normalising(self) -> dict[str, Any]:
        """`figures`, with a spread of 1 for each number that is as good as constant.

        LeRobot divides by these spreads, which would turn the least change into a huge input.
        """
        figures = {name: np.array(x) for name, x in self.figures().items()}
        is_constant = figures["std"] < _LEAST_SPREAD
        figures["std"] = np.where(is_constant, 1.0, figures["std"])
        wider: Any = figures["min"] - is_constant, figures["max"] + is_constant
        for names in (("min", "max"), ("q01", "q99"), ("q10", "q90")):
            low, high = (figures[name] for name in names)
            is_narrow = is_constant | (high - low < _LEAST_SPREAD)
            wider = np.where(is_narrow, wider, (low, high))
            figures.update(zip(names, wider, strict=True))
        return {name: x.tolist() for name, x in figures.items()}


def _moments(values: np.ndarray) -> tuple[float, ...]:
    """The least, the most, the mean and the variance, with no copy of a picture in floats."""
    mean = values.mean(dtype=float)
    parts = (values[start : start + 2**18] for start in range(0, len(values), 2**18))
    variance = sum(np.square(part.astype(float) - mean).sum() for part in parts) / len(values)
    return float(values.min()), float(values.max()), mean, variance
