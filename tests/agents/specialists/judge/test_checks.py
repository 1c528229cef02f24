import pytest

from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.registry import CHECKS
from covey_toolkit.text import embeddings

SOURCE = (
    "The Forth Bridge was completed in 1890 near Edinburgh. It was designed by Benjamin Baker and is 2,467 metres "
    "long. Kiwis cannot fly. The barn owl hunts at night and eats small mammals. Canberra is the capital of Australia. "
    "Sydney is its largest city. The kea lays 4 eggs and lives 21 years."
)
FAITHFUL = (
    "According to the sources, the Forth Bridge was completed in 1890 near Edinburgh [1]. Benjamin Baker designed it. "
    "The barn owl eats small mammals, and hunts at night. Canberra is the capital of Australia."
)


def check(name, answer="", **rest):
    return CHECKS[name](Case(answer=answer, **rest))


@pytest.mark.parametrize(
    "answer",
    [
        "The Forth Bridge was finished in 1890.",
        "It is about 2500 metres long.",
        "Kiwis are flightless.",
        "Barn owls feed on small mammals, hunting after dark.",
        "Australia's capital city is Canberra.",
        "The kea lays four eggs [7].",
        "The kea lives twenty-one years.",
        FAITHFUL,
    ],
)
def test_grounding_approves_a_faithful_rewording(answer):
    assert check("grounding", answer, sources=[SOURCE]).vote == "approve"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("The Forth Bridge was completed in 1899.", "1899"),
        ("The Forth Bridge was completed in about 1895.", "1895"),
        ("The kea lays 21 eggs.", "has 4 where"),
        ("The bridge was designed by Thomas Telford.", "Telford"),
        ("Sydney is the capital of Australia.", "has Canberra"),
        ("Kiwis can fly.", "opposite"),
        ("The Forth Bridge was not completed in 1890.", "opposite"),
        ("Barn owls eat large mammals.", "says small"),
        ("The moon is made of cheese.", "cheese"),
    ],
)
def test_grounding_rejects_a_short_answer_with_one_thing_wrong(answer, reason):
    opinion = check("grounding", answer, sources=[SOURCE])
    assert (opinion.vote, opinion.sentences) == ("reject", [answer])
    assert reason in opinion.feedback.replace(answer, "")


@pytest.mark.parametrize(
    "added",
    ["Painters coat its steel girders with crimson enamel.", "The kea lays 9 eggs.", "Kiwis can fly."],
)
@pytest.mark.parametrize("has_encoder", [True, False])
def test_grounding_names_only_the_unsupported_sentence_of_a_long_answer(added, has_encoder, monkeypatch):
    if not has_encoder:
        monkeypatch.setattr(embeddings, "get_encoder", lambda: None)
        added = added.replace("crimson", "glossy crimson")
    opinion = check("grounding", f"{FAITHFUL} {added}", sources=[SOURCE])
    assert (opinion.vote, opinion.sentences) == ("reject", [added])


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Can kiwis fly?", "Yes"),
        ("What is the capital of Australia?", "Sydney"),
        ("", "Barn owls eat fish."),
        ("Who painted it?", "The sources do not mention who painted it."),
    ],
)
def test_grounding_abstains_where_words_cannot_tell(question, answer):
    assert check("grounding", answer, question=question, sources=[SOURCE]).vote == "abstain"


def test_a_question_is_no_source_for_an_answer_that_says_it_back():
    asked = {"question": "Was the bridge completed in 1950?", "sources": [SOURCE]}
    assert check("grounding", "The bridge was completed in 1950.", **asked).vote == "reject"


@pytest.mark.parametrize(
    ("question", "answer", "vote"),
    [
        ("", "The Blue Jay is a member of the crow family, Corvidae.", "approve"),
        ("", "The Bald Eagle is in the order Accipitriformes. Its IUCN status is Least Concern (LC).", "approve"),
        ("", "The Blue Jay is not endangered.", "approve"),
        ("What is the scientific name of the Blue Jay?", "Cyanocitta cristata", "approve"),
        ("Which order is the Corvidae in?", "Passeriformes", "approve"),
        ("Which family is the Blue Jay in?", "Paridae", "reject"),
        ("What genus is the Blue Jay in?", "Corvus", "reject"),
        ("", "The Blue Jay (Corvus corax) is in the Corvidae.", "reject"),
        ("", "The noisy Blue Jay of Canada belongs to the Paridae.", "reject"),
        ("", "The ostrich is in the family Anatidae.", "reject"),
        ("", "The Kakapo is Least Concern.", "reject"),
        ("", "The Corvidae has 12 species.", "reject"),
        ("", "The Kakapo is critically endangered and eats cars.", "abstain"),
        ("", "The Blue Jay is endangered in Ohio.", "abstain"),
        ("", "The Blue Jay is hunted by Accipitridae.", "abstain"),
        ("What hunts the Blue Jay?", "Accipitridae", "abstain"),
        ("", "Paris is in France.", "abstain"),
    ],
)
def test_bird_facts_are_settled_only_as_far_as_the_checklist_goes(question, answer, vote):
    assert check("bird_facts", answer, question=question).vote == vote


@pytest.mark.parametrize(
    ("answer", "vote"),
    [
        ("```python\ndef f():\n    return 1\n```", "approve"),
        ("```python\n>>> 1 + 1\n2\n```", "approve"),
        ("```py\ndef f(:\n```", "reject"),
        ("def f(x)\n    return x", "reject"),
        ('```json\n{"a": 1,,}\n```', "reject"),
        ("```rust\nfn main() {}\n```", "abstain"),
    ],
)
def test_code_must_parse(answer, vote):
    assert check("code", answer).vote == vote


def test_code_is_not_run(tmp_path):
    assert check("code", f"```python\nopen({str(tmp_path / 'ran')!r}, 'w')\n```").vote == "approve"
    assert not (tmp_path / "ran").exists()


def test_readability_objects_to_run_on_and_repeated_sentences_but_not_to_long_words():
    assert check("readability", "Phalacrocoracidae: Suliformes.").vote == "approve"
    assert "Split" in check("readability", "and then it flew on " * 20).feedback
    assert "once" in check("readability", "The kea is a parrot. " * 4).feedback


@pytest.mark.parametrize(
    ("front", "other", "vote"),
    [
        ("What's the capital of Peru?", "which is capital of peru", "reject"),
        ("What is the capital of Perú?", {"front": "which is capital of peru", "back": "X"}, "reject"),
        ("bank", {"front": "bank", "back": "a river's edge"}, "approve"),
        ("Translate: tâche", "Translate: tache", "approve"),
        ("s'attendre à", "attendre à", "approve"),
        ("काम", "कम", "approve"),
        ("What is 2 + 3?", "What is 2 - 3?", "approve"),
        ("Which family is the Blue Jay in?", "Which family is the Green Jay in?", "approve"),
        ("What is vitamin A?", "What is vitamin C?", "approve"),
    ],
)
def test_a_duplicate_is_the_same_question_not_a_similar_one(front, other, vote):
    assert check("duplicates", "x", question=front, others=[other]).vote == vote


@pytest.mark.parametrize(
    ("source", "question", "right", "wrong"),
    [
        ("The mill opened in 1802 and burned in 1911.", "When did the mill burn?", "In 1911.", "In 1802."),
        ("In 2019 we ringed 33 owls. In 2020 we ringed 57 owls.", "How many owls in 2020?", "57", "33"),
        ("Imran planned the route and Beth carried the maps.", "Who carried the maps?", "Beth", "Imran"),
    ],
)
def test_a_bare_reply_must_be_what_the_sources_say_to_its_question(source, question, right, wrong):
    votes = [check("grounding", each, question=question, sources=[source]).vote for each in (right, wrong)]
    assert (votes[0], votes[1] == "approve") == ("approve", False)


@pytest.mark.parametrize(
    ("question", "answer", "vote"),
    [
        ("Which order is the Shoebill in?", "Balaenicipitidae", "reject"),
        ("What is the Latin name of the Rook?", "Corvidae", "reject"),
        ("What family is the Rook in?", "The Rook is in the order Passeriformes.", "abstain"),
        ("Which order is the family Corvidae in?", "Passeriformes", "approve"),
    ],
)
def test_a_true_fact_of_another_kind_than_was_asked_is_no_answer(question, answer, vote):
    assert check("bird_facts", answer, question=question).vote == vote
