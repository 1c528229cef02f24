// Setting a batch up from what its file has, with a preview and a sample run. All the choices are in the address.
import { address, rewrite } from "./address.js";
import { get, getSlowly, path, post, remove } from "./api.js";
import { rowsTable, waits, withWaits } from "./batch.js";
import { fill, h, patch } from "./dom.js";
import { live } from "./live.js";
import { badge, button, card, choice, table } from "./widgets.js";
import { count, counted, cut, duration, inOwnWords, money } from "./words.js";

const ENCODINGS = [
  "utf-8",
  "utf-16",
  "cp1252",
  "cp1250",
  "cp1251",
  "mac_roman",
  "cp850",
  "shift_jis",
  "gb18030",
  "big5",
  "euc_kr",
];
const TYPES = ["text", "number", "integer", ["bool", "yes or no"], "date", ["choice", "one of…"]];
const SAMPLE_ROWS = 5;

export async function newBatch(roster, query, signal) {
  const file = await get(path`/v1/files/${query.file}`);
  const chosen = { ...query };
  const fields = fieldsEditor(chosen.fields ? chosen.fields.split("\n") : []);
  const [reading, shown, sampled] = [h("div.row"), h("div", { role: "status" }), h("div")];
  let checked = null; // The latest check of the choices: a promise of whether they can be run.
  let sampling = new AbortController();
  signal.addEventListener("abort", () => sampling.abort());

  const save = () => signal.aborted || rewrite("batches", null, chosen);
  const asked = () => ({
    input_file_id: file.id,
    photos_file_id: chosen.photos,
    header: chosen.header ? chosen.header === "true" : null,
    fields: chosen.fields ? chosen.fields.split("\n") : null,
    ...Object.fromEntries(
      ["sheet", "encoding", "column", "template", "specialist", "engine"].map((name) => [name, chosen[name] || null]),
    ),
  });

  async function check() {
    const { sheet, encoding, header } = chosen;
    const atStart = JSON.stringify(asked());
    const isLatest = () => atStart === JSON.stringify(asked());
    try {
      const outline = chosen.photos
        ? null
        : await getSlowly(path`/v1/files/${file.id}/outline`, { sheet, encoding, header });
      if (outline && isLatest()) patch(reading, readingChoices(outline, chosen));
      const found = await post("/v1/batches/preview", asked());
      if (isLatest()) fill(shown, preview(found));
      return true;
    } catch (error) {
      if (isLatest()) fill(shown, h("p.problem", error.message));
      return false;
    }
  }
  function change({ target }) {
    if (target.name) chosen[target.name] = target.value;
    if (["sheet", "encoding", "header", "template"].includes(target.name)) chosen.column = "";
    if (target.name === "column") chosen.template = form.elements.template.value = "";
    if (form.elements.column) form.elements.column.value = chosen.column ?? "";
    chosen.fields = fields.read().join("\n");
    chosen.sample = null;
    sampling.abort();
    fill(sampled);
    save();
    checked = check();
  }
  async function create(more) {
    if (!(await checked) && !(await (checked = check()))) throw new Error(`Nothing was started. ${shown.textContent}`);
    return post("/v1/batches", { ...asked(), ...more });
  }
  async function showSample() {
    sampling.abort();
    sampling = new AbortController();
    fill(sampled, await sample(chosen.sample, sampling.signal));
  }
  async function trySample() {
    chosen.sample = (await create({ sample: SAMPLE_ROWS, metadata: { sample: "true" } })).id;
    save();
    await showSample();
  }
  /** The form leaves the history, so that Back cannot lead to starting it again by mistake. */
  function leave(...parts) {
    form.inert = true;
    location.replace(address(...parts));
  }
  const start = async () => leave("batches", (await create()).id);
  async function discard() {
    await Promise.all([file.id, chosen.photos].filter(Boolean).map((id) => remove(path`/v1/files/${id}`)));
    leave("batches");
  }

  const template = h("input.grow", {
    name: "template",
    value: chosen.template,
    placeholder: "What is the status of {Name}?",
  });
  const form = h(
    "form",
    { onchange: change, onsubmit: () => {} },
    reading,
    !chosen.photos && h("div.row", h("label.grow", "Template", template)),
    h(
      "div.row",
      choice(
        "Specialist",
        "specialist",
        [["", "auto"], ...roster.specialists.map((each) => each.name)],
        chosen.specialist,
      ),
      choice("Engine", "engine", [["", "default"], "direct", "auto", "model"], chosen.engine),
    ),
    roster.models.length > 0 && fields,
    chosen.skipped && h("p.warning", `Left out, as no photos that are read here: ${chosen.skipped}.`),
    shown,
    h(
      "div.row",
      button("Start the batch", start, "primary"),
      button(`Try ${SAMPLE_ROWS} rows`, trySample),
      button("Discard", discard, "quiet"),
    ),
  );
  await (checked = check());
  if (chosen.sample) await showSample();
  return [card(file.filename, form), sampled];
}

function readingChoices({ sheets, encoding, columns }, chosen) {
  const encodings = new Set([chosen.encoding, ...ENCODINGS].filter(Boolean));
  return [
    sheets.length > 1 && choice("Sheet", "sheet", [["", "auto"], ...sheets], chosen.sheet),
    !sheets.length &&
      choice(
        "Encoding",
        "encoding",
        [["", encoding && !chosen.encoding ? `auto (${encoding})` : "auto"], ...encodings],
        chosen.encoding,
      ),
    choice(
      "First line",
      "header",
      [
        ["", "auto"],
        ["true", "headings"],
        ["false", "a row"],
      ],
      chosen.header,
    ),
    columns.length > 0 &&
      choice(
        "Column",
        "column",
        [["", "auto"], ...columns.map((each) => [each.value, cut(each.heading, 60)])],
        chosen.column,
      ),
  ];
}

/** The new columns that a model fills in. Its `read()` gives each as `NAME:TYPE:DESCRIPTION`. */
function fieldsEditor(written) {
  const list = h("div");
  function add(field = "") {
    const [name, kind = "text", ...description] = field.split(":");
    const isChoice = kind.includes("|");
    const [named, choices, described] = [
      h("input", { "aria-label": "Name of the new column", placeholder: "Name", size: 12, value: name }),
      h("input", {
        "aria-label": "Choices",
        placeholder: "billing, technical",
        hidden: !isChoice,
        value: isChoice
          ? kind
              .split("|")
              .filter(Boolean)
              .map((each) => each.trim())
              .join(", ")
          : "",
      }),
      h("input.grow", {
        "aria-label": "What it should hold",
        placeholder: "What it should hold",
        value: description.join(":"),
      }),
    ];
    const type = choice(
      "Type",
      null,
      TYPES,
      isChoice ? "choice" : kind,
      ({ target }) => (choices.hidden = target.value !== "choice"),
    );
    function drop() {
      row.remove();
      list.dispatchEvent(new Event("change", { bubbles: true }));
    }
    const row = h("div.row", named, type, choices, described, button("Remove", drop, "quiet"));
    row.read = () => {
      const typed = choices.hidden
        ? type.querySelector("select").value
        : `${choices.value.replace(/[,;]/g, "|").replaceAll(":", " ")}|`;
      return named.value.trim() || described.value.trim()
        ? [`${named.value.replaceAll(":", " ")}:${typed}:${described.value}`]
        : [];
    };
    list.append(row);
    return named;
  }
  written.forEach((field) => add(field));
  const editor = h(
    "fieldset",
    h("legend", "New columns, which a model fills in"),
    list,
    button("Add a column", () => add().focus()),
  );
  return Object.assign(editor, { read: () => [...list.children].flatMap((row) => row.read()) });
}

function preview({ total, sampled, rows, shares, notes, bad_rows: bad, errors }) {
  const price = (each) =>
    each.model
      ? `${each.model}, ${each.cost == null ? "price unknown" : `about ${money(each.cost)}`}`
      : "no model, free";
  const share = (each) => `${count(each.rows)} to ${each.specialist} (${price(each)})`;
  const row = (each) => [
    each.line,
    cut(each.input, 90) || each.custom_id,
    each.route ? badge(each.route.specialist) : h("p.problem", inOwnWords(each.error.message)),
  ];
  return [
    h(
      "p",
      h("strong", `${counted(total, "row")}. `),
      shares.length > 0 && `${sampled < total ? "About " : ""}${shares.map(share).join("; ")}.`,
      bad > 0 && ` ${count(bad)} cannot be read.`,
    ),
    notes.map((note) => h("p.warning", inOwnWords(note))),
    errors.slice(0, 5).map((error) => h("p.problem", `Line ${error.line}: ${inOwnWords(error.message)}`)),
    table(["Line", "Request", "Goes to"], rows.slice(0, 8).map(row)),
  ];
}

function sample(id, signal) {
  let last;
  async function load() {
    if (last?.summary) return last;
    const batch = await withWaits(await get(path`/v1/batches/${id}`));
    const { rows } = await getSlowly(path`/v1/batches/${id}/rows`);
    last = { batch, rows, summary: batch.hasEnded && (await getSlowly(path`/v1/batches/${id}/summary`)) };
    return last;
  }
  const projected = ({ rows, cost, least_seconds, most_seconds }) =>
    h(
      "p",
      `All ${counted(rows, "row")} would take ${duration(least_seconds)} to ${duration(most_seconds)}. Their cost would be ${cost == null ? "unknown" : `about ${money(cost)}`}.`,
    );
  const draw = ({ batch, rows, summary }) =>
    card(
      "Sample",
      h("p", badge(batch.status)),
      waits(batch),
      rowsTable(rows),
      summary?.projection && projected(summary.projection),
    );
  return live(signal, 1000, load, draw);
}
