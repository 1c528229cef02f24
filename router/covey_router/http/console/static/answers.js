// A task's outcome: its text with its blocks in their places, its sources and its warnings. No specialist is known here.
import { address } from "./address.js";
import { blobUrl, download, get, path, post } from "./api.js";
import { chart } from "./chart.js";
import { h, kept } from "./dom.js";
import { markdown } from "./markdown.js";
import { picture } from "./pictures.js";
import { badge, button, confirmed, json, link, table } from "./widgets.js";
import { asText, inOwnWords } from "./words.js";

const caption = (each) =>
  h("figcaption", each.caption, each.credit && h("small", each.caption && ". ", link(each.link, each.credit)));

const BLOCKS = {
  table: ({ columns, rows }) =>
    table(
      columns,
      rows.map((row) => row.map(asText)),
      "The table has no rows.",
    ),
  figures: ({ items }) =>
    h(
      "dl.figures",
      items.map((each) =>
        h("div", h("dt", each.label), h("dd", asText(each.value)), each.note && h("dd.muted", each.note)),
      ),
    ),
  chart: (block) => chart(block),
  images: ({ items }, route) =>
    h(
      "div.grid",
      items.map((each, at) =>
        h("figure", picture("img", `${route}/${at}`, each.caption || `Picture ${at + 1}`), caption(each)),
      ),
    ),
  audio: ({ items }, route) =>
    h(
      "div.grid",
      items.map((each, at) => h("figure", player(`${route}/${at}`, at + 1), caption(each))),
    ),
  cards: ({ items }) =>
    h(
      "div.grid",
      items.map((each) =>
        h(
          "details.card.flashcard",
          h("summary", each.front),
          h("p.typed", each.back),
          each.notes.map((note) => h("p.muted", note)),
        ),
      ),
    ),
  downloads: ({ items }) =>
    h(
      "div.row",
      items.map((each) => button(`Download ${each.name}`, () => download(each.path, each.name))),
    ),
};

function player(route, number) {
  const play = button(`Play recording ${number}`, async () => {
    const audio = h("audio", {
      controls: true,
      autoplay: true,
      "aria-label": `Recording ${number}`,
      src: await blobUrl(route),
    });
    play.replaceWith(audio);
    audio.focus();
  });
  return play;
}

/** Each block stands in the place of its text form. One that has no place in the text follows it. */
function body(task) {
  let parts = [task.result.text];
  task.result.blocks.forEach((block, number) => {
    if (!Object.hasOwn(BLOCKS, block.type)) return;
    const route = path`/v1/tasks/${task.id}/blocks/${number}`;
    const drawn = h("div.block", block.title && h("p", h("strong", block.title)), BLOCKS[block.type](block, route));
    const lines = `\n${block.text}\n`;
    const at = block.text ? parts.findIndex((part) => typeof part === "string" && `\n${part}\n`.includes(lines)) : -1;
    if (at < 0) return parts.push(drawn);
    const [before, ...after] = `\n${parts[at]}\n`.split(lines);
    parts = parts.toSpliced(at, 1, before, drawn, after.join(lines));
  });
  return parts.map((part) => (typeof part === "string" ? markdown(part) : part));
}

function source({ n, title, url, quote, file, page }) {
  const name = file?.split(/[\\/]/).at(-1);
  const own = file && h("a", { href: address("documents", null, { file, quote: quote.slice(0, 400) }) }, name);
  const named = file ? [title !== name && [link(url, title), ", "], own] : link(url, title);
  return h("li", { value: n }, named, page && `, page ${page}`, h("blockquote", quote));
}

function result(task) {
  const { text, output, data, blocks, citations, warnings, review } = task.result;
  return [
    output != null && /^[[{]/.test(text) && !blocks.length ? json(output) : body(task),
    citations.length > 0 && [h("p", h("strong", "Sources")), h("ol", citations.map(source))],
    !blocks.length &&
      !citations.length &&
      output == null &&
      data != null &&
      h("details", h("summary", "Data"), json(data)),
    review && h("p", badge(review.verdict), h("small", ` in review, round ${review.rounds}`)),
    warnings.map((warning) => h("p.warning", inOwnWords(warning))),
  ];
}

/** What the model had written when the task was stopped. Its worker stores that a moment after the task ends. */
async function textSoFar(id) {
  const { events } = await get(path`/v1/tasks/${id}/trace`);
  const stopped = events.findLast((event) => event.stopped);
  const step = stopped && (await get(path`/v1/tasks/${id}/steps/${stopped.seq}`));
  return step && markdown(step.output.message.content);
}

/** An ended task's outcome. `draft` is the text so far, if this page saw it being written. */
export function answer(task, draft) {
  if (task.result) return kept(`result ${task.id}`, () => result(task));
  const isStopped = task.state === "cancelled";
  return [
    isStopped &&
      (draft
        ? markdown(draft)
        : task.usage.model_calls > 0 && kept(`stopped ${task.usage.model_calls}`, () => textSoFar(task.id))),
    isStopped && h("p.muted", "Stopped."),
    task.error && h("p.problem", inOwnWords(task.error.message), " ", h("code.muted", task.error.code)),
  ];
}

/** Retry a task or a batch, and ask first if the fleet says that an effect could be repeated. */
export async function retry(route) {
  try {
    await post(route);
  } catch (error) {
    if (error.code !== "retry_would_repeat") throw error;
    if (await confirmed(error.message, "Run it again all the same", "Leave it")) await post(route, { force: true });
  }
}

export function retryButton(task, refresh) {
  async function again() {
    const mayRepeat = task.error.code === "outcome_unknown";
    if (mayRepeat && !(await confirmed(inOwnWords(task.error.message), "Run it again", "Leave it"))) return;
    await retry(path`/v1/tasks/${task.id}/retry`);
    await refresh();
  }
  return (
    task.state === "failed" && task.started_at && !task.parent_id && !task.batch_id && button("Retry", again, "primary")
  );
}
