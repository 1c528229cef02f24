// Parts of a page that follow the fleet, and say so when they no longer can.
import { fill, h, patch } from "./dom.js";

const stale = new Map();

/**
 * Draw `load()` now and again every so often, until `signal` is aborted. The first failure is thrown. Later ones mark
 * the part as out of date, until a load succeeds. The result has `refresh()` to load now, and `redraw()`.
 */
export async function live(signal, milliseconds, load, draw) {
  const view = h("div");
  let data, loadedAt, timer;
  let started = 0;
  let shown = 0;

  view.redraw = () => patch(view, draw(data, view));
  async function show() {
    const turn = ++started;
    const loaded = await load();
    if (turn < shown || signal.aborted) return; // A later load has overtaken this one.
    [data, shown, loadedAt] = [loaded, turn, new Date()];
    view.redraw();
  }
  view.refresh = async () => {
    clearTimeout(timer);
    try {
      await show();
      markStale(view, null);
    } catch (error) {
      if (!signal.aborted)
        markStale(view, `${error.message} This page shows how things were at ${loadedAt.toLocaleTimeString()}.`);
    }
    schedule();
  };
  function schedule() {
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(view.refresh, milliseconds);
  }
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    markStale(view, null);
  });

  await show();
  schedule();
  return view;
}

function markStale(view, message) {
  if (!message && !stale.has(view)) return;
  if (message) stale.set(view, message);
  else stale.delete(view);
  view.classList.toggle("stale", Boolean(message));
  const [first] = stale.values();
  const outage = document.querySelector("#outage");
  if (first) patch(outage, h("div.alert", h("span", h("strong", "Not live. "), first)));
  else fill(outage);
}
