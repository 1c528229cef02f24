// Which page the address names, and who is signed in.
import { current } from "./address.js";
import { get } from "./api.js";
import { askPage } from "./ask.js";
import { batchPage } from "./batch.js";
import { batchesPage } from "./batches.js";
import { correctionsPage } from "./corrections.js";
import { documentsPage } from "./documents.js";
import { fill, h, notify } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { claimAddress, continuesAs, key, recall, remember, startAfresh } from "./session.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { button, card } from "./widgets.js";

const PAGES = {
  ask: askPage,
  tasks: (visit) => (visit.id ? taskPage : tasksPage)(visit),
  batches: (visit) => (visit.id ? batchPage : batchesPage)(visit),
  documents: documentsPage,
  corrections: correctionsPage,
  fleet: fleetPage,
};
const main = document.querySelector("main");
const who = document.querySelector("#who");
let visit = new AbortController();
let isSignedOut = false;

async function show() {
  if (isSignedOut) return;
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const { page, id, query } = current();
  const name = Object.hasOwn(PAGES, page) ? page : "ask";
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · Covey`;
  main.inert = true; // The old page is no longer kept up to date.
  notify(null);
  closeDialogs();

  let content;
  try {
    const roster = await get("/v1/specialists");
    if (!continuesAs(roster.owner)) return;
    if (signal.aborted) return;
    if (!claimAddress(roster.owner)) return show();
    updateLinks();
    fill(
      who,
      h("small", `${roster.owner} (${roster.role})`),
      key.get() && button("Sign out", () => startAfresh(), "quiet"),
    );
    content = await PAGES[name]({ roster, signal, id, query });
  } catch (error) {
    content = [
      h("h1", "This page cannot be shown"),
      card("", h("p.problem", error.message), button("Try again", show)),
    ];
    if (!signal.aborted) updateLinks();
  }
  if (!signal.aborted) display(content);
}

function display(content) {
  fill(main, content);
  main.inert = false;
  scrollTo(0, 0);
  const start = main.querySelector("[data-start]");
  start?.scrollIntoView({ block: "center" });
  (start ?? main.querySelector(".composer textarea, input[type=password]") ?? main).focus({ preventScroll: true });
}

/** Mark the current page's link, and have the others lead back to the work that was left there. */
function updateLinks() {
  const { page, id, query } = current();
  const name = Object.hasOwn(PAGES, page) ? page : "ask";
  if (name === "ask") remember("address:ask", location.hash);
  if (name === "tasks" && !id) remember("address:tasks", query.batch || query.cursor ? null : location.hash);
  if (name === "batches") remember("address:batches", query.file && location.hash);
  for (const link of document.querySelectorAll("nav a")) {
    const own = link.dataset.page;
    link.ariaCurrent = own === name ? "page" : null;
    link.href = (own === "batches" && name === own ? null : recall(`address:${own}`)) || `#/${own}`;
  }
}

const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/** Take everything off the screen. Signing in loads the page anew, so nothing in memory passes to the next owner. */
function signIn({ detail: problem }) {
  if (isSignedOut) return;
  isSignedOut = true;
  visit.abort();
  closeDialogs();
  fill(who);
  for (const link of document.querySelectorAll("nav a")) link.href = `#/${link.dataset.page}`;
  const input = h("input.grow", {
    type: "password",
    "aria-label": "API key",
    autocomplete: "off",
    pattern: "[ -~]+",
    required: true,
  });
  function onsubmit() {
    key.set(input.value.trim());
    location.reload();
  }
  const form = h("form.row", { onsubmit }, input, h("button.primary", "Sign in"));
  const why = key.get() && h("p.problem", /revoked/.test(problem) ? problem : "The fleet does not know that key.");
  display(
    h(
      "div.narrow",
      h("h1", "This fleet needs an API key"),
      card("", form, why, h("small", "It is kept until this tab is closed.")),
    ),
  );
}

addEventListener("hashchange", show);
addEventListener("addresschange", updateLinks);
addEventListener("unauthorized", signIn);
addEventListener("unhandledrejection", (event) => notify(event.reason?.message ?? String(event.reason)));
show();
