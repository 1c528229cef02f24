// Building the page. Text only ever becomes a text node, so nothing that anyone wrote can become markup.

export function h(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  if (rest[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(rest.shift())) {
      if (key.startsWith("on")) element.addEventListener(key.slice(2), reporting(value));
      else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
    }
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return element;
}

export function notify(message) {
  const notice = fill(document.querySelector("#notice"), message);
  notice.hidden = false;
  clearTimeout(notice.timer);
  notice.timer = setTimeout(() => (notice.hidden = true), 8000);
}

const reporting = (handler) => async (event) => {
  try {
    await handler(event);
  } catch (error) {
    notify(error.message);
  }
};

export const button = (label, onclick, kind = "") => h(`button.${kind}`, { type: "button", onclick }, label);
export const card = (title, ...body) => h("section.card", title && h("h2", title), body);

export function link(url, label) {
  return /^https?:\/\//i.test(url) ? h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, label) : label;
}

export function table(headings, rows, empty = "None yet.") {
  if (!rows.length) return h("p.muted", empty);
  const head = h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", [cell])))));
  return h("div.scroll", { tabindex: 0 }, h("table", head, body));
}

export function choice(label, options, unset) {
  const select = h("select", { "aria-label": label }, h("option", { value: "" }, unset), options.map((each) => h("option", each)));
  return Object.assign(h("label", label, select), { select });
}

const TONES = {
  good: ["succeeded", "completed", "approved", "approve", "LC", "ready"],
  bad: ["failed", "rejected", "reject", "CR", "EN", "EW", "EX", "no worker"],
  warn: ["waiting", "undecided", "cancelling", "VU", "NT"],
  info: ["running", "in_progress", "validating"],
};

export function badge(word) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(String(word).replace(/ \(.*/, "")));
  return h(`span.badge.${tone ?? ""}`, String(word).replace("_", " "));
}

export function bar(share, { from = 0, tone = "" } = {}) {
  const filled = h(`div.${tone}`);
  Object.assign(filled.style, { width: `${100 * share}%`, marginLeft: `min(${100 * from}%, 100% - 3px)` });
  return h("div.track", { "aria-hidden": "true" }, filled);
}

export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const count = (number) => Math.round(number).toLocaleString("en");
export const money = (cost) => (cost == null ? "unknown" : `$${cost.toFixed(cost && cost < 0.1 ? 4 : 2)}`);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${count(seconds / 60)} min`;
}

/** Draw `load()` now and again every so often, until the page is left or `done`. It is redrawn only on a change. */
export async function live(signal, milliseconds, load, draw, done = () => false) {
  const holder = h("div");
  let shown, timer;
  holder.refresh = async () => {
    const data = await load();
    if (JSON.stringify(data) !== shown) {
      const focused = holder.contains(document.activeElement) && document.activeElement.textContent;
      fill(holder, draw(data, holder.refresh));
      [...holder.querySelectorAll("a, button, select, summary")].find((each) => each.textContent === focused)?.focus();
    }
    shown = JSON.stringify(data);
    clearTimeout(timer);
    if (!done(data)) timer = setTimeout(again, milliseconds);
  };
  const again = () => signal.aborted || holder.refresh().catch(() => (timer = setTimeout(again, 3000)));
  await holder.refresh();
  return holder;
}
