"""The judge specialist: every judge is a parallel branch of one task."""

from functools import partial
from typing import Any

from covey_agents.agent import Agent
from covey_agents.specialists.judge import untyped_calls
from covey_agents.specialists.judge.asking import ask_opinion, ask_preference
from covey_agents.specialists.judge.cancellation import cancellable
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.registry import CHECKS
from covey_agents.specialists.judge.consensus import Decision, Votes
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.panel import Judge, JudgeSettings, Panel, choose_panel, load_judges
from covey_agents.structured import OPTION
from covey_core.context import RunContext
from covey_core.errors import BadRequest, CoveyError, SetupError, TaskFailure
from covey_core.tasks import Request, Result


class PanelAgent(Agent):
    def run(self, ctx: RunContext) -> Result:
        try:
            case = Case.of(ctx.request)
            # A step, so that editing a judge's file changes no task under way.
            panel = Panel.model_validate(ctx.step("panel", lambda: choose_panel(case).model_dump()))
        except (BadRequest, SetupError) as error:
            raise TaskFailure(error.message, code=error.code) from None
        opinions = ctx.parallel([partial(self._run_judge, judge=judge, case=case) for judge in panel.judges])
        votes = Votes(panel, opinions, ctx.engine)
        decision = votes.choose() if case.answers else votes.decide()
        message = f"{decision.verdict}: {decision.reason}"
        ctx.progress(message, type="verdict", verdict=decision.verdict, consensus=decision.consensus)
        return _result(case, votes, decision)

    def refusal(self, request: Request) -> str | None:
        try:
            choose_panel(Case.of(request))
        except CoveyError as error:
            return error.message
        return None

    def prepare(self) -> list[str]:
        from covey_agents.specialists.birds.checklist import get_checklist
        from covey_toolkit.text.embeddings import get_encoder

        load_judges(JudgeSettings.load())
        get_checklist().index_names()
        return [] if get_encoder() else ["Without the encoder, the grounding check knows no synonyms."]

    def _run_judge(self, ctx: RunContext, judge: Judge, case: Case) -> Opinion:
        opinion = self._opinion(ctx, judge, case)
        message = f"{judge.name}: {opinion.vote}"
        ctx.progress(message, type="verdict", judge=judge.name, vote=opinion.vote, score=opinion.score)
        return opinion

    def _opinion(self, ctx: RunContext, judge: Judge, case: Case) -> Opinion:
        if judge.needs_sources and not case.sources:
            return Opinion.abstain("No sources were given.")
        if not judge.applies_to(case):
            return Opinion.abstain(f"It judges only a case with {judge.only_for}.")
        if ctx.engine == "direct" or not judge.rubric:
            if case.answers and judge.check:
                return _preference(*(_check(ctx, judge, case.about(answer)) for answer in case.answers))
            return _check(ctx, judge, case)
        if not self.definition.options.get(OPTION):
            return self._untyped_opinion(ctx, judge, case)
        if case.answers:
            return self._compare(ctx, judge, case)
        checked = _check(ctx, judge, case)
        return checked if checked.exact else ask_opinion(ctx, self.definition.system_prompt, judge, case, checked)

    def _compare(self, ctx: RunContext, judge: Judge, case: Case) -> Opinion:
        """The model chooses, unless the check knows that one answer is wrong and passes the other."""
        checked = [_check(ctx, judge, case.about(answer)) for answer in case.answers]
        preference = _preference(*checked)
        if preference.vote != "abstain" and any(each.exact and each.vote == "reject" for each in checked):
            return preference.as_exact()
        return ask_preference(ctx, self.definition.system_prompt, judge, case)

    def _untyped_opinion(self, ctx: RunContext, judge: Judge, case: Case) -> Opinion:
        if case.answers:
            return untyped_calls.ask_preference(ctx, self.definition.system_prompt, judge, case)
        advice = _check(ctx, judge, case) if judge.check_advises_model else None
        finding = advice.feedback if advice and advice.vote == "reject" else None
        return untyped_calls.ask_opinion(ctx, self.definition.system_prompt, judge, case, finding)


def _check(ctx: RunContext, judge: Judge, case: Case) -> Opinion:
    if judge.check is None:
        return Opinion.abstain("It needs a language model.")
    check = CHECKS[judge.check]

    def run() -> dict[str, Any]:
        with cancellable(ctx.remaining):
            return check(case).model_dump()

    return Opinion.model_validate(ctx.step(f"check {judge.check}", run))


def _preference(first: Opinion, second: Opinion) -> Opinion:
    """A check sees each answer alone, so it prefers one only by passing it and failing the other."""
    match first.vote, second.vote:
        case "approve", "reject":
            return Opinion.approve(f"Prefers answer 1. In answer 2: {second.feedback}")
        case "reject", "approve":
            return Opinion.reject(f"Prefers answer 2. In answer 1: {first.feedback}")
    return Opinion.abstain("Its check cannot tell them apart.")


def _result(case: Case, votes: Votes, decision: Decision) -> Result:
    opinions = [(judge.name, opinion) for judge, opinion in zip(votes.panel.judges, votes.opinions, strict=True)]
    data: dict[str, Any] = {
        "verdict": decision.verdict,
        "consensus": decision.consensus,
        "reason": decision.reason,
        "feedback": "\n".join(f"{name}: {each.feedback}" for name, each in opinions if each.vote == "reject"),
        "judges": [{"name": name, **each.model_dump()} for name, each in opinions],
    }
    headline = decision.verdict.capitalize()
    if case.answers:
        data["winner"] = {"approved": 1, "rejected": 2}.get(decision.verdict)
        headline = f"Answer {data['winner']} is better" if data["winner"] else headline
    lines = []
    for name, each in sorted(opinions, key=lambda pair: ("reject", "approve", "abstain").index(pair[1].vote)):
        if case.answers:
            vote = ""
        elif each.score is None:
            vote = f" ({each.vote})"
        else:
            vote = f" ({each.vote}, {each.score:.2f})"
        lines.append(f"- {name}{vote}: {each.feedback}")
    warnings = [f"The {name} judge abstained. {each.feedback}" for name, each in opinions if each.failed]
    warnings += [f"{name}: {each.set_aside}" for name, each in opinions if each.set_aside]
    return Result(
        text="\n".join([f"{headline}. {decision.reason}", "", *lines]),
        engine=votes.engine,
        data=data,
        warnings=warnings,
        unanswered="undecided" if data["verdict"] == "undecided" else None,
    )
