"""The stock SDK and ChatOpenAI as clients of a running fleet."""

import json
import uuid

import openai
import pytest
from langchain_openai import ChatOpenAI

from covey.testing import drip, hang, raw, refuse
from tests.servers import wait_until


@pytest.fixture
def sdk(fleet):
    return openai.OpenAI(base_url=f"{fleet.url}/v1", api_key="unused")


def user(text):
    return [{"role": "user", "content": text}]


def line(custom_id, text, model="echo", **more):
    body = {"model": model, "messages": [{"role": "system", "content": "Be kind."}, *user(text)], "temperature": None}
    return {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body, **more}


def run_batch(sdk, content, wait=True):
    file = sdk.files.create(file=("in.jsonl", content), purpose="batch")
    batch = sdk.batches.create(input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h")
    assert batch.status == "validating"
    return ended(sdk, batch) if wait else batch


def ended(sdk, batch):
    return wait_until(
        lambda: (now := sdk.batches.retrieve(batch.id)).status in ("completed", "failed", "cancelled") and now
    )


def jsonl(*lines):
    return "".join(json.dumps(each) + "\n" for each in lines).encode()


def read(sdk, file_id):
    content = sdk.files.content(file_id).content
    assert sdk.files.retrieve(file_id).bytes == len(content)
    return [json.loads(each) for each in content.splitlines()]


def test_a_chat_is_a_queued_task_with_the_callers_history_and_usage(sdk, fleet):
    assert {"auto", "taxonomy", "echo"} <= {model.id for model in sdk.models.list()}
    fleet.model.script("Why did the hen cross?")
    messages = [
        {"role": "system", "content": "Be brief."},
        *user("Hi"),
        {"role": "assistant", "content": "Hello."},
        *user("Tell me a joke"),
    ]
    reply = sdk.chat.completions.create(
        model="gpt-4o", messages=messages, tools=[{"type": "function", "function": {"name": "x"}}]
    )
    assert (reply.model, reply.choices[0].message.content) == (
        "chat",
        "Why did the hen cross?",
    )
    assert reply.usage.total_tokens
    sent = fleet.model.requests[0]["messages"]
    assert sent[0]["content"].endswith("Be brief.")
    assert [each["content"] for each in sent[1:3]] == ["Hi", "Hello."]
    assert "gpt-4o is no specialist" in fleet.client.get(reply.id).route.reason


def test_text_streams_as_it_is_written_with_progress_and_usage(sdk, fleet):
    fleet.model.script(drip("One two three.", interval=0.2))
    chunks = list(
        sdk.chat.completions.create(
            model="chat", messages=user("Count"), stream=True, stream_options={"include_usage": True}
        )
    )
    pieces = [text for chunk in chunks if chunk.choices and (text := chunk.choices[0].delta.content)]
    assert "".join(pieces) == "One two three."
    assert len(pieces) > 1
    assert chunks[-1].usage.completion_tokens
    assert chunks[1].event == {"type": "status", "data": {"description": "Routed to chat (named, 100%)", "done": False}}


def test_chat_openai_gets_direct_answers_and_citations(fleet, sdk):
    chat = ChatOpenAI(base_url=f"{fleet.url}/v1", api_key="unused", model="auto", extra_body={"engine": "direct"})
    assert "Nestor notabilis" in chat.invoke("Kea").content
    assert "Endangered" in "".join(
        chunk.content for chunk in chat.stream([("user", "Kea"), ("ai", "A parrot."), ("user", "is it endangered?")])
    )
    fleet.http.put(
        "/v1/documents", params={"name": "tides.txt"}, content="The tide mill at the quay was built in 1793."
    )
    reply = sdk.chat.completions.create(
        model="research", messages=user("When was the tide mill built?"), extra_body={"engine": "direct"}
    )
    assert reply.choices[0].message.annotations[0].url_citation.title == "tides.txt"


def test_a_failed_task_is_not_run_again_by_the_sdk(sdk, fleet):
    fleet.model.script(lambda _: refuse(401))
    with pytest.raises(openai.InternalServerError) as raised:
        sdk.chat.completions.create(model="chat", messages=user("Hi"))
    assert raised.value.code == "bad_api_key"
    assert len(fleet.model.requests) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_cancels_its_task(sdk, fleet, stream):
    fleet.model.script(hang())
    text = str(uuid.uuid4())
    with pytest.raises(Exception, match=r"(?i)timed out"):
        list(
            sdk.with_options(timeout=1, max_retries=0).chat.completions.create(
                model="chat", messages=user(text), stream=stream
            )
        )
    wait_until(lambda: next(fleet.client.tasks(q=text)).state == "cancelled")


def test_text_that_is_cut_off_resets_coveys_stream_and_ends_openais_with_an_error(sdk, fleet):
    chunk = {"choices": [{"index": 0, "delta": {"content": "Begun"}}]}
    broken = raw(f"data: {json.dumps(chunk)}\n\n", headers={"content-type": "text/event-stream"})
    fleet.model.script(broken, drip("Whole answer.", interval=0.2))
    task = fleet.client.submit("Hi", specialist="chat", stream=True)
    seen = [getattr(event, "text", "|") for event in fleet.client.stream(task.id) if event.type in ("text", "reset")]
    assert "".join(seen) == "Begun|Whole answer."
    fleet.model.script(broken, drip("Whole answer.", interval=0.2))
    with pytest.raises(openai.APIError, match="broke off"):
        list(sdk.chat.completions.create(model="chat", messages=user("Hi"), stream=True))


def test_open_webuis_chores_skip_the_specialists_and_its_retrieval_prompt_does_not(sdk, fleet):
    fleet.model.script(lambda _: '{"title": "Keas"}')
    chore = '### Task:\nMake a title. JSON format: { "title": "..." }\n<chat_history>\nUSER: Kea\n</chat_history>'
    assert sdk.chat.completions.create(model="taxonomy", messages=user(chore)).model == "single"
    assert (
        sdk.chat.completions.create(
            model="echo", messages=user("Hi"), extra_headers={"X-OpenWebUI-Task": "tags_generation"}
        ).model
        == "single"
    )
    assert (
        sdk.chat.completions.create(model="echo", messages=user("### Task:\nRespond using the context.")).model
        == "echo"
    )


def test_a_batch_gives_an_output_file_and_an_error_file(sdk, fleet):
    batch = run_batch(
        sdk, jsonl(line("a", "One"), line("b", "fail"), line("c", "zorble this", model="gpt-4o"), line("d", ""))
    )
    assert (batch.status, batch.request_counts.completed, batch.request_counts.failed) == ("completed", 2, 2)
    answers = [each["response"]["body"] for each in read(sdk, batch.output_file_id)]
    assert [each["choices"][0]["message"]["content"] for each in answers] == ["One", "zorble this"]
    assert answers[0]["covey"]["data"]["history"] == ["Be kind."]
    errors = {each["custom_id"]: each["response"]["body"]["error"]["code"] for each in read(sdk, batch.error_file_id)}
    assert errors == {"b": "told_to", "d": "empty_input"}


def test_a_bad_line_fails_the_batch_with_its_number_and_lists_page(sdk):
    batch = run_batch(sdk, jsonl(line("a", "One"), line("a", "Two")) + b"{oops\n")
    assert [(error.line, error.code) for error in batch.errors.data] == [
        (2, "duplicate_custom_id"),
        (3, "invalid_json_line"),
    ]
    empty = run_batch(sdk, b"")
    listed = [each.id for each in sdk.batches.list(limit=1)]
    assert listed[:2] == [empty.id, batch.id]
    assert len(set(listed)) == len(listed)
    assert sdk.files.delete(batch.input_file_id).deleted
    assert batch.input_file_id not in [each.id for each in sdk.files.list(limit=2)]


def test_a_cancelled_batch_keeps_its_answers_and_accounts_for_every_row(sdk):
    batch = run_batch(
        sdk, jsonl(line("a", "One"), *(line(str(n), "Wait", model="sleeper") for n in range(150))), wait=False
    )
    wait_until(lambda: sdk.batches.retrieve(batch.id).request_counts.completed)
    sdk.batches.cancel(batch.id)
    batch = ended(sdk, batch)
    assert len(read(sdk, batch.output_file_id)) == 1
    assert [each["error"]["code"] for each in read(sdk, batch.error_file_id)] == ["batch_cancelled"] * 150


def test_files_past_the_limits_are_refused(sdk):
    with pytest.raises(openai.APIStatusError, match="COVEY_BATCH_MAX_MEGABYTES"):
        sdk.files.create(file=("in.jsonl", b" " * (2**20 + 1)), purpose="batch")
    assert run_batch(sdk, jsonl(*(line(str(n), "a") for n in range(501)))).errors.data[0].code == "too_many_tasks"


def test_real_batch_files_run(sdk, fleet, shared_data):
    fleet.model.script(
        lambda body: "chat" if "Choose the specialist" in body["messages"][0]["content"] else "An answer."
    )
    for name in ("vllm.jsonl", "litellm.jsonl", "quickstart-chinese.jsonl", "hivesight.jsonl", "azure-template.json"):
        counts = run_batch(sdk, (shared_data / "openai-batch" / name).read_bytes()).request_counts
        assert counts.completed == counts.total > 0, name
    assert (
        run_batch(sdk, (shared_data / "openai-batch/responses-endpoint.jsonl").read_bytes()).errors.data[0].code
        == "url_mismatch"
    )
