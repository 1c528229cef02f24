// The list of tasks, and one task with its route and its steps.

import { answer } from "./answers.js";
import { get, picture, post } from "./api.js";
import { badge, bar, button, card, choice, count, duration, fill, h, live, money, percent, table, when } from "./dom.js";

const STATES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"];
const MOST_CHILDREN = 30;
const seconds = (from, to) => (new Date(to) - new Date(from)) / 1000;

export async function tasksPage({ roster, signal, query }) {
  const search = h("input.grow", { type: "search", "aria-label": "Search", placeholder: "Search requests", maxlength: 200 });
  const state = choice("State", STATES, "any");
  const specialist = choice("Specialist", roster.specialists.map((each) => each.name), "any");
  state.select.value = query.get("state") ?? "";
  let cursors = [];
  const filters = () => ({ q: search.value, state: state.select.value, specialist: specialist.select.value });
  const row = (task) => [
    h("a", { href: `#/tasks/${task.id}` }, task.parent_id && "↳ ", task.summary.slice(0, 90) || "(a photo or a context)"),
    badge(task.state),
    task.specialist,
    task.finished_at && h("span.whole", duration(seconds(task.created_at, task.finished_at))),
    h("span.whole", when(task.created_at)),
  ];
  const list = await live(
    signal,
    3000,
    () => get("/v1/tasks", { ...filters(), batch_id: query.get("batch"), cursor: cursors.at(-1) }),
    (page, refresh) => [
      table(["Request", "State", "Specialist", "Took", "Sent"], page.tasks.map(row), page.next_cursor ? "None of these matches. Older looks further back." : "No task matches."),
      h(
        "div.row",
        cursors.length > 0 && button("Newer", () => (cursors.pop(), refresh())),
        page.next_cursor && button("Older", () => (cursors.push(page.next_cursor), refresh())),
      ),
    ],
  );
  const refilter = (event) => (event.preventDefault(), (cursors = []), list.refresh());
  return [h("h1", "Tasks"), h("form.row", { onsubmit: refilter, onchange: refilter }, search, state, specialist), card("", list)];
}

export async function taskPage({ roster, signal, id }) {
  const request = await get(`/v1/tasks/${id}/request`);
  const question = request.messages.findLast((message) => message.role === "user");
  const photos = question.images.map((image) => (image.startsWith("att_") ? picture("img.thumb", `/v1/attachments/${image}`, "Photo") : h("code", image)));
  const context = Object.keys(request.context).length > 0 && h("details", h("summary", "Context"), h("pre", JSON.stringify(request.context, null, 2)));
  const asked = card("Request", h("p.typed", question.content.slice(0, 5000)), photos.length > 0 && h("div.row", photos), context);
  const isOperator = roster.role === "operator";
  const correcting = isOperator && correction(id, roster);

  const load = async () => ({ task: await get(`/v1/tasks/${id}`), steps: await stepsOf(id) });
  const draw = ({ task, steps }, refresh) => {
    const act = (label, path, kind) => button(label, async () => (await post(path), refresh()), kind);
    const { input_tokens: read, output_tokens: written, cost, model_calls: calls } = task.usage;
    const approval = task.waiting_for?.approval_id;
    return [
      h(
        "div.row",
        [h("h1", "Task"), badge(task.state), badge(task.specialist)],
        h("small.grow", when(task.created_at), calls > 0 && ` · ${count(read + written)} tokens · cost ${money(cost)}`),
        task.parent_id && h("a", { href: `#/tasks/${task.parent_id}` }, "Its parent"),
        !task.finished_at && act("Cancel", `/v1/tasks/${id}/cancel`),
        task.state === "failed" && !task.parent_id && !task.batch_id && act("Retry", `/v1/tasks/${id}/retry`, "primary"),
      ),
      task.waiting_for &&
        card(
          "Why it waits",
          h("p", task.waiting_for.message),
          approval && h("pre", JSON.stringify(steps.find((step) => step.type === "approval_asked" && step.approval === approval)?.arguments, null, 2)),
          approval && isOperator && h("div.row", act("Approve", `/v1/approvals/${approval}/approve`, "primary"), act("Refuse", `/v1/approvals/${approval}/refuse`)),
        ),
      h("div.grid.wide", asked, card("Why it went there", route(task.route), !task.parent_id && correcting)),
      task.finished_at && card("Answer", answer(task)),
      card("Steps", waterfall(steps)),
    ];
  };
  return live(signal, 1000, load, draw, ({ task }) => task.finished_at);
}

function route({ method, confidence, reason, candidates, nearest }) {
  return [
    h("p", badge(method), ` ${reason} `, h("small", `Confidence ${percent(confidence)}.`)),
    candidates.length > 1 && table(["Specialist", "Score", ""], candidates.slice(0, 3).map((each) => [each.specialist, percent(each.score), bar(each.score)])),
    nearest.length > 0 && h("details", h("summary", "Nearest examples"), h("ul", nearest.map((each) => h("li", each.text, h("small", ` ${each.specialist}, ${each.similarity}`))))),
  ];
}

function correction(id, roster) {
  const target = choice("Should have gone to", roster.specialists.map((each) => each.name), "…");
  const outcome = h("small", { role: "status" });
  const teach = (rerun) => async () => {
    if (!target.select.value) return target.select.focus();
    const { task } = await post(`/v1/tasks/${id}/correction`, { specialist: target.select.value, rerun });
    task ? (location.hash = `#/tasks/${task.id}`) : fill(outcome, "The router has learned it.");
  };
  return h("div.row", target, button("Teach", teach(false)), button("Teach and rerun", teach(true)), outcome);
}

async function stepsOf(id, depth = 0) {
  const { events } = await get(`/v1/tasks/${id}/trace`);
  const opened = events.filter((event) => event.type === "child_started").slice(0, depth ? 0 : MOST_CHILDREN);
  const children = new Map(await Promise.all(opened.map(async (event) => [event, await stepsOf(event.child, depth + 1)])));
  return events.flatMap((event, at) => {
    const waited = event.type === "waiting" && events[at + 1] ? seconds(event.at, events[at + 1].at) : null;
    return [{ ...event, depth, waited }, ...(children.get(event)?.slice(1) ?? [])];
  });
}

function waterfall(steps) {
  const whole = Math.max(0.001, ...steps.map((step) => seconds(steps[0].at, step.at)));
  return steps.map(({ depth, waited, seq, at, ...step }) => {
    const took = waited ?? step.seconds ?? 0;
    const start = Math.max(0, seconds(steps[0].at, at) - (step.seconds ?? 0));
    const failed = step.error || step.type === "tool_denied";
    const more = [step.child && h("a", { href: `#/tasks/${step.child}` }, "Open it"), h("pre", JSON.stringify(step, null, 2))];
    return h(
      `div.step.${depth ? "child" : ""}.${failed ? "failed" : ""}`,
      h("details", h("summary", String(step.description)), more),
      bar(took / whole, { from: start / whole, tone: failed ? "bad" : waited ? "warn" : "" }),
      h("small", took ? duration(took) : ""),
    );
  });
}
