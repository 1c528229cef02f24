// Values and the fleet's messages, as a person reads them.

export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const count = (number) => Math.round(number).toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const money = (cost) => (cost == null ? "unknown" : `$${cost.toFixed(cost && cost < 0.1 ? 4 : 2)}`);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;
export const asText = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));
export const cut = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}

// The fleet words its advice for the command line. The console has a control for each of these.
const ADVICE = [
  [/add --no-header/g, "set First line to “a row”"],
  [/add --header/g, "set First line to “headings”"],
  [/(?:use |as in )--column (\d+)/g, "set First line to “a row” and choose column $1"],
  [/with --(column|sheet) "[^"]*"/g, (_, name) => `under ${capitalised(name)}`],
  [/with --(sheet|encoding)/g, (_, name) => `under ${capitalised(name)}`],
  [/--template (?=")/g, "a Template such as "],
  [/--(column|template|sheet|encoding)\b/g, (_, name) => capitalised(name)],
  [/retry with --force, or with \{"force": true\}/g, "confirm the retry"],
  [/needs --force/g, "needs confirming"],
  [/ (?:To answer|Start one|Retry its failed rows): covey .*/g, ""],
  [/ ?`covey [^`]*` (?:shows|says)[^.]*\./g, ""],
  [/: covey approvals approve \w+/g, "."],
  [/Send this file with `covey batch run`, or use URLs/g, "Choose the photos themselves, or use URLs"],
];

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

export const inOwnWords = (message) => ADVICE.reduce((text, [advice, own]) => text.replace(advice, own), message);
