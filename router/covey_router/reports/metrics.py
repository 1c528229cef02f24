"""Prometheus metrics. They are read from SQL, so every router gives the whole fleet's: scrape one, and do not sum."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from covey_core.api.specialists import Queue
from covey_router.reports.stats import bands, of_kind
from covey_store.metrics import STEPS_A_DOUBLING, Rollup, top_of

_BUCKETS = [STEPS_A_DOUBLING * power for power in range(-6, 11)]
_QUEUE_GAUGES = {
    "covey_queue_depth": ("queued", "Tasks that wait for a free slot."),
    "covey_queue_held": ("held", "Batch rows, and their children, that have not been released to the queue."),
    "covey_queue_running": ("running", "Tasks that hold a slot."),
    "covey_queue_waiting": ("waiting", "Tasks parked for a child, an approval or a provider."),
    "covey_queue_oldest_seconds": ("oldest_seconds", "How long the oldest queued task has waited."),
    "covey_queue_slots": ("slots", "Slots of the live workers that serve the queue."),
}
_AGENT_COUNTERS = {
    "covey_model_calls": ("model_calls", "Model calls that were answered."),
    "covey_unpriced_model_calls": ("unpriced_calls", "Model calls whose price is unknown."),
    "covey_cost_dollars": ("cost", "Known cost of model calls."),
    "covey_cache_hits": ("cache_hits", "Model calls answered from the cache."),
}


class FleetCollector:
    def __init__(self, queues: list[Queue], rollup: Rollup) -> None:
        self._queues = queues
        self._rollup = rollup

    def collect(self) -> Iterator[Metric]:
        for name, (field, meaning) in _QUEUE_GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["queue"])
            for queue in self._queues:
                gauge.add_metric([queue.name], getattr(queue, field))
            yield gauge

        agents = of_kind(self._rollup, "agent")
        for name, (name_in_store, meaning) in _AGENT_COUNTERS.items():
            counter = CounterMetricFamily(name, meaning, labels=["specialist"])
            for agent, amounts in agents.items():
                counter.add_metric([agent], amounts.get(name_in_store, 0))
            yield counter
        states = {state: state for state in ("succeeded", "failed", "cancelled")}
        yield _labelled_counter("covey_tasks", "Ended tasks.", ["specialist", "state"], agents, states)
        ways = {"input": "input_tokens", "output": "output_tokens"}
        yield _labelled_counter("covey_tokens", "Tokens of model calls.", ["specialist", "direction"], agents, ways)
        votes = {vote: vote for vote in ("approve", "reject", "abstain")}
        yield _labelled_counter(
            "covey_votes", "Judges' votes.", ["judge", "vote"], of_kind(self._rollup, "judge"), votes
        )

        verdicts = CounterMetricFamily("covey_verdicts", "The panel's verdicts.", labels=["verdict"])
        for verdict in ("approved", "rejected", "undecided"):
            verdicts.add_metric([verdict], self._rollup.get("panel", {}).get(verdict, 0))
        yield verdicts

        times = HistogramMetricFamily("covey_task_seconds", "From first claim to end.", labels=["specialist"])
        for agent, amounts in agents.items():
            counted = bands(amounts)
            buckets = [(str(top_of(top)), sum(n for band, n in counted if band <= top)) for top in _BUCKETS]
            times.add_metric([agent], [*buckets, ("+Inf", sum(n for _, n in counted))], amounts.get("seconds", 0))
        yield times


def _labelled_counter(name: str, meaning: str, labels: list[str], rollup: Rollup, names: dict[str, str]) -> Metric:
    counter = CounterMetricFamily(name, meaning, labels=labels)
    for subject, amounts in rollup.items():
        for label, name_in_store in names.items():
            counter.add_metric([subject, label], amounts.get(name_in_store, 0))
    return counter
