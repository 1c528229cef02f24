import json
import sys
from pathlib import Path

import pytest

from covey.fleet.ports import is_listening
from covey.testing import ScriptedModel, raw
from tests.fleets import Fleet, Home
from tests.servers import free_port, wait_until

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_agents_can_mix_providers_and_each_server_gets_only_its_own_key(run_task, scripted, configure, write_agent):
    with ScriptedModel() as other:
        endpoints = {"lab": {"url": other.url, "key_variable": "LAB_KEY"}}
        configure(COVEY_ENDPOINTS=json.dumps(endpoints), LAB_KEY="lab-key", OLLAMA_HOST=other.url)
        other.script("From the lab.", "From Ollama.")
        write_agent("one", model="lab:big")
        write_agent("two", model="ollama:llama3.2:1b", prompt_variants={"ollama": "Step by step."})
        assert [run_task(name, "Go.")[0].result.text for name in ("one", "two")] == ["From the lab.", "From Ollama."]
        assert [each.headers["authorization"] for each in other.received] == ["Bearer lab-key", "Bearer none"]
        assert (other.requests[1]["model"], other.requests[1]["messages"][0]["content"]) == (
            "llama3.2:1b",
            "Step by step.",
        )


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
def test_an_endpoint_gets_the_output_cap_in_the_field_that_it_reads(run_task, scripted, configure, write_agent, field):
    configure(COVEY_ENDPOINTS=json.dumps({"lab": {"url": scripted.url, "output_cap_field": field}}))
    scripted.script("Short.")
    write_agent("terse", model="lab:big", limits={"output_tokens": 77})
    run_task("terse", "Go.")
    assert {key: cap for key, cap in scripted.requests[0].items() if key.startswith("max_")} == {field: 77}


def test_anthropic_is_spoken_to_in_its_own_protocol(run_task, scripted, configure, write_agent):
    configure(ANTHROPIC_BASE_URL=scripted.url.removesuffix("/v1"), ANTHROPIC_API_KEY="key")
    write_agent("claude", model="anthropic:claude-haiku-4-5", tools=["think"])
    head = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "c",
        "usage": {"input_tokens": 9, "output_tokens": 2},
    }
    use = {"type": "tool_use", "id": "t1", "name": "think", "input": {"thought": "a"}}
    scripted.script(
        raw(head | {"content": [use], "stop_reason": "tool_use"}),
        raw(head | {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}),
    )
    task, _ = run_task("claude", "Go.")
    assert task.result.text == "Done."
    assert task.usage.cost > 0
    assert scripted.received[0].path == "/v1/messages"
    assert scripted.requests[1]["messages"][-1]["content"][0]["tool_use_id"] == "t1"


@pytest.mark.full
@pytest.mark.timeout(400)
def test_a_real_and_weak_model_answers_and_doctor_sees_that_it_calls_no_tools(tmp_path):
    port = free_port()
    (tmp_path / "brief.yaml").write_text(
        "{name: brief, description: Brief., system_prompt: Answer in one word., temperature: 0}"
    )
    env = {"COVEY_MODEL": f"openai:{SMALL_MODEL}", "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1"}
    with Home() as home:
        program = [Path(sys.executable).with_name("transformers")]
        server = home.spawn("serve", SMALL_MODEL, "--host", "127.0.0.1", "--port", port, program=program)
        wait_until(lambda: server.poll() is not None or is_listening(port), 200)
        assert server.poll() is None, home.logs()
        with Fleet(COVEY_AGENTS_DIR=tmp_path, COVEY_AGENTS="brief", **env) as fleet:
            task = fleet.client.submit("What is the capital of France?", specialist="brief", stream=True)
            streamed = "".join(event.text for event in fleet.client.stream(task.id) if event.type == "text")
            task = fleet.client.get(task.id)
            assert "Paris" in task.result.text
            assert streamed.strip() == task.result.text
            assert task.usage.output_tokens
            doctor = fleet.run("doctor", check=False)
            assert doctor.returncode == 1
            assert "did not call the tool" in doctor.stdout
