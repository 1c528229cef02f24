// The Ask page: the list of conversations, and one of them. The fleet keeps both, so each has an address.
import { address, current, rewrite } from "./address.js";
import { answer, retryButton } from "./answers.js";
import { events, get, path, post } from "./api.js";
import { composer } from "./composer.js";
import { fill, h, kept, notify } from "./dom.js";
import { Approvals, waiting } from "./inputs.js";
import { live } from "./live.js";
import { growingMarkdown } from "./markdown.js";
import { thumbnail } from "./pictures.js";
import { badge, button, json } from "./widgets.js";
import { cut, inOwnWords, when } from "./words.js";

const A_PAGE = 20;
const MOST_SUGGESTED = 9;
const UNSPOKEN = ["claimed", "step", "finished", "routed"];

export async function askPage({ roster, signal, id }) {
  let turns = id && (await conversation(id, roster, signal));
  const list = await conversations(signal);
  const shown = h("div");
  const showTurns = () => fill(shown, h("h1.unseen", "Conversation"), turns);
  const form = composer(id, roster, async (task) => {
    if (signal.aborted) return;
    if (turns) turns.refresh().then(turns.showLatest);
    else {
      rewrite("ask", task.thread_id);
      turns = await conversation(task.thread_id, roster, signal);
      showTurns();
    }
    list.refresh();
  });
  if (turns) showTurns();
  else fill(shown, welcome(roster, form));
  const side = h(
    "div.side",
    h("a.button", { href: address("ask") }, "New conversation"),
    h("details", { open: matchMedia("(min-width: 52rem)").matches }, h("summary", "Conversations"), list),
  );
  return h("div.ask", side, h("div", shown, form));
}

function welcome(roster, form) {
  const suggested = roster.specialists.filter((each) => each.suggestion).slice(0, MOST_SUGGESTED);
  const example = ({ name, suggestion }) =>
    h("button.example", { type: "button", onclick: () => form.suggest(suggestion) }, h("small", name), suggestion);
  return [
    h("h1", "What would you like to know?"),
    h("p.muted", "Each request goes to the specialist that fits it.", suggested.length > 0 && " Try one of these:"),
    h("div.grid", suggested.map(example)),
  ];
}

/** The first `pages.count` pages of a list. `next` gives the cursor that follows a page, if more does. */
async function pagesOf(pages, load, next) {
  const loaded = [await load()];
  while (loaded.length < pages.count && next(loaded.at(-1))) loaded.push(await load(next(loaded.at(-1))));
  return { loaded, hasMore: Boolean(next(loaded.at(-1))) };
}

function more(label, pages, view) {
  const extend = () => {
    pages.count++;
    return view.refresh();
  };
  return button(label, extend, "quiet");
}

function conversations(signal) {
  const pages = { count: 1 };
  const load = () =>
    pagesOf(
      pages,
      (before) => get("/v1/threads", { before, limit: A_PAGE }),
      (page) => page.has_more && page.data.at(-1).last_task_id,
    );
  const item = ({ id, title, state, updated_at }) =>
    h(
      "li",
      { key: id },
      h(
        "a",
        { href: address("ask", id), "aria-current": id === current().id && "page" },
        cut(title, 60) || "(a photo or a context)",
        h("small", when(updated_at), state !== "succeeded" && ` · ${state}`),
      ),
    );
  return live(signal, 5000, load, ({ loaded, hasMore }, view) => [
    loaded[0].data.length ? h("ul.threads", loaded.flatMap((page) => page.data).map(item)) : h("p.muted", "None yet."),
    hasMore && more("Older conversations", pages, view),
  ]);
}

async function conversation(thread, roster, signal) {
  const approvals = new Approvals(roster.role === "operator");
  const streams = new Map();
  const pages = { count: 1 };

  async function load() {
    const { loaded, hasMore } = await pagesOf(
      pages,
      (cursor) => get("/v1/tasks", { thread_id: thread, cursor, limit: A_PAGE }),
      (page) => page.next_cursor,
    );
    const tasks = loaded.flatMap((page) => page.tasks).reverse();
    if (tasks.some((task) => !task.finished_at)) await approvals.load();
    return { tasks, hasMore };
  }
  function draw({ tasks, hasMore }, view) {
    // A browser has few connections to give, and the turns of a thread run one at a time.
    const running = tasks.find((task) => !task.finished_at && task.waiting_for?.reason !== "thread");
    if (running && !streams.get(running.id)?.isOpen)
      streams.set(running.id, follow(running.id, streams.get(running.id), view, signal));
    return [
      hasMore && more("Earlier messages", pages, view),
      tasks.length
        ? tasks.map((task) => turn(task, streams.get(task.id), approvals, view))
        : h("p.muted", "This conversation has no messages."),
    ];
  }
  const view = await live(signal, 1500, load, draw);
  view.role = "log";
  view.ariaLabel = "Conversation";
  view.showLatest = keepLatestInSight(view, signal);
  return view;
}

function turn(task, stream, approvals, view) {
  const stop = async () => {
    await post(path`/v1/tasks/${task.id}/cancel`);
    await view.refresh();
  };
  const underWay = () => [
    stream && kept("draft", () => stream.draft),
    task.waiting_for
      ? waiting(task, approvals, view.refresh)
      : h("p.muted", { role: "status" }, stream?.status ?? "Working", "…"),
  ];
  return h(
    "article.turn",
    { key: task.id },
    h(
      "div.asked",
      kept("asked", () => asked(task)),
    ),
    h(
      "section.card",
      task.finished_at ? answer(task, stream?.text) : underWay(),
      h(
        "div.row",
        { key: "actions" },
        badge(task.specialist),
        h(
          "a",
          { href: address("tasks", task.id) },
          h("small", task.finished_at ? "How it was answered" : "Follow its steps"),
        ),
        task.finished_at ? retryButton(task, view.refresh) : [h("span.grow"), button("Stop", stop)],
      ),
    ),
  );
}

async function asked(task) {
  const { messages, context } = await get(path`/v1/tasks/${task.id}/request`);
  const { content, images } = messages.findLast((message) => message.role === "user");
  return [
    images.length > 0 &&
      h(
        "div.row",
        images.map((image, at) => thumbnail("img.thumb", image, `Your photo ${at + 1}`)),
      ),
    content,
    Object.keys(context).length > 0 && h("details", h("summary", "Context"), json(context)),
  ];
}

/** Follow a task's events and its text. The fleet sends the text from its start, so a reload loses none. */
function follow(id, earlier, view, signal) {
  const stream = { isOpen: true, text: "", draft: earlier?.draft ?? growingMarkdown() };
  const write = (text) => stream.draft.show((stream.text = text));
  async function read() {
    let isCut = false; // The text of a call that was cut off stands until another call writes, as none does after Stop.
    for await (const event of events(id, signal)) {
      if (event.type === "text") write((isCut ? "" : stream.text) + event.text);
      else if (event.type === "reset" && !event.cut) write("");
      else if (event.description && !UNSPOKEN.includes(event.type)) {
        stream.status = event.type === "waiting" ? "Waiting" : inOwnWords(String(event.description));
        view.redraw();
      }
      isCut = event.type !== "text" && (isCut || event.type === "reset" || event.type === "connected");
    }
    if (!signal.aborted) await view.refresh();
  }
  read()
    .catch((error) => notify(error.message))
    .finally(() => (stream.isOpen = false));
  return stream;
}

/** Keep the latest turn in sight while the page fills, until the reader moves. Returns a function that starts that again. */
function keepLatestInSight(view, signal) {
  let isPinned = true;
  const show = () => isPinned && [...view.querySelectorAll(".turn")].at(-1)?.scrollIntoView({ block: "start" });
  const watcher = new ResizeObserver(show);
  watcher.observe(view);
  signal.addEventListener("abort", () => watcher.disconnect());
  const release = (event) => (isPinned &&= event.type === "keydown" && Boolean(event.target.closest(".composer")));
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, release, { signal, passive: true });
  return () => {
    isPinned = true;
    show();
  };
}
