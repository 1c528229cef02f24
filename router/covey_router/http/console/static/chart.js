// Bar and line charts of `{ title, kind, labels, series, unit }`. Each has its values as a table too.
import { h } from "./dom.js";
import { bar, table } from "./widgets.js";
import { asText, cut } from "./words.js";

const PLOT = { left: 58, top: 10, width: 400, height: 130, right: 8, bottom: 22 };
const MOST_ROWS = 12;

const inUnit = (unit) => (value) =>
  `${Number(value).toLocaleString("en", { maximumSignificantDigits: 6 })}${unit.length === 1 && unit !== "s" ? unit : unit && ` ${unit}`}`;
const numberOf = (value) => (value == null ? null : Number(asText(value)));

export function chart(
  { title, kind, labels, series: given, unit = "" },
  { format = inUnit(unit), isStacked = false, isTimeline = false } = {},
) {
  const series = given.map((each) => ({ name: each.name, values: each.values.map(numberOf) }));
  const shown = (value) => (value == null ? "–" : format(value));
  const isShortList = kind === "bar" && !isTimeline && series.length === 1 && labels.length <= MOST_ROWS;
  if (isShortList && series[0].values.every((value) => value >= 0)) {
    const top = Math.max(unit === "%" ? 100 : 0, ...series[0].values) || 1;
    const row = (label, at) =>
      h("li", h("span", label), bar((series[0].values[at] ?? 0) / top), h("span.whole", shown(series[0].values[at])));
    return [series[0].name && h("small", series[0].name), h("ul.bars", labels.map(row))];
  }
  const rows = labels.map((label, at) => [label, ...series.map((each) => each.values[at])]);
  const filled = rows.filter(([, ...values]) => !isTimeline || values.some(Boolean));
  return [
    plot(title, kind, labels, series, format, isStacked),
    series.some((each) => each.name) &&
      h(
        "p.legend",
        series.map((each, at) => h(`span.series-${at}`, each.name)),
      ),
    h(
      "details",
      h("summary", "Values"),
      table(
        ["", ...series.map((each) => each.name || "Value")],
        filled.map(([label, ...values]) => [label, ...values.map(shown)]),
      ),
    ),
  ];
}

function plot(title, kind, labels, series, format, isStacked) {
  const { left, top, width, height, right, bottom } = PLOT;
  const below = (number, at) =>
    isStacked ? series.slice(0, number).reduce((sum, each) => sum + (each.values[at] ?? 0), 0) : 0;
  const ends = series.flatMap((each, number) => each.values.map((value, at) => (value ?? 0) + below(number, at)));
  const low = Math.min(0, ...ends);
  const high = Math.max(0, ...ends) || (low ? 0 : 1);
  const slot = width / labels.length;
  const y = (value) => top + height * ((high / 2 - value / 2) / (high / 2 - low / 2)); // The whole span may overflow.
  const middle = (at) => left + slot * (at + 0.5);
  const tip = (each, at) => h("svg:title", `${labels[at]}: ${each.name} ${format(each.values[at])}`);

  const bars = (each, number) => {
    const thick = (0.8 * slot) / (isStacked ? 1 : series.length);
    return each.values.map((value, at) => {
      if (!value) return null;
      const [from, to] = [y(below(number, at)), y(below(number, at) + value)];
      const x = middle(at) - 0.4 * slot + (isStacked ? 0 : number * thick);
      return h(
        "svg:rect",
        { x, y: Math.min(from, to), width: Math.max(0.5, thick), height: Math.max(1, Math.abs(from - to)) },
        tip(each, at),
      );
    });
  };
  const line = (each) => {
    const step = (value, at) =>
      value == null ? "" : `${each.values[at - 1] == null ? "M" : "L"}${middle(at)} ${y(value)}`;
    const dot = (value, at) =>
      value != null &&
      h("svg:circle", { cx: middle(at), cy: y(value), r: Math.min(3, Math.max(1, slot / 3)) }, tip(each, at));
    return [h("svg:path", { d: each.values.map(step).join("") }), each.values.map(dot)];
  };
  const level = (value) => [
    h("svg:line", { x1: left, x2: left + width, y1: y(value), y2: y(value) }),
    h("svg:text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, shortened(value, format)),
  ];
  const widest = Math.min(18, Math.max(...labels.map((label) => label.length)));
  const every = Math.ceil(((widest + 2) * 6.5) / slot);
  const tick = (label, at) =>
    at % every === Math.floor(every / 2) &&
    h("svg:text", { x: middle(at), y: top + height + 16, "text-anchor": "middle" }, cut(label, widest));

  return h(
    "svg:svg.chart",
    {
      viewBox: `0 0 ${left + width + right} ${top + height + bottom}`,
      role: "img",
      "aria-label": `${title || "Chart"}, from ${format(low)} to ${format(high)}`,
    },
    [...new Set([low, 0, high])].map(level),
    series.map((each, number) => h(`svg:g.series-${number}`, kind === "line" ? line(each) : bars(each, number))),
    labels.map(tick),
  );
}

const shortened = (value, format) =>
  format(value).length <= 8
    ? format(value)
    : value.toLocaleString("en", {
        notation: Math.abs(value) < 1e15 ? "compact" : "scientific",
        maximumSignificantDigits: 2,
      });
