"""Batches of 5,000 and 50,000 bird names, routed and answered on the direct engine by an embedded fleet.

    python benchmarks/batches.py [ROWS ...]

Each size has a fleet of its own. Meanwhile an interactive request goes to the same queue twice a second; its wait is
from sending it until its first claim. Growth is each process's peak resident memory less what it had before.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import psutil

from benchmarks.rig.load import p95
from covey_agents.specialists.birds.checklist import get_checklist
from tests.fleets import Fleet


def measure(rows):
    with Fleet("--no-flower", light=False, COVEY_AGENTS="taxonomy,chat") as fleet:
        client, file = fleet.client, fleet.folder / "birds.csv"
        names = islice(cycle(each.common_name for each in get_checklist().species), rows)
        file.write_text("Species,Count\n" + "".join(f'"{name}",{number}\n' for number, name in enumerate(names)))
        client.ask("Kea")
        processes = {name: psutil.Process(pid) for name, pid in fleet.pids.items()}
        before = {name: each.memory_info().rss for name, each in processes.items()}
        peak, waits = dict(before), []

        def note_memory():
            peak.update({name: max(peak[name], each.memory_info().rss) for name, each in processes.items()})

        started = time.perf_counter()
        batch = client.batches.submit(file)
        created = time.perf_counter() - started
        while len(waits) % 2 or not (batch := client.batches.get(batch.id)).ended:
            sent = time.time()
            waits.append(1000 * (client.ask("Tell me about the Snow Goose").started_at.timestamp() - sent))
            note_memory()
            time.sleep(0.5)
        took = time.perf_counter() - started
        assert batch.request_counts.completed == rows, batch
        for number, row in enumerate(client.batches.results(batch.id)):
            assert row.columns["Count"] == str(number) and row.task.result.data["total"] >= 1, row
            number % 1000 or note_memory()
        growth = {name: round((peak[name] - before[name]) / 2**20) for name in before}
        print(f"{rows:,} rows: created in {created:.2f} s; {1000 * took / rows:.2f} ms a row ({took:.0f} s)")
        print(f"  interactive wait, p95: {p95(waits):.0f} ms of {len(waits)}; growth in MB: {growth}", flush=True)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [5000, 50_000]):
        measure(size)
