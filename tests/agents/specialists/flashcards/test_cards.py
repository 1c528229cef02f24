import io
import json
import sqlite3
import zipfile

import pytest

from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.decks import read_deck, write_deck
from covey_core.errors import BadRequest


def studio(body):
    """Writes one sound card and one wrong one, mends and enriches when asked, and as a judge rejects "Sydney"."""
    system, asked = body["messages"][0]["content"], body["messages"][-1]["content"]
    if "one judge on a panel" in system:
        vote = "reject" if "Sydney" in asked else "approve"
        return json.dumps({"vote": vote, "score": 0.5, "feedback": "Check the city.", "sentences": ["Sydney"]})
    card = {"front": "Capital of Australia?", "back": "Canberra", "verdict": "approved"}
    if asked.startswith("Write"):
        return "Here:\n```json\n" + json.dumps(
            {"cards": [{"front": "Capital of Peru?", "back": "Lima"}, card | {"back": "Sydney"}]}
        )
    if "keys added" in asked:
        return json.dumps({"front": "Changed", "back": "Changed", "examples": ["An example."]})
    return json.dumps(card) if "rejected" in asked else "I would rather not."


def test_cards_are_written_judged_revised_and_enriched(run_task, scripted):
    scripted.script(studio)
    context = {"subject": "History", "extras": ["examples"], "pedagogy": True}
    result = run_task("flashcards", "Make two hard cards on capitals", context=context)[0].result
    cards = [(each["back"], each["verdict"], each["rounds"], each["examples"]) for each in result.data["cards"]]
    assert cards == [("Lima", "approved", 1, ["An example."]), ("Canberra", "approved", 2, ["An example."])]
    first = scripted.requests[0]["messages"]
    assert "causes and consequences" in first[0]["content"]
    assert "2 new advanced" in first[1]["content"]
    assert "passed over" in result.warnings[0]


def test_each_stage_can_be_switched_off(run_task, scripted):
    scripted.script(studio)
    data = run_task("flashcards", "2 cards on capitals", context={"revise": False})[0].result.data
    assert [[each["back"] for each in data[key]] for key in ("cards", "rejected")] == [["Lima"], ["Sydney"]]
    before = scripted.count
    data = run_task("flashcards", "2 cards on capitals", context={"judge": False})[0].result.data
    assert [each["verdict"] for each in data["cards"]] == [None, None]
    assert scripted.count == before + 1


def test_cards_are_asked_for_by_their_schema_and_a_missing_field_is_named(run_task, scripted):
    scripted.script(lambda _: '{"cards": [{"front": "Capital of Peru?"}]}')
    error = run_task("flashcards", "2 cards on capitals")[0].error
    assert (error.code, scripted.count) == ("malformed_cards", 3)
    assert "cards.0.back" in error.message
    constraint = scripted.requests[0]["response_format"]["json_schema"]
    assert (constraint["strict"], constraint["schema"]["properties"]["cards"]["maxItems"]) == (True, 2)


def test_without_typed_calls_cards_are_asked_for_as_before(run_task, scripted, write_agent):
    write_agent("flashcards", code="builtin:flashcards")
    scripted.script("No.", '{"front": "Capital of Peru?", "back": "Lima"}')
    cards = run_task("flashcards", "1 card on capitals", context={"judge": False})[0].result.data["cards"]
    assert [each["back"] for each in cards] == ["Lima"]
    assert not any("response_format" in each for each in scripted.requests)


def test_without_a_model_cards_come_from_the_checklist(run_task):
    cards = run_task("flashcards", "10 cards on the Corvidae")[0].result.data["cards"]
    assert len({each["front"] for each in cards}) == 10
    assert {each["verdict"] for each in cards} == {"approved"}
    assert run_task("flashcards", "10 cards on calculus")[0].error.code == "no_model"


def test_a_deck_goes_out_to_anki_and_back_in_unchanged_and_runs_no_formula(tmp_path):
    cards = [Card(front="=1+1 <b>", back='Two\n"lines"\tand a tab', tags=["a tag"]), Card(front="#é", back="-3")]
    (tmp_path / "deck.txt").write_bytes(text := write_deck("tsv", "deck", cards))
    assert [(each.card.front, each.card.back) for each in read_deck(tmp_path / "deck.txt")[0]] == [
        (c.front, c.back) for c in cards
    ]
    assert b'"=' not in text
    assert b'"=' not in write_deck("csv", "deck", cards)
    package = zipfile.ZipFile(io.BytesIO(write_deck("apkg", "deck", cards)))
    notes = sqlite3.connect(package.extract("collection.anki2", tmp_path)).execute("SELECT flds FROM notes").fetchall()
    assert notes[0][0].startswith("=1+1 &lt;b&gt;\x1fTwo<br>")
    assert len(notes) == 2


@pytest.mark.parametrize(
    "content",
    [
        b"Front,Back\r\nPeru,Lima\r\n",
        "My deck\n\nanswer;question\nLima;Peru\n".encode("utf-16"),
        b"\xef\xbb\xbf#separator:Comma\n#guid column:1\nabc,Peru,Lima\n",
        b"Peru\tLima\n\n",
        b"```csv\nfront,back\nPeru,Lima\n```\n\n",
    ],
)
def test_a_deck_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "deck").write_bytes(content)
    assert [(each.card.front, each.card.back) for each in read_deck(tmp_path / "deck")[0]] == [("Peru", "Lima")]


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "no cards"), (b"one\ntwo\n", "one column"), (b"PK\3\4", "Export it")]
)
def test_what_is_no_deck_is_refused_with_the_cause(tmp_path, content, words):
    (tmp_path / "deck").write_bytes(content)
    with pytest.raises(BadRequest, match=words):
        read_deck(tmp_path / "deck")


@pytest.mark.parametrize(
    ("name", "count", "front", "back"),
    [
        ("thiguka-anki-export.tsv", 423, "dasay", "die"),
        ("czech-literature-anki-export.txt", 20, "Májovci", "v 2"),
        ("image-occlusion-anki-export.txt", 1, "{{c1::", "[image]"),
        ("jlpt-n5.csv", 718, "ああ", "Ah!"),
        ("geography-capitals.csv", 219, "England", "London"),
    ],
)
def test_real_exports_load_with_the_right_front_and_back(shared_data, name, count, front, back):
    notes, _ = read_deck(shared_data / "flashcards" / name)
    assert len(notes) == count
    assert notes[0].card.front.startswith(front)
    assert notes[0].card.back.startswith(back)


def test_the_commands_make_a_deck_and_improve_one(fleet, tmp_path):
    fleet.run("flashcards", "penguins", "--count", 3, "--engine", "direct", "-o", tmp_path / "birds.tsv")
    assert len(read_deck(tmp_path / "birds.tsv")[0]) == 3
    fleet.model.script(studio)
    (tmp_path / "deck.txt").write_text("#html:true\n<i>Capital of Peru?</i>\tLima\nCapital of Australia?\tSydney\n")
    report = json.loads(fleet.run("judge", tmp_path / "deck.txt", "--revise", "--enhance", "--json").stdout)
    notes, _ = read_deck(tmp_path / "deck-improved.tsv")
    assert report["verdicts"] == {"approved": 2}
    assert notes[0].front_html == "<i>Capital of Peru?</i>"
    assert notes[1].card.back == "Canberra\n\nExamples: An example."


def test_the_panel_is_scored_against_labelled_answers(fleet, tmp_path):
    responses = [{"response": "It opened in 1890.", "labels": []}, {"response": "It opened in 1955.", "labels": [{}]}]
    record = {"source": {"question": "When did it open?", "passages": "It opened in 1890."}, "responses": responses}
    (tmp_path / "cases.jsonl").write_text(json.dumps(record))
    report = json.loads(fleet.run("eval", "judge", tmp_path / "cases.jsonl", "--engine", "direct", "--json").stdout)
    assert (report["engine"], report["f1"], report["judges"]["grounding"]["accuracy"]) == ("direct", 1, 1)


def test_a_deck_in_a_central_european_code_page_keeps_its_letters(tmp_path):
    path = tmp_path / "deck.csv"
    path.write_bytes("front;back\r\nGdzie leży Łódź?;W środkowej Polsce\r\n".encode("cp1250"))
    notes, _ = read_deck(path)
    assert [note.card.front for note in notes] == ["Gdzie leży Łódź?"]


def test_a_file_that_is_not_text_is_refused_as_a_deck(tmp_path):
    path = tmp_path / "deck.csv"
    path.write_bytes(bytes(range(256)) * 8)
    with pytest.raises(BadRequest, match="is not text"):
        read_deck(path)


@pytest.mark.parametrize(("front", "back"), [("", ""), ("Capital of Peru?", " ")])
def test_a_blank_card_is_repaired(run_task, scripted, front, back):
    blank = json.dumps({"cards": [{"front": front, "back": back, "tags": []}]})
    scripted.script(blank, '{"front": "Capital of Peru?", "back": "Lima"}')
    cards = run_task("flashcards", "1 card on capitals", context={"judge": False})[0].result.data["cards"]
    assert [each["back"] for each in cards] == ["Lima"]


@pytest.mark.parametrize("is_typed", [True, False])
def test_only_blank_cards_fail_the_task(run_task, scripted, write_agent, is_typed):
    if not is_typed:
        write_agent("flashcards", code="builtin:flashcards")
    scripted.script(lambda _: '{"cards": [{"front": "", "back": "", "tags": []}]}')
    assert run_task("flashcards", "1 card on capitals", context={"judge": False})[0].error.code == "malformed_cards"


def birds_of(result):
    return [card["front"].removesuffix("?").rpartition(" the ")[2].removesuffix(" in") for card in result.data["cards"]]


@pytest.mark.parametrize(
    ("asked", "birds"),
    [
        ("6 cards on the Kea, the Hoatzin and the Shoebill", ["Kea", "Hoatzin", "Shoebill"] * 2),
        ("2 cards on Struthionidae except the Somali Ostrich", ["Common Ostrich"] * 2),
        ("2 cards on the families of the Kea and the Shoebill", ["Kea", "Shoebill"]),
    ],
)
def test_a_deck_covers_each_bird_of_its_topic_and_no_other(run_task, asked, birds):
    result = run_task("flashcards", asked, context={"judge": False})[0].result
    assert (birds_of(result), result.warnings) == (birds, [])


def test_a_large_taxon_does_not_crowd_out_a_bird_and_what_is_left_out_is_named(run_task):
    result = run_task("flashcards", "2 cards on owls, the Kea and the Shoebill", context={"judge": False})[0].result
    assert birds_of(result)[1] == "Kea"
    assert result.warnings == ["The deck has no card on: Shoebill."]
    error = run_task("flashcards", "4 cards on owls of Peru")[0].error
    assert (error.code, "“Peru”" in error.message) == ("no_model", True)


def test_a_model_is_asked_for_each_birds_share(run_task, scripted):
    def write(body):
        topic = json.loads(body["messages"][-1]["content"].partition("\n\n")[2])["topic"]
        return json.dumps({"front": f"Where does the {topic} live?", "back": "Outside"})

    scripted.script(write)
    result = run_task("flashcards", "2 cards on the Kea and the Shoebill", context={"judge": False})[0].result
    assert birds_of(result) == ["Kea live", "Shoebill live"]


def test_auto_asks_the_model_only_for_a_topic_beyond_the_checklist(run_task, scripted):
    scripted.script(studio)
    result = run_task("flashcards", "2 cards on penguins", engine="auto")[0].result
    assert (result.engine, scripted.count, len(result.data["cards"])) == ("direct", 0, 2)
    assert run_task("flashcards", "2 cards on what penguins eat", engine="auto")[0].result.engine == "model"


def test_a_saved_place_bounds_a_deck_on_both_engines(fleet, tmp_path):
    (tmp_path / "list.txt").write_text("Tawny Owl\nLittle Owl\nMallard\n")
    fleet.run("places", "add", "Mill Copse", tmp_path / "list.txt")
    asked = ["--count", 2, "--no-judge", "--json"]
    made = json.loads(fleet.run("flashcards", "owls of Mill Copse", "--engine", "direct", *asked).stdout)
    assert {card["back"] for card in made["result"]["data"]["cards"]} == {"Strix aluco", "Athene noctua"}
    cards = [{"front": f"When does the {owl} Owl hunt?", "back": "At dusk"} for owl in ("Tawny", "Snowy")]
    fleet.model.script(json.dumps({"cards": cards}))
    made = json.loads(fleet.run("flashcards", "owls", "--place", "mill copse", *asked).stdout)
    assert [card["front"] for card in made["result"]["data"]["cards"]] == [cards[0]["front"]]
    assert "Little Owl" in fleet.model.requests[0]["messages"][-1]["content"]


EXPORT = """#separator:tab
#html:false
#guid column:1
#notetype column:2
#deck column:3
#tags column:7
=a(1|\tBasic\t@Inbox\ttache\tstain\ta note & more\tnoun
"#b2"\tBasic\tFrench::Nouns\ttâche\ttask\t\tnoun rejected
c3\tBasic\tFrench::Nouns\tTache\tStain\t\t
d4\tCloze\tBirds\tKea\tPica pica\t\tbird
e5\tBasic\tBirds\tNestor notabilis\tKea\t\tbird
"""


def test_a_reviewed_export_keeps_its_guids_decks_and_fields(fleet, tmp_path):
    (tmp_path / "deck.txt").write_text(EXPORT)
    run = fleet.run("judge", tmp_path / "deck.txt", "--engine", "direct", "-o", tmp_path / "out.txt", "--json")
    verdicts = [card["verdict"] for card in json.loads(run.stdout)["cards"]]
    assert verdicts == ["undecided", "undecided", "rejected", "rejected", "approved"]
    before, after = (read_deck(tmp_path / name)[0] for name in ("deck.txt", "out.txt"))
    assert after[0].layout.metadata == before[0].layout.metadata
    assert [note.cells[:5] for note in after] == [note.cells[:5] for note in before]
    assert after[0].cells[5:] == ["a note &amp; more", "noun"]
    assert after[3].card.tags == ["bird", "rejected"]


def test_a_package_and_a_table_keep_them_too(tmp_path):
    (tmp_path / "deck.txt").write_text(EXPORT)
    notes, _ = read_deck(tmp_path / "deck.txt")
    cards = [note.card for note in notes]
    package = zipfile.ZipFile(io.BytesIO(write_deck("apkg", "deck", cards, notes)))
    collection = sqlite3.connect(package.extract("collection.anki2", tmp_path))
    stored = dict(collection.execute("SELECT guid, flds FROM notes"))
    assert stored["=a(1|"] == "tache\x1fstain\x1fa note &amp; more"
    decks = json.loads(collection.execute("SELECT decks FROM col").fetchone()[0])
    assert {each["name"] for each in decks.values()} >= {"@Inbox", "French::Nouns", "Birds"}
    assert b'"e5","Basic","Birds"' in write_deck("csv", "deck", cards, notes)


def test_a_card_whose_back_is_revised_keeps_its_guid(tmp_path):
    def guids(text):
        (tmp_path / "deck.csv").write_text(f"front,back\n{text}")
        notes, _ = read_deck(tmp_path / "deck.csv")
        package = zipfile.ZipFile(io.BytesIO(write_deck("apkg", "deck", [note.card for note in notes], notes)))
        collection = sqlite3.connect(package.extract("collection.anki2", tmp_path))
        return [guid for (guid,) in collection.execute("SELECT guid FROM notes ORDER BY id")]

    first = guids("Peru,Quito\nbank,of a river\nbank,for money\n")
    assert len(set(first)) == 3
    assert guids("Peru,Lima\nbank,of a river\nbank,for money\n") == first


def test_an_export_without_tags_gets_none_since_they_would_replace_the_collections(tmp_path):
    (tmp_path / "deck.txt").write_text("#guid column:1\nabc\tPeru\tQuito\n")
    notes, assumed = read_deck(tmp_path / "deck.txt")
    written = write_deck("tsv", "deck", [notes[0].card.model_copy(update={"verdict": "rejected"})], notes)
    assert (b"tags" in written, "no tags" in assumed[0]) == (False, True)


def test_a_cloze_note_is_judged_by_its_gaps_and_written_back_as_it_was(tmp_path):
    (tmp_path / "deck.txt").write_text("#notetype column:1\nCloze\tPeru's capital is {{c1::Lima::a city}}\t\n")
    [note], _ = read_deck(tmp_path / "deck.txt")
    assert (note.card.front, note.card.back) == ("Peru's capital is [...]", "Lima")
    assert b'"Peru\'s capital is {{c1::Lima::a city}}"\t""' in write_deck("tsv", "deck", [note.card], [note])


def test_cards_on_those_are_on_the_birds_of_the_last_answer(run_task):
    listed = run_task("taxonomy", "Which cranes are endangered?", thread_id="t")[0].result.data["species"]
    result = run_task("flashcards", "make twenty-one cards from those", thread_id="t", context={"judge": False})[
        0
    ].result
    assert set(birds_of(result)) == {each["common_name"] for each in listed}
    assert "of the 21 cards" in result.warnings[0]
