"""Every word of a question is answered, or owned up to. A table shares one worker, which is slow to set up."""

from covey_core.messages import Message
from covey_store.knowledge import lists

KIWIS = 5
CRANES = 15
GARDEN = ["Erithacus rubecula", "Tyto alba", "Strix aluco", "Streptopelia turtur", "Parus major", "Cyanistes caeruleus"]


def names(result):
    return [each["common_name"] for each in result.data["species"]]


def test_what_the_checklist_cannot_answer_is_owned_up_to_first(ask):
    for question, ignored in {
        "threatened parrots in Peru": ["Peru"],
        "Which is the heaviest swan?": ["heaviest"],
        "what do shoebills eat": ["eat"],
        "red parrots": ["red"],
        "Which owls are endangered and nocturnal?": ["nocturnal"],
        "Was the Bald Eagle endangered in 1990?": ["Was", "1990"],
        "Is the kea bigger than the kaka?": ["bigger"],
        "How many species of dragon are there?": ["How", "many", "dragon"],
    }.items():
        result = ask(question)
        assert result.data["ignored"] == ignored, question
        assert result.text.startswith("The checklist cannot answer for"), question
        assert result.text.startswith(result.warnings[0]), question
        assert result.unanswered, question
        assert "answer" not in result.data, question


def test_a_question_within_the_checklist_has_nothing_ignored(ask):
    for question, said in {
        "Hi! Could you please tell me the family of the Shoebill? Thanks": "Balaenicipitidae",
        "I saw a Mallard x Gadwall hybrid, what family?": "Anatidae",
        "what's the sceintific name of the kea": "Nestor notabilis",
        "banding code for the Sooty Shearwater": "SOSH",
        "ebird code for the Sooty Shearwater": "sooshe",
        "what does BCCH stand for": "Black-capped Chickadee",
        "What is Parus atricapillus called now?": "inferred",
        "which families have only one species": "each family that has only one species",
        "which has more species, Corvidae or Paridae?": "The most species: Corvidae.",
        "Which is more endangered, the Andean Condor or the California Condor?": "California Condor is more",
    }.items():
        result = ask(question)
        assert result.data["ignored"] == [], question
        assert said in result.text, question


def test_yes_or_no_is_said_only_where_the_checklist_settles_it(ask):
    for question, answer in {
        "Is the Kea a parrot?": True,
        "Are keas parrots?": True,
        "Is the European Robin a thrush?": False,
        "is a guillemot a gull": False,
        "Is Tyto in Strigidae?": False,
        "Does Corvidae include the jays?": True,
        "Are crows and jays in the same family?": True,
        "Are swifts and swallows in the same order?": False,
        "Is the Hooded Crow the same species as the Carrion Crow?": True,
        "Are all kiwis threatened?": False,
        "Are any grebes extinct?": True,
        "Is the Kea related to the Kakapo?": True,
        "Are flamingos closely related to grebes?": None,
        "Is the Mew Gull the same as the Short-billed Gull?": None,
    }.items():
        result = ask(question)
        assert (result.data.get("answer"), result.data["ignored"]) == (answer, []), question
        assert {"Yes.": True, "No.": False}.get(result.text.split()[0]) == answer, question


def test_lists_leave_out_what_is_denied_and_relatives_leave_out_the_bird(ask):
    for question, birds in {
        "Strigopidae except Nestor": ["Kakapo"],
        "birds in Strigopidae that are not the Kea or the Kakapo": ["Norfolk Kaka", "New Zealand Kaka"],
        "what are the relatives of the kea": ["Norfolk Kaka", "New Zealand Kaka"],
        "what else is in the same genus as the Blue Jay?": ["Steller's Jay"],
    }.items():
        result = ask(question)
        assert (sorted(names(result)), result.data["ignored"]) == (sorted(birds), []), question
    assert {name.split()[-1] for name in names(ask("list the curlews"))} == {"Curlew"}


def test_a_follow_up_narrows_or_picks_from_the_last_answer(ask):
    kiwis = names(ask("List the kiwis", thread_id="pick"))
    assert names(ask("the second one", thread_id="pick")) == [kiwis[1]]

    ask("goldfinch", thread_id="name")
    assert names(ask("the American one", thread_id="name")) == ["American Goldfinch"]

    threatened = ask("threatened cranes", thread_id="narrow")
    assert 0 < threatened.data["total"] < CRANES
    assert names(ask("which of them are critically endangered?", thread_id="narrow")) == ["Siberian Crane"]
    assert names(ask("what about ibises?", thread_id="narrow")) == names(ask("critically endangered ibises"))

    ask("List the owls", thread_id="page")
    assert ask("next page", thread_id="page").data["page"] == 2

    assert ask("List the kiwis", thread_id="past").data["total"] == KIWIS
    assert "names no bird as the ninth" in ask("the ninth one", thread_id="past").text


def test_a_follow_up_takes_no_bird_from_an_answers_prose(ask):
    assert "Eastern Barn Owl" in ask("Tyto alba", thread_id="t").text
    assert names(ask("is it threatened?", thread_id="t")) == ["Western Barn Owl"]
    history = [Message(role="user", content="Tell me about the Kea"), Message(role="assistant", content="Not an Emu.")]
    assert names(ask("is it threatened?", earlier=history)) == ["Kea"]


def test_a_saved_place_filters_lists_and_settles_names(ask, bench):
    bench.store.write(lists.save, "local", "Long Meadow", GARDEN)
    here = {"place": "long meadow"}
    for question, context, kind, birds in [
        ("owls in Long Meadow", None, "list", ["Western Barn Owl", "Tawny Owl"]),
        ("which birds of long meadow are threatened?", None, "list", ["European Turtle Dove"]),
        ("robin", here, "local", ["European Robin"]),
        ("Barn Owl", here, "local", ["Western Barn Owl"]),
        ("tit", here, "ambiguous", ["Eurasian Blue Tit", "Great Tit"]),
    ]:
        result = ask(question, context=context)
        assert (result.data["match"], names(result), result.data["ignored"]) == (kind, birds, []), question
    assert ask("Is the Kea found in Long Meadow?").data["answer"] is False
    assert ask("Is the Tawny Owl found in Long Meadow?").data["answer"] is True


def test_a_place_is_its_owners_alone(ask, bench):
    bench.store.write(lists.save, "local", "Exmoor", GARDEN)
    assert ask("owls in Exmoor", owner="other").data["ignored"] == ["Exmoor"]
    task, _ = bench.run("taxonomy", "robin", context={"place": "Exmoor"}, owner="other")
    assert task.error.code == "unknown_place"


def test_a_follow_up_passes_over_another_specialists_answer_and_takes_a_correction(ask, run_task):
    kiwis = names(ask("List the kiwis", thread_id="t"))
    assert names(ask("the last one", thread_id="t")) == kiwis[-1:]
    assert run_task("research", "what does it eat?", thread_id="t")[0].result.data["ignored"] == []
    assert names(ask("is it threatened?", thread_id="t")) == kiwis[-1:]
    assert names(ask("not the Kea, the Shoebill", thread_id="t")) == ["Shoebill"]


def test_a_country_that_is_also_a_bird_is_a_place(ask):
    assert ask("threatened cranes in Turkey").data["ignored"] == ["Turkey"]
