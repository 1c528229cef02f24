import pytest

from covey.evaluation.expectations import Expectation
from covey_core.tasks import Result, Reviewed

RESULT = Result(
    text="In 2025 we know of 1,240 Snow  Geese and two herons, 0.5 a day.",
    data={"total": 0, "is_bird": True, "species": [{"family": "Anatidae"}], "matched": None},
)


@pytest.mark.parametrize(
    ("expectation", "is_met"),
    [
        (("contains", "snow geese"), True),
        (("contains", 1240), True),
        (("contains", "heron"), True),
        (("contains", "5"), False),
        (("contains", "no"), False),
        (("not_contains", "geese"), False),
        (("equals", "Snow Geese"), False),
        (("pattern", r"^In \d{4}"), True),
        (("pattern", "^we"), False),
        (("equals", "anatidae", "result.data.species[0].family"), True),
        (("equals", "Anatidae", "species.0.family"), True),
        (("contains", "Anatidae", "data.species"), True),
        (("equals", "0", "data.total"), True),
        (("equals", False, "data.total"), False),
        (("equals", "TRUE", "$.data.is_bird"), True),
        (("equals", None, "data.matched"), True),
        (("equals", None, "data.missing"), False),
        (("not_contains", "a", "data.species[3]"), False),
        (("approved", True), False),
    ],
)
def test_an_expectation_is_met_or_says_why_not(expectation, is_met):
    assert (Expectation(*expectation).fault(RESULT) is None) == is_met


@pytest.mark.parametrize("wanted", [True, False])
def test_an_undecided_panel_neither_approves_nor_rejects(wanted):
    result = Result(text="a", review=Reviewed(passed=False, verdict="undecided", rounds=1))
    assert "undecided" in Expectation("approved", wanted).fault(result)
