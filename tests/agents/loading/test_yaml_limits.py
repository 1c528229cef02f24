import pytest

from covey_agents.loading.sources import written_agents
from covey_agents.specialists.judge.panel import load_judges
from covey_agents.specialists.judge.settings import JudgeSettings
from covey_core.errors import SetupError


def multiplied(first, form):
    levels = [f"a{n}: &a{n} {form.format(', '.join([f'*a{n - 1}'] * 10))}" for n in range(1, 10)]
    return "\n".join([f"a0: &a0 {first}", *levels])


COSTLY = {
    "a loop": ("options: &all\n  again: *all", "inside the value"),
    "lists": (multiplied("[x, x]", "[{}]"), "aliases written out"),
    "merges": (multiplied("{x: 1}", "{{<<: [{}]}}"), "aliases written out"),
    "long text": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]", "aliases written out"),
    "depth": ("a: " + "[" * 100_000 + "]" * 100_000, "nest(ed|ing)"),
    "depth by aliases": ("a0: &a0 [x]\n" + "\n".join(f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(60)), "nested"),
    "no such date": ("a: 2025-13-45", "cannot be read"),
}


@pytest.mark.parametrize(("text", "cause"), COSTLY.values(), ids=COSTLY)
class TestCostlyYaml:
    def test_is_refused_in_an_agent_file(self, write_agent, text, cause):
        with pytest.raises(SetupError, match=cause):
            written_agents(write_agent("a.yaml", text))

    def test_is_refused_in_front_matter(self, write_agent, text, cause):
        with pytest.raises(SetupError, match=cause):
            written_agents(write_agent("a.md", f"---\n{text}\n---\nHelp."))

    def test_is_refused_in_a_judges_file(self, write_agent, text, cause):
        with pytest.raises(SetupError, match=f"(?s)tone.yaml.*{cause}"):
            load_judges(JudgeSettings(dir=write_agent("tone.yaml", text).parent))


def test_aliases_and_merges_of_ordinary_size_are_read(write_agent):
    path = write_agent("a.yaml", "- &base {name: a, tools: &tools [x]}\n- {<<: *base, name: b, more: *tools}")
    assert written_agents(path)[1] == {"name": "b", "tools": ["x"], "more": ["x"]}


@pytest.mark.parametrize("depth", [60, 100_000])
def test_a_json_agent_file_that_nests_too_deep_is_refused(write_agent, depth):
    with pytest.raises(SetupError, match="nested"):
        written_agents(write_agent("a.json", "[" * depth + "]" * depth))
