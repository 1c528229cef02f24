// The documents that research searches: adding and removing them, and reading one at a cited passage.
import { address } from "./address.js";
import { get, getSlowly, path, remove, upload } from "./api.js";
import { h, patch } from "./dom.js";
import { live } from "./live.js";
import { card, confirmed, filePicker, table, takingDrops } from "./widgets.js";
import { count, when } from "./words.js";

const PASSAGES_A_PAGE = 30;

export async function documentsPage({ roster, signal, id, query }) {
  if (id) return reader(await getSlowly(path`/v1/documents/${id}`, { start: query.start }));
  if (query.file) return cited(query);

  const row = (each, view) => {
    async function drop() {
      if (!(await confirmed(`Remove ${each.name}? Research will no longer search it.`, "Remove it", "Keep it"))) return;
      await remove(path`/v1/documents/${each.id}`);
      await view.refresh();
    }
    const name = [
      h("a", { href: address("documents", each.id) }, each.name),
      each.shared && h("small", ` shared by ${each.owner}`),
    ];
    const removing =
      each.owner === roster.owner &&
      h("button", { type: "button", "aria-label": `Remove ${each.name}`, onclick: drop }, "Remove");
    return {
      key: each.id,
      cells: [name, each.title, count(each.passages), h("span.whole", when(each.updated_at)), removing],
    };
  };
  const draw = ({ data }, view) =>
    table(
      ["File", "Title", "Passages", "Updated", "Remove"],
      data.map((each) => row(each, view)),
      "You have no documents yet.",
    );
  const list = await live(signal, 5000, () => get("/v1/documents"), draw);

  const outcomes = h("div", { role: "status" });
  async function add(files) {
    const { data: there } = await get("/v1/documents");
    const lines = files.map((file) => outcomes.appendChild(h("p.muted", `${file.name} waits for its turn.`)));
    for (const [at, file] of files.entries()) {
      patch(lines[at], `Reading ${file.name}…`);
      const isThere = there.some((each) => each.name === file.name && each.owner === roster.owner);
      const isWanted =
        !isThere ||
        (await confirmed(`You have a document called ${file.name}. Replace it?`, "Replace it", "Keep the old one"));
      lines[at].replaceWith(isWanted ? await addOne(file) : h("p.muted", `${file.name} was left as it was.`));
      await list.refresh();
    }
  }
  const drop = h(
    "div.card.drop",
    takingDrops(add),
    h(
      "p",
      "Drop text, Markdown, HTML, PDF, DOCX, CSV or XLSX files here, or ",
      filePicker("choose files", { multiple: true }, add),
    ),
  );
  return [h("h1", "Documents"), drop, outcomes, card("", list)];
}

async function addOne(file) {
  try {
    const { change, notes } = await upload("/v1/documents", file, "PUT", { name: file.name });
    return h(
      notes.length ? "p.warning" : "p",
      `${file.name} ${change === "unchanged" ? "is" : "was"} ${change}. ${notes.join(" ")}`,
    );
  } catch (error) {
    return h("p.problem", h("strong", file.name), ` was not added. ${error.message}`);
  }
}

/** A citation names a file, which both one's own document and a shared one may be called. */
async function cited({ file, quote }) {
  const { data } = await get("/v1/documents");
  const named = data.filter((each) => each.name === file);
  const excerpts = await Promise.all(named.map((each) => getSlowly(path`/v1/documents/${each.id}`, { quote })));
  const found = excerpts.find((each) => each.quoted != null);
  if (found) return reader(found);
  const why = named.length
    ? `The cited words are not in ${file} as it is now.`
    : `${file} is no longer among your documents.`;
  return [
    named.length ? null : h("h1", "Documents"),
    h("p.warning", why),
    h("blockquote", quote),
    named.length > 0 && reader(excerpts[0]),
  ];
}

function reader({ document: { id, name, passages: total }, passages, quoted }) {
  const start = passages[0]?.position ?? 0;
  const page = (label, from) => h("a.button", { href: address("documents", id, { start: String(from) }) }, label);
  const passage = (each, at) => [
    each.page && each.page !== passages[at - 1]?.page && h("h2", `Page ${each.page}`),
    each.position === quoted
      ? h("p.typed.cited", { tabindex: -1, "data-start": true }, h("mark", each.text))
      : h("p.typed", each.text),
  ];
  return [
    h("h1", name),
    h(
      "p.muted",
      `Passages ${count(start + 1)} to ${count(start + passages.length)} of ${count(total)}, as research reads them.`,
    ),
    card("", passages.map(passage)),
    h(
      "div.row",
      start > 0 && page("Earlier", Math.max(0, start - PASSAGES_A_PAGE)),
      start + passages.length < total && page("Later", start + passages.length),
    ),
  ];
}
