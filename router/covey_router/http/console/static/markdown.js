// Markdown, which the router parses into a tree of plain data. HTML stays text, and an image becomes a link.
import { post } from "./api.js";
import { h, kept, patch } from "./dom.js";
import { link, scrolling } from "./widgets.js";

const TAGS = new Set(
  "p br hr em strong s code pre blockquote ul ol li table thead tbody tr th td h3 h4 h5 h6".split(" "),
);
const PAUSE_MILLISECONDS = 120;

function build(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...rest] = node;
  const children = rest.map(build);
  if (tag === "a") return link(attributes.href, children);
  if (tag === "th" && !children.length) return h("td");
  const element = h(TAGS.has(tag) ? tag : "span", { value: attributes.value }, children);
  return tag === "table" ? scrolling(element) : element;
}

/** While the fleet cannot be reached, the text is shown as it was written. */
async function parsed(text) {
  const tree = await post("/console/markdown", { text }).catch(() => [["pre", {}, text]]);
  return tree.map(build);
}

export const markdown = (text) => text.trim() && kept(text, async () => h("div.prose", await parsed(text)));

/** An element whose `show(text)` draws a text that is still growing, with one request under way at a time. */
export function growingMarkdown() {
  const element = h("div.prose");
  let latest = "";
  let isDrawing = false;
  element.show = async (text) => {
    latest = text;
    if (isDrawing) return;
    isDrawing = true;
    for (let drawn; drawn !== latest;) {
      drawn = latest;
      patch(element, drawn && (await parsed(drawn)));
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    }
    isDrawing = false;
  };
  return element;
}
