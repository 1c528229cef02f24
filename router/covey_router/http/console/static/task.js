// One task: its request, its route, what it waits for, its answer, and each of its steps in full.
import { address } from "./address.js";
import { answer, retryButton } from "./answers.js";
import { get, path, post } from "./api.js";
import { teaching } from "./corrections.js";
import { h, kept, patch } from "./dom.js";
import { Approvals, waiting } from "./inputs.js";
import { live } from "./live.js";
import { thumbnail } from "./pictures.js";
import { badge, bar, button, card, confirmed, json, table } from "./widgets.js";
import { asText, count, duration, inOwnWords, money, percent, secondsBetween, when } from "./words.js";

const MOST_CHILDREN = 30;

export async function taskPage({ roster, signal, id }) {
  const request = await get(path`/v1/tasks/${id}/request`);
  const question = request.messages.findLast((message) => message.role === "user");
  const isOperator = roster.role === "operator";
  const approvals = new Approvals(isOperator);
  let last;

  async function load() {
    const task = await get(path`/v1/tasks/${id}`);
    const isAsBefore = task.finished_at && JSON.stringify(task) === JSON.stringify(last?.task);
    if (task.state === "waiting") await approvals.load();
    last = { task, steps: isAsBefore ? last.steps : await stepsOf(id) };
    return last;
  }
  function draw({ task, steps }, view) {
    const { input_tokens: read, output_tokens: written, cost, model_calls: calls } = task.usage;
    async function cancel() {
      if (!(await confirmed("Cancel this task? It cannot be started again.", "Cancel the task", "Keep it running")))
        return;
      await post(path`/v1/tasks/${id}/cancel`);
      await view.refresh();
    }
    const canTeach = isOperator && !task.parent_id && question.content.trim();
    return [
      h(
        "div.row",
        [h("h1", "Task"), badge(task.state), badge(task.specialist)],
        h("small.grow", when(task.created_at), calls > 0 && ` · ${count(read + written)} tokens · cost ${money(cost)}`),
        task.parent_id && h("a", { key: "parent", href: address("tasks", task.parent_id) }, "Its parent"),
        task.thread_id && h("a", { key: "thread", href: address("ask", task.thread_id) }, "Its conversation"),
        task.batch_id && h("a", { key: "batch", href: address("batches", task.batch_id) }, "Its batch"),
        task.finished_at ? retryButton(task, view.refresh) : button("Cancel", cancel),
      ),
      h("p", h("code.muted", task.id)),
      task.waiting_for && card("Why it waits", waiting(task, approvals, view.refresh)),
      h(
        "div.grid.wide",
        card(
          "Request",
          kept("request", () => asked(question, request.context)),
        ),
        card("Why it went there", route(task.route), canTeach && kept("teach", () => teaching(id, roster))),
      ),
      task.finished_at && card("Answer", answer(task)),
      card("Steps", waterfall(steps)),
    ];
  }
  return live(signal, 1000, load, draw);
}

function asked({ content, images }, context) {
  return [
    h("p.typed.long", { tabindex: content.length > 400 ? 0 : null }, content),
    images.length > 0 &&
      h(
        "div.row",
        images.map((image, at) => thumbnail("img.thumb", image, `Photo ${at + 1}`)),
      ),
    Object.keys(context).length > 0 && h("details", h("summary", "Context"), json(context)),
  ];
}

function route({ method, confidence, reason, candidates, nearest }) {
  return [
    h("p", badge(method), ` ${reason} `, h("small", `Confidence ${percent(confidence)}.`)),
    candidates.length > 1 &&
      table(
        ["Specialist", "Score", ""],
        candidates.slice(0, 3).map((each) => [each.specialist, percent(each.score), bar(each.score)]),
      ),
    nearest.length > 0 &&
      h(
        "details",
        h("summary", "Nearest examples"),
        h(
          "ul",
          nearest.map((each) => h("li", each.text, h("small", ` ${each.specialist}, ${each.similarity}`))),
        ),
      ),
  ];
}

/** The task's events, with those of its first children in their places. */
async function stepsOf(id, isChild = false) {
  const { events } = await get(path`/v1/tasks/${id}/trace`);
  const opened = events.filter((event) => event.type === "child_started").slice(0, isChild ? 0 : MOST_CHILDREN);
  const children = new Map(await Promise.all(opened.map(async (event) => [event, await stepsOf(event.child, true)])));
  return events.flatMap((event, at) => {
    const waited = event.type === "waiting" && events[at + 1] ? secondsBetween(event.at, events[at + 1].at) : null;
    return [{ id, event, isChild, waited }, ...(children.get(event)?.slice(1) ?? [])];
  });
}

function waterfall(steps) {
  const since = (step) => secondsBetween(steps[0].event.at, step.event.at);
  const whole = steps.reduce((most, step) => Math.max(most, since(step)), 0.001);
  return steps.map((step) => {
    const { id, event, isChild, waited } = step;
    const took = waited ?? event.seconds ?? 0;
    const start = Math.max(0, since(step) - (event.seconds ?? 0));
    const hasFailed = event.error || event.type === "tool_denied";
    return h(
      `div.step.${isChild ? "child" : ""}.${hasFailed ? "failed" : ""}`,
      { key: `${id} ${event.seq} ${event.type}` },
      kept("details", () => details(id, event)),
      bar(took / whole, { from: start / whole, tone: hasFailed ? "bad" : waited ? "warn" : "" }),
      h("small", took ? duration(took) : ""),
    );
  });
}

/** An event's line, which loads the whole step when it is opened. */
function details(id, { seq, description, ...fields }) {
  const body = h("div");
  const isStep =
    fields.stopped || (fields.seconds != null && ["model_call", "tool_call", "step"].includes(fields.type));
  const load = async () => inFull(fields.type, await get(path`/v1/tasks/${id}/steps/${seq}`));
  const ontoggle = () =>
    patch(
      body,
      fields.child && h("a", { href: address("tasks", fields.child) }, "Open it"),
      isStep ? [kept("step", load), h("details", h("summary", "Event"), json(fields))] : json(fields),
    );
  return h("details", { ontoggle }, h("summary", inOwnWords(String(description))), body);
}

function inFull(type, { input, output, note }) {
  const part = (label, content) => h("div.message", h("small", label), content);
  const message = (each, label) =>
    part(label, [
      each.content && h("pre", each.content),
      each.images?.map((image) => thumbnail("img.thumb", image, "Photo")),
      each.tool_calls?.map((call) => h("pre", `${call.name} ${call.malformed ?? asText(call.arguments ?? {})}`)),
    ]);
  const value = (each) => (typeof each === "string" ? h("pre", each) : json(each));
  return [
    note && h("p.warning", note),
    type === "model_call"
      ? [
          input?.tools && h("p.muted", `Tools offered: ${input.tools.join(", ")}`),
          input?.messages.map((each) => message(each, each.role)),
          output && message(output.message, "reply"),
        ]
      : [input != null && part("input", value(input)), output != null && part("output", value(output))],
  ];
}
