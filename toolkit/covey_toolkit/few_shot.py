"""A classifier that learns from a few embeddings of each label, and knows when a new one is of none of them.

It is a kernel ridge regression, whose scores fall to nothing away from the examples. They become probabilities by a
softmax in which "none of these" has a place of its own. That is fitted on the examples themselves: each is scored as if
it had not been learned, and again as if its whole label had not.

The constants are for `facebook/dinov2-small`, and were chosen on the learning half of 100 kinds of CUB-200.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

SURE = 0.8
"""The probability from which an answer is named."""
_SHARPNESS = 2.0
_RIDGE = 0.03
_STRANGERS = 0.25
"""The share of new embeddings that is expected to be of no label."""
_TYPICAL_COSINE = 0.75
_USUAL_WEIGHTS = np.array([10.0, 9.0, -2.6])
"""Of the regression's score, the cosine to the label's nearest example, and a constant."""
_LEEWAY = np.array([1.0, 1.5, 0.3])
"""How far the examples are expected to move each. Few or unlike labels say little about strangers."""
_CLAIMED = 0.6
_TRUST = 3
"""A label that claims another's examples shares its probability with it. It starts with this many right claims."""
_MOST_HELD_OUT = 1500
_NEWTON_STEPS = 12


class FewShot:
    """`vectors` are of unit length, one for each of `labels`."""

    def __init__(self, vectors: Array, labels: Sequence[str]) -> None:
        order = np.argsort(labels, kind="stable")
        names, self._starts, columns = np.unique(np.array(labels)[order], return_index=True, return_inverse=True)
        self.labels: list[str] = names.tolist()
        self._vectors = vectors[order]
        kernel = _kernel(self._vectors @ self._vectors.T)
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        inverse = np.linalg.inv(kernel)
        self._coefficients = np.add.reduceat(inverse, self._starts, axis=1)
        self._weights, self._confusions = self._calibrate(inverse, columns)

    def probabilities(self, vectors: Array) -> Array:
        """For each vector, one for each of `self.labels`. What is left of 1 is that it has none of them."""
        cosines = vectors @ self._vectors.T
        features = self._features(_kernel(cosines) @ self._coefficients, cosines)
        return np.asarray(_softmax(features @ self._weights) @ self._confusions)

    def _features(self, scores: Array, cosines: Array) -> Array:
        nearest = np.maximum.reduceat(cosines, self._starts, axis=1)
        return np.stack([scores, nearest - _TYPICAL_COSINE, np.ones_like(scores)], axis=-1)

    def _calibrate(self, inverse: Array, columns: NDArray[np.intp]) -> tuple[Array, Array]:
        """The softmax's weights, and how each label's probability is shared with those that it is confused with."""
        targets = np.eye(len(self.labels), dtype=np.float32)[columns]
        without_itself = targets - self._coefficients / np.diag(inverse)[:, None]
        without_label = np.empty_like(targets)
        for start, end in zip(self._starts, [*self._starts[1:], len(columns)], strict=True):
            own = slice(start, end)
            without_label[own] = targets[own] - np.linalg.solve(inverse[own, own], self._coefficients[own])

        rows = np.arange(len(columns))[:: 1 + len(columns) // _MOST_HELD_OUT]
        cosines = self._vectors[rows] @ self._vectors.T
        cosines[np.arange(len(rows)), rows] = -1
        has_another = np.bincount(columns)[columns[rows]] > 1
        known = self._features(without_itself[rows], cosines)[has_another]
        cosines[columns[rows, None] == columns] = -1
        strange = self._features(without_label[rows], cosines)[has_another]
        truths = np.concatenate([targets[rows][has_another], np.zeros(strange.shape[:2])])
        weights = _fit(np.concatenate([known, strange]), truths, np.repeat([1 - _STRANGERS, _STRANGERS], len(known)))
        claims = _softmax(known @ weights) >= _CLAIMED
        counts = claims.T @ truths[: len(known)]
        confusions = (counts + counts.T) / 2 + _TRUST * np.eye(len(self.labels))
        return weights, confusions / confusions.sum(axis=1, keepdims=True)


def _kernel(cosines: Array) -> Array:
    return np.asarray(np.exp(_SHARPNESS * (cosines - 1)))


def _softmax(logits: Array) -> Array:
    """With a further outcome, whose logit is 0."""
    top = np.maximum(logits.max(axis=1, keepdims=True), 0)
    odds = np.exp(logits - top)
    return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + np.exp(-top)))


def _fit(features: Array, truths: Array, shares: Array) -> Array:
    """The likeliest weights near the usual ones, by Newton's method."""
    weights, precision = _USUAL_WEIGHTS, np.diag(_LEEWAY**-2)
    for _ in range(_NEWTON_STEPS):
        chances = _softmax(features @ weights)
        expected = np.einsum("nk,nkf->nf", chances, features)
        gradient = shares @ (expected - np.einsum("nk,nkf->nf", truths, features))
        spread = (features * (shares[:, None] * chances)[..., None]).reshape(-1, 3).T @ features.reshape(-1, 3)
        curvature = spread - (shares[:, None] * expected).T @ expected
        step = np.linalg.solve(curvature + precision, gradient + precision @ (weights - _USUAL_WEIGHTS))
        weights = weights - step / max(1, np.abs(step / _LEEWAY).max() / 3)  # A long step can overshoot.
    return weights
