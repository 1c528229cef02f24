// One batch: its progress, what it waits for, what can be done with it, and its rows.
import { address } from "./address.js";
import { retry } from "./answers.js";
import { download, get, getSlowly, path, post } from "./api.js";
import { h, kept } from "./dom.js";
import { live } from "./live.js";
import { photoGrid } from "./photo_grid.js";
import { badge, button, card, confirmed, table } from "./widgets.js";
import { asText, count, counted, inOwnWords, money, when } from "./words.js";

const REST = 10; // Reading rows reads the batch's file, so a running batch's rest this many times as long as they took.

export async function withWaits(batch) {
  const hasEnded = ["completed", "failed", "cancelled"].includes(batch.status);
  return {
    ...batch,
    hasEnded,
    waits: batch.status === "in_progress" ? await get(path`/v1/batches/${batch.id}/waits`) : [],
  };
}

export function waits(batch) {
  const where = { approval: address("fleet"), input: address("tasks", null, { batch: batch.id, state: "waiting" }) };
  const line = ({ reason, message, tasks }) =>
    h(
      "p.warning",
      { key: reason },
      h("strong", `${counted(tasks, "task")} waiting. `),
      inOwnWords(message),
      where[reason] && [" ", h("a", { href: where[reason] }, reason === "input" ? "Answer them" : "See the approvals")],
    );
  return batch.waits.map(line);
}

export function batchCard(batch, refresh, { isAlone = false } = {}) {
  const { total, completed, failed, cancelled } = batch.request_counts;
  const route = path`/v1/batches/${batch.id}`;
  async function cancel() {
    const left = total - completed - failed - cancelled;
    const question = `Cancel ${batch.filename}, started ${when(1000 * batch.created_at)}? Its answers so far are kept, and ${left ? `its other ${counted(left, "row")}` : "the rest"} will never run.`;
    if (!(await confirmed(question, "Cancel the batch", "Keep it running"))) return;
    await post(`${route}/cancel`);
    await refresh();
  }
  async function retryFailures() {
    await retry(`${route}/retry`);
    await refresh();
  }
  const save = (format) =>
    button(`Download .${format}`, () =>
      download(`${route}/results?format=${format}`, `${batch.filename.replace(/\.\w+$/, "")}-results.${format}`),
    );
  const name = isAlone
    ? h("h1", batch.filename)
    : h("a", { href: address("batches", batch.id) }, h("strong", batch.filename));
  const failures = h("a", { href: address("batches", batch.id, { only: "failed" }) }, `${count(failed)} failed`);
  return h(
    "section.card",
    { key: batch.id },
    h(
      "div.row",
      name,
      badge(batch.status),
      batch.metadata?.sample && badge("sample"),
      h("small", when(1000 * batch.created_at)),
    ),
    total > 0 && h("progress", { max: total, value: completed + failed + cancelled, "aria-label": "Progress" }),
    total > 0 &&
      h(
        "p",
        { key: "counts" },
        `${count(completed)} of ${count(total)} done`,
        failed > 0 && [" · ", failures],
        cancelled > 0 && ` · ${count(cancelled)} cancelled`,
        ` · cost ${money(batch.usage.cost)}`,
      ),
    batch.errors?.data
      .slice(0, 5)
      .map((error) => h("p.problem", error.line && `Line ${error.line}: `, inOwnWords(error.message))),
    isAlone && batch.notes.map((note) => h("p.warning", inOwnWords(note))),
    h(
      "div.row",
      { key: "actions" },
      total > 0 && ["xlsx", "csv", "jsonl"].map(save),
      batch.can_retry && button("Retry the failures", retryFailures),
      ["validating", "in_progress"].includes(batch.status) && [h("span.grow"), button("Cancel", cancel)],
    ),
    waits(batch),
  );
}

export function rowsTable(rows, empty) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.fields)))];
  const outcome = (row) => [
    row.error
      ? h("p.problem", inOwnWords(row.error.message))
      : row.answer == null
        ? badge(row.state ?? "not run")
        : !names.length && row.answer,
    row.warnings.map((warning) => h("p.warning", inOwnWords(warning))),
  ];
  const request = (row) =>
    row.task_id
      ? h("a", { href: address("tasks", row.task_id) }, row.input || row.custom_id)
      : row.input || row.custom_id;
  const line = (row) => ({
    key: row.line,
    cells: [row.line, request(row), ...names.map((name) => asText(row.fields[name])), outcome(row)],
  });
  return table(["Line", "Request", ...names, names.length ? "Notes" : "Outcome"], rows.map(line), empty);
}

export async function batchPage({ roster, signal, id, query }) {
  let read = { restsUntil: -Infinity };
  async function load() {
    const batch = await withWaits(await get(path`/v1/batches/${id}`));
    const version = JSON.stringify([batch.status, batch.request_counts]);
    if (version !== read.version && (batch.hasEnded || Date.now() > read.restsUntil || !read.page.rows.length)) {
      const started = Date.now();
      const page = await getSlowly(path`/v1/batches/${id}/rows`, { only: query.only, after: query.after });
      const summary = batch.hasEnded && (await getSlowly(path`/v1/batches/${id}/summary`));
      read = { version, page, summary, restsUntil: Date.now() + REST * (Date.now() - started) };
    }
    return { batch, ...read };
  }
  function draw({ batch, page, summary, version }, view) {
    const tab = (label, only) =>
      h(
        "a.button",
        { key: label, href: address("batches", id, { only }), "aria-current": query.only === only && "page" },
        label,
      );
    const hasPhotos = !query.only && !query.after && page.rows.some((row) => row.photo);
    const unanswered = Object.entries(summary?.unanswered ?? {}).map(
      ([cause, rows]) => `${count(rows)} ${cause.replaceAll("_", " ")}`,
    );
    return [
      batchCard(batch, view.refresh, { isAlone: true }),
      unanswered.length > 0 &&
        h(
          "p.warning",
          `${count(summary.answered)} of ${counted(summary.total, "row")} answered. The others: ${unanswered.join(", ")}.`,
        ),
      h("div.row", { key: "tabs" }, tab("Results"), tab("All rows", "all"), tab("Failed rows", "failed")),
      hasPhotos && batch.hasEnded
        ? kept(version, () => photoGrid(id, roster))
        : card(
            "",
            hasPhotos && h("p.muted", "The photos are sorted by what they show once the batch has ended."),
            rowsTable(page.rows, query.only === "failed" ? "No row has failed." : "There are no rows yet."),
            page.next_after &&
              h(
                "a.button",
                { href: address("batches", id, { only: query.only, after: page.next_after }) },
                "Later rows",
              ),
          ),
    ];
  }
  return live(signal, 1500, load, draw);
}
