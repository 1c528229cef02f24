"""How well and how fast photos are identified from what has been learned.

    python benchmarks/photo_learning.py accuracy FOLDER [--uncropped FOLDER]
    python benchmarks/photo_learning.py speed FOLDER [--counts 300 3000]

FOLDER has learn/ and test/, each with a subfolder for each label. `accuracy` gives the figures of `covey eval photos`,
with each photo embedded once; the untaught quarter is drawn five times. The uncropped folder has a labels.csv with file
and scientific_name. `speed` teaches a real fleet, and then times `covey batch run` on folders of distinct copies of the
test photos, from the command's start to its end. Memory is the fleet's peak, and the command's.
"""

import argparse
import csv
import json
import sys
import time
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import psutil

from covey.evaluation.photos import embed_folder, score, taught
from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.image.labels import taught_taxon
from covey_agents.specialists.birds.image.network import get_photo_encoder
from covey_agents.specialists.birds.image.reading import WORKING_SIDE
from covey_agents.specialists.birds.image.settings import ImageSettings
from covey_toolkit.photo_files import small_copy
from covey_toolkit.photo_metadata import Metadata
from covey_toolkit.photos import as_jpeg, open_photo
from tests.fleets import Fleet


def accuracy(folder, uncropped):
    encoder = get_photo_encoder(ImageSettings.load().encoder)

    def embed(data):
        return encoder.embed(open_photo(data, WORKING_SIDE))

    learn, test = embed_folder(folder / "learn", embed), embed_folder(folder / "test", embed)
    runs = {"ten a kind": learn, "five a kind": taught(learn, 5, 0)}
    runs |= {f"a quarter untaught, draw {seed}": taught(learn, None, 0.25, seed) for seed in range(5)}
    for name, train in runs.items():
        print(name, score(train, test, encoder.name).model_dump_json(exclude={"encoder"}))
    if uncropped:
        with (uncropped / "labels.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        names = [get_checklist().members(row["scientific_name"])[0].common_name for row in rows]
        photos = [(name, embed(small_copy(uncropped / row["file"]))) for name, row in zip(names, rows, strict=True)]
        by_species = [(taught_taxon(label).label, vector) for label, vector in learn]
        print("uncropped", score(by_species, photos, encoder.name).model_dump_json(exclude={"encoder"}))


def megabytes(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total >> 20


def speed(folder, counts):
    photos = sorted((folder / "test").glob("*/*"))
    with Fleet("--no-flower", light=False, COVEY_AGENTS="image") as fleet:
        own = fleet.processes()
        started = time.perf_counter()
        fleet.run("photos", "learn", folder / "learn", timeout=3600)
        print(json.dumps({"seconds to learn": round(time.perf_counter() - started)}), flush=True)
        for count in counts:
            copies = fleet.folder / str(count)
            copies.mkdir()
            for number, photo in enumerate(islice(cycle(photos[:: max(1, len(photos) // count)]), count)):
                (copies / f"{number}.jpg").write_bytes(with_time(photo, count + number))
            started, peaks = time.perf_counter(), [0, 0]
            command = fleet.spawn("batch", "run", copies, "-o", fleet.folder / f"{count}.xlsx")
            while command.poll() is None:
                with suppress(psutil.Error):
                    peaks = [max(peaks[0], megabytes(own)), max(peaks[1], megabytes([psutil.Process(command.pid)]))]
                time.sleep(1)
            rate = round(count / (time.perf_counter() - started), 1)
            assert command.returncode == 0, command.output.read_text()
            print(
                json.dumps({"photos": count, "a second": rate, "fleet MB": peaks[0], "command MB": peaks[1]}),
                flush=True,
            )


def with_time(photo, seconds):
    """A copy that is a new upload, since its time differs."""
    return as_jpeg(photo.read_bytes(), WORKING_SIDE, Metadata(datetime(2024, 1, 1) + timedelta(seconds=seconds)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "speed"])
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--uncropped", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[300, 3000])
    options = parser.parse_args()
    accuracy(options.folder, options.uncropped) if options.part == "accuracy" else speed(options.folder, options.counts)
