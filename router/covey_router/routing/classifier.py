"""Kernel ridge regression from a few examples an agent. It has a closed form, so training is one linear solve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.tasks import Candidate, Example
from covey_router.routing.features import Matrix, Spellings, unit
from covey_toolkit.text.embeddings import Vectors

# All chosen on the validation files of CLINC150 and Banking77, and on small rosters drawn from them.
SHARPNESS = 2.5
SPELLING_WEIGHT = 0.15
CENTROID_WEIGHT = 0.5
RIDGE = 0.1
LOWEST_BAR = 0.16
BAR_SLOPE = 0.058
TEMPERATURE = 0.085
TEMPERATURE_WITHOUT_ENCODER = 0.07

# The solve is cubic in the number of examples that carry a weight. Beyond this, all teach but only some carry one.
MOST_ANCHORS = 3000
MOST_CANDIDATES = 20
NEAREST_SHOWN = 3


@dataclass(frozen=True)
class Lesson:
    """One training example: the text as its author wrote it, and as the classifier reads it."""

    text: str
    read_as: str
    specialist: str


@dataclass(frozen=True)
class Verdict:
    candidates: list[Candidate]
    """Probabilities, best first. With `nobody`, and any beyond `MOST_CANDIDATES`, they add up to 1."""
    nobody: float
    """The probability of "none of these"."""
    fit: float
    """The best score as a multiple of the score that "none of these" always has."""
    lead: float
    """The log-odds of the best candidate against the next."""
    nearest: list[Example]


class Classifier:
    """`vectors` has a row for each lesson, or is None when there is no encoder."""

    def __init__(self, lessons: Sequence[Lesson], vectors: Vectors | None) -> None:
        self._names = sorted({lesson.specialist for lesson in lessons})
        targets = np.array([[lesson.specialist == name for name in self._names] for lesson in lessons], np.float32)
        anchors = np.linspace(0, len(lessons) - 1, min(len(lessons), MOST_ANCHORS)).round().astype(int)
        self._anchors = [lessons[row] for row in anchors]
        self._spellings = Spellings([lesson.read_as for lesson in self._anchors])
        self._vectors = None if vectors is None else vectors[anchors]
        self._centroids = None if vectors is None else unit(targets.T @ vectors)
        kernel, _ = self._compare([lesson.read_as for lesson in lessons], vectors)
        self._weights = _solve(kernel, anchors, targets)
        # An agent with little more than its description has less to be near to, and would lose every close call.
        self._stretch = 1 + 1 / targets.sum(axis=0)
        if vectors is None:
            self._bar, self._temperature = 0.1, TEMPERATURE_WITHOUT_ENCODER
        else:
            # The more examples there are, the nearer an unrelated request comes to one of them by chance.
            self._bar, self._temperature = max(LOWEST_BAR, BAR_SLOPE * math.log(len(self._anchors))), TEMPERATURE

    def score(self, texts: Sequence[str], vectors: Vectors | None) -> tuple[Matrix, Matrix]:
        """For each text, a score for each agent, and its similarity to each example."""
        kernel, similarities = self._compare(texts, vectors)
        scores = kernel @ self._weights
        if vectors is not None and self._centroids is not None:
            # The regression tells agents apart. The centroid tells whether the request is on their subject at all.
            scores += CENTROID_WEIGHT * vectors @ self._centroids.T
        return scores * self._stretch, similarities

    def verdict(self, scores: Matrix, similarities: Matrix) -> Verdict:
        """What one row of each result of `score` comes to."""
        logits = np.append(scores, self._bar).astype(np.float64) / self._temperature
        odds = np.exp(logits - logits.max())
        *shares, nobody = (odds / odds.sum()).round(4).tolist()
        best = np.argsort(-scores)[:MOST_CANDIDATES].tolist()
        candidates = [Candidate(specialist=self._names[at], score=shares[at]) for at in best]
        closest = np.argpartition(-similarities, range(min(NEAREST_SHOWN, len(similarities))))[:NEAREST_SHOWN]
        near = [(self._anchors[at], float(similarities[at])) for at in closest]
        nearest = [
            Example(text=lesson.text, specialist=lesson.specialist, similarity=round(similarity, 3))
            for lesson, similarity in near
            if similarity > 0
        ]
        second, first = map(float, np.sort(np.append(logits[:-1], -math.inf))[-2:])
        return Verdict(candidates, nobody, float(scores.max()) / self._bar, first - second, nearest)

    def _compare(self, texts: Sequence[str], vectors: Vectors | None) -> tuple[Matrix, Matrix]:
        spelling = self._spellings.compare(texts)
        if vectors is None or self._vectors is None:
            return spelling, spelling
        meaning = vectors @ self._vectors.T
        return np.expm1(SHARPNESS * meaning) / math.expm1(SHARPNESS) + SPELLING_WEIGHT * spelling, meaning


def _solve(kernel: Matrix, anchors: Sequence[int] | np.ndarray, targets: Matrix) -> Matrix:
    """Each anchor's weight for each agent. `kernel` compares every lesson with every anchor."""
    identity = np.eye(len(anchors))
    if len(anchors) == len(kernel):
        return np.linalg.solve(kernel + RIDGE * identity, targets).astype(np.float32)
    tall = kernel.astype(np.float64)
    penalty = RIDGE * tall[anchors] + 1e-4 * identity  # Repeated examples would make it singular.
    return np.linalg.solve(tall.T @ tall + penalty, tall.T @ targets).astype(np.float32)
