"""Answering questions and editing calls, through REST, the clients and the chat route."""

import asyncio
import json
import uuid

import pytest
from openai import OpenAI
from standardwebhooks import Webhook

from covey import AsyncClient
from covey.testing import call, say, together
from tests.fleets import WEBHOOK_SECRET
from tests.servers import wait_until

SEATS = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}


def asking(fleet, **context):
    task = fleet.client.submit("Quiz.", specialist="quizzer", context=context)
    return fleet.client.wait(task.id, 30, until_asked=True)


def test_a_bad_answer_is_refused_by_its_field_and_a_second_is_a_conflict(fleet):
    task = asking(fleet, schema=SEATS, through_child=True)
    path = f"/v1/tasks/{task.id}/input"
    wait = fleet.http.get(f"/v1/tasks/{task.id}").json()["waiting_for"]
    assert (wait["reason"], wait["question"], wait["schema"]) == ("input", "Which city?", SEATS)
    for body, cause in [({"value": {"seats": "two"}}, "seats"), ({"value": {}}, "seats"), ({}, "`value`")]:
        refused = fleet.http.post(path, json=body)
        assert refused.status_code == 422
        assert cause in refused.json()["error"]["message"]
    assert fleet.http.post(path, json={"value": {"seats": 2}, "input_id": "input_none"}).status_code == 404
    assert fleet.client.questions(task.id) == [task.waiting_for]
    assert [fleet.http.post(path, json={"value": {"seats": n}}).status_code for n in (2, 3)] == [200, 409]
    assert fleet.client.wait(task.id, 30).result.data == [{"seats": 2}]


def test_null_and_false_are_answers_from_either_client(fleet):
    task = asking(fleet, questions=["First?", {"second": True}])
    fleet.client.answer(task.id, None)

    async def answer_the_second():
        async with AsyncClient(fleet.url) as client:
            await client.wait(task.id, 30, until_asked=True)
            [question] = await client.questions(task.id)
            assert question.question == {"second": True}
            await client.answer(task.id, False, input_id=question.input_id)
            return await client.wait(task.id, 30)

    assert asyncio.run(answer_the_second()).result.data == [None, False]


def test_an_edit_is_checked_against_the_tools_schema_and_the_wait_is_announced(fleet, site):
    received = []

    def receive(handler):
        body = handler.rfile.read(int(handler.headers["content-length"]))
        received.append(Webhook(WEBHOOK_SECRET).verify(body, dict(handler.headers)))
        handler.send_response(204)
        handler.end_headers()

    site.routes["/hook"] = receive
    task = fleet.client.submit("Mars", specialist="launcher", webhook=f"{site.url}/hook")
    [event] = wait_until(lambda: received)
    approval_id = fleet.client.get(task.id).waiting_for.approval_id
    assert event["type"] == "task.waiting"
    assert event["data"] == {"id": task.id, "reason": "approval", "approval_id": approval_id}
    for verdict, arguments, cause in [
        ("approve", {"target": 5}, "target"),
        ("approve", {"target": None}, "target"),
        ("approve", {"target": "Io", "sped": 1}, "sped"),
        ("refuse", {"target": "Io"}, "Approve it"),
    ]:
        refused = fleet.http.post(f"/v1/approvals/{approval_id}/{verdict}", json={"arguments": arguments})
        assert refused.status_code == 422
        assert cause in refused.json()["error"]["message"]
    assert fleet.http.post(f"/v1/tasks/{task.id}/input", json={"value": True}).status_code == 409
    done = fleet.run("approvals", "approve", approval_id, "--arguments", '{"target": "Io"}', "--reason", "No", "--json")
    assert json.loads(done.stdout)["note"] == "No"
    assert fleet.client.wait(task.id, 30).result.text == "Launched Io."
    wait_until(lambda: len(received) == 2)


class Chat:
    """A chat client. It sends its history, or else only a `thread_id`."""

    def __init__(self, fleet, model, *, stream=False, threaded=False, **options):
        self._create = OpenAI(base_url=f"{fleet.url}/v1", api_key="none").chat.completions.create
        self._body = {"context": options.pop("context", None), "thread_id": uuid.uuid4().hex if threaded else None}
        self._body["private"] = options.pop("private", None)
        self._options = {"model": model, "stream": stream, "extra_body": self._body, **options}
        self.messages = []

    def send(self, text, **options):
        self.messages.append({"role": "user", "content": text})
        sent = self.messages[-1:] if self._body["thread_id"] else self.messages
        reply = self._create(messages=sent, timeout=30, **self._options, **options)
        if self._options["stream"]:
            said = "".join(chunk.choices[0].delta.content or "" for chunk in reply)
        else:
            said = reply.choices[0].message.content
        self.messages.append({"role": "assistant", "content": said})
        return said


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_over_chat_the_question_is_the_reply_and_the_next_message_answers_it(fleet, stream, threaded):
    context = {"questions": ["Adults?", "Children?"], "schema": {"type": "integer"}, "through_child": threaded}
    chat = Chat(fleet, "quizzer", stream=stream, threaded=threaded, context=context)
    assert chat.send("Book a table.") == "Adults?"
    refused = chat.send("a few")
    assert "integer" in refused
    assert refused.endswith("Adults?")
    assert chat.send("2") == "Children?"
    assert chat.send("0") == "Got [2, 0]."
    assert chat.send("Another.") == "Adults?"


def test_a_streamed_turn_repeats_no_text_of_the_turn_before(fleet):
    fleet.model.script(together(say("One moment."), call("ask_user", question="Which day?")), "Booked for Monday.")
    chat = Chat(fleet, "clerk", stream=True)
    assert chat.send("Book it.") == "One moment.\n\nWhich day?"
    assert chat.send("Monday") == "Booked for Monday."
    assert fleet.model.requests[-1]["messages"][-1]["content"] == "Monday"


def test_chats_that_are_asked_the_same_do_not_get_each_others_answers(fleet):
    people = [{"user": "ann"}, {"user": "ann"}, {"user": "bob"}, {"user": "ann", "private": {"token": "another"}}]
    chats = [Chat(fleet, "quizzer", **person) for person in people]
    for chat, text in zip(chats, ["Fly.", "Sail.", "Fly.", "Fly."], strict=True):
        chat.send(text)
    tasks = list(reversed(fleet.http.get("/v1/tasks?limit=4").json()["tasks"]))
    for number, chat in enumerate(chats):
        chat.send(f"City {number}")
    assert [fleet.client.get(task["id"]).result.data for task in tasks] == [[f"City {number}"] for number in range(4)]


def test_a_repeated_chat_request_answers_nothing_further(fleet):
    chat = Chat(fleet, "quizzer", threaded=True, context={"questions": ["First?", "Second?"]})
    opening, answering = ({"Idempotency-Key": uuid.uuid4().hex} for _ in range(2))
    assert [chat.send("Quiz.", extra_headers=opening) for _ in range(2)] == ["First?"] * 2
    assert [chat.send("a", extra_headers=answering) for _ in range(2)] == ["Second?"] * 2
    assert chat.send("b") == "Got ['a', 'b']."


@pytest.mark.parametrize("threaded", [False, True])
def test_an_answer_that_is_sent_again_with_its_history_answers_nothing_further(fleet, threaded):
    opening = uuid.uuid4().hex
    body = {"model": "quizzer", "context": {"questions": ["Go on?"] * 2}, "thread_id": opening if threaded else None}

    def send(*texts):
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        reply = fleet.http.post("/v1/chat/completions", json=body | {"messages": messages})
        return reply.json()["choices"][0]["message"]["content"]

    assert send(opening) == "Go on?"
    assert [send(opening, "Go on?", "yes") for _ in range(2)] == ["Go on?"] * 2
    assert [send(opening, "Go on?", "yes", "Go on?", "no") for _ in range(2)] == ["Got ['yes', 'no']."] * 2


def test_an_answer_can_bring_a_renewed_token(fleet):
    task = fleet.client.submit("Quiz.", specialist="quizzer", context={"reads": "token"}, private={"token": "old"})
    fleet.client.wait(task.id, 30, until_asked=True)
    fleet.client.answer(task.id, "Oslo", private={"token": "new"})
    assert fleet.client.wait(task.id, 30).result.data == ["Oslo", "new"]
