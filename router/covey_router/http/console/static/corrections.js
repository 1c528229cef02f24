// Teaching the router where a request should have gone, and seeing and undoing what it was taught.
import { address, current, go } from "./address.js";
import { get, path, post, remove } from "./api.js";
import { fill, h } from "./dom.js";
import { live } from "./live.js";
import { badge, button, card, choice, table } from "./widgets.js";
import { cut, when } from "./words.js";

export async function correctionsPage({ signal }) {
  const shown = new Map(); // One that has been undone keeps its row, so that no other moves under the pointer.
  async function load() {
    const { data } = await get("/v1/corrections");
    for (const each of shown.values()) each.isUndone = true;
    for (const each of data) shown.set(each.id, each);
  }
  const row = (each, view) => ({
    key: each.id,
    cells: [
      h("a", { href: address("tasks", each.task_id) }, cut(each.text, 200)),
      each.was,
      [each.specialist, each.is_follow_up && h("small", " (in its conversation alone)")],
      h("small", `${each.author}, ${when(each.created_at)}`),
      h("div.actions", each.isUndone ? badge("undone") : undoButton(each, view.refresh)),
    ],
  });
  const draw = (_, view) =>
    table(
      ["Request", "Went to", "Should go to", "By", "Undo"],
      [...shown.values()].map((each) => row(each, view)),
      "None. A task's page can teach the router where it should have gone.",
    );
  return [h("h1", "Routing corrections"), card("", await live(signal, 5000, load, draw))];
}

function undoButton(correction, undone) {
  return button("Undo", async () => {
    await remove(path`/v1/corrections/${correction.id}`);
    await undone();
  });
}

/** The form on a task's page, with the correction that the task has, if any. */
export async function teaching(id, roster) {
  const target = choice("Should have gone to", "specialist", [
    ["", "…"],
    ...roster.specialists.map((each) => each.name),
  ]);
  const select = target.querySelector("select");
  const outcome = h("div", { role: "status" });
  const show = (correction, message) =>
    fill(
      outcome,
      h(
        "p",
        `${message} `,
        undoButton(correction, () => fill(outcome, h("p", "The correction was undone."))),
      ),
    );
  const teach = (rerun) => async () => {
    if (!select.value) throw new Error("Choose the specialist that it should have gone to.");
    const { correction, task, message, is_learned } = await post(path`/v1/tasks/${id}/correction`, {
      specialist: select.value,
      rerun,
    });
    show(correction, message);
    if (task && is_learned && current().id === id) go("tasks", task.id);
    else if (task) outcome.append(h("p", h("a", { href: address("tasks", task.id) }, "Open the rerun")));
  };
  const { data } = await get("/v1/corrections");
  const earlier = data.find((each) => each.task_id === id);
  if (earlier) show(earlier, `${earlier.author} corrected it to ${earlier.specialist}.`);
  return [h("div.row", target, button("Teach", teach(false)), button("Teach and rerun", teach(true))), outcome];
}
