"""New columns: how often a real model's values are valid and right, and what a row costs as a batch grows.

    COVEY_MODEL=ollama:NAME python benchmarks/columns.py quality FOLDER [--split test]
    python benchmarks/columns.py scale [ROWS ...]

`quality` sorts 100 requests of CLINC150 (Larson et al. 2019, CC BY 3.0) into its ten domains, with one choice field and
no examples. FOLDER holds its test.csv and domains.json. Ten rows of each domain are drawn with a fixed seed. A row is
valid if its task succeeded, and right if its value is the domain; an empty cell is valid and wrong.

`scale` runs distinct rows of an XLSX through four typed fields on an embedded fleet, with a model that answers at once.
The time is from the upload to the saved XLSX, every row of which is checked.
"""

import argparse
import csv
import json
import os
import random
import sys
import time
from collections import Counter
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import openpyxl

from benchmarks.real_model import MODEL_VARIABLES
from covey.testing import ScriptedModel
from tests.fleets import Fleet

SCALE_FIELDS = ["order:integer", "urgent:bool", "team:billing|technical", "due:date"]


def quality(folder, split):
    domains = json.loads((folder / "domains.json").read_text())
    with (folder / f"{split}.csv").open(newline="") as file:
        labelled = list(csv.DictReader(file))
    draw, rows = random.Random(1), []
    for domain, intents in domains.items():
        rows += [(row["text"], domain) for row in draw.sample([row for row in labelled if row["label"] in intents], 10)]
    field = f"domain:{'|'.join(domains)}:what the request is about"
    variables = {name: value for name, value in os.environ.items() if name.startswith(MODEL_VARIABLES)}
    with Fleet(**variables, COVEY_AGENTS="chat") as fleet:
        batches, started = fleet.client.batches, time.perf_counter()
        batch = batches.wait(batches.submit([text for text, _ in rows], fields=[field]).id, 3600)
        tasks = [row.task for row in batches.results(batch.id)]
    values = [task.result.output["domain"] if task.result else "(failed)" for task in tasks]
    right = sum(value == domain for value, (_, domain) in zip(values, rows, strict=True))
    print(f"valid: {len(rows) - values.count('(failed)')}, right: {right}, empty: {values.count(None)} of {len(rows)}")
    print(f"{sum(task.usage.model_calls for task in tasks)} calls in {time.perf_counter() - started:.0f} s")
    print(dict(Counter(values)))


def fill_in(body):
    order = int(body["messages"][1]["content"].split()[1])
    return json.dumps({"order": order, "urgent": True, "team": "billing", "due": "2025-03-01"})


def scale(count):
    with ScriptedModel().script(fill_in) as model, Fleet(**model.env, COVEY_AGENTS="chat") as fleet:
        batches, source, target = fleet.client.batches, fleet.folder / "in.xlsx", fleet.folder / "out.xlsx"
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        sheet.append(["number", "body"])
        for number in range(count):
            sheet.append([number, f"Order {number} was billed twice. Refund it by 1 March 2025."])
        book.save(source)
        batches.wait(batches.submit(["Order 0"], fields=SCALE_FIELDS).id)  # The worker loads its model client.
        started = time.perf_counter()
        batch = batches.submit(source, column="body", fields=SCALE_FIELDS)
        while not batches.get(batch.id).ended:
            model.requests.clear()
            model.received.clear()
            time.sleep(count / 10_000)
        with target.open("wb") as file:
            batches.save(batch.id, file, "xlsx")
        took = time.perf_counter() - started
        _, *rows = openpyxl.load_workbook(target, read_only=True).active.values
        assert [(row[0], row[2], row[6]) for row in rows] == [(each, each, "succeeded") for each in range(count)]
        print(f"{count:,} rows: {1000 * took / count:.2f} ms a row ({took:.0f} s)", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["quality", "scale"])
    parser.add_argument("values", nargs="*")
    parser.add_argument("--split", default="test")
    asked = parser.parse_args()
    if asked.what == "quality":
        quality(Path(asked.values[0]), asked.split)
    else:
        for size in map(int, asked.values or [5000, 50_000]):
            scale(size)
