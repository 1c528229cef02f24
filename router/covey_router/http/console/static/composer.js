// Writing a message. Its draft outlasts a visit to another page and a reload, and its uploads go on meanwhile.
import { post, upload } from "./api.js";
import { h, patch } from "./dom.js";
import { thumbnail } from "./pictures.js";
import { randomId, recall, remember } from "./session.js";
import { choice, filePicker, takingDrops } from "./widgets.js";

const drafts = new Map();

class Draft {
  uploads = new Set();
  onchange = () => {};

  /** `thread` is empty for a conversation that has not begun. */
  static of(thread) {
    if (!drafts.has(thread)) drafts.set(thread, new Draft(`draft:${thread}`));
    return drafts.get(thread);
  }

  constructor(name) {
    this.name = name;
    const { text = "", photos = [], options = {}, sending = null } = recall(name) ?? {};
    const cutOff = { problem: "Its upload was cut off. Add it again." };
    Object.assign(this, {
      text,
      options,
      sending,
      photos: photos.map((photo) => (photo.id ? photo : { ...cutOff, ...photo })),
    });
  }

  change(changes = {}) {
    const { text, photos, options, sending } = Object.assign(this, changes);
    this.onchange();
    remember(this.name, { text, photos, options, sending });
  }

  attach(files) {
    for (const file of files) {
      const photo = { key: randomId(), name: file.name };
      const uploading = upload("/v1/attachments", file)
        .then(({ id }) => (photo.id = id))
        .catch((error) => (photo.problem = error.message))
        .finally(() => {
          this.uploads.delete(uploading);
          this.change();
        });
      this.uploads.add(uploading);
      this.change({ photos: [...this.photos, photo] });
    }
  }

  /** Submit it once its uploads have ended. Sent again unchanged after a failure, it makes no second task. */
  async send(thread) {
    const unsettled = this.photos.filter((photo) => !photo.id && !photo.problem);
    while (this.uploads.size) await Promise.all(this.uploads);
    const failed = unsettled.find((photo) => photo.problem);
    if (failed)
      throw new Error(`Nothing was sent, since ${failed.name} could not be added. Send again to go on without it.`);

    const { text, photos, options } = this;
    const images = photos.flatMap((photo) => photo.id ?? []);
    if (!text.trim() && !images.length) return null;
    const asked = { input: text, images, ...Object.fromEntries(Object.entries(options).filter(([, value]) => value)) };
    if (this.sending?.asked !== JSON.stringify(asked))
      this.change({ sending: { asked: JSON.stringify(asked), key: randomId() } });
    const { key } = this.sending;
    const task = await post(
      "/v1/tasks",
      { ...asked, thread_id: thread || `console-${key}`, stream: true },
      { "Idempotency-Key": key },
    );

    const rest = {
      text: this.text.startsWith(text) ? this.text.slice(text.length) : this.text,
      photos: this.photos.filter((each) => !photos.includes(each)),
    };
    this.change({ text: "", photos: [], sending: null });
    Draft.of(task.thread_id).change({ ...rest, options });
    return task;
  }
}

/** The form under a conversation. `sent` is given each new task, and `suggest(text)` fills the form in. */
export function composer(thread, roster, sent) {
  let draft = Draft.of(thread);
  const photos = h("div.row.attached");
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const oninput = () => draft.change({ text: input.value });
  const input = h("textarea", {
    rows: 2,
    "aria-label": "Request",
    placeholder: "Ask anything, or paste a photo",
    oninput,
    onkeydown,
  });

  const attached = (photo) =>
    h(
      "div",
      { key: photo.key },
      photo.id
        ? thumbnail("img.thumb", photo.id, `Attached photo ${photo.name}`)
        : !photo.problem && h("p.muted", { role: "status" }, `Uploading ${photo.name}…`),
      photo.problem && h("p.problem", { role: "alert" }, h("strong", photo.name), ` was not added. ${photo.problem}`),
      h(
        "button.quiet",
        {
          type: "button",
          "aria-label": `Remove ${photo.name}`,
          onclick: () => draft.change({ photos: draft.photos.filter((each) => each !== photo) }),
        },
        "Remove",
      ),
    );
  function showDraft() {
    draft.onchange = showDraft;
    if (input.value !== draft.text) input.value = draft.text;
    patch(photos, draft.photos.map(attached));
  }
  showDraft();

  const option = (label, name, unset, values) =>
    choice(label, name, [["", unset], ...values], draft.options[name], (event) =>
      draft.change({ options: { ...draft.options, [name]: event.target.value } }),
    );
  const attach = (files) => draft.attach(files);
  const form = h(
    "form.card.composer",
    {
      async onsubmit() {
        const task = await draft.send(thread);
        if (!task) return;
        thread = task.thread_id;
        draft = Draft.of(thread);
        showDraft();
        await sent(task);
      },
      onpaste: (event) => attach([...event.clipboardData.files]),
      ...takingDrops(attach),
    },
    photos,
    input,
    h(
      "div.row",
      filePicker("Add photo", { accept: "image/*,.heic,.heif", multiple: true }, attach),
      option(
        "Specialist",
        "specialist",
        "auto",
        roster.specialists.map((each) => each.name),
      ),
      roster.models.length > 0 && option("Mode", "mode", "default", roster.modes),
      roster.models.length > 1 && option("Model", "model", "default", roster.models),
      h("span.grow"),
      h("button.primary", "Send"),
    ),
  );
  form.suggest = (text) => {
    draft.change({ text });
    input.focus();
  };
  return form;
}
