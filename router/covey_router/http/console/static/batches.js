// The Batches page: drop a file, see how its rows would go, start it, and take the results.

import { download, get, post, remove, upload } from "./api.js";
import { badge, button, card, choice, count, fill, h, live, money, table, when } from "./dom.js";

export async function batchesPage({ roster, signal }) {
  const list = await live(signal, 1500, () => get("/v1/batches"), (page, refresh) =>
    page.data.length ? page.data.map((batch) => batchCard(batch, refresh)) : h("p.muted", "There are no batches yet."),
  );
  const draft = h("div");
  const take = async ([file]) => {
    if (!file) return;
    const form = new FormData();
    form.append("purpose", "batch");
    form.append("file", file);
    fill(draft, h("p.muted", `Reading ${file.name}…`));
    try {
      await prepare(draft, await upload("/v1/files", form), roster, list.refresh);
    } catch (error) {
      fill(draft, h("p.problem", error.message));
    }
    picker.value = "";
  };
  const picker = h("input", { type: "file", hidden: true, onchange: () => take(picker.files) });
  const drop = h(
    "div.card.drop",
    {
      ondragover: (event) => (event.preventDefault(), drop.classList.add("over")),
      ondragleave: () => drop.classList.remove("over"),
      ondrop: (event) => (event.preventDefault(), drop.classList.remove("over"), take(event.dataTransfer.files)),
    },
    h("p", "Drop a CSV, XLSX, JSONL or text file here, or ", button("choose a file", () => picker.click()), picker),
    h("small", "For a folder of photos, use ", h("code", "covey batch run FOLDER")),
  );
  return [h("h1", "Batches"), drop, draft, list];
}

async function prepare(draft, file, roster, started) {
  const fields = { column: "Column", template: "Template", sheet: "Sheet" };
  const inputs = Object.fromEntries(Object.keys(fields).map((name) => [name, h("input", { size: name === "template" ? 30 : 9 })]));
  inputs.template.placeholder = "What is the status of {Name}?";
  const specialist = choice("Specialist", roster.specialists.map((each) => each.name), "auto");
  const engine = choice("Engine", ["direct", "auto", "model"], "default");
  const asked = () => {
    const values = Object.entries({ ...inputs, specialist: specialist.select, engine: engine.select });
    return { input_file_id: file.id, ...Object.fromEntries(values.map(([name, each]) => [name, each.value || null])) };
  };
  const shown = h("div");
  const start = button("Start the batch", async () => (await post("/v1/batches", asked()), fill(draft), started()), "primary");
  const look = async (event) => {
    event?.preventDefault();
    start.disabled = true;
    try {
      fill(shown, preview(await post("/v1/batches/preview", asked())));
      start.disabled = false;
    } catch (error) {
      fill(shown, h("p.problem", error.message));
    }
  };
  const discard = button("Discard", async () => (await remove(`/v1/files/${file.id}`), fill(draft)), "quiet");
  const options = h("form.row", { onsubmit: look, onchange: look }, Object.entries(fields).map(([name, label]) => h("label", label, inputs[name])), specialist, engine);
  await look();
  fill(draft, card(file.filename, options, shown, h("div.row", start, discard)));
}

function preview({ total, sampled, rows, shares, notes, bad_rows: bad }) {
  const share = (each) => `${count(each.rows)} to ${each.specialist} (${each.model ? `${each.model}, ${each.cost == null ? "price unknown" : `about ${money(each.cost)}`}` : "no model, free"})`;
  const row = (each) => [each.line, each.input.slice(0, 90), each.route ? badge(each.route.specialist) : h("span.problem", each.error.message)];
  return [
    h("p", h("strong", `${count(total)} rows. `), sampled < total && "About ", shares.map(share).join("; "), ".", bad > 0 && ` ${count(bad)} cannot be read.`),
    notes.map((note) => h("p.warning", note)),
    table(["Line", "Request", "Goes to"], rows.slice(0, 8).map(row)),
  ];
}

function batchCard(batch, refresh) {
  const { total, completed, failed, cancelled } = batch.request_counts;
  const path = `/v1/batches/${batch.id}`;
  const act = (label, verb) => button(label, async () => (await post(`${path}/${verb}`), refresh()));
  const save = (format) => button(`Download .${format}`, () => download(`${path}/results?format=${format}`, `${batch.filename.replace(/\.\w+$/, "")}-results.${format}`));
  return card(
    "",
    h("div.row", h("strong", batch.filename), badge(batch.status), h("small", when(1000 * batch.created_at))),
    total > 0 && h("progress", { max: total, value: completed + failed + cancelled, "aria-label": "Progress" }),
    total > 0 && h("p", `${count(completed)} of ${count(total)} answered · cost ${money(batch.usage.cost)} `, failed > 0 && ["· ", h("a", { href: `#/tasks?batch=${batch.id}&state=failed` }, `${count(failed)} failed`)]),
    batch.errors?.data.slice(0, 5).map((error) => h("p.problem", error.line && `Line ${error.line}: `, error.message)),
    h(
      "div.row",
      total > 0 && ["xlsx", "csv", "jsonl"].map(save),
      failed > 0 && batch.status === "completed" && act("Retry the failures", "retry"),
      ["validating", "in_progress"].includes(batch.status) && act("Cancel", "cancel"),
    ),
  );
}
