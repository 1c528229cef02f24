"""The image specialist on the direct engine, through `covey batch run` on a folder of renamed photos.

    python benchmarks/image.py FOLDER ...

Each FOLDER has a labels.csv with file, scientific_name and family, and is_bird if some photos hold no bird. The top
candidate is right if it is the species, or a wider taxon that holds it; "as the species" counts only the first kind.
"""

import csv
import json
import shutil
import sys
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from covey_agents.specialists.birds.checklist import get_checklist
from tests.fleets import Fleet


def measure(fleet, folder):
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        labels = list(csv.DictReader(file))
    renamed = fleet.folder / folder.name
    renamed.mkdir()
    for number, label in enumerate(labels):
        shutil.copy(folder / label["file"], renamed / f"{number:04}.jpg")
    started = time.perf_counter()
    answers = [
        json.loads(line)["task"]["result"]["data"] for line in fleet.run("batch", "run", renamed).stdout.splitlines()
    ]
    took = time.perf_counter() - started
    birds = [(label, data) for label, data in zip(labels, answers, strict=True) if label.get("is_bird", "1") == "1"]
    others = [data for label, data in zip(labels, answers, strict=True) if label.get("is_bird") == "0"]

    def top(data):
        return next((each["scientific_name"] or "" for each in data["candidates"]), "")

    def holds(label, data):
        return label["scientific_name"] in (each.scientific_name for each in get_checklist().members(top(data)))

    wrong = [data for label, data in birds if data["is_bird"] and not holds(label, data)]
    print(f"{folder.name}, by {answers[0]['classifier']}: {len(labels)} photos in {took:.0f} s")
    print(f"  of {len(birds)} birds: {sum(data['is_bird'] for _, data in birds)} seen as birds,", end=" ")
    print(f"{sum(holds(*each) for each in birds)} right first,", end=" ")
    print(f"{sum(top(data) == label['scientific_name'] for label, data in birds)} as the species;", end=" ")
    print(f"{len(wrong)} wrong, {sum(data['match'] == 'unsure' for data in wrong)} of them called unsure")
    print(f"  of {len(others)} others: {sum(not data['is_bird'] for data in others)} refused")


if __name__ == "__main__":
    with Fleet("--no-flower", light=False, COVEY_AGENTS="image") as running:
        for each in sys.argv[1:]:
            measure(running, Path(each))
