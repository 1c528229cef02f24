"""The image specialist on a real runner and store. A plain colour stands for a bird: see conftest.py."""

import base64
import io
import json
import re
from pathlib import Path

import pytest
from PIL import Image

from covey.testing import call, say
from covey_agents.agent import build_agent
from covey_agents.loading import load_roster
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import Request
from tests.paths import ROOT
from tests.site import running_site

QUESTION = "What bird is this?"


def photo(colour):
    out = io.BytesIO()
    Image.new("RGB", (64, 64), colour).save(out, "PNG")
    return out.getvalue()


def agent():
    return build_agent(load_roster(get_settings()).agents["image"])


@pytest.fixture(autouse=True)
def models(configure, bird_model, general_model):
    configure(COVEY_IMAGE_CLASSIFIER=bird_model, COVEY_IMAGE_GENERAL_CLASSIFIER=general_model)


@pytest.fixture
def default_is_missing(configure, monkeypatch, tmp_path):
    monkeypatch.setattr("covey_agents.specialists.birds.image.classifier.DEFAULT_CLASSIFIER", str(tmp_path / "absent"))
    configure(COVEY_IMAGE_CLASSIFIER=None)


@pytest.fixture
def site(configure):
    configure(COVEY_ALLOWED_HOSTS="127.0.0.1")
    with running_site() as running:
        yield running


@pytest.fixture
def ask(run_task):
    def asking(*colours, text=QUESTION, links=(), **options):
        task, asking.events = run_task("image", text, images=[*map(photo, colours), *links], **options)
        assert task.state == "succeeded", task.error
        return task.result

    return asking


def test_a_bird_is_named_with_its_family_status_and_rivals(ask, bird_model):
    result = ask("red")
    assert result.text.startswith(
        "This is most likely the Northern Cardinal (Cardinalis cardinalis): 80% confidence, "
        "family Cardinalidae, Red List"
    )
    assert "- Scarlet Tanager" in result.text
    assert "knows 5 species and 1 other class of bird" in result.text
    assert (result.engine, result.data["is_bird"], result.data["classifier"]) == ("direct", True, bird_model)
    top = result.data["candidates"][0]
    assert (top["scientific_name"], top["iucn"], round(top["confidence"], 2)) == ("Cardinalis cardinalis", "LC", 0.8)
    assert [event.tool for event in ask.events if event.type == "tool_call"] == ["classify_from_base64"]


def test_a_group_is_not_passed_off_as_a_species(ask):
    result = ask("lime")
    assert "a hummingbird: 90% confidence, family Trochilidae, species not determined" in result.text
    assert result.data["candidates"][0]["scientific_name"] is None


def test_low_confidence_says_unsure(ask):
    result = ask("yellow")
    assert (result.data["match"], "unsure" in result.text, "likely" in result.text) == ("unsure", True, False)


def test_a_photo_without_a_bird_says_so_though_the_bird_model_would_name_one(ask):
    result = ask("white")
    assert (result.data["is_bird"], result.data["candidates"]) == (False, [])
    assert result.text.startswith("No bird was found")
    assert "coffee mug" in result.text


def test_the_stand_in_says_resembles_and_warns_before_and_after(ask, default_is_missing, general_model):
    assert "confidently wrong" in agent().prepare()[0]
    result = ask("red")
    assert result.text.startswith("This bird resembles the Bald Eagle")
    assert "knows 23 species" in result.text
    assert f"{general_model} stands in" in result.warnings[0]


def test_nothing_stands_in_for_a_classifier_that_the_operator_named(run_task, configure, tmp_path):
    configure(COVEY_IMAGE_CLASSIFIER=tmp_path / "absent")
    task, _ = run_task("image", QUESTION, images=[photo("red")])
    assert task.state == "failed"
    assert "COVEY_IMAGE_CLASSIFIER" in task.error.message


def test_local_species_limit_the_candidates_without_making_a_stranger_a_sure_local(ask, configure):
    configure(COVEY_IMAGE_SPECIES="Scarlet Tanager,Ruby-throated Hummingbird,Gruffalo")
    result = ask("red")
    assert [(each["label"], round(each["confidence"], 2)) for each in result.data["candidates"][:1]] == [
        ("Scarlet Tanager", 0.15)
    ]
    assert result.data["match"] == "unsure"
    assert "not on your list of local species: Northern Cardinal" in result.text
    assert "Gruffalo" in result.warnings[0]
    assert "locally Ruby-throated Hummingbird" in ask("lime").text
    assert ask("red", context={"species": ["NOCA"]}).data["match"] == "likely"


def test_each_photo_gets_an_answer_and_a_dead_link_fails_alone(ask, site):
    result = ask(
        "red", "white", links=[f"{site.url}/gone.jpg"], text=f"And {site.serve('/Jay_(m).png', photo('blue'))}?"
    )
    assert [each.get("match") for each in result.data["photos"]] == ["likely", "no bird", None, "likely"]
    assert re.search(r"Photo 1.*Cardinal.*Photo 2: No bird.*Photo 3.*HTTP 404.*Photo 4.*Blue Jay", result.text, re.S)


@pytest.mark.parametrize(
    ("body", "media_type", "said"),
    [
        ("<html>", "text/html", "web page"),
        ("words", "image/jpeg", "not an image"),
        (photo("red")[:70], "", "truncated"),
    ],
    ids=["page", "words", "cut"],
)
def test_a_link_to_no_photo_fails_with_the_cause(run_task, site, body, media_type, said):
    task, _ = run_task("image", site.serve("/photo", body, content_type=media_type))
    assert (task.error.code, said in task.error.message) == ("invalid_image", True)


def test_a_link_to_an_internal_address_is_not_opened(run_task, site, configure):
    configure(COVEY_ALLOWED_HOSTS=None)
    task, _ = run_task("image", site.serve("/a.png", photo("red")))
    assert (task.error.code, site.requests) == ("blocked_address", [])


def test_without_a_photo_it_takes_the_last_one_or_asks_for_one(ask, run_task):
    assert run_task("image", QUESTION)[0].error.code == "no_photo"
    ask("blue", thread_id="walk")
    assert "Blue Jay" in ask(text="Look again", thread_id="walk").text


def test_what_cannot_work_is_refused_with_the_fix_before_it_is_queued(monkeypatch):
    messages = [Message(role="user", content=QUESTION)]
    assert agent().refusal(Request(messages=messages)) is None
    assert "list of names" in agent().refusal(Request(messages=messages, context={"species": 3}))
    monkeypatch.setattr("covey_agents.specialists.birds.image.agent.has_vision", lambda: False)
    assert ".[vision]" in agent().refusal(Request(messages=messages))


def classifying_then(answer):
    def model(request):
        if request["messages"][-1]["role"] == "tool":
            return say(answer)
        return call("classify_from_base64", attachment=re.search(r"att_\w+", json.dumps(request["messages"][1:]))[0])

    return model


def test_a_model_passes_a_reference_and_the_data_stay_the_classifiers(ask, scripted):
    scripted.script(classifying_then("Most likely a Northern Cardinal."))
    result = ask("red")
    assert result.engine == "model"
    assert result.text.startswith("Most likely a Northern Cardinal.\n\nClassified by")
    assert [each["label"] for each in result.data["candidates"][:2]] == ["Northern Cardinal", "Scarlet Tanager"]
    assert "Cardinalis cardinalis" in scripted.requests[1]["messages"][-1]["content"]
    assert base64.b64encode(photo("red")).decode() not in f"{scripted.requests}{ask.events}"


def test_a_model_that_names_a_bird_of_its_own_gives_way(ask, scripted):
    scripted.script("Most likely a Northern Cardinal, or perhaps a Dodo.")
    result = ask("red")
    assert result.engine == "direct"
    assert "Dodo" not in result.text


@pytest.mark.parametrize(
    ("reply", "engine"),
    [
        ("Yes. It is most likely a Northern Cardinal.", "direct"),
        ("It is a Summer Tanager. The classifier says Northern Cardinal.", "direct"),
        ("It is not a Summer Tanager. It is most likely a Northern Cardinal.", "model"),
    ],
)
def test_a_model_may_not_agree_to_the_users_guess(ask, scripted, reply, engine):
    scripted.script(reply)
    assert ask("red", text="Is this a Summer Tanager?").engine == engine


def test_a_model_that_drops_the_caution_is_followed_by_it(ask, scripted, default_is_missing):
    scripted.script(classifying_then("A Bald Eagle."))
    assert "This bird resembles the Bald Eagle" in ask("red").text


def test_a_photo_that_the_model_skips_is_still_answered(ask, scripted):
    scripted.script(classifying_then("A Northern Cardinal."))
    assert "Photo 2: This is most likely the Blue Jay" in ask("red", "blue").text
    scripted.script("A penguin.")
    assert ask("blue").data["candidates"][0]["label"] == "Blue Jay"


def test_a_model_that_can_see_is_shown_uploaded_and_linked_photos(ask, scripted, site, configure):
    Path("covey.toml").write_text('[models."openai:scripted"]\nvision = true\n')
    configure()
    scripted.script("Two birds.")
    ask("red", text=f"This one, and {site.serve('/jay.png', photo('blue'))}")
    urls = [part["image_url"]["url"] for part in scripted.requests[0]["messages"][-1]["content"][1:]]
    seen = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).getpixel((0, 0)) for url in urls]
    assert seen == [pytest.approx((255, 0, 0), abs=3), pytest.approx((0, 0, 255), abs=3)]


@pytest.mark.full
def test_the_real_general_model_tells_a_bird_from_a_blank_wall(run_task, configure):
    configure(COVEY_IMAGE_CLASSIFIER="microsoft/resnet-50")
    flamingo = (ROOT / "examples" / "flamingo.jpg").read_bytes()
    bird, wall = run_task("image", QUESTION, images=[flamingo, photo("white")])[0].result.data["photos"]
    assert (bird["candidates"][0]["family"], wall["is_bird"]) == ("Phoenicopteridae", False)
