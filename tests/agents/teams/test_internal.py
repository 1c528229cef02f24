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


def test_the_routing_model_sees_the_thread_and_who_answered_last(bench, scripted):
    bench.run("taxonomy", "Kea", engine="direct", thread_id="t")
    scripted.script('{"specialist": "taxonomy"}')
    bench.submit("router", "Could you go further?", thread_id="t")
    bench.deliver()
    system, question = scripted.requests[0]["messages"]
    assert "user: Kea\nassistant: Kea" in system["content"]
    assert "The last answer was given by taxonomy." in system["content"]
    assert question["content"] == "Could you go further?"
