// A result, drawn by the shape of its data, so that any agent whose data has such a shape gets the same view.

import { blobUrl, download, picture } from "./api.js";
import { badge, bar, button, h, link, percent, table } from "./dom.js";
import { markdown } from "./markdown.js";

const listOf = (items, key) => (Array.isArray(items) && items.length && items.every((each) => each?.[key] != null) ? items : null);

const VIEWS = [
  function candidates(data) {
    const photos = listOf(data.photos, "candidates") ?? [data];
    return photos.filter((photo) => listOf(photo.candidates, "confidence")).map((photo) =>
      table(
        ["Candidate", "Confidence", "", "Family", "Red List"],
        photo.candidates.map((each) => [
          [each.label, " ", h("em.muted", each.scientific_name)],
          percent(each.confidence),
          bar(each.confidence),
          each.family,
          each.iucn && badge(each.iucn),
        ]),
      ),
    );
  },
  function species(data) {
    const found = !data.taxa && listOf(data.species, "scientific_name");
    const row = (each) => [each.common_name, badge(each.iucn), h("em", each.scientific_name), each.family, each.order];
    return found && table(["Species", "Red List", "Scientific name", "Family", "Order"], found.map(row));
  },
  function photos(data, id) {
    const figure = (each, at) => h("figure", picture("img", `/v1/tasks/${id}/media/photos/${at}`, each.species), credit(each));
    return listOf(data.photos, "licence") && h("div.grid", data.photos.map(figure));
  },
  function recordings(data, id) {
    const figure = (each, at) => {
      const play = button(`Play recording ${at + 1}`, async () => {
        play.replaceWith(h("audio", { controls: true, autoplay: true, src: await blobUrl(`/v1/tasks/${id}/media/recordings/${at}`) }));
      });
      return h("figure", play, credit(each));
    };
    return listOf(data.recordings, "licence") && h("div.grid", data.recordings.map(figure));
  },
  function scorecard(data) {
    const row = (each) => [each.name, badge(each.vote), each.score == null ? "" : bar(each.score), each.feedback];
    return listOf(data.judges, "vote") && table(["Judge", "Vote", "Score", "Feedback"], data.judges.map(row));
  },
  function cards(data, id) {
    const extras = (each) => [each.prerequisites, each.learning_outcomes, each.examples].flat().filter(Boolean);
    const one = (each) =>
      h("details.card.flashcard", h("summary", each.front), markdown(each.back), extras(each).map((extra) => h("p.muted", extra)), each.verdict && badge(each.verdict));
    const save = (format) => button(`Download .${format}`, () => download(`/v1/tasks/${id}/deck?format=${format}`, `cards.${format}`));
    return listOf(data.cards, "front") && [h("div.grid", data.cards.map(one)), h("div.row", ["apkg", "tsv", "csv"].map(save))];
  },
];

const credit = (each) => h("figcaption", h("small", `${each.author}, `, link(each.licence, each.licence), ", ", link(each.page, each.source)));

export function answer(task) {
  if (task.error) return h("p.problem", task.error.message, " ", h("code.muted", task.error.code));
  if (!task.result) return h("p.muted", task.state === "cancelled" ? "Stopped." : "There is no answer yet.");
  const { text, data, citations, warnings, review, engine } = task.result;
  const parts = listOf(data?.parts, "task_id") ?? [{ data, task_id: task.id }];
  const views = parts.flatMap((part) => VIEWS.map((view) => part.data && view(part.data, part.task_id))).flat().filter(Boolean);
  // The direct engine's lists say just what the views show.
  const prose = markdown(text).filter((block) => !(views.length && engine === "direct" && /^[UO]L$/.test(block.tagName)));
  const source = (each) => h("li", { value: each.n }, link(each.url, each.title), each.page && `, page ${each.page}`, h("blockquote", each.quote));
  return [
    prose,
    views,
    citations.length > 0 && [h("h2", "Sources"), h("ol", citations.map(source))],
    !views.length && !citations.length && data != null && h("details", h("summary", "Data"), h("pre", JSON.stringify(data, null, 2))),
    review && h("p", badge(review.verdict), h("small", ` in review, round ${review.rounds}`)),
    warnings.map((warning) => h("p.warning", warning)),
  ];
}
