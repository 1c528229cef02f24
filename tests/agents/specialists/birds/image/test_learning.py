"""Teaching the image specialist, with the real encoder. A drawn pattern stands for a kind of bird."""

import csv
import io
import json
import subprocess
from datetime import datetime

import openpyxl
import pytest

from covey.batching import lessons
from covey.cli.photos import species_of
from covey_store.knowledge import learned
from covey_toolkit.photos import as_jpeg
from tests.drawing import drawn, raw_file
from tests.fleets import Fleet


@pytest.fixture(autouse=True)
def models(configure, bird_model, general_model):
    configure(COVEY_IMAGE_CLASSIFIER=general_model, COVEY_IMAGE_GENERAL_CLASSIFIER=general_model)


@pytest.fixture
def teach(run_task):
    def teaching(pattern, name, seeds=range(3), context=None, **fields):
        photos = [drawn(pattern, seed) for seed in seeds]
        task, _ = run_task("image", images=photos, context={"learn": name, **(context or {})}, **fields)
        assert task.result, task.error
        return task.result

    return teaching


@pytest.fixture
def see(run_task):
    def seeing(*patterns, seed=9, **fields):
        return run_task("image", "What is this?", images=[drawn(each, seed) for each in patterns], **fields)[0].result

    return seeing


def test_what_was_learned_answers_where_it_is_sure_and_only_for_its_owner(teach, see, bench):
    teach("stripes", "Cyanocitta cristata")
    teach("dots", "Mallard")
    known, stranger = see("stripes"), see("rings")
    assert (known.data["source"], known.data["named"]["iucn"], known.warnings) == ("learned", "LC", [])
    assert "most likely the Blue Jay" in known.text
    assert "which show 2 species" in known.text
    assert (stranger.data["source"], stranger.data["named"]) == ("classifier", None)
    assert stranger.data["learned"]["none_of_these"] > 0.5
    assert "covey photos learn" in stranger.text
    assert see("stripes", context={"species": ["Mallard"]}).data["named"] is None

    assert "learned" not in see("stripes", owner="other").data
    bench.store.write(lambda connection: learned.share(connection, "local", ["Blue Jay"], shared=True))
    assert see("stripes", owner="other").data["species_known"] == 1
    bench.store.write(learned.forget, "local", ["Blue Jay"])
    assert see("stripes").data["named"] is None


def test_two_species_that_look_alike_are_named_as_their_genus(teach, see):
    teach("stripes", "Marsh Tit", range(4))
    teach("stripes", "Willow Tit", range(4, 8))
    result = see("stripes")
    assert [result.data["named"][key] for key in ("label", "rank", "iucn")] == ["Poecile", "genus", None]
    assert "a bird of the genus Poecile" in result.text


def test_a_correction_counts_at_once_and_outlasts_later_learning(teach, see, run_task):
    teach("stripes", "Blue Jay")
    see("dots", "stripes", seed=0, thread_id="t")
    assert run_task("image", "No, that is a Rook", thread_id="t")[0].error.code == "nothing_to_pick"
    assert run_task("image", "No, the second one is a Rook", thread_id="t")[0].result.data["learned_photos"] == {
        "relabelled": 1
    }
    assert teach("stripes", "Blue Jay").data["learned_photos"] == {"overruled": 1, "known": 2}
    assert see("stripes", seed=0).data["named"]["label"] == "Rook"


@pytest.mark.parametrize(
    "text",
    [
        "No, that is a Rook. Don't learn this",
        "No, that is a Merlin's lunch",
        "No, that's a Rook. Just kidding",
        "No, it is a Rook lookalike",
        "No, that is a Rook nest",
        "No, that is a squirrel",
        "No, I think it is a Rook",
        "That is not a Blue Jay",
    ],
)
def test_a_correction_with_any_other_words_teaches_nothing_and_says_so(see, run_task, bench, text):
    see("dots", thread_id="t")
    assert run_task("image", text, thread_id="t")[0].result.text.startswith("Nothing was learned.")
    assert bench.store.read(learned.labels, "local") == []


@pytest.mark.parametrize(
    "text", ["Wrong. Rook.", "No, that's a juvenile Rook, thanks", "that's not a Blue Jay, it's a Rook"]
)
def test_a_plain_correction_teaches(see, run_task, text):
    see("dots", thread_id="t")
    assert run_task("image", text, thread_id="t")[0].result.text == "Learned 1 photo as Rook."


def test_correcting_a_copy_of_another_size_relabels_the_photo_that_was_learned(teach, see, run_task, bench):
    teach("stripes", "Blue Jay")
    copy = as_jpeg(drawn("stripes", 0), 380)
    denied, _ = run_task("image", images=[copy], context={"learn": "not a Blue Jay", "correction": True})
    assert denied.error.code == "unknown_name"
    run_task("image", images=[copy], context={"learn": "Rook", "correction": True})
    assert {each.label: each.photos for each in bench.store.read(learned.labels, "local")} == {"Blue Jay": 2, "Rook": 1}
    elsewhere = see("stripes", seed=0, context={"species": ["Mallard"]})
    assert (elsewhere.data["named"]["label"], "not on your list" in elsewhere.text) == ("Rook", True)


def test_a_folder_is_learned_by_the_species_in_its_path_and_a_photo_with_two_names_is_not(tmp_path, capsys):
    files = {"Ducks/Mallard/2024/a.jpg": "a", "Ducks/Gadwall/b.jpg": "b", "cat/old/c.jpg": "c"}
    for name, content in (files | {"Rook/d.jpg": "d", "Corvus corax/e.jpg": "d", "Kea/notes.txt": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    assert [row["context"]["learn"] for row in lessons.of_folder(tmp_path, species_of).rows] == [
        "cat",
        "Gadwall",
        "Mallard",
    ]
    told = " ".join(capsys.readouterr().err.split())
    assert "no photos: Kea." in told
    assert "different names: ./Corvus corax/e.jpg, ./Rook/d.jpg." in told


def test_photos_that_another_encoder_learned_are_not_used(teach, see, configure, bird_model):
    teach("stripes", "Blue Jay")
    configure(COVEY_IMAGE_ENCODER=bird_model)
    result = see("stripes")
    assert (result.data["source"], "Learn them again" in result.warnings[0]) == ("classifier", True)
    teach("dots", "Mallard")
    assert see("dots").data["species_known"] == 1


def test_follow_ups_take_several_photos_in_their_order_and_own_up_to_one_unnamed(
    teach, see, run_task, configure, bird_model
):
    configure(COVEY_IMAGE_CLASSIFIER=bird_model, COVEY_IMAGE_UNSURE_BELOW=1)
    teach("stripes", "Kakapo")
    teach("dots", "Mallard")

    def ask(text):
        return run_task("taxonomy", text, thread_id="t")[0].result

    for pattern in ("stripes", "dots", "rings"):
        see(pattern, thread_id="t")
    assert ask("the second one").data["matched"]["common_name"] == "Mallard"
    assert ask("and the first one?").data["matched"]["common_name"] == "Kakapo"
    see("stripes", "rings", "dots", thread_id="t")
    answer = ask("are they endangered?")
    assert [each["common_name"] for each in answer.data["species"]] == ["Kakapo", "Mallard"]
    assert "Photo 2 was not identified" in answer.text
    see("stripes", "stripes", "dots", thread_id="t")
    assert ask("the third one").data["matched"]["common_name"] == "Mallard"
    assert ask("what family is the fourth one in?").text == "The last answer names no bird as the fourth one."
    see("dots", "dots", thread_id="t")
    assert ask("are they endangered?").text.startswith("No. Mallard")
    teach("checks", "garden visitor")
    see("dots", "checks", thread_id="t")
    assert "answer" not in ask("are they endangered?").data


@pytest.fixture
def services(site):
    """iNaturalist has two open photos of the Blue Jay and one that is not; GBIF has a dead link, and two more."""
    urls = [site.serve(f"/photo/{seed}", drawn("stripes", seed)) for seed in range(6)]
    photos = [
        {"id": n, "license_code": licence, "attribution_name": f"author {n}", "medium_url": urls[n]}
        for n, licence in enumerate(["cc-by", None, "cc0"])
    ]
    site.serve("/v1/taxa", {"results": [{"id": 2, "name": "Cyanocitta cristata"}]})
    site.serve("/v1/taxa/2", {"results": [{"taxon_photos": [{"photo": each} for each in photos]}]})
    by = "http://creativecommons.org/licenses/by/4.0/"
    files = [(urls[0], by), (urls[3], "All rights reserved"), (f"{site.url}/gone", by), (urls[4], by), (urls[5], by)]
    records = [
        {"key": n, "recordedBy": "a recorder", "media": [{"type": "StillImage", "identifier": url, "license": licence}]}
        for n, (url, licence) in enumerate(files)
    ]
    site.serve("/v1/species/match", {"matchType": "EXACT", "usageKey": 1})
    site.serve("/v1/occurrence/search", {"results": records})
    return {f"COVEY_TAXONOMY_{name}_URL": site.url for name in ("GBIF", "INATURALIST")}


def test_only_openly_licensed_reference_photos_are_fetched_and_credited(services, site, configure, run_task, bench):
    configure(**services)

    def learn(name):
        return run_task("image", context={"learn": name, "fetch": 3})[0]

    assert learn("Blue Jay").result.data["learned_photos"] == {"new": 3}
    assert learn("Blue Jay").result.data["learned_photos"] == {"known": 3}
    assert [each for each in site.requests if each.startswith("/photo/")] == ["/photo/0", "/photo/2", "/photo/4"]
    credits = [each.credit for each in bench.store.read(learned.sources, "local", "Blue Jay")]
    assert [each["author"] for each in credits] == ["author 0", "author 2", "a recorder"]
    assert credits[0]["licence"] == "CC-BY"

    site.serve("/v1/species/match", {"matchType": "NONE"})
    assert learn("Rook").result.unanswered == "no photos found"
    site.serve("/v1/species/match", "<html>", status=503)
    assert "HTTP 503" in learn("Rook").error.message


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


@pytest.mark.full
def test_a_photographers_folder_from_learning_to_sheet_and_sidecars(tmp_path, services, general_model):
    for pattern, name in {"dots": "mallard", "checks": "garden visitor"}.items():
        (tmp_path / "learn" / name).mkdir(parents=True)
        for seed in range(3):
            (tmp_path / "learn" / name / f"{seed}.jpg").write_bytes(drawn(pattern, seed))
    day = tmp_path / "day"
    day.mkdir()
    files = {"a.DNG": raw_file(drawn("stripes", 9)), "b.dng": raw_file(drawn("dots", 9)), "b.JPG": drawn("dots", 9)}
    for name, data in {**files, "c.jpg": drawn("rings", 9)}.items():
        (day / name).write_bytes(data)
    tags = ["-Make=Canon", "-Model=EOS R5", "-DateTimeOriginal=2024:05:06 07:08:09", "-GPSLatitude=33.5"]
    exiftool(
        "-overwrite_original", *tags, "-GPSLatitudeRef=S", "-GPSLongitude=18.25", "-GPSLongitudeRef=E", day / "a.DNG"
    )
    exiftool("-XMP:Rating=4", "-XMP:Subject=holiday", "-XMP-crs:Exposure2012=0.5", day / "b.xmp")
    originals = {path: path.read_bytes() for path in day.iterdir() if path.suffix != ".xmp"}

    with Fleet(COVEY_AGENTS="image,taxonomy,chat", COVEY_IMAGE_CLASSIFIER=general_model, **services) as fleet:
        assert "“garden visitor” is no species" in fleet.run("photos", "learn", tmp_path / "learn").stderr
        again = json.loads(fleet.run("photos", "learn", tmp_path / "learn", "--json").stdout)
        assert (again["photos"], again["not_species"]) == ({"known": 6}, ["garden visitor"])
        vague = fleet.run("photos", "learn", "--species", "Blue Jay,robin", check=False)
        assert (vague.returncode > 0, "“robin” stands for" in vague.stderr) == (True, True)
        fleet.run("photos", "learn", "--species", "Blue Jay", "--per-species", 3, "--shared")
        listed = json.loads(fleet.run("photos", "list", "--json").stdout)
        assert {each["label"]: each["shared"] for each in listed} == {
            "Blue Jay": True,
            "Mallard": False,
            "garden visitor": False,
        }

        run = fleet.run("batch", "run", day, "-o", tmp_path / "day.xlsx", "--xmp")
        assert "By matched name: 1 Blue Jay, 1 Mallard." in run.stderr
        sheet = openpyxl.load_workbook(tmp_path / "day.xlsx").active
        headings, *cells = sheet.values
        jay, duck, stranger = (dict(zip(headings, row, strict=True)) for row in cells)
        facts = [jay[key] for key in ("photo's time", "latitude", "longitude", "camera")]
        assert facts == [datetime(2024, 5, 6, 7, 8, 9), -33.5, 18.25, "Canon EOS R5"]
        assert (duck["matched name"], stranger["matched name"], stranger["Red List category"]) == (
            "Mallard",
            None,
            None,
        )
        assert [image.anchor._from.row for image in sheet._images] == [1, 2, 3]

        first, second = json.loads(exiftool("-json", day / "a.xmp", day / "b.xmp"))
        assert first["Subject"] == ["Blue Jay", "Cyanocitta cristata"]
        assert second["Subject"] == ["holiday", "Mallard", "Anas platyrhynchos"]
        assert (second["Rating"], second["Exposure2012"], (day / "c.xmp").exists()) == (4, 0.5, False)
        assert {path: path.read_bytes() for path in originals} == originals

        fleet.run("ask", "--image", day / "a.DNG", "--image", day / "b.JPG", "--thread", "t")
        assert "Mallard" in fleet.run("ask", "are they endangered?", "--thread", "t").stdout
        assert "Blue Jay" not in fleet.run("ask", "the second one", "--thread", "t").stdout
        fleet.run("ask", "--image", day / "c.jpg", "--thread", "u")
        assert "Learned 1 photo as Rook" in fleet.run("ask", "No, that's a Rook", "--thread", "u").stdout
        fleet.run("photos", "correct", day / "b.JPG", "Gadwall")
        fleet.run("photos", "forget", "Cyanocitta cristata")
        run = fleet.run("batch", "run", day, "--species", "Gadwall,Rook", "--xmp", "-o", tmp_path / "day.csv")
        rows = csv.DictReader(io.StringIO((tmp_path / "day.csv").read_text("utf-8-sig")))
        assert [row["matched name"] for row in rows] == ["", "Gadwall", "Rook"]
        assert json.loads(exiftool("-json", day / "b.xmp"))[0]["Subject"] == ["holiday", "Gadwall", "Mareca strepera"]
        assert "Blue Jay" not in exiftool(day / "a.xmp")

        scores = fleet.run("eval", "photos", "--train", tmp_path / "learn", "--test", tmp_path / "learn", "--json")
        assert [json.loads(scores.stdout)[key] for key in ("top1", "named", "precision")] == [1, 1, 1]
