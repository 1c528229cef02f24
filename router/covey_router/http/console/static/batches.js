// The Batches page: choosing a file or photos for a new batch, and the list of batches.
import { address, go } from "./address.js";
import { get, upload } from "./api.js";
import { batchCard, withWaits } from "./batch.js";
import { fill, h } from "./dom.js";
import { live } from "./live.js";
import { newBatch } from "./new_batch.js";
import { filePicker, takingDrops } from "./widgets.js";
import { count, counted } from "./words.js";

const PHOTO = /\.(jpe?g|jfif|png|webp|gif|heic|heif|avif|tiff?|bmp)$/i;
const UPLOADS_AT_ONCE = 3;

export async function batchesPage({ roster, signal, query }) {
  if (query.file) return [h("h1", "New batch"), await newBatch(roster, query, signal)];

  async function load() {
    const page = await get("/v1/batches", { after: query.after });
    return { ...page, data: await Promise.all(page.data.map(withWaits)) };
  }
  const list = await live(signal, 1500, load, (page, view) => [
    page.data.length
      ? page.data.map((batch) => batchCard(batch, view.refresh))
      : h("p.muted", "There are no batches yet."),
    h(
      "div.row",
      query.after && h("a.button", { key: "newest", href: address("batches") }, "Newest"),
      page.has_more &&
        h("a.button", { key: "older", href: address("batches", null, { after: page.last_id }) }, "Older"),
    ),
  ]);

  const status = h("div", { role: "status" });
  const say = (text) => fill(status, h("p.muted", text));
  async function take(files) {
    try {
      const isPhotos = files.some((file) => file.webkitRelativePath || PHOTO.test(file.name));
      if (!isPhotos && files.length > 1) throw new Error("A batch has one file. Choose them one at a time.");
      say(`Reading ${files[0].name}…`);
      const uploaded = isPhotos ? await uploadPhotos(files, say) : { file: await uploadFile(files[0], files[0].name) };
      go("batches", null, uploaded);
    } catch (error) {
      fill(status, h("p.problem", error.message));
    }
  }
  const drop = h(
    "div.card.drop",
    takingDrops(take),
    h("p", "Drop a CSV, XLSX, JSONL or text file here, or photos."),
    h(
      "div.row",
      filePicker("Choose a file or photos", { multiple: true }, take),
      filePicker("Choose a folder of photos", { webkitdirectory: true }, take),
    ),
  );
  return [h("h1", "Batches"), drop, status, list];
}

async function uploadFile(content, name) {
  const form = new FormData();
  form.append("purpose", "batch");
  form.append("file", content, name);
  return (await upload("/v1/files", form)).id;
}

/** Upload each photo, and a file with a row for each. One that is refused becomes a failed row, under its name. */
async function uploadPhotos(files, say) {
  const pathOf = (file) => file.webkitRelativePath || file.name;
  const visible = files.filter((file) => !/\/\./.test(`/${pathOf(file)}`));
  const photos = visible
    .filter((file) => PHOTO.test(file.name))
    .sort((one, other) => pathOf(one).localeCompare(pathOf(other), "en", { numeric: true }));
  if (!photos.length) throw new Error("There is no photo among these files. Camera RAW files are not read here.");

  const outcomes = [];
  const queue = photos.entries();
  let done = 0;
  async function work() {
    for (const [at, file] of queue) {
      const outcome = await upload("/v1/attachments", file).then(
        ({ id }) => ({ attachment: id }),
        (error) => {
          if (!(error.status < 500) || error.status === 401) throw error;
          return { error: { code: error.code ?? "invalid_image", message: error.message } };
        },
      );
      outcomes[at] = { path: `./${at}/${file.name}`, ...outcome };
      say(`Uploaded ${count(++done)} of ${counted(photos.length, "photo")}. Keep this tab open.`);
    }
  }
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));

  const lines = (rows) => new Blob(rows.map((row) => `${JSON.stringify(row)}\n`));
  const folder = files[0].webkitRelativePath.split("/")[0] || "photos";
  const rows = photos.map((file, at) => ({ id: pathOf(file), image: outcomes[at].path }));
  const others = visible.filter((file) => !PHOTO.test(file.name)).map((file) => file.name);
  return {
    file: await uploadFile(lines(rows), `${folder}.jsonl`),
    photos: await uploadFile(lines(outcomes), "photos.jsonl"),
    skipped:
      others.length > 0 &&
      `${counted(others.length, "other file")} (${others.slice(0, 5).join(", ")}${others.length > 5 ? ", …" : ""})`,
  };
}
