"""The checks by name. A judge's file names one of these as its `check`."""

from collections.abc import Callable

from covey_agents.specialists.birds.fact_check import check_bird_facts
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.cards import check_duplicates, check_fields
from covey_agents.specialists.judge.checks.code import check_code
from covey_agents.specialists.judge.checks.grounding import check_grounding
from covey_agents.specialists.judge.checks.readability import check_readability
from covey_agents.specialists.judge.opinion import Opinion

CHECKS: dict[str, Callable[[Case], Opinion]] = {
    "bird_facts": check_bird_facts,
    "code": check_code,
    "duplicates": check_duplicates,
    "fields": check_fields,
    "grounding": check_grounding,
    "readability": check_readability,
}
