// What a task needs of a person: the answer to a question, or a decision on a call.
import { get, parse, path, post } from "./api.js";
import { h, kept, patch } from "./dom.js";
import { markdown } from "./markdown.js";
import { recall, remember } from "./session.js";
import { badge, button, json } from "./widgets.js";
import { asText, duration, inOwnWords, secondsBetween } from "./words.js";

// A next question's buttons appear where the last one's were. They wait out the slowest double click.
const PAUSE_MILLISECONDS = 1500;
let lastAnswer = { at: -Infinity };

/** Why an unfinished task is not running, and the form that lets it go on. */
export function waiting(task, approvals, refresh) {
  const wait = task.waiting_for;
  const calls = approvals.of(task.id, refresh);
  if (wait?.reason === "input") return [kept(wait.input_id, () => question(task.id, wait, refresh)), calls];
  const message =
    wait?.reason === "thread"
      ? "It waits for the earlier messages of its conversation."
      : wait && inOwnWords(wait.message);
  return [message && h("p.muted", message), calls];
}

function question(id, wait, refresh) {
  const schema = wait.schema ?? {};
  async function send(given) {
    await post(path`/v1/tasks/${id}/input`, { ...given, input_id: wait.input_id });
    lastAnswer = { id, at: Date.now() };
    remember(wait.input_id, null);
    await refresh();
  }
  const asked = typeof wait.question === "string" ? markdown(wait.question) : json(wait.question);
  const options = optionsOf(schema);
  const form = options ? optionsForm(asked, options, send) : typedForm(asked, schema, wait.input_id, send);
  if (lastAnswer.id === id) queueMicrotask(() => takeFocus(form));
  return form;
}

/** Carry the focus on from the last answer, unless the person has put it into another control. */
function takeFocus(form) {
  if (document.activeElement.matches("input, textarea, select, button, a")) return;
  (form.querySelector("input, textarea, select") ?? form).focus({ preventScroll: true });
}

function optionsForm(asked, options, send) {
  const buttons = options.map(([label, value]) => button(label, () => send({ value })));
  const pause = lastAnswer.at + PAUSE_MILLISECONDS - Date.now();
  const disable = (isDisabled) => buttons.forEach((each) => (each.disabled = isDisabled));
  if (pause > 0) {
    disable(true);
    setTimeout(disable, pause, false);
  }
  return h("div.needs", { tabindex: -1 }, asked, h("div.row", buttons));
}

function typedForm(asked, schema, inputId, send) {
  const fields = schema.properties && objectFields(schema, {}, inputId);
  const typed = h("input.grow", {
    "aria-label": "Your answer",
    required: true,
    autocomplete: "off",
    value: !fields && recall(inputId),
    oninput: () => remember(inputId, typed.value),
  });
  const onsubmit = () => send(fields ? { value: fields.read() } : { text: typed.value });
  return h("form.needs", { onsubmit }, asked, fields, h("div.row", !fields && typed, h("button.primary", "Answer")));
}

function optionsOf(schema) {
  if (schema.type === "boolean")
    return [
      ["Yes", true],
      ["No", false],
    ];
  return schema.enum?.map((value) => [asText(value) || JSON.stringify(value), value]);
}

/**
 * A field for each of an object's properties. Its `read()` gives the object, in which what was not touched is as given.
 * What is typed is remembered under `savedAs`.
 */
function objectFields(schema, given, savedAs) {
  const typed = new Map(recall(savedAs));
  const fields = Object.keys({ ...given, ...schema.properties }).map((name) => {
    const property = schema.properties?.[name] ?? {};
    const kind = property.anyOf?.find((each) => each.type !== "null") ?? property;
    const isGiven = Object.hasOwn(given, name);
    const isText = isGiven && given[name] !== null ? typeof given[name] === "string" : kind.type === "string";
    const options = !isGiven && optionsOf(kind);
    const isLines = !isGiven && kind.type === "array" && kind.items?.type === "string";
    const start = !isGiven ? "" : isText ? asText(given[name]) : JSON.stringify(given[name]);
    const required = !isGiven && Boolean(schema.required?.includes(name));
    const oninput = () => remember(savedAs, [...typed.set(name, control.value)]);
    const attributes = { "aria-label": name, required, oninput };
    const control = options
      ? h(
          "select",
          attributes,
          h("option", ""),
          options.map(([label], at) => h("option", { value: at }, label)),
        )
      : h(
          "textarea",
          { ...attributes, rows: isLines ? 3 : Math.min(8, start.split("\n").length + Math.floor(start.length / 80)) },
          start,
        );
    const untouched = control.value;
    if (typed.has(name)) control.value = typed.get(name);
    const hints = [
      required && "required",
      isLines ? "one to a line" : ["array", "object"].includes(kind.type) && "as JSON",
      !isGiven && property.default != null && `usually ${asText(property.default)}`,
    ].filter(Boolean);
    function read() {
      if (control.value === untouched) return isGiven ? [[name, given[name]]] : [];
      if (options) return [[name, options[control.value][1]]];
      if (isText) return [[name, control.value]];
      if (isLines) return [[name, control.value.split("\n").filter((line) => line.trim())]];
      try {
        return control.value.trim() ? [[name, parse(control.value)]] : [];
      } catch {
        return [[name, control.value]]; // The fleet says what it should have been.
      }
    }
    return {
      read,
      label: h(
        "label.field",
        h(
          "span",
          name,
          property.description && `: ${property.description}`,
          hints.length > 0 && h("small", ` (${hints.join(", ")})`),
        ),
        control,
      ),
    };
  });
  return Object.assign(
    h(
      "div",
      fields.map((each) => each.label),
    ),
    { read: () => Object.fromEntries(fields.flatMap((each) => each.read())) },
  );
}

/**
 * The approvals that a page has shown. One that has been settled keeps its place and its size, so that no other ever
 * moves under a pointer that is on its way to click.
 */
export class Approvals {
  #shown = new Map();

  constructor(isOperator) {
    this.isOperator = isOperator;
  }

  async load() {
    if (!this.isOperator) return;
    const { data } = await get("/v1/approvals");
    const waitingIds = new Set(data.map((each) => each.id));
    for (const each of data) if (!this.#shown.has(each.id)) this.#shown.set(each.id, { approval: each });
    for (const [id, shown] of this.#shown) {
      if (!waitingIds.has(id)) shown.outcome ??= "no longer waiting";
      shown.redraw?.();
    }
  }

  /** The forms of all, or of a task and its descendants. */
  of(taskId, refresh) {
    const wanted = [...this.#shown.values()].filter(
      ({ approval }) => !taskId || [approval.task_id, approval.root_id].includes(taskId),
    );
    return wanted.map((shown) => kept(shown.approval.id, () => approvalForm(shown, refresh)));
  }
}

function approvalForm(shown, refresh) {
  const { id, owner, specialist, tool, request, created_at, expires_at, arguments: proposed } = shown.approval;
  const fields = objectFields(shown.approval.arguments_schema ?? {}, proposed, id);
  const reason = h("input.grow", {
    "aria-label": "Reason",
    placeholder: "Reason (optional)",
    maxlength: 2000,
    autocomplete: "off",
  });
  const age = h("small");
  const actions = h("div.row.actions");
  const edited = () => (JSON.stringify(fields.read()) === JSON.stringify(proposed) ? undefined : fields.read());

  const decide = (verdict) => async () => {
    const edits = verdict === "approve" ? edited() : undefined;
    const decided = await post(path`/v1/approvals/${id}/${verdict}`, {
      arguments: edits,
      reason: reason.value || undefined,
    });
    shown.outcome = decided.state;
    remember(id, null);
    shown.redraw();
    await refresh();
  };
  shown.redraw = () => {
    const now = Date.now();
    patch(
      age,
      `Asked ${duration(Math.max(1, secondsBetween(created_at, now)))} ago · expires in ${duration(Math.max(1, secondsBetween(now, expires_at)))}`,
    );
    const buttons = [
      button(edited() ? "Approve as edited" : "Approve", decide("approve"), "primary"),
      button("Refuse", decide("refuse")),
    ];
    patch(actions, shown.outcome ? h("span", { role: "status" }, badge(shown.outcome)) : buttons);
    for (const control of [reason, ...fields.querySelectorAll("textarea, select")])
      control.disabled = Boolean(shown.outcome);
  };
  shown.redraw();
  return h(
    "div.needs",
    { role: "group", "aria-label": `Approval of ${tool} for ${request || owner}`, oninput: shown.redraw },
    h("p", h("strong", specialist), " wants to call ", h("code", tool), ` for ${owner}.`),
    request && h("blockquote", request),
    h("p", age),
    fields,
    h("div.row", reason),
    actions,
  );
}
