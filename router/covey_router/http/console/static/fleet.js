// The Fleet page: approvals, queues, statistics, the experiment, and what is configured.
import { rewrite } from "./address.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { Approvals } from "./inputs.js";
import { live } from "./live.js";
import { badge, card, choice, link, table } from "./widgets.js";
import { count, duration, money, percent } from "./words.js";

const ENDINGS = ["succeeded", "failed", "cancelled"];
const PERIODS = ["1h", "24h", "7d", "30d"];
const CHARTS = [
  ["Tasks ended", ENDINGS, count],
  ["Latency, p95", ["p95_seconds"], duration],
  ["Known cost", ["cost"], money],
  ["Approval rate", ["approval_rate"], percent],
];

export async function fleetPage({ roster, signal, query }) {
  const described = (each) => [each.description, each.warnings.map((warning) => h("p.warning", warning))];
  const row = (each) => [
    h("strong", each.name),
    described(each),
    each.model ?? each.engine,
    h("small", each.tools.join(", ") || "none"),
  ];
  const listed = ({ specialists }) =>
    card("Specialists", table(["Name", "What it does", "Engine", "Tools"], specialists.map(row)));
  const specialists = await live(signal, 5000, () => get("/v1/specialists"), listed);
  if (roster.role !== "operator")
    return [h("h1", "Fleet"), h("p.muted", "Queues and figures need an operator's key."), specialists];

  const approvals = new Approvals(true);
  async function loadQueues() {
    await approvals.load();
    return get("/v1/fleet");
  }
  const now = await live(signal, 2000, loadQueues, (fleet, view) => queues(fleet, approvals.of(null, view.refresh)));

  let period = PERIODS.includes(query.period) ? query.period : PERIODS[0];
  async function loadStats() {
    const { experiment } = await get("/v1/fleet");
    return [await get("/v1/stats", { since: period }), experiment && (await get("/v1/experiment"))];
  }
  const figures = await live(signal, 5000, loadStats, stats);
  function changePeriod({ target }) {
    period = target.value;
    rewrite("fleet", null, { period });
    return figures.refresh();
  }
  return [
    h("h1", "Fleet"),
    now,
    h("div.row", choice("Period", "period", PERIODS, period, changePeriod)),
    figures,
    specialists,
  ];
}

function queues(fleet, approvals) {
  const row = (each) => [
    h("strong", each.name),
    ...[each.queued, each.running, each.waiting, each.held].map(count),
    each.queued ? duration(each.oldest_seconds) : "–",
    each.workers.length ? h("span.whole", `${each.workers.length} (${count(each.slots)} slots)`) : badge("no worker"),
  ];
  const providers = Object.keys(fleet.providers).filter((name) => fleet.providers[name]);
  return [
    approvals.length > 0 && card("Waiting for approval", approvals),
    fleet.roster_problem && card("An edit to the agents is not being served", h("p.problem", fleet.roster_problem)),
    card(
      "Queues",
      table(
        ["Queue", "Queued", "Running", "Waiting", "Batch rows to come", "Oldest", "Workers"],
        fleet.queues.map(row),
      ),
      h(
        "p.muted",
        `Default model: ${fleet.model ?? "none"}. Providers configured: ${providers.join(", ") || "none"}. `,
        fleet.flower_url && link(fleet.flower_url, "Open Flower"),
      ),
    ),
  ];
}

function stats([found, trial]) {
  const agents = Object.entries(found.agents);
  const sum = (name) => agents.reduce((total, [, each]) => total + each[name], 0);
  const agent = ([name, each]) => [
    name,
    ...["count", ...ENDINGS].map((field) => count(each[field])),
    ...[each.p50_seconds, each.p95_seconds].map(duration),
    count(each.input_tokens + each.output_tokens),
    money(each.cost),
    count(each.cache_hits),
  ];
  const judge = ([name, each]) => [name, count(each.votes), percent(each.approval_rate), percent(each.abstention_rate)];
  const estimate = (each) =>
    each ? `${each.mean.toPrecision(3)} (${each.low.toPrecision(3)} to ${each.high.toPrecision(3)})` : "–";
  const measure = ([name, each]) => [name, ...trial.modes.map((mode) => estimate(each.arms[mode])), each.finding];
  return [
    h(
      "p",
      { key: "total" },
      `Tasks ended: ${count(sum("count"))}. ${ENDINGS.map((ending) => `${count(sum(ending))} ${ending}`).join(", ")}.`,
    ),
    h(
      "div.grid.wide.endings",
      CHARTS.map(([title, names, format]) =>
        card(`${title}, by the ${found.step_seconds > 60 ? "hour" : "minute"}`, timeline(found, title, names, format)),
      ),
    ),
    card(
      "By agent",
      table(
        ["Agent", "Tasks", "Succeeded", "Failed", "Cancelled", "p50", "p95", "Tokens", "Cost", "Cache hits"],
        agents.map(agent),
      ),
    ),
    Object.keys(found.judges).length > 0 &&
      card("By judge", table(["Judge", "Heard", "Approved", "Abstained"], Object.entries(found.judges).map(judge))),
    trial &&
      card(
        `Experiment: ${trial.name}`,
        table(["Mean (95% interval)", ...trial.modes, "Finding"], Object.entries(trial.measures).map(measure)),
      ),
  ];
}

function timeline({ series: moments, since, until, step_seconds }, title, names, format) {
  if (!moments.some((moment) => names.some((name) => moment[name]))) return h("p.muted", "Nothing in this period.");
  const step = 1000 * step_seconds;
  const first = Math.floor(new Date(since) / step);
  const times = Array.from({ length: Math.floor(new Date(until) / step) - first + 1 }, (_, at) => (first + at) * step);
  const byTime = new Map(moments.map((moment) => [Number(new Date(moment.at)), moment]));
  const style = step_seconds > 60 ? { month: "short", day: "numeric", hour: "numeric" } : { timeStyle: "short" };
  const series = names.map((name) => ({
    name: names.length > 1 ? name : "",
    values: times.map((time) => byTime.get(time)?.[name]),
  }));
  const labels = times.map((time) => new Date(time).toLocaleString([], style));
  return chart({ title, kind: "bar", labels, series }, { format, isStacked: true, isTimeline: true });
}
