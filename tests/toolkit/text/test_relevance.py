import numpy as np
import pytest

from covey_toolkit.text.relevance import Keywords, count_terms, keyword_scores

TEXTS = ["Herons nest in trees.", "", "A heron, a heron and an egret.", "Tyres wear out."]


def test_a_text_scores_by_bm25():
    rarity = np.log(1 + 3.5 / 1.5)
    damping = 1.2 * (0.25 + 0.75 * 3 / 2.25)
    assert keyword_scores("egrets", TEXTS).tolist() == pytest.approx([0, 0, rarity * 2.2 / (1 + damping), 0])


def test_updated_counts_score_like_fresh_ones():
    updated = count_terms(TEXTS).select(np.array([False, True, True, True])).followed_by(count_terms(["Herons fish."]))
    fresh = keyword_scores("heron tyres", [*TEXTS[1:], "Herons fish."])
    assert Keywords(updated).scores("heron tyres").tolist() == fresh.tolist()


def test_no_texts_have_no_scores():
    assert keyword_scores("heron", []).size == 0
