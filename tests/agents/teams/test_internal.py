import pytest


@pytest.mark.parametrize(
    ("reply", "specialist", "method"),
    [
        ('{"specialist": "taxonomy"}', "taxonomy", "model"),
        ("I would say **taxonomy**.", "taxonomy", "model"),
        ('{"specialist": "none"}', "chat", "fallback"),
        ('{"specialist": "root"}', "chat", "fallback"),
        ("Either taxonomy or research.", "chat", "fallback"),
    ],
)
def test_the_routing_model_is_held_to_the_roster(bench, scripted, reply, specialist, method):
    scripted.script(reply)
    task_id = bench.submit("router", "Kea")
    bench.deliver()
    route = bench.task(task_id).route
    assert (route.specialist, route.method) == (specialist, method)
    (request,) = scripted.requests
    choices = request["response_format"]["json_schema"]["schema"]["properties"]["specialist"]["enum"]
    assert {"taxonomy", "chat", "none"} <= set(choices)
