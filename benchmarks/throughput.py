"""Covey against what people write by hand, on one workload: model call, tool, model call, result stored.

    python benchmarks/throughput.py [--quick | --graph] [--json] [--chart FILE.svg]

Each system first tries its shapes (processes x slots) for a few seconds, and keeps the best. Then all run in turn,
three times. A run keeps every slot busy through the system's HTTP API, counts the results that reach its store in a
fixed time, and checks every stored answer. CPU and memory cover all its processes, PostgreSQL and Redis included; the
mock model and the load share the same cores and are not counted. PostgreSQL has fsync on.

--quick runs Covey and the hand-written baseline alone, with the 500 ms model.
--graph runs one `create_agent` graph, unedited, on Covey and on Celery with LangGraph's PostgreSQL checkpointer.
"""

import argparse
import json
import statistics
import sys
from functools import partial
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from benchmarks.rig.chart import bar_chart
from benchmarks.rig.systems import GRAPH_AGENTS, ByHand, Covey, Dbos, peer_python
from benchmarks.rig.trial import trial

COVEY, BY_HAND, CHECKPOINTER = "Covey, PostgreSQL", "Celery and LangChain", "The same, with the checkpointer"
ROUNDS = 3


def shapes(slow, quick):
    """For each system, the ways to run it that are worth trying."""
    covey = [(1, 500), (2, 300)] if slow else [(1, 100), (2, 50)]
    threads = [(2, 100), (2, 200)] if slow else [(2, 4)]
    by_hand = [partial(ByHand, *each, pinned=pinned) for each in threads for pinned in (True, False)][:3]
    if quick:
        return {COVEY: [partial(Covey, *each) for each in covey], BY_HAND: by_hand}
    by_hand += [partial(ByHand, 4, 40)] if slow else [partial(ByHand, 1, n, pool="prefork") for n in (2, 3)]
    python = peer_python(".peers", "requirements.txt")
    kept = partial(ByHand, python=python, checkpoints=True)
    return {
        COVEY: [partial(Covey, *each) for each in covey],
        "Covey, PostgreSQL, routed": [partial(Covey, *covey[0], routed=True)],
        "Covey, SQLite": [partial(Covey, *covey[0], postgres=False)],
        "Covey, SQLite, routed": [partial(Covey, *covey[0], postgres=False, routed=True)],
        BY_HAND: [partial(each, python=python) for each in by_hand],
        CHECKPOINTER: [partial(kept, 2, slots, pinned=True) for slots in ((40, 80) if slow else (2, 4))],
        "DBOS": [partial(Dbos, *each, python=python) for each in ((2, 60), (2, 120))],
    }


def graph_shapes():
    kept = partial(ByHand, python=peer_python(".peers", "requirements.txt"), checkpoints=True, pinned=True)
    return {
        COVEY: [partial(Covey, 2, slots, COVEY_AGENTS_DIR=GRAPH_AGENTS) for slots in (40, 80)],
        CHECKPOINTER: [partial(kept, 2, slots) for slots in (40, 80)],
    }


def best(name, makers, model_seconds):
    if len(makers) == 1:
        return makers[0]
    rates = {make: trial(make(), model_seconds, 5)["runs_per_second"] for make in makers}
    print(f"{name}: " + "; ".join(f"{make()} gives {rate:.0f}/s" for make, rate in rates.items()), file=sys.stderr)
    return max(rates, key=rates.get)


def measure(model_seconds, systems):
    chosen = {name: best(name, makers, model_seconds) for name, makers in systems.items()}
    rounds = [{name: trial(make(), model_seconds, 8) for name, make in chosen.items()} for _ in range(ROUNDS)]
    return {
        name: {"shape": str(make()), **{key: sorted(each[name][key] for each in rounds) for key in rounds[0][name]}}
        for name, make in chosen.items()
    }


def median(found, name, key="runs_per_second"):
    return statistics.median(found[name][key])


def show(title, found):
    def spread(values, digits):
        return "{1:.{3}f} ({0:.{3}f} to {2:.{3}f})".format(*values, digits) if values else ""

    lines = [f"\n{title}\n\n| system | shape | runs/s | CPU ms a run | MB | idle ms |", "|---|---|---|---|---|---|"]
    for name, each in found.items():
        cells = [spread(each.get(key), digits) for key, digits in FIGURES.items()]
        lines.append(f"| {name} | {each['shape']} | {' | '.join(cells)} |")
    parts = [f"{key[7:]} {median(found, COVEY, key):.2f}" for key in found[COVEY] if key.startswith("cpu_ms_")]
    print("\n".join([*lines, f"\nCPU ms a run in {COVEY}: {', '.join(parts)}"]), file=sys.stderr, flush=True)


FIGURES = {"runs_per_second": 0, "cpu_ms": 1, "megabytes": 0, "idle_ms": 1}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--quick", action="store_true")
    only.add_argument("--graph", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--chart", type=Path)
    asked = parser.parse_args()
    results = {}
    for milliseconds in (500,) if asked.quick or asked.graph else (500, 0):
        systems = graph_shapes() if asked.graph else shapes(milliseconds, asked.quick)
        results[milliseconds] = measure(milliseconds / 1000, systems)
        show(f"With a model that takes {milliseconds} ms", results[milliseconds])
    ratios = {
        f"{label}{'' if milliseconds else '_at_0_ms'}": round(median(found, COVEY) / median(found, rival), 2)
        for milliseconds, found in results.items()
        for label, rival in (("ratio", BY_HAND), ("ratio_to_checkpointer", CHECKPOINTER))
        if rival in found
    }
    if asked.chart:
        rates = {name: each["runs_per_second"] for name, each in results[500].items()}
        asked.chart.write_text(bar_chart("Runs a second with a 500 ms model: median and range of three", rates))
    print(json.dumps(ratios) if asked.json else ratios)


if __name__ == "__main__":
    main()
