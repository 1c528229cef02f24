"""Six judges on a scripted model that takes 1 s, against the slowest one's own time.

python benchmarks/panel.py
"""

import statistics
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from benchmarks.rig.load import timed
from covey.testing import ScriptedModel, say
from tests.fleets import Fleet

ANSWER = "It adds two numbers.\n\n```python\ndef add(a, b):\n    return a + b\n```"
CASE = {"question": "What does it do?", "answer": ANSWER, "sources": [ANSWER]}

if __name__ == "__main__":
    with ScriptedModel() as model, Fleet(COVEY_AGENTS="judge", **model.env) as fleet:
        model.script(lambda _: say('{"vote": "approve", "score": 0.9, "feedback": "Sound."}', delay=1))
        fleet.client.ask(specialist="judge", context=CASE)
        assert model.count == 6, model.count
        taken = statistics.median(timed(lambda: fleet.client.ask(specialist="judge", context=CASE), 10))
        print(f"six judges: {taken / 1000:.2f} times the slowest one, from submission to result")
