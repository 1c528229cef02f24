"""The API over 1,000,000 stored tasks, and submission beside 500 open event streams.

    python benchmarks/large_store.py [sqlite] [postgresql]

The tasks are written straight into the tables, all by one owner, with 1 in 1,000 failed and 1 in 10,000 for a rare
specialist. The figures are as if all had ended within the last day. Times are medians of five.
"""

import socket
import statistics
import sys
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import sqlalchemy as sa

from benchmarks.rig.load import Caller, Mock, timed
from benchmarks.rig.systems import Covey
from covey_store.tables.admin import tallies

TASKS = 1_000_000
NUMBERS = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {TASKS})"
FILL = [
    f"""{NUMBERS} INSERT INTO tasks
    (id, owner, state, specialist, queue, priority, roster, result, created_at, finished_at)
    SELECT 'task_1' || (10000000 + n), 'local', CASE WHEN n % 1000 = 0 THEN 'failed' ELSE 'succeeded' END,
        CASE WHEN n % 10000 = 1 THEN 'rare' ELSE 'lookup' END, 'general', 'interactive', 'none',
        CASE WHEN n % 1000 > 0 THEN '{{"text": "It is the value."}}'::json END, 1.7e9 + n, 1.7e9 + n + 1
    FROM numbers""",
    f"""{NUMBERS} INSERT INTO task_inputs (task_id, summary, route, metadata, request)
    SELECT 'task_1' || (10000000 + n), 'Look up key ' || n,
        '{{"specialist": "lookup", "method": "named", "confidence": 1, "reason": "Named."}}',
        '{{}}', '{{"messages": []}}'
    FROM numbers""",
]
PAGES = [
    "/v1/tasks",
    "/v1/tasks?cursor=task_110500000",
    "/v1/tasks?state=failed",
    "/v1/tasks?state=cancelled",
    "/v1/tasks?specialist=rare",
    "/v1/tasks?specialist=chat",
    "/v1/tasks?q=key+9999",
    "/v1/tasks?q=nowhere",
    "/v1/tasks/task_110500000",
    "/v1/fleet",
    "/v1/stats?since=24h",
    "/metrics",
]


def fill(system):
    each_minute = {"succeeded": 139, "model_calls": 278, **{f"band:{band}": 4 for band in range(-20, 15)}}
    counts = {f"agent:{name}": each_minute for name in ("lookup", "chat", "image", "research", "taxonomy")}
    with system.engine.begin() as connection:
        for statement in FILL:
            connection.execute(sa.text(statement if system.postgres else statement.replace("::json", "")))
        connection.execute(tallies.insert(), [{"at": time.time() - 60 * n, "counts": counts} for n in range(1440)])
        if system.postgres:
            connection.execute(sa.text("ANALYZE"))  # As autovacuum would have.


def measure(kind):
    system = Covey(postgres=kind == "postgresql")
    with Mock(3600) as mock, system.start(mock):
        fill(system)
        caller = Caller(system.url)
        caller.send("GET", "/v1/stats")
        print(kind)
        for path in PAGES:
            print(
                f"  {path}: {statistics.median(timed(lambda path=path: caller.send('GET', path), 5)):.0f} ms",
                flush=True,
            )

        def submit():
            return caller.send("POST", "/v1/tasks", {"input": "Look up key 1", **system.fields})

        followed = [submit()[7:41].decode() for _ in range(500)]
        mock.wait_for(500)
        alone = statistics.median(timed(submit, 200))
        streams = [socket.create_connection(("127.0.0.1", system.port)) for _ in followed]
        for stream, task_id in zip(streams, followed, strict=True):
            stream.sendall(f"GET /v1/tasks/{task_id}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert all(stream.recv(12) == b"HTTP/1.1 200" for stream in streams)
        time.sleep(2)
        print(f"  submission: {alone:.1f} ms alone, {statistics.median(timed(submit, 200)):.1f} ms beside 500 streams")
        for child in system.children:
            child.kill()


if __name__ == "__main__":
    for each in sys.argv[1:] or ["sqlite", "postgresql"]:
        measure(each)
