"""From the judges' opinions to the panel's verdict."""

from dataclasses import dataclass
from typing import Literal

from covey_agents.specialists.judge.opinion import Opinion, Vote
from covey_agents.specialists.judge.panel import Judge, Panel
from covey_core.tasks import Engine

Verdict = Literal["approved", "rejected", "undecided"]


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    consensus: float | None
    """The share of the voting judges that approve; None if nobody voted."""
    reason: str


@dataclass(frozen=True)
class Votes:
    """The opinions of a panel's judges, in the panel's order."""

    panel: Panel
    opinions: list[Opinion]
    engine: Engine

    def decide(self) -> Decision:
        approving, rejecting = self._voting("approve"), self._voting("reject")
        if vetoes := [judge.name for judge in rejecting if judge.veto]:
            return self._decision("rejected", f"Vetoed by {' and '.join(vetoes)}.")
        count = f"{len(approving)} of {self._count} voting judges approve; {self.panel.min_consensus:.0%} must."
        if self._count >= self.panel.min_votes and not self._carries(approving):
            return self._decision("rejected", count)
        if doubt := self._doubt(approving, self.panel.min_votes):
            return self._decision("undecided", doubt)
        if any(each.untied for each in self.opinions):
            return self._decision("undecided", "The sources have the answer's words, but not about the same thing.")
        return self._decision("approved", count)

    def choose(self) -> Decision:
        """For a comparison, where a vote to approve prefers the first answer. Neither side has a veto."""
        first, second = self._voting("approve"), self._voting("reject")
        most = max(first, second, key=len)
        if self._count and (len(first) == len(second) or not self._carries(most)):
            return self._decision("undecided", f"The judges are split, {len(first)} to {len(second)}.")
        # Checks pass or fail each answer alone, so it is rare for two of them to tell a pair apart.
        if doubt := self._doubt(most, 1 if self.engine == "direct" else self.panel.min_votes):
            return self._decision("undecided", doubt)
        verdict: Verdict = "approved" if most is first else "rejected"
        count = f"{len(most)} of {self._count} voting judges prefer answer {1 if most is first else 2}."
        return self._decision(verdict, count)

    def _doubt(self, side: list[Judge], min_votes: int) -> str | None:
        """Why the votes of `side` cannot decide the case, if they cannot."""
        # Someone who seats only judges of style on a model has asked about style, and gets that answer.
        truth_matters = self.engine == "direct" or any(judge.verifies for judge in self.panel.judges)
        if truth_matters and not any(judge.verifies for judge in side):
            fix = " Give sources, or set COVEY_MODEL." if self.engine == "direct" else ""
            return f"No judge could confirm what is true here.{fix}"
        if self._count < min_votes:
            return f"Too few judges voted: {self._count}, where {min_votes} must."
        return None

    def _voting(self, vote: Vote) -> list[Judge]:
        return [judge for judge, each in zip(self.panel.judges, self.opinions, strict=True) if each.vote == vote]

    @property
    def _count(self) -> int:
        return sum(each.vote != "abstain" for each in self.opinions)

    def _carries(self, side: list[Judge]) -> bool:
        return len(side) / self._count >= self.panel.min_consensus

    def _decision(self, verdict: Verdict, reason: str) -> Decision:
        if not self._count:
            return Decision(verdict, None, reason)
        consensus = len(self._voting("approve")) / self._count
        return Decision(verdict, round(consensus, 4), reason)
