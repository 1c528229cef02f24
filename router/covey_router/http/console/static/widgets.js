// The controls and small parts that every page uses.
import { h } from "./dom.js";

export const button = (label, onclick, kind = "") =>
  h(`button.${kind}`, { type: "button", key: label, onclick }, label);

export const card = (title, ...body) => h("section.card", { key: title }, title && h("h2", title), body);

export function link(url, label) {
  return /^https?:\/\//i.test(url) ? h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, label) : label;
}

/** Each row is a list of cells, or `{ key, cells }` if it has anything to click. */
export function table(headings, rows, empty = "None yet.") {
  if (!rows.length) return h("p.muted", empty);
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => (heading ? h("th", { scope: "col" }, heading) : h("td"))),
    ),
  );
  const line = (row) =>
    h(
      "tr",
      { key: row.key },
      (row.cells ?? row).map((cell) => h(isLong(cell) ? "td.wordy" : "td", [cell])),
    );
  return scrolling(h("table", head, h("tbody", rows.map(line))));
}

const isLong = (cell) => [cell].flat(Infinity).some((part) => (part?.textContent ?? String(part)).length > 40);

export const scrolling = (wide) => h("div.scroll", { tabindex: 0 }, wide);

/** A labelled select. An option is its value, or `[value, label]`. */
export function choice(label, name, options, chosen, onchange) {
  const option = (each) => {
    const [value, text] = Array.isArray(each) ? each : [each, each];
    return h("option", { key: value, value, selected: value === (chosen ?? "") }, text);
  };
  return h("label", { key: name }, label, h("select", { name, "aria-label": label, onchange }, options.map(option)));
}

/** A button that opens the file chooser, and calls `take` with the files. */
export function filePicker(label, attributes, take) {
  const onchange = (event) => {
    const files = [...event.target.files];
    event.target.value = "";
    return files.length > 0 && take(files);
  };
  const input = h("input", { type: "file", hidden: true, onchange, ...attributes });
  return h(
    "span",
    button(label, () => input.click()),
    input,
  );
}

/** The attributes that let an element take dropped files. */
export function takingDrops(take) {
  return {
    ondragover(event) {
      event.preventDefault();
      event.currentTarget.classList.add("over");
    },
    ondragleave: (event) => event.currentTarget.classList.remove("over"),
    ondrop(event) {
      event.currentTarget.classList.remove("over");
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      return take([...event.dataTransfer.files]);
    },
  };
}

/** Ask before an action that cannot be undone. The focus starts on the answer that changes nothing. */
export function confirmed(question, yes, no) {
  return new Promise((resolve) => {
    const onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const answers = h(
      "div.row",
      button(no, () => dialog.close()),
      button(yes, () => dialog.close("yes"), "danger"),
    );
    const dialog = h(
      "dialog.card",
      { "aria-labelledby": "asking", onclose },
      h("p", { id: "asking" }, question),
      answers,
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}

const TONES = {
  good: ["succeeded", "completed", "approved"],
  bad: ["failed", "rejected", "refused", "no worker"],
  warn: ["waiting", "undecided", "cancelling"],
  info: ["running", "in_progress", "validating"],
};

export function badge(word) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(word));
  return h(`span.badge.${tone ?? ""}`, word === "in_progress" ? "in progress" : word);
}

export function bar(share, { from = 0, tone = "" } = {}) {
  const style = { width: `${100 * share}%`, marginLeft: `min(${100 * from}%, 100% - 3px)` };
  return h("div.track", { "aria-hidden": "true" }, h(`div.${tone}`, { style }));
}

export const json = (value) => h("pre", JSON.stringify(value, null, 2));
