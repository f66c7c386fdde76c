"""Adam, with orthogonalised momentum (Muon) for the recurrent matrices, and a running average of the weights."""

import numpy as np

from vicinal.arrays import Floats
from vicinal.collective.default.weights import Weights
from vicinal.compiled import kernel

_RATE = 0.015
_MOMENTUM, _SECOND_MOMENTUM = 0.9, 0.99
_SPARSE_DECAY = 5e-4
# Orthogonal steps reach in 15 passes over a grid puzzle what Adam alone reaches in 30.
_ORTHOGONAL_RATE = 0.05
_ORTHOGONAL_SHRINK = 0.005
_AVERAGING = 0.93


class Optimiser:
    def __init__(self, weights: Weights) -> None:
        self.weights, self.average = weights, weights.like(weights.flat)
        self._first, self._second = weights.like(), weights.like()
        self._steps = 0

    def step(self, gradient: Weights) -> None:
        """Take one step. `gradient` is clipped to unit length, and is overwritten."""
        self._steps += 1
        weights = self.weights
        clip = np.float32(min(1.0, 1 / (np.linalg.norm(gradient.flat) + 1e-12)))
        matrices = zip(weights.recurrent, self._first.recurrent, gradient.recurrent, strict=True)
        for matrix, momentum, slope in matrices:
            slope *= clip * (1 - _MOMENTUM)
            momentum *= _MOMENTUM
            momentum += slope
            matrix *= 1 - _ORTHOGONAL_SHRINK
            matrix -= _ORTHOGONAL_RATE * _orthogonalised(_MOMENTUM * momentum + slope)
        rate = np.float32(_RATE * np.sqrt(1 - _SECOND_MOMENTUM**self._steps) / (1 - _MOMENTUM**self._steps))
        start, sparse = sum(matrix.size for matrix in weights.recurrent), len(weights.small)
        for part, decay in ((slice(start, sparse), 0.0), (slice(sparse, None), _SPARSE_DECAY)):
            first, second = self._first.flat[part], self._second.flat[part]
            _adam(weights.flat[part], gradient.flat[part], first, second, clip, np.float32(decay), rate)
        _follow(self.average.flat, weights.flat, np.float32(1 - min(_AVERAGING, self._steps / (self._steps + 3))))


def _orthogonalised(matrix: Floats) -> Floats:
    """`matrix` with its singular values brought near 1, by five Newton-Schulz steps (Jordan et al. 2024)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return np.asarray(x.T if tall else x, np.float32)


@kernel
def _adam(
    weights: Floats,
    gradient: Floats,
    first: Floats,
    second: Floats,
    clip: np.float32,
    decay: np.float32,
    rate: np.float32,
) -> None:
    for k in range(len(weights)):
        # The tiny term keeps weights that get no gradient from decaying into slow subnormal numbers.
        slope = clip * gradient[k] + decay * weights[k] + np.float32(1e-15)
        first[k] += np.float32(1 - _MOMENTUM) * (slope - first[k])
        second[k] += np.float32(1 - _SECOND_MOMENTUM) * (slope * slope + np.float32(1e-20) - second[k])
        weights[k] -= rate * first[k] / (np.sqrt(second[k]) + np.float32(1e-8))


@kernel
def _follow(average: Floats, weights: Floats, share: np.float32) -> None:
    for k in range(len(weights)):
        average[k] += share * (weights[k] - average[k])
