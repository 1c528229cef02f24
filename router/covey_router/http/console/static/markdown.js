// The Markdown that answers use, built straight into elements. HTML stays text, and an image becomes a link.

import { h, link, table } from "./dom.js";

const INLINE = /`([^`\n]+)`|\*\*([^*\n]+)\*\*|\*([^*\s][^*\n]*)\*|!?\[([^\]\n]{0,300})\]\(([^\s()]+(?:\([^\s()]*\))?[^\s()]*)\)/g;
const ITEM = /^\s*(?:[-*+]|(\d+)[.)])\s+(.*)/;

function inline(text) {
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(INLINE)) {
    const [whole, code, bold, italic, label, url] = found;
    parts.push(text.slice(end, found.index));
    parts.push(code ? h("code", code) : bold ? h("strong", bold) : italic ? h("em", italic) : link(url, label || url));
    end = found.index + whole.length;
  }
  return [...parts, text.slice(end)];
}

export function markdown(text) {
  const lines = text.split("\n");
  const blocks = [];
  let at = 0;
  const run = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const isFence = (line) => /^\s*(```|~~~)/.test(line);
  const isHeading = (line) => /^#{1,6} /.test(line);
  while (at < lines.length) {
    const line = lines[at];
    if (!line.trim()) at++;
    else if (isFence(line)) at++, blocks.push(h("pre", run((each) => !isFence(each)).join("\n"))), at++;
    else if (isHeading(line)) at++, blocks.push(h("p", h("strong", inline(line.replace(/^#+ /, "")))));
    else if (ITEM.test(line)) {
      const start = line.match(ITEM)[1];
      const items = run((each) => ITEM.test(each)).map((each) => h("li", inline(each.match(ITEM)[2])));
      blocks.push(h(start ? "ol" : "ul", { start }, items));
    } else if (line.startsWith("|") && /^\|[\s:|-]+$/.test(lines[at + 1] ?? "")) {
      const [head, , ...rows] = run((each) => each.startsWith("|")).map((row) => row.replace(/^\||\|\s*$/g, "").split("|").map(inline));
      blocks.push(table(head, rows, ""));
    } else {
      blocks.push(h("p.typed", inline(run((each) => each.trim() && !isFence(each) && !isHeading(each) && !ITEM.test(each)).join("\n"))));
    }
  }
  return blocks;
}
