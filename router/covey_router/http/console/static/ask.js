// The Ask page: one conversation, which outlives a visit to the other pages.

import { answer } from "./answers.js";
import { events, get, post, upload } from "./api.js";
import { badge, button, choice, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";

const newThread = () => `console-${crypto.getRandomValues(new Uint32Array(3)).join("")}`;
const turns = h("div", { role: "log", "aria-label": "Conversation" });
let thread = newThread();
let running = null;
let showState = () => {};

export function askPage({ roster }) {
  let photos = [];
  const input = h("textarea", { rows: 2, "aria-label": "Request", placeholder: "Ask anything, or paste a photo" });
  const thumbs = h("div.row", { hidden: true });
  const picker = h("input", { type: "file", accept: "image/*,.heic", multiple: true, hidden: true, onchange: () => attach(picker.files) });
  const specialist = choice("Specialist", roster.specialists.map((each) => each.name), "auto");
  const mode = choice("Mode", roster.modes, "default");
  const model = choice("Model", roster.models, "default");
  const stop = button("Stop", () => post(`/v1/tasks/${running}/cancel`));
  const send = h("button.primary", "Send");
  const restart = button("New conversation", () => ((thread = newThread()), fill(turns), showState(), input.focus()), "quiet");

  const example = (each) =>
    h("button.example", { type: "button", onclick: () => ((input.value = each.examples[0]), input.focus()) }, h("small", each.name), each.examples[0]);
  const welcome = h(
    "div",
    h("h1", "What would you like to know?"),
    h("p.muted", "Each request goes to the specialist that fits it. Try one of these:"),
    h("div.grid", roster.specialists.filter((each) => each.examples.length).slice(0, 9).map(example)),
  );

  showState = () => {
    welcome.hidden = turns.childElementCount > 0;
    restart.hidden = !welcome.hidden || Boolean(running);
    stop.hidden = !running;
    send.hidden = Boolean(running);
  };

  async function attach(files) {
    for (const file of [...files]) {
      photos.push({ url: URL.createObjectURL(file), id: (await upload("/v1/attachments", file)).id });
      showPhotos();
    }
    picker.value = "";
  }

  function showPhotos() {
    const drop = (photo) => button("Remove", () => ((photos = photos.filter((each) => each !== photo)), showPhotos()), "quiet");
    fill(thumbs, photos.map((photo) => [h("img.thumb", { src: photo.url, alt: "Attached photo" }), drop(photo)]));
    thumbs.hidden = !photos.length;
  }

  async function submit(event) {
    event.preventDefault();
    if (running || !(input.value.trim() || photos.length)) return;
    const chosen = Object.entries({ specialist, mode, model }).map(([name, each]) => [name, each.select.value || null]);
    const body = { input: input.value, images: photos.map((each) => each.id), thread_id: thread, stream: true };
    const task = await post("/v1/tasks", { ...body, ...Object.fromEntries(chosen) });
    const reply = h("section.card");
    turns.append(h("div.asked", photos.map((each) => h("img.thumb", { src: each.url, alt: "Your photo" })), input.value), reply);
    [input.value, photos, running] = ["", [], task.id];
    showPhotos();
    showState();
    try {
      await follow(task, reply);
    } finally {
      running = null;
      showState();
    }
  }

  const form = h(
    "form.card.composer",
    {
      onsubmit: submit,
      onpaste: (event) => attach(event.clipboardData.files),
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => (event.preventDefault(), attach(event.dataTransfer.files)),
    },
    thumbs,
    input,
    h(
      "div.row",
      [button("Add photo", () => picker.click()), picker, specialist],
      [roster.models.length > 0 && mode, roster.models.length > 1 && model],
      [h("span.grow"), restart, stop, send],
    ),
  );
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), form.requestSubmit();
  });
  showState();
  return h("div.ask", welcome, turns, form);
}

async function follow(task, reply) {
  const status = h("p.muted", { role: "status" }, task.waiting_for?.message ?? "Queued");
  const draft = h("div");
  const trace = (label) => h("a", { href: `#/tasks/${task.id}` }, h("small", label));
  fill(reply, draft, status, trace("Follow its steps"));
  reply.scrollIntoView({ block: "center" });
  let text = "";
  for await (const event of events(task.id)) {
    if (event.type === "text" || event.type === "reset") fill(draft, markdown((text = event.type === "text" ? text + event.text : "")));
    else if (!["claimed", "step", "finished"].includes(event.type)) fill(status, String(event.description), "…");
  }
  const ended = await get(`/v1/tasks/${task.id}`);
  fill(reply, answer(ended), h("div.row", badge(ended.specialist), trace("How it was answered")));
  reply.previousSibling.scrollIntoView({ block: "start" });
}
