import numpy as np
import pytest

from covey_toolkit.few_shot import SURE, FewShot


@pytest.mark.parametrize(("labels", "each"), [(1, 1), (1, 6), (2, 3), (30, 5)])
def test_it_is_sure_of_its_own_labels_and_not_of_a_stranger_however_few_it_knows(labels, each):
    chance = np.random.default_rng(0)
    centres = chance.normal(size=(labels + 1, 64))

    def near(places):
        vectors = centres[places] + 0.3 * chance.normal(size=(len(places), 64))
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    places = chance.permutation(np.repeat(np.arange(labels), each))
    model = FewShot(near(places), [f"{place:02}" for place in places])
    *known, stranger = model.probabilities(near(np.arange(labels + 1)))
    assert min(np.diag(known)) >= SURE
    assert stranger.sum() < 1 - SURE
