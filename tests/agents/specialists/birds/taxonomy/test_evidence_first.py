"""On the model engine, a model's words stand only if they keep to the checklist."""

import json

import pytest

from covey.testing import call, refuse, say

FAMILY = "What family is the Shoebill in?"
STATUS = "Is the Mallard endangered?"
SHARED = "Are the Kea and the Common Raven in the same family?"
COUNT = "How many species of kiwi are there?"

RIGHT = [
    (FAMILY, "The Shoebill is in the family Balaenicipitidae."),
    (FAMILY, "Balaenicipitidae"),
    (FAMILY, "The shoebill (*Balaeniceps rex*), a large bird, belongs to Balaenicipitidae, and is its only member."),
    (COUNT, "AviList 2025 recognises 5 kiwi species."),
    (STATUS, "No, the Mallard is not endangered. Its Red List category is Least Concern (LC)."),
    (STATUS, "No. It is listed as Least Concern on the IUCN Red List of Threatened Species."),
    ("Is the Kakapo endangered?", "Yes, the Kakapo is Critically Endangered."),
    ("Is the Kea threatened?", "Yes, the Kea is threatened: it is rated Endangered (EN)."),
    ("Is the Kea in Strigopidae?", "Yes, the Kea is a parrot of the family Strigopidae."),
    ("What is the scientific name of the Snow Goose?", "Its scientific name is Anser caerulescens."),
    ("What is Turdus merula called in English?", "Turdus merula is the Common Blackbird."),
    (SHARED, "No, they are not in the same family. The Kea is in Strigopidae, and the Northern Raven is in Corvidae."),
    (COUNT, "There are five species of kiwi."),
    ("How many subspecies has the Snow Goose?", "The Snow Goose has 2 subspecies."),
    ("Tell me about the Kea", "The Kea (Nestor notabilis) is an Endangered parrot."),
]
WRONG = [
    (FAMILY, "The Shoebill is in the family Ciconiidae."),
    (FAMILY, "The Shoebill is in the stork family."),
    (FAMILY, "The Shoebill is not in the family Balaenicipitidae."),
    (FAMILY, "The checklist cannot place the Shoebill in a family."),
    (FAMILY, "The Shoebill is a large bird."),
    (FAMILY, "The Shoebill (Balaeniceps maximus) is in the family Balaenicipitidae."),
    (FAMILY, "The Shoebill is in Balaenicipitidae and is Critically Endangered."),
    (FAMILY, "The Shoebill is in Balaenicipitidae, as is the Grey Heron."),
    (FAMILY, "The Shoebill is in Balaenicipitidae, and 3,300 are left."),
    (FAMILY, "The Shoebill is in Balaenicipitidae: see https://example.org/shoebill"),
    (FAMILY, "Balaenicipitidae. Use get_bird_info to learn more."),
    (FAMILY, "There was an error with the arguments for Balaenicipitidae."),
    (FAMILY, say("The Shoebill is in the family Balaenicipitidae, which", finish="length")),
    (FAMILY, " "),
    (STATUS, "Yes, the Mallard is Least Concern."),
    (STATUS, "The Mallard is endangered, though listed as Least Concern."),
    ("Is the Kea endangered?", "No, the Kea is Endangered."),
    ("Is the Kea endangered?", "The Kea is not endangered."),
    ("Is the Kea a duck?", "Yes, it is in the family Strigopidae."),
    ("Tell me about the Kea", "The Kea is a duck of the family Strigopidae."),
    ("What does the Kea eat?", "The Kea (Nestor notabilis) eats fish."),
    (SHARED, "Yes, the Kea is in Strigopidae and the Northern Raven in Corvidae."),
    (SHARED, "They are in the same family."),
    (SHARED, "The Kea is in Corvidae, and the Northern Raven is in Strigopidae."),
    (COUNT, "There are 6 species of kiwi."),
    (COUNT, "There are 5 species of kiwi. None is threatened."),
    (COUNT, "There are five species of kiwi that have a Vulnerable status."),
    (COUNT, "There are fewer than 5 species of kiwi."),
    ("Tell me about the Kea", "The Kea is in Strigopidae. It is not at risk."),
    ("Tell me about the Kea", "The Kea is in Strigopidae, and is its only member."),
    ("Compare the kea and the kakapo", "Both are in Strigopidae. The kea is more threatened than the kakapo."),
    (COUNT, "AviList has 5. So there is one species of kiwi."),
    ("Is the Dodo extinct?", "The Dodo was once thought Extinct, but has since been seen."),
    ("Is the Kea threatened?", "The Kea is Endangered due to hunting."),
    (COUNT, "There is 1 species of kiwi, of 5."),
    ("What family is the robin in?", "The European Robin is in Muscicapidae."),
    ("What family is the Rainbow Dragonbird in?", "It is in the family Corvidae."),
]


@pytest.fixture
def ask(run_task, scripted):
    def asking(text, *replies, **options):
        scripted.script(*replies)
        task, _ = run_task("taxonomy", text, **options)
        assert task.error is None
        return task.result

    return asking


@pytest.mark.parametrize(("question", "answer"), RIGHT)
def test_an_answer_that_keeps_to_the_findings_is_the_models_own(ask, question, answer):
    result = ask(question, answer)
    assert result.warnings == []
    assert result.engine == "model"
    assert result.text.startswith(answer)
    assert result.data == ask(question, engine="direct").data


@pytest.mark.parametrize(("question", "answer"), WRONG)
def test_any_other_gives_way_to_the_direct_answer_with_a_warning(ask, question, answer):
    result, direct = ask(question, answer), ask(question, engine="direct")
    assert (result.engine, result.text, result.data) == ("direct", direct.text, direct.data)
    assert "the model's was not used" in result.warnings[-1]


@pytest.mark.parametrize(
    ("question", "is_whole"),
    [
        (FAMILY, True),
        (COUNT, True),
        ("Is a guillemot a gull?", True),
        ("robin", True),
        ("What does the Kea eat?", False),
        ("endangered kiwis of Stewart Island", False),
        ("What family is the Rainbow Dragonbird in?", False),
    ],
)
def test_auto_calls_the_model_only_if_something_was_ignored(ask, scripted, question, is_whole):
    result = ask(question, "Birds have wings.", engine="auto")
    assert (not result.data["ignored"], not scripted.requests) == (is_whole, is_whole)
    assert result.text == ask(question, engine="direct").text


@pytest.mark.parametrize("added", ["It hunts at night for big lungfish", "It is native to Brazil"])
def test_what_the_model_adds_from_memory_is_named_in_a_warning(ask, added):
    result = ask(FAMILY, f"The Shoebill is in Balaenicipitidae. {added}.")
    assert result.engine == "model"
    assert added.split()[-1] in result.warnings[0]


def test_the_model_is_told_the_findings_in_one_short_request(ask, scripted):
    ask("List the hummingbirds", "There are many.")
    [request] = scripted.requests
    assert "363 species" in request["messages"][-1]["content"]
    assert len(json.dumps([request["messages"], request["tools"]])) < 2200


def test_a_list_that_the_model_only_counts_follows_its_answer(ask):
    result = ask("List the kiwis", "There are 5 species of kiwi.")
    assert result.engine == "model"
    assert "Apteryx owenii" in result.text


def test_a_guess_at_a_typo_is_owned_up_to_whoever_words_the_answer(ask):
    assert "No bird is spelled" in ask("What family is the Perigrine Falcon in?", "It is in Falconidae.").text


def test_the_model_may_look_up_what_the_plan_could_not_and_the_answer_says_what_it_took(ask):
    looking = call("get_bird_info", name="Kea", verbose=True)
    result = ask("Which family has that clever alpine thief?", looking, "The Kea is in Strigopidae.")
    assert result.engine == "model"
    assert result.data["matched"]["common_name"] == "Kea"
    assert "took it to mean: Kea" in result.warnings[0]


def test_a_stray_call_leaves_the_data_alone(ask):
    result = ask(FAMILY, call("list_species"), "It is in Balaenicipitidae.")
    assert (result.engine, result.data["total"]) == ("model", 1)


def test_an_argument_that_may_be_a_misnamed_one_is_answered_with_what_would_work(ask, scripted):
    ask(FAMILY, call("list_species", family="Corvidae"), "It is in Balaenicipitidae.")
    assert "Call it as list_species(taxon: string" in scripted.requests[-1]["messages"][-1]["content"]


def test_a_model_that_only_calls_tools_gives_way(ask):
    assert ask(FAMILY, lambda _: call("get_bird_info", name="Shoebill")).engine == "direct"


def test_an_unchecked_answer_is_not_streamed(ask, scripted):
    ask(FAMILY, "It is in Ciconiidae.", stream=True)
    assert not scripted.requests[0].get("stream")


def test_a_providers_failure_still_fails_the_task(run_task, scripted):
    scripted.script(refuse(401))
    assert run_task("taxonomy", FAMILY)[0].error.code == "bad_api_key"
