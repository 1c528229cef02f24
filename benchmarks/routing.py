"""The router on CLINC150 and Banking77 with ten examples a route, beside semantic-router with the same encoder.

    python benchmarks/routing.py FOLDER

FOLDER holds clinc150/ and banking77/, each with train_10.csv and test.csv. It all runs on one core. Last come the
built-in specialists, on routing_requests.csv: model-labelled requests, written apart from the agents' examples.
"""

import os
import subprocess
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

from huggingface_hub import hf_hub_download

from benchmarks.rig.systems import PEERS, peer_python
from covey_agents.loading import load_roster
from covey_agents.roster import Roster
from covey_core.settings import get_settings
from covey_router.routing.evaluation import evaluate, read_labelled, roster_of

if __name__ == "__main__":
    python, settings = peer_python(".peers-routing", "routing-requirements.txt"), get_settings()
    encoder = [hf_hub_download(settings.encoder, name) for name in ("onnx/model_quantized.onnx", "tokenizer.json")]
    for name in ("clinc150", "banking77"):
        train, test = (Path(sys.argv[1], name, file) for file in ("train_10.csv", "test.csv"))
        strays = [row for file in test.parent.glob("*oos*test*.csv") for row in read_labelled(file)]
        report = evaluate(roster_of(read_labelled(train)), [*read_labelled(test), *strays])
        print(name, report.model_dump_json(exclude={"confusions"}))
        peer = subprocess.run(
            [python, PEERS / "on_semantic_router.py", train, test, *encoder], capture_output=True, text=True
        )
        print("  semantic-router", peer.stdout.strip() or peer.stderr[-1000:], flush=True)
    built_in = Roster(agents=load_roster(settings).specialists)
    print(
        "built-in",
        evaluate(built_in, read_labelled(Path(__file__).with_name("routing_requests.csv"))).model_dump_json(),
    )
