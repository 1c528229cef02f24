// Which page the address names, and signing in.

import { get, key } from "./api.js";
import { askPage } from "./ask.js";
import { batchesPage } from "./batches.js";
import { button, card, fill, h } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { taskPage, tasksPage } from "./tasks.js";

const PAGES = { ask: askPage, tasks: tasksPage, batches: batchesPage, fleet: fleetPage };
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [asked, id] = path.split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : "ask";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · Covey`;
  signOut.hidden = !key.get();
  let page;
  try {
    const roster = await get("/v1/specialists");
    const draw = name === "tasks" && id ? taskPage : PAGES[name];
    page = await draw({ roster, signal, id: encodeURIComponent(id), query: new URLSearchParams(query) });
  } catch (error) {
    page = error.status === 401 ? signIn(key.get() && error.message) : card("", h("p.problem", error.message), button("Try again", show));
  }
  if (signal.aborted) return;
  fill(main, page);
  (main.querySelector("textarea, input[type=password]") ?? main).focus({ preventScroll: true });
}

function signIn(problem) {
  const input = h("input.grow", { type: "password", "aria-label": "API key", autocomplete: "off", pattern: "[ -~]+", required: true });
  const onsubmit = (event) => (event.preventDefault(), key.set(input.value.trim()), show());
  const form = h("form.row", { onsubmit }, input, h("button.primary", "Sign in"));
  return h("div.ask", card("This fleet needs an API key", form, problem && h("p.problem", problem), h("small", "It is kept until this tab is closed.")));
}

signOut.addEventListener("click", () => (key.set(null), location.reload()));
addEventListener("hashchange", show);
show();
