// The Fleet page: queues, figures, the experiment, and what is configured.

import { get, post } from "./api.js";
import { badge, button, card, choice, count, duration, h, link, live, money, percent, table } from "./dom.js";

const CHARTS = [
  ["Tasks ended", "tasks", count],
  ["Latency, p95", "p95_seconds", duration],
  ["Known cost", "cost", money],
  ["Approval rate", "approval_rate", percent],
];

export async function fleetPage({ roster, signal }) {
  const specialists = card(
    "Specialists",
    table(
      ["Name", "What it does", "Engine", "Tools"],
      roster.specialists.map((each) => [
        h("strong", each.name),
        [each.description, each.warnings.map((warning) => h("p.warning", warning))],
        each.model ?? each.engine,
        h("small", each.tools.join(", ") || "none"),
      ]),
    ),
  );
  if (roster.role !== "operator") return [h("h1", "Fleet"), h("p.muted", "Queues and figures need an operator's key."), specialists];

  const period = choice("Period", ["24h", "7d", "30d"], "1h");
  const now = await live(signal, 2000, async () => [await get("/v1/fleet"), (await get("/v1/approvals")).data], queues);
  const figures = await live(signal, 10000, async () => [await get("/v1/stats", { since: period.select.value || "1h" }), await experiment()], stats);
  period.select.addEventListener("change", figures.refresh);
  return [h("h1", "Fleet"), now, h("div.row", period), figures, specialists];
}

const experiment = async () => ((await get("/v1/fleet")).experiment ? get("/v1/experiment") : null);

function queues([fleet, approvals], refresh) {
  const row = (each) => [
    h("strong", each.name),
    ...[each.queued, each.running, each.waiting, each.held].map(count),
    each.queued ? duration(each.oldest_seconds) : "–",
    each.workers.length ? h("span.whole", `${each.workers.length} (${count(each.slots)} slots)`) : badge("no worker"),
  ];
  const decide = (each, verdict, label) => button(label, async () => (await post(`/v1/approvals/${each.id}/${verdict}`), refresh()));
  const call = (each) => [each.owner, each.specialist, h("code", `${each.tool} ${JSON.stringify(each.arguments)}`), [decide(each, "approve", "Approve"), " ", decide(each, "refuse", "Refuse")]];
  const providers = Object.entries(fleet.providers).filter(([, isSet]) => isSet).map(([name]) => name);
  return [
    fleet.roster_problem && card("An edit to the agents is not being served", h("p.problem", fleet.roster_problem)),
    approvals.length > 0 && card("Waiting for approval", table(["Owner", "Agent", "Call", ""], approvals.map(call))),
    card(
      "Queues",
      table(["Queue", "Queued", "Running", "Waiting", "Batch rows to come", "Oldest", "Workers"], fleet.queues.map(row)),
      h("p.muted", `Default model: ${fleet.model ?? "none"}. Providers configured: ${providers.join(", ") || "none"}. `, fleet.flower_url && link(fleet.flower_url, "Open Flower")),
    ),
  ];
}

function stats([found, trial]) {
  const agent = ([name, each]) => [name, count(each.count), percent(each.success_rate), duration(each.p50_seconds), duration(each.p95_seconds), count(each.input_tokens + each.output_tokens), money(each.cost), count(each.cache_hits)];
  const judge = ([name, each]) => [name, count(each.votes), percent(each.approval_rate), percent(each.abstention_rate)];
  const estimate = (each) => (each ? `${each.mean.toPrecision(3)} (${each.low.toPrecision(3)} to ${each.high.toPrecision(3)})` : "–");
  const measure = ([name, each]) => [name, ...trial.modes.map((mode) => estimate(each.arms[mode])), each.finding];
  return [
    h("div.grid.wide", CHARTS.map(([title, key, format]) => card(`${title}, by the ${found.step_seconds > 60 ? "hour" : "minute"}`, chart(found, title, key, format)))),
    card("By agent", table(["Agent", "Tasks", "Succeeded", "p50", "p95", "Tokens", "Cost", "Cache hits"], Object.entries(found.agents).map(agent))),
    Object.keys(found.judges).length > 0 && card("By judge", table(["Judge", "Heard", "Approved", "Abstained"], Object.entries(found.judges).map(judge))),
    trial && card(`Experiment: ${trial.name}`, table(["Mean (95% interval)", ...trial.modes, "Finding"], Object.entries(trial.measures).map(measure))),
  ];
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function chart({ series, since, until, step_seconds: step }, title, key, format) {
  const top = key === "approval_rate" ? 1 : Math.max(0, ...series.map((each) => each[key] ?? 0));
  if (!series.some((each) => each[key] != null) || !top) return h("p.muted", "Nothing in this period.");
  const [left, width, height] = [52, 420, 100];
  const [start, end] = [new Date(since) - 1000 * step, +new Date(until) + 1000 * step];
  const x = (time) => left + (width * (new Date(time) - start)) / (end - start);
  const label = (time) => new Date(time).toLocaleString([], step > 60 ? { month: "short", day: "numeric", hour: "numeric" } : { timeStyle: "short" });
  const bars = series.filter((each) => each[key] != null).map((each) => {
    const tall = Math.max(1, (height * each[key]) / top);
    const box = { x: x(each.at), y: 8 + height - tall, width: Math.max(1, (800 * step * width) / (end - start)), height: tall };
    return svg("rect", box, svg("title", {}, `${label(each.at)}: ${format(each[key])}`));
  });
  const level = (value, y) => [svg("line", { x1: left, x2: left + width, y1: y, y2: y }), svg("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, format(value))];
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${left + width} ${height + 28}`, role: "img", "aria-label": `${title}; at most ${format(top)}` },
    ...level(top, 8),
    ...level(0, 8 + height),
    ...bars,
    svg("text", { x: left, y: height + 24 }, label(since)),
    svg("text", { x: left + width, y: height + 24, "text-anchor": "end" }, label(until)),
  );
}
