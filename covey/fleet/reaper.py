"""Ending a supervisor's children, even when the supervisor is killed outright.

Run as a script, it reads from its supervisor one line for each change in the list of children, and ends the last list
when the pipe closes, as it does however the supervisor dies. Its argument is the seconds that they get to end.
It needs only the standard library, and so costs little.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Callable


def signal_group(group: int, number: int) -> bool:
    """Signal a process group, and say whether there is one."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies.
        return False
    return True


def end_groups(
    stages: list[list[int]], grace: float, number: int = signal.SIGTERM, collect: Callable[[], object] = lambda: None
) -> None:
    """Signal each stage's process groups, after the stage before it has ended; kill those that outlast `grace`.

    A child that has ended stays in its group until its parent collects it, so a parent passes `collect`.
    """
    for groups in stages:
        deadline = time.monotonic() + grace
        for group in groups:
            signal_group(group, number)
        left = groups
        while left and time.monotonic() < deadline:
            time.sleep(0.01)
            collect()
            left = [group for group in left if signal_group(group, 0)]
        for group in left:
            signal_group(group, signal.SIGKILL)


if __name__ == "__main__":
    latest = "[]"
    for line in sys.stdin:
        latest = line
    end_groups(json.loads(latest), float(sys.argv[1]))
