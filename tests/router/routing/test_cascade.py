import json

import pytest

from covey_agents.definition import Definition, Rules
from covey_agents.loading import load_roster
from covey_agents.roster import Roster
from covey_core.messages import Message
from covey_core.settings import Settings
from covey_core.tasks import Request
from covey_router.routing import cascade
from covey_router.routing.cascade import Routing
from covey_router.routing.no_route import NoRoute
from tests.fleets import Home


@pytest.fixture(scope="module")
def built_in():
    return Routing(Roster(agents=load_roster(Settings.model_construct()).specialists))


def asking(text, images=(), **fields):
    return Request(messages=[Message(role="user", content=text, images=list(images))], **fields)


def roster(**examples):
    agents = (
        Definition(name=name, description=each[0], system_prompt="p", examples=each[1:])
        for name, each in examples.items()
    )
    return Roster(agents={agent.name: agent for agent in agents})


@pytest.mark.parametrize(
    ("text", "specialist"),
    [
        ("WHAT FAMILY IS THE BLUE JAY IN", "taxonomy"),
        ("whats the conservaton staus of the kea", "taxonomy"),
        ("Larus argentatus", "taxonomy"),
        ("Look up the Marsh Wren", "taxonomy"),
        ("Look up Penguin Random House", "research"),
        ("What are people saying about electric bicycles?", "research"),
        ("Translate this into German:\n" + "The Barn Swallow is in the family Hirundinidae. " * 40, "chat"),
        ("what is this https://example.org/a.JPG", "image"),
        ("Make me 15 flashcards about enzymes", "flashcards"),
        ("How many egrets were there, according to my notes?", "research"),
        ("Is this true? The Mallard is in the family Anatidae.", "judge"),
        ("code amerob", "taxonomy"),
        ("xq zzvb plorth", "chat"),
        ("Tell me about Northern Cardinals - show me images and audio", "taxonomy"),
        ("Get me bird call samples for any two species", "taxonomy"),
    ],
)
def test_real_requests_go_where_they_belong(built_in, text, specialist):
    assert built_in.route(asking(text)).specialist == specialist


@pytest.mark.parametrize(
    ("text", "specialist"),
    [
        ("Which family is the Marsh Harrier in?", "taxonomy"),
        ("Fact-check this: the Blue Jay is in the family Paridae", "judge"),
        ("What do my documents say about the Marsh Harrier?", "research"),
        ("In survey.xlsx, how many Marsh Harriers were seen?", "research"),
        ("Make five flashcards on the Marsh Harrier", "flashcards"),
        ("Review this flashcard. Front: Marsh Harrier's family? Back: Falconidae", "judge"),
        ("Is the bird in this photo a Marsh Harrier?", "image"),
        ("Write a haiku about a Marsh Harrier", "chat"),
    ],
)
def test_one_topic_goes_to_whoever_does_what_is_asked(built_in, text, specialist):
    assert built_in.route(asking(text)).specialist == specialist


def test_a_question_with_no_photo_does_not_go_to_image(built_in):
    assert built_in.route(asking("What bird is small and brown with a red breast?")).specialist != "image"


def test_the_classifier_picks_an_agent_with_cues_only_for_a_text_that_has_one():
    agents = roster(orders=["Orders.", "Where is my parcel?"], post=["Post.", "Where is the parcel office?"]).agents
    agents["orders"] = agents["orders"].model_copy(update={"rules": Rules(cues=[r"\bA-\d+"], patterns=["^track"])})
    routing = Routing(Roster(agents=agents))
    texts = ["Where is my parcel a-17?", "Where is my parcel?", "Track my parcel"]
    assert [routing.route(asking(text)).specialist for text in texts] == ["orders", "post", "orders"]


@pytest.mark.parametrize(
    "text", ["青い鳥について教えてください", "Расскажи мне о воронах", "Mihin heimoon varis kuuluu?", "🐦🐦❓"]
)
def test_text_that_the_encoder_cannot_read_is_unsure(built_in, text):
    route = built_in.route(asking(text))
    assert route.method == "fallback"
    assert route.confidence < 0.5
    assert "cannot read" in route.reason


def test_examples_in_another_language_still_claim_it_by_spelling():
    routing = Routing(roster(bank=["Banking.", "Проверить баланс счёта"], food=["Food.", "Заказать пиццу домой"]))
    assert routing.route(asking("Хочу заказать пиццу")).specialist == "food"


@pytest.mark.parametrize(
    ("text", "previous", "specialist"),
    [
        ("why?", "judge", "judge"),
        ("in Spain", "research", "research"),
        ("and the kea?", "research", "research"),
        ("only the endangered ones", "taxonomy", "taxonomy"),
        ("the second one", "taxonomy", "taxonomy"),
        ("five more", "flashcards", "flashcards"),
        ("shorter please", "chat", "chat"),
        ("make flashcards from those", "taxonomy", "flashcards"),
    ],
)
def test_a_short_turn_stays_in_its_thread_unless_it_asks_for_other_work(built_in, text, previous, specialist):
    assert built_in.route(asking(text), previous=previous).specialist == specialist


def test_a_word_alone_does_not_decide(built_in):
    assert built_in.route(asking("Penguin Random House")).specialist != "taxonomy"


def test_rules_come_before_the_classifier_and_a_route_explains_itself(built_in):
    assert built_in.route(asking("Tell me a joke", ["att_1"])).method == "rule"
    assert built_in.route(asking("Well?", context={"answer": "Yes."})).specialist == "judge"
    route = built_in.route(asking("Which parrots are endangered?"))
    assert (route.method, len(route.candidates), route.nearest[0].specialist) == ("classifier", 6, "taxonomy")


def test_a_follow_up_stays_with_its_thread_and_a_new_subject_leaves(built_in):
    assert built_in.route(asking("and in Spain?"), previous="research").method == "thread"
    assert built_in.route(asking("is it endangered?", []), previous="image").specialist == "taxonomy"
    assert built_in.route(asking("Write a poem about the moon"), previous="research").specialist == "chat"


def test_only_allowed_specialists_are_chosen_or_shown(built_in):
    route = built_in.route(asking("Kea", ["att_1"]), allowed=["chat", "judge"])
    assert {each.specialist for each in [route, *route.candidates, *route.nearest]} <= {"chat", "judge"}


def test_a_description_alone_is_reachable_and_nobody_is_a_real_outcome():
    routing = Routing(
        roster(bank=["Banking.", "Check my balance", "Send money"], weather=["Forecasts rain, wind and sun."])
    )
    assert routing.route(asking("Will it rain tomorrow?")).specialist == "weather"
    with pytest.raises(NoRoute):
        routing.route(asking("Who painted Guernica?"))


def test_without_an_encoder_words_alone_route(monkeypatch):
    monkeypatch.setattr(cascade, "get_encoder", lambda: None)
    routing = Routing(roster(bank=["Banking.", "Check my balance"], food=["Food.", "Order a pizza"]))
    assert routing.route(asking("please order two pizzas")).specialist == "food"


def test_the_evaluation_trains_on_one_file_and_scores_another():
    with Home() as home:
        (home.folder / "a.csv").write_text(
            "text,label\ncheck my balance,bank\nsend money,bank\norder a pizza,food\nbook a table,food\n"
        )
        (home.folder / "b.csv").write_text(
            "text,label\nwhat is my balance,bank\norder pasta,food\norder a pizza,bank\n"
        )
        report = json.loads(home.run("eval", "routing", "--train", "a.csv", "--test", "b.csv", "--json").stdout)
    assert report["accuracy"] == pytest.approx(2 / 3)
    assert report["confusions"][0]["got"] == "food"


def test_an_unsure_route_is_put_to_the_model_and_its_answer_is_checked(fleet):
    fleet.model.script("I would say **echo**.", "root", "Hello.")
    chosen, refused = (fleet.client.ask("xq vvb plorth") for _ in range(2))
    assert (chosen.specialist, chosen.route.method, len(chosen.route.candidates) > 1) == ("echo", "model", True)
    assert "- echo: Repeats" in fleet.model.requests[0]["messages"][0]["content"]
    assert (refused.specialist, refused.route.method, refused.result.text) == ("chat", "fallback", "Hello.")


def test_a_request_with_two_parts_is_answered_by_both_specialists(fleet):
    text = "The Kakapo recovery programme reports recent news: eleven chicks fledged on the island this year."
    fleet.http.put("/v1/documents", params={"name": "news.txt"}, content=text)
    task = fleet.client.ask("What family is the kakapo in, and find recent news about it", engine="direct")
    assert [part["specialist"] for part in task.result.data["parts"]] == ["taxonomy", "research"]
    assert "Strigopidae" in task.result.text
    assert "eleven chicks" in task.result.citations[0].quote


@pytest.mark.full
def test_a_correction_is_learned_rerun_replayed_exported_and_undone(fleet):
    text = "Write a limerick about a grumpy lighthouse keeper"
    first, second = (fleet.client.ask(text, engine="direct") for _ in range(2))
    assert text in fleet.run("correct", first.id, "echo", "--rerun").stdout
    assert fleet.run("route", text.upper()).stdout.startswith("echo (correction")
    assert second.id in [each["task_id"] for each in json.loads(fleet.run("route", "replay", "--json").stdout)["moved"]]
    assert f'"{text}","echo"' in fleet.run("corrections", "export").stdout
    fleet.run("corrections", "undo", fleet.http.get("/v1/corrections").json()["data"][-1]["id"])
    assert fleet.client.route(text).specialist == "chat"


def test_a_correction_of_a_follow_up_holds_for_its_thread_alone(fleet):
    def ask(text, thread):
        return fleet.client.ask(text, thread_id=f"corrected-{thread}", engine="direct")

    for thread in ("one", "other"):
        ask("Kea", thread)
    follow_up = ask("and its family?", "one")
    correction = fleet.http.post(f"/v1/tasks/{follow_up.id}/correction", json={"specialist": "echo"}).json()
    try:
        assert correction["correction"]["is_follow_up"]
        assert ask("and its family?", "other").specialist == "taxonomy"
        assert ask("and again?", "one").specialist == "echo"
    finally:
        fleet.http.delete(f"/v1/corrections/{correction['correction']['id']}").raise_for_status()
