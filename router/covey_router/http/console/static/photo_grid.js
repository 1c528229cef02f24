// A batch's photos by their labels, the unsure ones first. Correcting one teaches whichever specialist learns photos.
import { address } from "./address.js";
import { getSlowly, path, post } from "./api.js";
import { fill, h } from "./dom.js";
import { thumbnail } from "./pictures.js";
import { button, card } from "./widgets.js";
import { count, counted, cut, inOwnWords } from "./words.js";

const SHOWN_AT_ONCE = 48;

export async function photoGrid(id, roster) {
  const rows = [];
  for (let after = 0; after != null;) {
    const page = await getSlowly(path`/v1/batches/${id}/rows`, { after, limit: 1000 });
    rows.push(...page.rows);
    after = page.next_after;
  }
  const groups = Map.groupBy(
    rows.filter((row) => row.photo),
    ({ photo }) => photo.corrected_to ?? photo.label ?? "",
  );
  const labels = [...groups.keys()].sort((one, other) => one.localeCompare(other));
  const others = rows.filter((row) => !row.photo).length;
  const learner = roster.specialists.find((each) => each.role === "photo_learner");
  return [
    others > 0 &&
      h(
        "p.warning",
        `Not shown here, for want of a photo that was read: ${counted(others, "row")}. `,
        h("a", { href: address("batches", id, { only: "failed" }) }, "See the failed rows"),
      ),
    h(
      "datalist",
      { id: "labels" },
      labels.filter(Boolean).map((value) => h("option", { value })),
    ),
    labels.map((label) => group(label || "Unsure", groups.get(label), learner)),
  ];
}

function group(title, rows, learner) {
  const grid = h("div.grid.photos");
  const more = button("Show more", extend);
  function extend() {
    grid.append(
      ...rows.slice(grid.childElementCount, grid.childElementCount + SHOWN_AT_ONCE).map((row) => tile(row, learner)),
    );
    more.hidden = grid.childElementCount === rows.length;
  }
  extend();
  return card(`${title} (${count(rows.length)})`, grid, more);
}

function tile({ custom_id: name, task_id, answer, photo }, learner) {
  const outcome = h("div", { role: "status" }, photo.corrected_to && h("small", "Corrected by you."));
  const input = h("input", {
    list: "labels",
    required: true,
    maxlength: 200,
    "aria-label": `What ${name} shows`,
    placeholder: "What it shows",
  });
  async function onsubmit() {
    const label = input.value.trim();
    fill(outcome, h("small", "Learning…"));
    try {
      const lesson = {
        input: `This is ${label}.`,
        images: [photo.id],
        specialist: learner.name,
        context: { learn: label, correction: true },
      };
      const { result, error, id } = await post("/v1/tasks?wait=120", lesson);
      const unfinished = h(
        "p.warning",
        "It has not been learned yet. ",
        h("a", { href: address("tasks", id) }, "Follow it"),
      );
      fill(
        outcome,
        result
          ? [h("p", result.text), result.warnings.map((warning) => h("p.warning", warning))]
          : error
            ? h("p.problem", inOwnWords(error.message))
            : unfinished,
      );
    } catch (error) {
      fill(outcome, h("p.problem", error.message));
    }
  }
  return h(
    "figure",
    thumbnail("img", photo.id, `Photo ${name}`),
    h(
      "figcaption",
      h("a", { href: address("tasks", task_id) }, name),
      !photo.label && !photo.corrected_to && h("p", h("small", cut(answer.split("\n")[0], 140))),
      learner && h("details", h("summary", "Correct it"), h("form.row", { onsubmit }, input, h("button", "Teach"))),
      outcome,
    ),
  );
}
