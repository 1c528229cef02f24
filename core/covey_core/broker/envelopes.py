"""A task's Celery message, written straight into Redis at a tenth of `send_task`'s CPU.

This leans on the form in which kombu keeps messages. A test holds it to what `send_task` writes, and
`COVEY_BROKER_FAST=false` uses `send_task`.
"""

import base64
import json
import os
import socket

_ORIGIN = f"gen{os.getpid()}@{socket.gethostname()}"
_NO_CANVAS = {"callbacks": None, "errbacks": None, "chain": None, "chord": None}
_UNUSED = dict.fromkeys(("eta", "expires", "group", "group_index", "parent_id", "stamped_headers"))
_HEADERS = {"lang": "py", "retries": 0, "timelimit": [None, None], "kwargsrepr": "{}", "ignore_result": True}
_HEADERS |= {"replaced_task_nesting": 0, "stamps": {}, "origin": _ORIGIN, **_UNUSED}


def envelope(name: str, message_id: str, argument: str, shadow: str, queue: str, priority: int) -> str:
    headers = {"task": name, "id": message_id, "root_id": message_id, "shadow": shadow, "argsrepr": repr([argument])}
    properties = {
        "correlation_id": message_id,
        "reply_to": "",
        "delivery_mode": 2,
        "delivery_info": {"exchange": "", "routing_key": queue},
        "priority": priority,
        "body_encoding": "base64",
        "delivery_tag": f"{message_id}.{os.urandom(4).hex()}",
    }
    body = base64.b64encode(json.dumps([[argument], {}, _NO_CANVAS]).encode()).decode()
    kind = {"content-encoding": "utf-8", "content-type": "application/json"}
    return json.dumps({"body": body, **kind, "headers": _HEADERS | headers, "properties": properties})
