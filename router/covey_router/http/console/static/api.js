// The REST API. The key goes in a header, so files and event streams are fetched rather than linked.
import { h } from "./dom.js";
import { key } from "./session.js";
import { inOwnWords } from "./words.js";

const ROOT = new URL("..", import.meta.url); // Under whatever prefix a proxy serves the router.
const READ_MILLISECONDS = 10_000;
const UNREACHABLE = "The fleet cannot be reached.";

/** A template tag for a path, which encodes each value in it. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

async function send(route, { json, query = {}, headers = {}, ...options } = {}) {
  const url = new URL(route.slice(1), ROOT);
  for (const [name, value] of Object.entries(query))
    if (value != null && value !== "") url.searchParams.set(name, value);
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  if (json) {
    options.body = JSON.stringify(json);
    headers["Content-Type"] = "application/json";
  }
  const response = await fetch(url, { cache: "no-store", ...options, headers }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;

  const { error } = await response.json().catch(() => ({}));
  const message = inOwnWords(error?.message ?? `The fleet answered with the status ${response.status}.`);
  if (response.status === 401) dispatchEvent(new CustomEvent("unauthorized", { detail: message }));
  throw Object.assign(new Error(message), { status: response.status, code: error?.code });
}

/** JSON, in which a whole number too large for JavaScript keeps its digits: it may be an account's. */
export function parse(text) {
  const isTooLong = (value, source) => Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(source);
  return JSON.parse(text, (_, value, read) =>
    typeof value === "number" && isTooLong(value, read?.source) ? JSON.rawJSON(read.source) : value,
  );
}

async function read(request) {
  const response = await request;
  const text = await response.text().catch(() => {
    throw new Error(UNREACHABLE);
  });
  return parse(text);
}

export const get = (route, query) => read(send(route, { query, signal: AbortSignal.timeout(READ_MILLISECONDS) }));
export const getSlowly = (route, query) => read(send(route, { query }));
export const post = (route, json, headers) => read(send(route, { method: "POST", json, headers }));
export const upload = (route, body, method = "POST", query = {}) => read(send(route, { method, body, query }));
export const remove = (route) => send(route, { method: "DELETE" });

export async function blobUrl(route) {
  const response = await send(route);
  return URL.createObjectURL(await response.blob());
}

export async function download(route, name) {
  h("a", { href: await blobUrl(route), download: name }).click();
}

/** A task's events until it has finished or `signal` is aborted. A broken connection is picked up where it broke. */
export async function* events(id, signal) {
  let seen = 0;
  while (!signal.aborted) {
    try {
      const response = await send(path`/v1/tasks/${id}/events`, { headers: { "Last-Event-ID": seen }, signal });
      yield { type: "connected" };
      for await (const line of lines(response)) {
        if (!line.startsWith("data:")) continue;
        const event = JSON.parse(line.slice(5));
        seen = event.seq || seen;
        yield event;
      }
      return; // The task has ended, or the router is stopping. The page's next poll tells which.
    } catch (error) {
      if (error.status < 500) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const whole = (rest + piece.value).split("\n");
    rest = whole.pop();
    yield* whole;
  }
}
