// Building the page, and bringing it up to date in place. Text only ever becomes a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const PERSONS_OWN = ["open", "aria-busy"]; // Attributes that a person's action sets, and a redraw leaves alone.

/** An element, from `tag.class`, optional attributes and children. `key` identifies it from one redraw to the next. */
export function h(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  const element = name.startsWith("svg:") ? document.createElementNS(SVG, name.slice(4)) : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  const { key, style, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  element.key = key;
  if (style) Object.assign(element.style, style);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (attribute.startsWith("on")) listen(element, attribute.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(attribute, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

/** Like `fill`, but what is there already stays, with its focus. An element never turns into one of another key. */
export function patch(parent, ...children) {
  const unused = new Map();
  for (const node of parent.childNodes) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const wanted = nodes(children).map((fresh) => {
    const old = unused.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...unused.values()].flat()) {
    if (node.contains(document.activeElement)) holdFocus(parent);
    node.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  return parent;
}

/** A part that is made once, when it is first shown, and that redraws leave alone. `make` may be async. */
export function kept(key, make) {
  return Object.assign(document.createElement("covey-kept"), { key, make });
}

customElements.define(
  "covey-kept",
  class extends HTMLElement {
    async connectedCallback() {
      if (this.isMade) return;
      this.isMade = true;
      try {
        const made = this.make();
        fill(this, made instanceof Promise ? await made : made);
      } catch (error) {
        const again = () => {
          this.isMade = false;
          return this.connectedCallback();
        };
        fill(
          this,
          h("p.problem", `${error.message} `, h("button", { type: "button", onclick: again }, "Load it again")),
        );
      }
    }
  },
);

/** Show what went wrong, until it is dismissed or the next action starts. */
export function notify(message) {
  const dismiss = h("button.quiet", { type: "button", onclick: () => notify(null) }, "Dismiss");
  fill(document.querySelector("#notice"), message && h("div.alert", h("span.grow", message), dismiss));
}

function nodes(children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  return shown.map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  if (old.make) return Object.assign(old, { make: fresh.make });
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (PERSONS_OWN.includes(name) || old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = fresh.style.cssText; // The content policy forbids the attribute.
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  old.handlers = {};
  for (const [type, handler] of Object.entries(fresh.handlers ?? {})) listen(old, type, handler);
  return patch(old, [...fresh.childNodes]);
}

/** When the focused control goes, the focus stays nearby, on something that no key activates. */
function holdFocus(parent) {
  if (!parent.hasAttribute("tabindex")) parent.tabIndex = -1;
  parent.focus({ preventScroll: true });
}

function listen(element, type, handler) {
  (element.handlers ??= {})[type] = handler;
  element.addEventListener(type, dispatch);
}

/** Run a handler and report its failure. A click or a submit runs once: not while the last is under way, nor twice. */
async function dispatch(event) {
  const element = event.currentTarget;
  const isAction = event.type === "click" || event.type === "submit";
  if (isAction) {
    event.preventDefault();
    if (element.ariaBusy || element.ariaDisabled) return;
    notify(null);
    element.ariaBusy = "true";
  }
  try {
    await element.handlers[event.type]?.(event);
  } catch (error) {
    notify(error.message);
  } finally {
    if (isAction) element.ariaBusy = null;
  }
}

// The second click of a double click, and a key that is held down, would reach whatever the first one put there.
function ignoreRepeat(event) {
  const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (!isRepeat || !event.target.closest?.("button, a, input:not([type=checkbox])")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);
