// The list of tasks. Its filters and its page are in the address.
import { address, rewrite } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { badge, card, choice, table } from "./widgets.js";
import { cut, duration, secondsBetween, when } from "./words.js";

const STATES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"];

export async function tasksPage({ roster, signal, query }) {
  let filters = query;
  const load = () =>
    get("/v1/tasks", {
      q: filters.q?.trim(),
      state: filters.state,
      specialist: filters.specialist,
      batch_id: filters.batch,
      cursor: filters.cursor,
    });
  const list = await live(signal, 3000, load, (page) => [
    table(
      ["Request", "State", "Specialist", "Took", "Sent"],
      page.tasks.map(row),
      page.next_cursor ? "None of these matches. Older looks further back." : "No task matches.",
    ),
    h(
      "div.row",
      filters.cursor &&
        h("a.button", { key: "newest", href: address("tasks", null, { ...filters, cursor: null }) }, "Newest"),
      page.next_cursor &&
        h(
          "a.button",
          { key: "older", href: address("tasks", null, { ...filters, cursor: page.next_cursor }) },
          "Older",
        ),
    ),
  ]);

  let typing;
  function refilter() {
    clearTimeout(typing);
    if (signal.aborted) return;
    filters = { batch: filters.batch, ...Object.fromEntries(new FormData(form)) };
    rewrite("tasks", null, filters);
    return list.refresh();
  }
  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(refilter, 300);
  }
  const names = new Set([
    ...roster.specialists.map((each) => each.name),
    ...(query.specialist ? [query.specialist] : []),
  ]);
  const form = h(
    "form.row",
    { role: "search", onsubmit: refilter },
    h("input.grow", {
      type: "search",
      name: "q",
      value: query.q,
      "aria-label": "Search",
      placeholder: "Words of a request, or a task's id",
      maxlength: 200,
      oninput,
    }),
    choice("State", "state", [["", "any"], ...STATES], query.state, refilter),
    choice("Specialist", "specialist", [["", "any"], ...names], query.specialist, refilter),
  );
  return [
    h(
      "div.row",
      h("h1.grow", "Tasks"),
      roster.role === "operator" && h("a", { href: address("corrections") }, "Routing corrections"),
    ),
    query.batch &&
      h(
        "p",
        "Only the rows of ",
        h("a", { href: address("batches", query.batch) }, "one batch"),
        ". ",
        h("a", { href: address("tasks") }, "Show all tasks"),
      ),
    form,
    card("", list),
  ];
}

function row(task) {
  const cells = [
    h(
      "a",
      { href: address("tasks", task.id) },
      task.parent_id && "↳ ",
      cut(task.summary, 90) || "(a photo or a context)",
    ),
    badge(task.state),
    task.specialist,
    task.finished_at && h("span.whole", duration(secondsBetween(task.created_at, task.finished_at))),
    h("span.whole", when(task.created_at)),
  ];
  return { key: task.id, cells };
}
