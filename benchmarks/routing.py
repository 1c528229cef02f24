"""The router on CLINC150 and Banking77 with ten examples a route, beside semantic-router with the same encoder.

    python benchmarks/routing.py [FOLDER] [--no-peer] [--requests FILE] [--misses]

FOLDER holds clinc150/ and banking77/, each with train_10.csv and test.csv. It all runs on one core. Last come the
built-in specialists, with no routing model, on two files of model-labelled requests. routing_requests.csv was written
apart from the agents' examples. answers_data/requests.csv has the same topics under every specialist, and is held out.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

from huggingface_hub import hf_hub_download

from benchmarks.rig.systems import PEERS, peer_python
from covey_agents.loading import load_roster
from covey_agents.roster import Roster
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import Request
from covey_router.routing.cascade import Routing
from covey_router.routing.evaluation import evaluate, read_labelled, roster_of

HERE = Path(__file__).resolve().parent


def intents(folder, with_peer):
    for name in ("clinc150", "banking77"):
        train, test = (folder / name / file for file in ("train_10.csv", "test.csv"))
        strays = [row for file in test.parent.glob("*oos*test*.csv") for row in read_labelled(file)]
        report = evaluate(roster_of(read_labelled(train)), [*read_labelled(test), *strays])
        print(name, report.model_dump_json(exclude={"confusions"}), flush=True)
        if with_peer:
            print("  semantic-router", semantic_router(train, test), flush=True)


def semantic_router(train, test):
    python = peer_python(".peers-routing", "routing-requirements.txt")
    files = ("onnx/model_quantized.onnx", "tokenizer.json")
    encoder = [hf_hub_download(get_settings().encoder, name) for name in files]
    peer = subprocess.run(
        [python, PEERS / "on_semantic_router.py", train, test, *encoder], capture_output=True, text=True
    )
    return peer.stdout.strip() or peer.stderr[-1000:]


def requests(roster, path, list_misses):
    """Route each request alone, as the router does. One that it is unsure of counts as the fallback agent's."""
    labelled, routing = read_labelled(path), Routing(roster)
    if unknown := {label for _, label in labelled} - roster.agents.keys():
        sys.exit(f"{path} has labels that are no specialist: {', '.join(sorted(unknown))}.")
    routes = [routing.route(Request(messages=[Message(role="user", content=text)])) for text, _ in labelled]
    misses = [(*row, route) for row, route in zip(labelled, routes, strict=True) if route.specialist != row[1]]
    asked, missed = Counter(label for _, label in labelled), Counter(label for _, label, _ in misses)
    figures = {
        "requests": len(labelled),
        "routed_rightly": round(1 - len(misses) / len(labelled), 4),
        "by_label": {label: f"{count - missed[label]}/{count}" for label, count in sorted(asked.items())},
        "by_method": Counter(route.method for route in routes),
        "misses_by_method": Counter(route.method for _, _, route in misses),
    }
    print(path.name, json.dumps(figures))
    if list_misses:
        for text, label, route in misses:
            print(f"  {label} -> {route.specialist} ({route.method}, {route.confidence:.2f}): {text!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, only the built-in specialists are scored")
    parser.add_argument("--no-peer", action="store_true", help="leave semantic-router out")
    parser.add_argument("--requests", type=Path, default=HERE / "answers_data/requests.csv", help="text and label")
    parser.add_argument("--misses", action="store_true", help="list those of its requests that went elsewhere")
    options = parser.parse_args()
    if options.folder:
        intents(options.folder, not options.no_peer)
    built_in = Roster(agents=load_roster(get_settings()).specialists)
    print("built-in", evaluate(built_in, read_labelled(HERE / "routing_requests.csv")).model_dump_json())
    requests(built_in, options.requests, options.misses)


if __name__ == "__main__":
    main()
