"""The judge specialist: every judge is a parallel branch of one task."""

from functools import partial
from typing import Any

from covey_agents.agent import Agent
from covey_agents.specialists.judge import untyped_calls
from covey_agents.specialists.judge.asking import ask_opinion, ask_preference
from covey_agents.specialists.judge.cancellation import cancellable
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.registry import CHECKS
from covey_agents.specialists.judge.consensus import Votes
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.panel import Judge, Panel, choose_panel, load_judges
from covey_agents.specialists.judge.results import result_of, result_of_several
from covey_agents.specialists.judge.settings import JudgeSettings
from covey_agents.structured import OPTION
from covey_core.context import RunContext
from covey_core.errors import BadRequest, CoveyError, SetupError, TaskFailure
from covey_core.tasks import Engine, Request, Result


class PanelAgent(Agent):
    def run(self, ctx: RunContext) -> Result:
        try:
            cases = Case.several_of(ctx.request) or [Case.of(ctx.request)]
            # A step, so that editing a judge's file changes no task under way.
            panels = [Panel.model_validate(ctx.step("panel", partial(_panel_as_data, case))) for case in cases]
        except (BadRequest, SetupError) as error:
            raise TaskFailure(error.message, code=error.code) from None
        if len(cases) == 1:
            return self._judge(ctx, cases[0], panels[0])
        hearings = [partial(self._judge, case=case, panel=panel) for case, panel in zip(cases, panels, strict=True)]
        return result_of_several(cases, ctx.parallel(hearings))

    def refusal(self, request: Request) -> str | None:
        try:
            for case in Case.several_of(request) or [Case.of(request)]:
                choose_panel(case)
        except CoveyError as error:
            return error.message
        return None

    def prepare(self) -> list[str]:
        from covey_agents.specialists.birds.checklist import get_checklist
        from covey_toolkit.text.embeddings import get_encoder

        load_judges(JudgeSettings.load())
        get_checklist().index_names()
        return [] if get_encoder() else ["Without the encoder, the grounding check knows no synonyms."]

    def _judge(self, ctx: RunContext, case: Case, panel: Panel) -> Result:
        votes = self._settled_by_checks(ctx, case, panel) if ctx.request.engine == "auto" else None
        if votes is None:
            opinions = ctx.parallel([partial(self._run_judge, judge=judge, case=case) for judge in panel.judges])
            votes = Votes(panel, opinions, ctx.engine)
        decision = votes.choose() if case.answers else votes.decide()
        message = f"{decision.verdict}: {decision.reason}"
        ctx.progress(message, type="verdict", verdict=decision.verdict, consensus=decision.consensus)
        return result_of(case, votes, decision)

    def _settled_by_checks(self, ctx: RunContext, case: Case, panel: Panel) -> Votes | None:
        """The checks' votes, if they are sure of the facts and no judge that the user chose or wrote needs a model."""
        if case.answers:
            return None
        votes = Votes(panel, [self._opinion(ctx, judge, case, "direct") for judge in panel.judges], "direct")
        sure = [(judge, each.vote) for judge, each in zip(panel.judges, votes.opinions, strict=True) if each.exact]
        if any(judge.veto and vote == "reject" for judge, vote in sure):
            return votes
        is_confirmed = any(judge.verifies and vote == "approve" for judge, vote in sure)
        is_unheard = any(not judge.check and (case.judges or not judge.is_built_in) for judge in panel.judges)
        # A true sentence may still be no answer to the question, which only a model can tell.
        is_asked = bool(case.question and case.sources)
        is_settled = is_confirmed and not is_unheard and not is_asked
        return votes if is_settled and votes.decide().verdict == "approved" else None

    def _run_judge(self, ctx: RunContext, judge: Judge, case: Case) -> Opinion:
        opinion = self._opinion(ctx, judge, case, ctx.engine)
        message = f"{judge.name}: {opinion.vote}"
        ctx.progress(message, type="verdict", judge=judge.name, vote=opinion.vote, score=opinion.score)
        return opinion

    def _opinion(self, ctx: RunContext, judge: Judge, case: Case, engine: Engine) -> Opinion:
        if judge.needs_sources and not case.sources:
            return Opinion.abstain("No sources were given.")
        if not judge.applies_to(case):
            return Opinion.abstain(f"It judges only a case with {judge.only_for}.")
        if engine == "direct" or not judge.rubric:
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


def _panel_as_data(case: Case) -> dict[str, Any]:
    return choose_panel(case).model_dump()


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
