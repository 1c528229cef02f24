import pytest

from tests.agents.models.protocols import ask, chat, chunk, events, response

CALL = '{"name": "think", "arguments": {"thought": "a"}}'


def read(server, written, **fields):
    """The reply to text that came a letter at a time, and what was shown of it."""
    server.script(chat(written, "stop", True))
    shown = []
    return ask("chat", shown=shown, **fields), "".join(shown)


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<think>Hm.</think>\n\nIn March.", "In March."),
        ("\n<think>Hm, `a.</think><think>b</think>In March.", "In March."),
        ("[THINK]Hm.[/THINK]In March.", "In March."),
        ("Well.\n<thinking>Hm.</thinking>\nIn March.", "Well.\nIn March."),
        (f"<think><tool_call>{CALL}</tool_call></think>In March.", "In March."),
        ("<think>Hm, and never an end", ""),
        ("Well. <think>Hm.</think> Hello.", "Well. Hello."),
        ("Well.<thought>Hm.\nHm.</thought> Hello.[THINK]Hm.[/THINK]", "Well. Hello."),
        ("Well. <think>Hm.</think>\n- One", "Well. \n- One"),
        ("Well. <think>Hm, `a.</think> Use `b`.", "Well. Use `b`."),
        ("Well. <think>Hm, ```a.</think> Hello.", "Well. Hello."),
        ("Use `<think>` <think>Hm, `</think>` too.</think> here.", "Use `<think>` here."),
        ("```\na\n``` So <thinking>Hm.</thinking> yes.", "```\na\n``` So yes."),
    ],
)
def test_thoughts_are_neither_kept_nor_shown(server, written, answer):
    reply, shown = read(server, written)
    assert (reply.text, shown, reply.message.tool_calls) == (answer, answer, [])


def test_a_model_that_only_closes_its_thoughts_is_held_back_from_its_second_reply_on(server):
    assert read(server, "Hm.\n</think>\n\nIn March.")[0].text == "In March."
    assert read(server, "Hm.</think>In May.")[1] == "In May."
    assert read(server, "In June.")[1] == "In June."


@pytest.mark.parametrize(
    "written",
    [
        "End it with `</think>` and go on.",
        "Write `<think>a</think>` or ``<think>`b`</think>``.",
        "A <think> tag ends with `</think>`.",
        "Like so:\n~~~\n<think>a</think>\n~~~",
        "Like so:\n````\n```\n<think>a</think>\n```\n````",
        "The </think> tag ends what <think> began.",
        "Like so:\n```\n<think>a</think>\n```",
        '{"quote": "a</think>b"}',
        '{"name": "Ada", "arguments": {"for": 2}}',
        "Qwen wraps calls in <tool_call> tags.",
        f"Write `<tool_call>{CALL}</tool_call>`.",
        f"A call looks like this:\n```json\n{CALL}\n```\nThe server parses it.",
        "print(end='x')",
        "think about [1] it < 2\n[2] A source",
        "[]",
    ],
)
def test_an_answer_that_only_looks_like_thoughts_or_a_call_is_whole_and_shown_once(server, written):
    reply, shown = read(server, written)
    assert (reply.text, shown, reply.finish) == (written, written, "stop")


@pytest.mark.parametrize(
    "written",
    [
        CALL,
        CALL.replace("arguments", "parameters"),
        f"```json\n{CALL}\n```",
        f"<tools>[{CALL}]</tools>",
        f"<think>Hm.</think>\n<tool_call>\n{CALL}\n</tool_call>",
        f"First this. <tool_call>{CALL}</tool_call>",
        f"[TOOL_CALLS][{CALL}]",
        '[TOOL_CALLS]think[ARGS]{"thought": "a"}',
        f'<|python_tag|>{{"type": "function", "function": {CALL}}}',
        '<function=think>{"thought": "a"}</function>',
        '[think(thought="a")]',
    ],
)
def test_a_plain_call_written_as_text_is_a_call_and_is_not_shown(server, written):
    reply, shown = read(server, written)
    assert [(call.name, call.arguments) for call in reply.message.tool_calls] == [("think", {"thought": "a"})]
    assert shown.strip() == reply.text == ("First this." if written.startswith("First") else "")


@pytest.mark.parametrize(
    "written",
    [
        CALL[:-5],
        f"<tool_call>{CALL}</tool_call> It returned 4.",
        f"I will call:\n```json\n{CALL}\n```",
        f"I will call {CALL}",
        "<tool_call>\n<function=think>\n<parameter=thought>a</parameter>\n</function>",
        'think("a")',
    ],
)
def test_a_call_that_is_not_plain_is_malformed(server, written):
    [call] = read(server, written)[0].message.tool_calls
    assert call.name == "think"
    assert call.malformed


def test_without_tools_nothing_is_a_call(server):
    assert read(server, CALL, tools=[])[1] == CALL


def test_an_ordinary_answer_is_shown_as_it_comes(server):
    server.script(events(*(chunk(content=word) for word in ("Sow ", "\ud83c", "\udf31", " now.")), chunk("stop")))
    shown = []
    ask("chat", shown=shown)
    assert shown == ["Sow ", "🌱", " now."]


def test_the_text_ends_at_a_stop_sequence_even_if_the_server_goes_on(server):
    reply, shown = read(server, "One. END Two.", stop=["END"])
    assert (reply.text, shown, server.requests[0]["stop"]) == ("One. ", "One. ", ["END"])
    server.script(response("One. END Two.", "completed", False))
    assert ask("responses", stop=["END"]).text == "One. "


def test_commentary_is_no_part_of_the_answer(server):
    content = [{"type": "output_text", "text": "Let me see.", "annotations": []}]
    remark = {"type": "message", "id": "msg_0", "role": "assistant", "phase": "commentary", "content": content}
    server.script(response("In March.", "completed", False, before=[remark]))
    assert ask("responses").text == "In March."
