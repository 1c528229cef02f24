"""Kernel ridge regression from a few examples an agent. It has a closed form, so training is one linear solve."""

import math
from collections.abc import Collection, Sequence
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
BALANCE = 0.15
LOWEST_THRESHOLD = 0.16
THRESHOLD_SLOPE = 0.058
THRESHOLD_WITHOUT_ENCODER = 0.1
TEMPERATURE = 0.085
TEMPERATURE_WITHOUT_ENCODER = 0.07

# The solve is cubic in the number of examples that carry a weight. Beyond this, all are fitted but only some carry one.
MOST_ANCHORS = 3000
MOST_CANDIDATES = 20
NEAREST_SHOWN = 3
_PENALTY = 2.0


@dataclass(frozen=True)
class TrainingExample:
    """An example's text as its author wrote it and as the classifier reads it, with its specialist."""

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
    is_readable: bool = True
    """False if the encoder cannot read the text, and no example is spelled like it."""


class Classifier:
    """Scores texts against the agents' examples.

    `vectors` has a row for each example, or is None when there is no encoder.
    """

    def __init__(self, examples: Sequence[TrainingExample], vectors: Vectors | None) -> None:
        self._names = sorted({example.specialist for example in examples})
        targets = np.array([[example.specialist == name for name in self._names] for example in examples], np.float32)
        anchors = np.linspace(0, len(examples) - 1, min(len(examples), MOST_ANCHORS)).round().astype(int)
        self._anchors = [examples[row] for row in anchors]
        self._spellings = Spellings([example.read_as for example in self._anchors])
        self._vectors = None if vectors is None else vectors[anchors]
        self._centroids = None if vectors is None else unit(targets.T @ vectors)
        kernel, _ = self._compare([example.read_as for example in examples], vectors)
        self._weights = _solve(kernel, anchors, targets)
        # An agent with little more than its description has less to be near to, and would lose every close call.
        sizes = targets.sum(axis=0)
        # So would one with ten examples beside a built-in one with over a hundred.
        self._boost = (1 + 1 / sizes) * (sizes.max() / sizes) ** BALANCE
        if vectors is None:
            self._threshold = THRESHOLD_WITHOUT_ENCODER
            self._temperature = TEMPERATURE_WITHOUT_ENCODER
        else:
            # The more examples there are, the nearer an unrelated request comes to one of them by chance.
            self._threshold = max(LOWEST_THRESHOLD, THRESHOLD_SLOPE * math.log(len(self._anchors)))
            self._temperature = TEMPERATURE

    def score(self, texts: Sequence[str], vectors: Vectors | None) -> tuple[Matrix, Matrix]:
        """For each text, a score for each agent, and its similarity to each example."""
        kernel, similarities = self._compare(texts, vectors)
        scores = kernel @ self._weights
        if vectors is not None and self._centroids is not None:
            # The regression tells agents apart. The centroid tells whether the request is on their subject at all.
            scores += CENTROID_WEIGHT * vectors @ self._centroids.T
        return scores * self._boost, similarities

    def without(self, scores: Matrix, names: Collection[str]) -> Matrix:
        """Rows of scores in which these agents cannot win. If those are all there are, they keep their order."""
        return scores - _PENALTY * np.array([name in names for name in self._names], np.float32)

    def verdict(self, scores: Matrix, similarities: Matrix) -> Verdict:
        """Turn one text's rows of the two results of `score` into probabilities and nearest examples."""
        logits = np.append(scores, self._threshold).astype(np.float64) / self._temperature
        odds = np.exp(logits - logits.max())
        *shares, nobody = (odds / odds.sum()).round(4).tolist()
        best = np.argsort(-scores)[:MOST_CANDIDATES].tolist()
        candidates = [Candidate(specialist=self._names[at], score=shares[at]) for at in best]
        # With only one agent, the runner-up is minus infinity.
        ranked = np.sort(np.append(logits[:-1], -math.inf))
        lead = float(ranked[-1] - ranked[-2])
        fit = float(scores.max()) / self._threshold
        return Verdict(candidates, nobody, fit, lead, self._nearest(similarities))

    def _nearest(self, similarities: Matrix) -> list[Example]:
        count = min(NEAREST_SHOWN, len(similarities))
        nearest = []
        for index in np.argpartition(-similarities, range(count))[:count]:
            example = self._anchors[index]
            similarity = float(similarities[index])
            if similarity > 0:
                nearest.append(
                    Example(text=example.text, specialist=example.specialist, similarity=round(similarity, 3))
                )
        return nearest

    def _compare(self, texts: Sequence[str], vectors: Vectors | None) -> tuple[Matrix, Matrix]:
        """The kernel between the texts and the anchors, and their plain similarities."""
        spelling = self._spellings.compare(texts)
        if vectors is None or self._vectors is None:
            return spelling, spelling
        meaning = vectors @ self._vectors.T
        return np.expm1(SHARPNESS * meaning) / math.expm1(SHARPNESS) + SPELLING_WEIGHT * spelling, meaning


def _solve(kernel: Matrix, anchors: Sequence[int] | np.ndarray, targets: Matrix) -> Matrix:
    """Each anchor's weight for each agent. `kernel` compares every example with every anchor."""
    identity = np.eye(len(anchors))
    if len(anchors) == len(kernel):
        return np.linalg.solve(kernel + RIDGE * identity, targets).astype(np.float32)
    tall = kernel.astype(np.float64)
    penalty = RIDGE * tall[anchors] + 1e-4 * identity  # Repeated examples would make it singular.
    return np.linalg.solve(tall.T @ tall + penalty, tall.T @ targets).astype(np.float32)
