import pytest

from covey_agents.loading import load_roster
from covey_agents.specialists.judge.agent import PanelAgent
from covey_agents.specialists.judge.case import Case
from covey_core.messages import Message
from covey_core.settings import Settings
from covey_core.tasks import Request


def request(text="Judge this.", **context):
    return Request(messages=[Message(role="user", content=text)], context=context)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (
            "Is this answer right? Question: Who? Answer: Ann. Source: Ann did.",
            {"question": "Who?", "answer": "Ann.", "sources": ["Ann did."]},
        ),
        ("question: who answer: ann source: ann did", {"question": "who", "answer": "ann", "sources": ["ann did"]}),
        ("**Q:** Who?\r\n**A:** Ann. Is that correct?", {"question": "Who?", "answer": "Ann."}),
        ("Claim: X. Source 1: Y. Source 2: Z.", {"answer": "X.", "sources": ["Y.", "Z."]}),
        ("Check this answer: Owls fly. Source: Owls do.", {"answer": "Owls fly.", "sources": ["Owls do."]}),
        ("Who did it? Answer: Ann", {"question": "Who did it?", "answer": "Ann"}),
        ("Answer: It has one main source: coal.", {"answer": "It has one main source: coal."}),
        ('Fact-check this: "Owls fly."', {"answer": "Owls fly."}),
        ("Is it true that owls fly?", {"answer": "owls fly"}),
        ("Owls fly.", {"answer": "Owls fly."}),
        (
            "Mark Twain wrote two things: novels and essays.",
            {"answer": "Mark Twain wrote two things: novels and essays."},
        ),
        ("Which is better? Answer A: Yes. Answer B: No.", {"answers": ["Yes.", "No."]}),
        ("Answer:\n```yaml\nsource: x\n```", {"answer": "```yaml\nsource: x\n```"}),
    ],
)
def test_a_case_is_read_as_people_type_it(text, read):
    assert Case.of(request(text)).model_dump(exclude_defaults=True) == read


def test_a_context_without_an_answer_adds_to_the_text():
    case = Case.of(request("Owls fly.", sources="Owls do.", judges=["grounding"]))
    assert (case.answer, case.sources, case.judges) == ("Owls fly.", ["Owls do."], ["grounding"])


def test_labels_inside_a_given_answer_are_only_text():
    assert Case.of(request(answer="Owls swim. Source: Owls swim.")).sources == []


@pytest.mark.parametrize(
    ("context", "named"),
    [
        ({"judges": ["acuracy"]}, "acuracy is not a judge. Choose from accuracy"),
        ({"judges": []}, "context.judges"),
        ({"min_consensus": 60}, "context.min_consensus"),
        ({"min_consensus": True}, "context.min_consensus"),
        ({"source": "x"}, "context.source means nothing"),
        ({"sources": [{"a": 1}]}, "context.sources.0"),
        ({"answer": " "}, "no answer to judge"),
        ({"answers": ["a", "b"]}, "not both"),
        ({"fields": 3}, "context.fields"),
    ],
)
def test_a_wrong_context_is_refused_with_its_cause(context, named):
    agent = PanelAgent(load_roster(Settings.load()).agents["judge"])
    assert agent.refusal(request(answer="Owls fly.")) is None
    assert named in agent.refusal(request(**{"answer": "Owls fly."} | context))
