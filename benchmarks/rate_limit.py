"""Four workers against a model that refuses more than its limit in any one second.

python benchmarks/rate_limit.py
"""

import sys
import time
from collections import deque
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from benchmarks.rig.load import Load, Mock
from benchmarks.rig.systems import Covey
from covey.testing import refuse

A_SECOND = 50
SECONDS = 30


class Limited(Mock):
    def __init__(self):
        super().__init__(0.2)
        self.recent, self.taken, self.refused = deque(), 0, 0

    def reply(self, body):
        now = time.monotonic()
        while self.recent and self.recent[0] < now - 1:
            self.recent.popleft()
        if len(self.recent) >= A_SECOND:
            self.refused += 1
            return refuse(429, code="rate_limit_exceeded", retry_after=1)
        self.recent.append(now)
        self.taken += 1
        return super().reply(body)


if __name__ == "__main__":
    system = Covey(4, 50, COVEY_MODELS=f'{{"openai:scripted": {{"requests_per_minute": {60 * A_SECOND}}}}}')
    with Limited() as mock, system.start(mock), Load(system.url, mock, system.fields, 300):
        mock.wait_for(2 * A_SECOND)
        before = mock.taken
        time.sleep(SECONDS)
        share = (mock.taken - before) / SECONDS / A_SECOND
        print(f"{share:.1%} of a limit of {A_SECOND} calls a second; {mock.refused} of {mock.count} calls refused")
